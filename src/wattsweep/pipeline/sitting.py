"""A sitting: one invocation of the pipeline, with the study as it stood at the start."""

import base64
import json
import os
import secrets
import shutil
import socket
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from wattsweep import files, resources
from wattsweep.errors import WattsweepError
from wattsweep.kernels.own import frozen_texts
from wattsweep.measurement.machine.cards import Card
from wattsweep.samples import paths
from wattsweep.study.campaign import Campaign, Hardware
from wattsweep.study.config.schema import Study
from wattsweep.study.plan import Plan

_VARIABLE = "WATTSWEEP_SITTING"
_LONGEST_VARIABLE = 130_000  # Linux refuses to start a process with one over 128 KiB
_LEAST_FREE_BYTES = 100_000
_SOURCES = "sources.json"


def _this_place() -> str:
    """Return a name for this host and SLURM job, within which the same GPUs are visible."""
    return f"{socket.gethostname()} {os.environ.get('SLURM_JOB_ID', '')}".strip()


class ProbeResult(BaseModel):
    """What a sitting's probe found. Under SLURM, that was on some other node."""

    hardware: Hardware
    cards: list[Card]  # the GPUs that its rounds may take
    place: str = Field(default_factory=_this_place)
    notes: list[str]

    def usable_cards(self) -> list[Card]:
        """Return the GPUs that this process may take.

        In another allocation than the probe's, that is the one GPU that SLURM shows.
        """
        return self.cards if self.place == _this_place() else [Card(self.hardware.device, {})]


class Sitting(BaseModel):
    """A sitting's name and study.

    Jobs inherit it through the environment, so that editing the config cannot affect them.
    """

    name: str
    study: Study

    @classmethod
    def begin(cls, study: Study) -> "Sitting":
        """Start a sitting, and put it into the environment for its jobs."""
        started = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        sitting = cls(name=f"{started}-{secrets.token_hex(2)}", study=study)
        packed = base64.b64encode(zlib.compress(sitting.model_dump_json().encode())).decode()
        if len(packed) > _LONGEST_VARIABLE:
            raise WattsweepError(
                "the config is too long to hand to its jobs. Split it into several files, and "
                "run each with --configfile."
            )
        os.environ[_VARIABLE] = packed
        return sitting

    @classmethod
    def inherited(cls) -> "Sitting":
        """Return the sitting that this job belongs to."""
        if _VARIABLE not in os.environ:
            raise WattsweepError(
                f"{_VARIABLE} is not set. Start jobs through `snakemake` or `wattsweep run`, with "
                "an executor that passes the environment on."
            )
        packed = zlib.decompress(base64.b64decode(os.environ[_VARIABLE]))
        given = json.loads(packed)  # validating the study reads its sources, so they go first
        folder = _folder(given["study"]["campaign"], given["name"])
        frozen_texts.freeze(_frozen_sources(folder))
        return cls.model_validate_json(packed)

    def freeze_sources(self) -> None:
        """Hand the jobs the texts of the users' source files, as this process has read them."""
        if texts := frozen_texts.read_so_far():
            files.replace(self.folder / _SOURCES, json.dumps(texts))

    def edited_sources(self) -> Iterator[str]:
        """Yield the paths of the source files that no longer have their frozen texts."""
        for path, text in _frozen_sources(self.folder).items():
            with suppress(WattsweepError):
                if files.read_text(Path(path)) == text:
                    continue
            yield path

    @property
    def campaign(self) -> Campaign:
        return Campaign(self.study.campaign)

    @property
    def folder(self) -> Path:
        """The folder of its logs and records."""
        return _folder(self.study.campaign, self.name)

    @property
    def probe_file(self) -> Path:
        return self.folder / paths.PROBE

    def probed(self) -> ProbeResult | None:
        """Return what its probe found, or None if that has not run."""
        if not self.probe_file.exists():
            return None
        return ProbeResult.model_validate_json(self.probe_file.read_bytes())

    def hardware(self) -> Hardware | None:
        """Return the hardware that its probe found, or else the campaign's."""
        probed = self.probed()
        return probed.hardware if probed else self.campaign.hardware()

    def plan(self) -> Plan:
        if (hardware := self.hardware()) is None:
            raise nothing_measured(self.campaign.root)
        return Plan(self.study, hardware)

    def save_plan(self, plan: Plan) -> None:
        """Keep a plan in its folder, which `wattsweep pack` needs even if no report follows."""
        from wattsweep.study.saved_plan import SavedPlan, write_saved_plan

        write_saved_plan(self.folder / paths.PLAN, SavedPlan.of(plan))


def _folder(campaign: str, sitting: str) -> Path:
    return Campaign(campaign).root / paths.SITTINGS / sitting


def _frozen_sources(folder: Path) -> dict[str, str]:
    path = folder / _SOURCES
    return json.loads(files.read_bytes(path)) if path.exists() else {}


def nothing_measured(root: Path) -> WattsweepError:
    """Return the error for a campaign that holds no run of the study."""
    return WattsweepError(
        f"{root / 'samples'} holds no run of this study. Measure first with `snakemake` or "
        "`wattsweep run`. For older samples, use their campaign, seed, warmup and stopping rule."
    )


def begin_sitting(
    configfiles: Sequence[Path], overrides: Mapping[str, Any], arguments: Sequence[str] = ()
) -> Sitting:
    """Start a sitting with ./config.yaml, overridden by each --configfile and then --config.

    `arguments` are Snakemake's, which hold the `overrides` as they were typed.
    """
    # Jobs inherit a study, and need no YAML.
    from wattsweep.study.config.command_line import handed_configfiles, study_options
    from wattsweep.study.config.loading import load_study

    typed = study_options(arguments).config
    overrides = {key: typed.get(key, value) for key, value in overrides.items()}
    local = Path("config.yaml")
    base = local if local.exists() else resources.DEFAULT_CONFIG
    _refuse_full_disk()
    _let_jobs_keep_bytecode()
    return Sitting.begin(load_study([base, *handed_configfiles(), *configfiles], overrides))


def _refuse_full_disk() -> None:
    """Raise on a full disk, where Snakemake would print a traceback for each line of its log."""
    usage = shutil.disk_usage(".")
    if usage.total and usage.free < _LEAST_FREE_BYTES:
        raise WattsweepError(f"the disk of {Path.cwd()} is full. Free some space, then run again.")


def _let_jobs_keep_bytecode() -> None:
    """Cache bytecode under .snakemake/ where PYTHONDONTWRITEBYTECODE is set.

    Containers often set it, and each job would then spend a second compiling its libraries.
    """
    if os.environ.pop("PYTHONDONTWRITEBYTECODE", None):
        os.environ.setdefault("PYTHONPYCACHEPREFIX", str(Path(".snakemake", "bytecode").resolve()))

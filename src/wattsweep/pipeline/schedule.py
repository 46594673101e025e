"""What the Snakefile asks while it builds the jobs. It reads files and touches no GPU."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from wattsweep import resources
from wattsweep.pipeline.sitting import Sitting
from wattsweep.study import anchors
from wattsweep.study.loading import load_study
from wattsweep.study.plan import Plan

_ANALYSIS_PACKAGES = ("analysis", "kernels", "pipeline", "report", "samples")


def begin_sitting(configfiles: Sequence[Path], overrides: Mapping[str, Any]) -> Sitting:
    """./config.yaml, then each --configfile, then --config."""
    local = Path("config.yaml")
    base = local if local.exists() else resources.DEFAULT_CONFIG
    _let_jobs_keep_bytecode()
    return Sitting.begin(load_study([base, *configfiles], overrides))


def _let_jobs_keep_bytecode() -> None:
    """Containers often forbid it, and each job then spends a second compiling its libraries."""
    if os.environ.pop("PYTHONDONTWRITEBYTECODE", None):
        os.environ.setdefault("PYTHONPYCACHEPREFIX", str(Path(".snakemake", "bytecode").resolve()))


class Schedule:
    """Its answers follow the campaign's folder, which the probe and the measuring jobs change."""

    def __init__(self, sitting: Sitting) -> None:
        self.sitting = sitting
        self._latest: Plan | None = None
        self._positions: dict[tuple[str, int], int] = {}

    def needs_device(self) -> bool:
        plan = self._plan()
        if plan is None or self.sitting.study.device not in ("auto", plan.hardware.device.kind):
            return True
        is_refused = not all(sweep.sizes for sweep in plan.sweeps)  # which the probe says by name
        return is_refused or bool(anchors.pending(plan, self.sitting.name) or plan.unprofiled())

    def pending_jobs(self) -> list[tuple[str, int]]:
        """Key and repeat of each configuration that lacks a run, in measuring order."""
        plan = self._plan()
        missing = anchors.pending(plan, self.sitting.name) if plan else []
        return list(dict.fromkeys((run.entrant.key, run.repeat) for run in missing))

    def pending_profiles(self) -> list[str]:
        """The frameworks that lack an occupancy."""
        plan = self._plan()
        return sorted({case[0].framework for case in plan.unprofiled()}) if plan else []

    def position(self, key: str, repeat: int) -> int:
        return self._positions[key, repeat]

    def existing_samples(self) -> list[str]:
        plan = self._plan()
        return [str(run.path) for run in anchors.existing(plan.runs if plan else [])]

    def analysis_digest(self) -> str:
        """Changes with the study, a sample file or the analysis code."""
        digest = hashlib.sha256(self.sitting.study.model_dump_json().encode())
        plan = self._plan()
        profiles = (plan.occupancy_path(*case) for case in plan.profiled) if plan else ()
        digest.update(plan.hardware.model_dump_json().encode() if plan else b"")
        for sample in [*map(Path, self.existing_samples()), *filter(Path.exists, profiles)]:
            status = sample.stat()  # a copy that keeps its older date counts as a change
            digest.update(f"{sample} {status.st_size} {status.st_mtime_ns}".encode())
        code = [resources.PACKAGE / "__init__.py"]
        for package in _ANALYSIS_PACKAGES:
            code += sorted((resources.PACKAGE / package).rglob("*"))
        for path in code:
            if path.suffix in (".py", ".j2", ".css"):
                digest.update(path.read_bytes())
        return digest.hexdigest()[:16]

    def _plan(self) -> Plan | None:
        hardware = self.sitting.campaign.hardware()
        if hardware is None:
            return None
        if self._latest is None or self._latest.hardware != hardware:
            self._latest = plan = Plan(self.sitting.study, hardware)
            self._positions = {(c.key, repeat): i for i, (c, repeat) in enumerate(plan.jobs)}
        return self._latest

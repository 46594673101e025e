"""A pack: a campaign's samples as one zip file, with all else that its report is made from."""

import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from wattsweep import files, limits
from wattsweep.errors import WattsweepError
from wattsweep.samples.paths import (
    DEVICE,
    OCCUPANCY,
    OCCUPANCY_FILES,
    PLAN,
    SAMPLE_FILES,
    SAMPLES,
    SEARCH_FILES,
    SEARCHES,
    SET_ASIDE,
    SITTING_FOLDERS,
    SITTINGS,
)
from wattsweep.samples.record import InvalidSample
from wattsweep.study.campaign import MeasuredWith
from wattsweep.study.config import values
from wattsweep.study.runs import Run, existing
from wattsweep.study.saved_plan import SavedPlan, parse_saved_plan, read_saved_plan
from wattsweep.study.screening import read_valid_sample

COMMENT = "comment.txt"
_SUPPORTING_FILES = (DEVICE, OCCUPANCY_FILES, SEARCH_FILES, f"{SITTING_FOLDERS}round*.json")
_COMMENTS = (COMMENT, f"{SAMPLES}/*/*.{COMMENT}")
_EXTRACTED = re.compile(rf"({SAMPLES}|{OCCUPANCY}|{SEARCHES}|{SITTINGS})/\w[^/]*/\w[^/]*\.json")
_UNZIP = "If it really is that large, unzip it and name the campaign's folder."
_DATE = (1980, 1, 1, 0, 0, 0)  # so that the same campaign gives the same bytes


@dataclass(frozen=True)
class PackSummary:
    """What went into a pack."""

    saved_plan: SavedPlan
    samples: int
    unplanned: int  # samples that belong to other studies in the campaign
    warnings: list[str]


def latest_saved_plan(root: Path) -> SavedPlan:
    """Return the plan of the latest study that has samples in this campaign.

    It takes the folder's present name as the campaign's, since folders get renamed.
    """
    paths = []
    for sitting in sorted(root.glob(SITTING_FOLDERS), reverse=True):
        if (sitting / "integrate.log").exists():  # that job wrote the campaign's own plan
            paths.append(root / PLAN)
        paths.append(sitting / PLAN)
    for path in filter(Path.exists, dict.fromkeys([*paths, root / PLAN])):
        if any(_planned(saved_plan := read_saved_plan(path, root))) or _traces(saved_plan):
            with suppress(ValueError):
                saved_plan.campaign = values.campaign(root.resolve().name)
            return saved_plan
    raise WattsweepError(
        f"{root} has no {PLAN} that fits its samples. Let `snakemake report` write it, with the "
        "config that they were measured by."
    )


def _planned(saved_plan: SavedPlan) -> Iterator[Run]:
    return (run for one in saved_plan.experiments for run in existing(saved_plan.runs_of(one)))


def _traces(saved_plan: SavedPlan) -> set[Path]:
    paths = (
        path for traced in saved_plan.traces for path in saved_plan.trace_paths(traced).values()
    )
    return set(filter(Path.exists, paths))


def write_pack(root: Path, path: Path) -> PackSummary:
    """Pack the campaign in `root` into the zip file `path`, unless that would lose a sample."""
    if not (samples := sorted(root.glob(SAMPLE_FILES))):
        raise WattsweepError(f"{root} holds no samples. Measure first, or name another campaign.")
    saved_plan, warnings = latest_saved_plan(root), []
    supporting = sorted(
        found for pattern in (*_SUPPORTING_FILES, *_COMMENTS) for found in root.glob(pattern)
    )
    with files.replacing(path) as part:
        with zipfile.ZipFile(part, "w") as pack:
            _add(pack, f"{saved_plan.campaign}/{PLAN}", saved_plan.model_dump_json().encode())
            for file in (*supporting, *samples):
                name = f"{saved_plan.campaign}/{file.relative_to(root).as_posix()}"
                _add(pack, name, files.read_bytes(file))
        if path.exists():
            _refuse_loss(path, part, root)
    planned = {run.path: run for run in _planned(saved_plan)}
    for sample in samples:
        try:
            if run := planned.get(sample):
                read_valid_sample(run, saved_plan.device.name, saved_plan.estimated)
            else:
                MeasuredWith.of(sample)
        except WattsweepError as error:
            reason = f"{sample}: {error.reason}." if isinstance(error, InvalidSample) else error
            warnings.append(f"{reason} It is packed as it is.")
    unplanned = samples - planned.keys() - _traces(saved_plan)
    return PackSummary(
        saved_plan=saved_plan, samples=len(samples), unplanned=len(unplanned), warnings=warnings
    )


def extract(path: Path, root: Path) -> SavedPlan:
    """Extract a pack into `root`, and return its plan.

    Only the kinds of file that belong in a pack are written, and never outside `root`.
    """
    with _opened(path) as (pack, prefix):
        sizes_bytes = (member.file_size for member in pack.infolist())
        limits.refuse_large_archive(path, sizes_bytes, _UNZIP)
        with pack.open(prefix + PLAN) as plan:
            data = plan.read(pack.getinfo(prefix + PLAN).file_size)
        saved_plan = parse_saved_plan(data, f"{path}: {PLAN}", root)
        for member in pack.namelist():
            if member.startswith(prefix) and _EXTRACTED.fullmatch(
                name := member.removeprefix(prefix)
            ):
                with pack.open(member) as packed, files.writing(root / name):
                    (root / name).parent.mkdir(parents=True, exist_ok=True)
                    with (root / name).open("wb") as file:
                        shutil.copyfileobj(packed, file)
    return saved_plan


def _add(pack: zipfile.ZipFile, name: str, data: bytes) -> None:
    member = zipfile.ZipInfo(name, _DATE)
    member.external_attr = 0o100644 << 16
    pack.writestr(member, data, zipfile.ZIP_DEFLATED)


def _refuse_loss(old: Path, new: Path, root: Path) -> None:
    """Raise if the old pack holds a sample that the new one lacks and that was not set aside."""
    aside = root.glob(f"{SET_ASIDE}/*/*/*.json")
    invalid = {
        (f"{SAMPLES}/{p.parent.name}/{p.name}", zlib.crc32(files.read_bytes(p))) for p in aside
    }
    try:
        lost = _checksums(old) - _checksums(new) - invalid
    except WattsweepError:
        raise WattsweepError(
            f"{old} exists and is not a pack. Name another with --output."
        ) from None
    if lost:
        raise WattsweepError(
            f"{old} holds samples that the campaign no longer has ({len(lost)}, such as "
            f"{min(lost)[0]}). Keep it, and name another file with --output."
        )


def _checksums(path: Path) -> set[tuple[str, int]]:
    with _opened(path) as (pack, prefix):
        found = ((one.filename.removeprefix(prefix), one.CRC) for one in pack.infolist())
        return {(name, crc) for name, crc in found if PurePosixPath(name).match(SAMPLE_FILES)}


@contextmanager
def _opened(path: Path) -> Iterator[tuple[zipfile.ZipFile, str]]:
    """Yield the open pack and the campaign's path in it, which is deeper if it was zipped again."""
    try:
        with zipfile.ZipFile(path) as pack:
            plans = [name for name in pack.namelist() if PurePosixPath(name).name == PLAN]
            plans = [name for name in plans if not PurePosixPath(name).match(f"{SITTING_FOLDERS}*")]
            if len(plans) != 1:
                raise WattsweepError(
                    f"{path}: it holds {len(plans)} files named {PLAN}, and a pack holds one. Make "
                    "it with `wattsweep pack`."
                )
            yield pack, plans[0].removesuffix(PLAN)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise WattsweepError(
            f"{path}: this pack is truncated or corrupt ({error}). Copy it again, or make it with "
            "`wattsweep pack`."
        ) from error
    except OSError as error:
        raise WattsweepError(
            f"{path}: {error.strerror}. Check the path, or copy it again."
        ) from error

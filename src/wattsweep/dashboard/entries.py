"""The entries of the dashboard: a folder's campaigns, traces and profiles, and their comments."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from wattsweep import files
from wattsweep.dashboard import cache, folders, packed
from wattsweep.dashboard.folders import campaign_of
from wattsweep.errors import WattsweepError, listed, shortened
from wattsweep.report.formatting import counted
from wattsweep.report.tables.tasks import short_names
from wattsweep.samples import channels, paths
from wattsweep.samples.channels import ESTIMATED
from wattsweep.samples.profile_record import is_profile_file, read_profile
from wattsweep.samples.record import InvalidSample
from wattsweep.samples.task_traces import SUFFIX, read_trace
from wattsweep.study.campaign import MeasuredWith
from wattsweep.study.packs import COMMENT, latest_saved_plan

OTHER_ZIP = "zip"
"""The kind of a zip file that is no pack. The list names it, and it has no page."""

_PAGES = {"campaign": "listing.campaign", "trace": "tasks.trace", "profile": "profiles.profile"}
_MEASURED_AT = re.compile(rb'"measured_at":\s*"([^"]+)"')
_HEAD_BYTES = 2**14  # of a sample or a trace, which hold its date


@dataclass(frozen=True)
class Entry:
    """A campaign, a trace or a profile, as the list shows it. A pack is a campaign."""

    path: str  # relative to the folder that is served, which itself is "."
    kind: str  # "campaign", "trace", "profile" or `OTHER_ZIP`
    title: str
    measured_at: str
    device: str
    contents: str
    keywords: str  # further words that the search matches, and the list does not show
    comment: str
    problem: str = ""  # why it could not be read, if so
    pack: str = ""  # the path of the pack that it is, or that it lies in

    @property
    def page(self) -> str:
        """The Flask endpoint that shows the entry."""
        return _PAGES[self.kind]

    @property
    def is_in_pack(self) -> bool:
        """Whether it is a trace in a pack, which can be neither commented on nor deleted."""
        return self.pack not in ("", self.path)


@dataclass(frozen=True)
class _Facts:
    """The fields of an `Entry` that come from reading its file or folder."""

    title: str
    measured_at: str = ""
    device: str = ""
    contents: str = ""
    keywords: str = ""


def find(root: Path) -> Iterator[Path]:
    """Yield the path of each entry at or below `root`, except those in the trash."""
    for folder, found in folders.walk(root) if root.is_dir() else [(root, [root])]:
        if folders.is_campaign(folder):
            yield folder
            yield from sorted(folder.glob(f"{paths.SAMPLES}/*/[!.]*{SUFFIX}"))
        for path in found:
            if packed.is_zip(path):
                yield path
                yield from packed.traces_in(path)
            elif _is_trace(path) or (
                path.name.endswith((".json", ".json.gz")) and is_profile_file(path)
            ):
                yield path


def _is_trace(file: Path) -> bool:
    return file.name.endswith((SUFFIX, f"{SUFFIX}.gz"))


def signature(path: Path) -> str:
    """Return a text that changes whenever the entry's description would."""
    watched = [packed.pack_of(path) or path, comment_file(path)]
    if path.is_dir():
        watched += [path / paths.PLAN, *sorted(path.glob(f"{paths.SAMPLES}/*"))]
    return cache.state_of(watched)


def describe(root: Path, path: Path) -> Entry:
    """Read a file or folder, and return its entry. A failure becomes the entry's `problem`."""
    kind, facts, comment, problems = _kind(path), _Facts(title=path.name), "", []
    read = {"campaign": _campaign_facts, "trace": _trace_facts, "profile": _profile_facts}
    try:
        facts = read[kind](path) if kind in read else facts
    except InvalidSample as error:  # its remedy is for a run of a campaign
        problems.append(f"{error.reason.capitalize()}.")
    except (WattsweepError, OSError) as error:
        problems.append(packed.explained(error, path).removeprefix(f"{path}: "))
    try:
        comment = read_comment(path)
    except (WattsweepError, OSError) as error:
        problems.append(str(error))
    pack = packed.pack_at(path)
    return Entry(
        path=path.relative_to(root).as_posix(),
        kind=kind,
        comment=comment,
        problem=re.sub(r"^th(?=is )", "Th", " ".join(problems)),
        pack=pack.relative_to(root).as_posix() if pack else "",
        **asdict(facts),
    )


def _kind(path: Path) -> str:
    if path.is_dir() or packed.is_pack(path):
        return "campaign"
    return OTHER_ZIP if packed.is_zip(path) else "trace" if _is_trace(path) else "profile"


def _campaign_facts(path: Path) -> _Facts:
    folder = packed.readable(path)
    samples = sorted(folder.glob(paths.SAMPLE_FILES))
    traces = sum(sample.name.endswith(SUFFIX) for sample in samples)
    counts = {"run": len(samples) - traces, "trace": traces}
    contents = " and ".join(counted(n, what) for what, n in counts.items() if n)
    dates = (_sample_date(sample, cache.state_of([sample])) for sample in samples)
    device, names = "", []
    try:
        saved_plan = latest_saved_plan(folder)
        device = _labelled(saved_plan.device.name, bool(saved_plan.estimated))
        names = [experiment.name for experiment in saved_plan.experiments]
        names += [program.name for program in saved_plan.traces]
    except WattsweepError:
        with suppress(WattsweepError, IndexError):
            measured_with = MeasuredWith.of(samples[0])
            device = _labelled(measured_with.device.name, measured_with.sensor.estimated)
    contents = (contents or "no samples") + (f": {listed(names, 4)}" if names else "")
    keywords = [*names, *dict.fromkeys(sample.parent.name for sample in samples)]
    return _Facts(
        title=path.name,
        measured_at=max(dates, default=""),
        device=device,
        contents=contents,
        keywords=" ".join(keywords if path.is_dir() else ["pack", *keywords]),
    )


@lru_cache(maxsize=100_000)
def _sample_date(path: Path, _state: str) -> str:
    """Return the date in a sample or a trace, or "". Its file's is only that of the last copy."""
    with suppress(OSError), path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        if found := _MEASURED_AT.search(head) or _MEASURED_AT.search(head + file.read()):
            return _date(found[1].decode(errors="replace"))
    return ""


def _trace_facts(path: Path) -> _Facts:
    trace = read_trace(packed.readable(path))
    names = list(dict.fromkeys(name for track in trace.tracks for name in track.tasks.names))
    count = sum(len(track.tasks) for track in trace.tracks)
    devices = (
        _labelled(track.model or f"device {track.name}", channels.POWER_ESTIMATED in track.readings)
        for track in trace.tracks
    )
    title = path.name.removesuffix(".gz").removesuffix(SUFFIX)
    if trace.origin and (campaign := campaign_of(path)):
        title = f"{campaign.name}: {trace.origin.program} {title}"
    contents = f"{count:,} tasks: {listed(short_names(names[:500], 24), 5)}"
    return _Facts(
        title=title,
        measured_at=_date(trace.measured_at),
        device=listed(devices, 3),
        contents=contents,
        keywords=" ".join([trace.title, *names[:500]]),
    )


def _profile_facts(path: Path) -> _Facts:
    profile = read_profile(path)
    command = shlex.join(profile.command)
    launches = sum(kind.launches for kind in profile.kinds)
    names = dict.fromkeys(kind.name for kind in profile.kinds)
    names |= dict.fromkeys(name for one in profile.ranges for name in one.path)
    return _Facts(
        title=path.name.removesuffix(".gz").removesuffix(".json"),
        measured_at=_date(profile.created),
        device=_labelled(profile.device, profile.sensor.estimated),
        contents=f"{launches:,} launches of {shortened(command)}",
        keywords=" ".join([command, *list(names)[:500]]),
    )


def _labelled(device: str, is_estimated: bool) -> str:
    return f"{device} (power {ESTIMATED})" if is_estimated else device


def _date(iso: str) -> str:
    """Return an ISO time in UTC, to the second, or "" if it is no time."""
    with suppress(ValueError, OverflowError):
        time = datetime.fromisoformat(iso)
        return f"{time.astimezone(UTC) if time.tzinfo else time:%Y-%m-%d %H:%M:%S}"
    return ""


def comment_file(path: Path) -> Path:
    """Return the text file that holds an entry's comment.

    It lies inside a campaign or beside a file, so that it goes wherever they do.
    """
    return path / COMMENT if path.is_dir() else path.with_name(f"{path.name}.{COMMENT}")


def read_comment(path: Path) -> str:
    """Return an entry's comment, or "". A file beside a pack overrides the comment in it."""
    if (file := comment_file(path)).exists():
        return files.read_text(file).strip()
    return packed.packed_comment(path)


def tidy_comment(text: str) -> str:
    """Return a typed comment as `read_comment` would give it back after saving."""
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "").lstrip("\ufeff").strip()


def write_comment(path: Path, text: str) -> None:
    """Save an entry's comment. An empty one deletes the file, unless that hides a packed one."""
    packed.refuse_packed(path)
    if text or packed.packed_comment(path):
        files.replace(comment_file(path), text + "\n")
    else:
        with files.writing(comment_file(path)):
            comment_file(path).unlink(missing_ok=True)

"""`wattsweep attribute`."""

import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wattsweep import __version__
from wattsweep.cli import log_options as given
from wattsweep.cli import task_options as solving
from wattsweep.cli.options import AsObject, Decimal, print_json
from wattsweep.errors import WattsweepError, listed

if TYPE_CHECKING:
    from wattsweep.analysis.attribution.validation import Alone
    from wattsweep.samples.logs.base import Log
    from wattsweep.samples.task_traces import TaskTrace, Track


def attribute(
    log: Annotated[
        Path, typer.Argument(metavar="LOG", help="A power log, or a trace of `wattsweep.trace`.")
    ],
    tasks: Annotated[
        Path | None,
        typer.Argument(
            metavar="[TASKS]",
            help="A CSV of task,start_s,end_s, a StarPU tasks.rec or a Chrome trace.",
        ),
    ] = None,
    solver: solving.Solver = "ols",
    group: solving.Group = None,
    reading: solving.Reading = "auto",
    overlap: solving.Overlap = "auto",
    significance_level: solving.Level = 0.05,
    origin: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="The log's time at which the tasks' times are 0, or auto to search.",
        ),
    ] = None,
    device: Annotated[
        list[str] | None,
        typer.Option(metavar="OWN=LOGGED", help="A device of TASKS and the log's; repeatable."),
    ] = None,
    category: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Which events of a Chrome trace are tasks; repeatable."),
    ] = None,
    alone: Annotated[
        Path | None,
        typer.Option(
            metavar="TABLE", help="Each type run alone: its runs in the log, or label,power_w."
        ),
    ] = None,
    save: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Keep both as one trace, for `validate` and `serve`."),
    ] = None,
    power: given.Power = None,
    time: given.Time = None,
    header: given.Header = None,
    interval: given.Interval = None,
    gpus: given.Gpus = None,
    time_unit: given.TimeUnit = None,
    power_unit: given.PowerUnit = None,
    decimal: Decimal = None,
    as_json: AsObject = False,
) -> None:
    """Power and energy per type of task, by least squares over the sensor's intervals."""
    from wattsweep.analysis.attribution.rows import whole_record
    from wattsweep.analysis.attribution.tracks import attribute_all
    from wattsweep.samples import task_traces

    choices = solving.choices_of(solver, group, reading, overlap, significance_level)
    if save:
        save = task_traces.with_suffix(save)
        task_traces.refuse_taken(save)
    found = given.open_log(log, power, time, header, interval, gpus, time_unit, power_unit, decimal)
    if tasks:
        tracks, offset_s = _paired(
            found, tasks, origin, device or [], category or [], choices.reading, decimal
        )
        trace = _trace_of(found, tasks, tracks)
    elif not isinstance(found.record, task_traces.TaskTrace):
        raise WattsweepError(f"{log} holds no tasks. Give their file after it, as TASKS.")
    elif origin or device or category:
        raise WattsweepError("--origin, --device and --category are about TASKS. Leave them out.")
    else:
        trace, offset_s = found.record, 0.0
    trace, powers = _with_alone(trace, found, alone, offset_s, decimal) if alone else (trace, {})
    solving.refuse_empty_groups(choices, [trace])
    record = whole_record(attribute_all(trace, choices, tasks or log), powers)
    if save:
        task_traces.write_trace(save, trace)
        without = f" It lacks the powers in {alone}: a trace keeps only runs." * bool(powers)
        print(f"Saved {save}.{without}", file=sys.stderr)
    if as_json:
        print_json(record | {"offset_s": offset_s})
    else:
        from wattsweep.report.terminal import print_attribution

        print_attribution(record, {t.name: t.model for t in trace.tracks}, choices.level)


def _paired(
    log: "Log",
    path: Path,
    origin: str | None,
    devices: Sequence[str],
    categories: Sequence[str],
    reading: str,
    decimal: str | None,
) -> tuple[list["Track"], float]:
    """With what was added to the tasks' times."""
    from wattsweep.analysis.attribution import pairing
    from wattsweep.samples.tasks import read_tasks

    listing = read_tasks(path, decimal, categories)
    tracks = pairing.paired_tracks(log, listing, devices)
    pairing.refuse_other_unit(log, listing, path)
    is_searched = origin == "auto" or (origin is None and listing.has_own_start)
    offset_s = None if is_searched else given.offset_s(log, listing.clock, origin)
    if offset_s is None:
        offset_s = _only_place_s(log, path, pairing.searched_offsets_s(tracks, reading))
    tracks = [t.model_copy(update={"tasks": t.tasks.shifted(offset_s)}) for t in tracks]
    first_s = min(float(track.tasks.start_s.min()) for track in tracks)
    last_s = max(float(track.tasks.end_s.max()) for track in tracks)
    if not (first_s < log.span_s[1] and last_s > log.span_s[0]):
        raise WattsweepError(
            f"{path}: no task lies within {log.reach}; they start at {log.clock.text(first_s)}. "
            "Pass --origin auto, or the log's time of their 0. Dates without a zone are read in "
            "that of TZ."
        )
    return tracks, offset_s


def _only_place_s(log: "Log", path: Path, offsets_s: Sequence[float]) -> float:
    places = [log.clock.text(offset_s) for offset_s in offsets_s]
    if len(places) > 1:
        raise WattsweepError(
            f"{path}: the tasks fit {log.path} equally well with their time 0 at "
            f"{listed(places, 6)}, as if it held several runs. Give the right one with --origin."
        )
    print(
        f"The tasks fit the log best with their time 0 at {places[0]}. If you know it, pass "
        "--origin.",
        file=sys.stderr,
    )
    return offsets_s[0]


def _trace_of(log: "Log", path: Path, tracks: list["Track"]) -> "TaskTrace":
    from wattsweep.samples.task_traces import TaskTrace

    zero_s = log.clock.zero_s if log.clock.kind == "epoch" else log.path.stat().st_mtime
    return TaskTrace(
        title=f"{path.name} in {log.path.name}",
        measured_at=datetime.fromtimestamp(zero_s, UTC).isoformat(timespec="seconds"),
        versions={"wattsweep": __version__},
        tracks=tracks,
    )


def _with_alone(
    trace: "TaskTrace", log: "Log", path: Path, offset_s: float, decimal: str | None
) -> tuple["TaskTrace", dict[str, "Alone"]]:
    """Runs go into the trace, and powers stand beside it."""
    from wattsweep.analysis.attribution.validation import Alone
    from wattsweep.samples.tasks.alone import read_alone

    runs, clock, powers = read_alone(path, decimal)
    track, *others = trace.tracks
    if others:
        raise WattsweepError("--alone is of one device, and there are several. Pass --device.")
    if not (names := {*powers, *(run.task for run in runs)}) & set(track.tasks.names):
        raise WattsweepError(
            f"{path}: its labels ({listed(sorted(names), 4)}) name no type of task "
            f"({listed(track.tasks.names, 4)}). Spell them alike."
        )
    by_s = offset_s if clock.kind == "plain" else log.clock.offset_s(clock)
    if by_s is None:
        raise WattsweepError(
            f"{path} has dates, and {log.path} has none. Give its times in seconds, as the tasks'."
        )
    moved = [
        r.model_copy(update={"start_s": r.start_s + by_s, "end_s": r.end_s + by_s}) for r in runs
    ]
    track = track.model_copy(update={"alone": [*track.alone, *moved]})
    found = {name: Alone(*values) for name, values in powers.items()}
    return trace.model_copy(update={"tracks": [track]}), found

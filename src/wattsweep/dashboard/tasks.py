"""The pages of one trace's attribution, and of one solution on other runs."""

from collections import Counter
from functools import lru_cache
from pathlib import Path

from flask import Blueprint, abort, render_template, request

from wattsweep.analysis import flags
from wattsweep.analysis.attribution import rows
from wattsweep.analysis.attribution.tracks import Attribution, Choices, attribute_all
from wattsweep.analysis.methods import ESTIMATED, SOLVERS
from wattsweep.dashboard import charts, entries, site
from wattsweep.dashboard.entries import Entry
from wattsweep.errors import WattsweepError, unknown
from wattsweep.report import task_tables
from wattsweep.samples.task_traces import read_trace

pages = Blueprint("tasks", __name__)


def _settings() -> tuple[str, bool]:
    if (solver := request.args.get("solver", SOLVERS[0])) not in SOLVERS:
        abort(400, unknown("solver", solver, SOLVERS))
    return solver, request.args.get("group") == "auto"


@lru_cache(maxsize=24)
def _solved(
    path: Path, _signature: str, title: str, solver: str, is_grouped: bool
) -> list[Attribution]:
    return attribute_all(read_trace(path), Choices(solver, auto_group=is_grouped), title)


def _attributions(entry: Entry) -> list[Attribution]:
    path = site.file_of(entry)
    return _solved(path, entries.signature(path), entry.title, *_settings())


def _explained(cells: list[str]) -> dict[str, str]:
    return {flag: " ".join(flags.EXPLANATIONS[flag]) for flag in sorted(flags.split(cells))}


@pages.get("/trace/<path:path>")
def trace(path: str) -> str:
    entry, (solver, is_grouped) = site.entry_at(path, "trace"), _settings()
    page = {"entry": entry, "solvers": SOLVERS, "solver": solver, "is_grouped": is_grouped}
    try:
        found = {one.track.name: one for one in _attributions(entry)}
    except WattsweepError as error:
        return render_template("trace.html", **page, problem=entry.problem or error, devices=[])
    one = found.get(request.args.get("device", "")) or next(iter(found.values()))
    record, is_estimated = rows.whole_record([one]), ESTIMATED in one.flags
    tasks = record["tasks"].values()
    return render_template(
        "trace.html",
        **page,
        devices=list(found),
        device=one.track.name,
        is_estimated=is_estimated,
        grid=task_tables.device_grid(
            "Power and energy per type of task", record, one.choices.level
        ),
        charts=charts.solution_charts(one.solution, estimated=is_estimated),
        doubts=_explained([row[key] for row in tasks for key in ("flags", "alone_flags")]),
    )


@pages.get("/compare")
def compare() -> str:
    traces = {one.path: one for one in site.index().search(kind="trace") if not one.problem}
    traces = dict(sorted(traces.items(), key=lambda item: (item[1].title, item[0])))
    solution, others = request.args.get("solution", ""), request.args.getlist("run")
    solver, is_grouped = _settings()
    page: dict[str, object] = {"traces": traces, "solution": solution, "others": others}
    page |= {"solvers": SOLVERS, "solver": solver, "is_grouped": is_grouped}
    chosen = [
        traces.get(p) or site.entry_at(p, "trace") for p in dict.fromkeys([solution, *others]) if p
    ]
    if not solution or len(chosen) < 2:
        return render_template("compare.html", **page)
    titles = Counter(entry.title for entry in chosen)
    runs, problems = {}, []
    for entry in chosen:
        try:
            runs[entry.title if titles[entry.title] == 1 else entry.path] = _attributions(entry)
        except WattsweepError as error:
            problems.append(str(error))
            if entry is chosen[0]:
                break
    source = dict(list(runs.items())[:1])
    if len(runs) < 2 or not (predictions := list(rows.prediction_rows(source, runs))):
        return render_template("compare.html", **page, problems=problems)
    return render_template(
        "compare.html",
        **page,
        problems=problems,
        grid=task_tables.prediction_grid("The solution on the other runs", predictions),
        charts=[charts.heat_map(list(rows.prediction_rows(runs, runs)))],
        doubts=_explained([row["flags"] for row in predictions]),
    )

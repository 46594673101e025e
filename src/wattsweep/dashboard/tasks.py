"""The page of one trace's task powers, and the page that tests them on other traces."""

import json
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict, replace
from functools import lru_cache
from pathlib import Path

from flask import Blueprint, abort, render_template, request

from wattsweep.analysis import flags
from wattsweep.analysis.attribution import rows
from wattsweep.analysis.attribution.options import SOLVERS, AttributionOptions
from wattsweep.analysis.attribution.tracks import Attribution, attribute_all
from wattsweep.dashboard import charts, entries, packed
from wattsweep.dashboard.entries import Entry
from wattsweep.dashboard.folders import campaign_of
from wattsweep.dashboard.index import entry_at, entry_path, served_index
from wattsweep.errors import WattsweepError, unknown
from wattsweep.report.tables.tasks import device_grid, on_other_runs, prediction_grid, shown_flags
from wattsweep.samples.channels import ESTIMATED
from wattsweep.samples.task_traces import read_trace
from wattsweep.study.packs import latest_saved_plan

pages = Blueprint("tasks", __name__)


def _options(entry: Entry | None) -> AttributionOptions:
    """Return the options of the study that made the trace, as changed by the page's form."""
    options = _planned_options(entry_path(entry)) if entry else AttributionOptions()
    if (solver := request.args.get("solver", options.solver)) not in SOLVERS:
        abort(400, unknown("solver", solver, SOLVERS))
    if request.args.keys() & {"solver", "group"}:
        return replace(options, solver=solver, auto_group=request.args.get("group") == "auto")
    return options


def _planned_options(path: Path) -> AttributionOptions:
    """Return the options that a trace's study gives it, or the defaults outside a campaign."""
    with suppress(WattsweepError):
        if campaign := campaign_of(path):
            saved_plan = latest_saved_plan(packed.readable(campaign))
            for traced in saved_plan.traces:
                if traced.folder == path.parent.name:
                    return traced.choices(saved_plan.settings["significance_level"])
    return AttributionOptions()


def _form(options: AttributionOptions) -> dict[str, object]:
    """Return the template's values for the form that chooses solver and grouping."""
    return {"solvers": SOLVERS, "solver": options.solver, "is_grouped": options.auto_group}


@lru_cache(maxsize=24)
def _solved(path: Path, _signature: str, title: str, options_json: str) -> list[Attribution]:
    """Solve a trace. The signature and the options' JSON are there as keys of the cache."""
    options = AttributionOptions(**json.loads(options_json))
    try:
        return attribute_all(read_trace(packed.readable(path)), options, title)
    except WattsweepError as error:
        raise WattsweepError(packed.explained(error, path)) from error


def _attributions(entry: Entry, options: AttributionOptions) -> list[Attribution]:
    path = entry_path(entry)
    return _solved(path, entries.signature(path), entry.title, json.dumps(asdict(options)))


@pages.get("/trace/<path:path>")
def trace(path: str) -> str:
    options = _options(entry := entry_at(path, "trace"))
    page = {"entry": entry, **_form(options)}
    try:
        by_device = {solved.track.name: solved for solved in _attributions(entry, options)}
    except WattsweepError as error:
        return render_template("trace.html", **page, problem=entry.problem or error, devices=[])
    attribution = by_device.get(request.args.get("device", "")) or next(iter(by_device.values()))
    record, is_estimated = rows.whole_record([attribution]), ESTIMATED in attribution.flags
    tasks = record["tasks"].values()
    return render_template(
        "trace.html",
        **page,
        devices=list(by_device),
        device=attribution.track.name,
        is_estimated=is_estimated,
        grid=device_grid("Power and energy per type of task", record, attribution.options.level),
        charts=charts.solution_charts(attribution.solution, estimated=is_estimated),
        flags=flags.explained([cell for row in tasks for cell in shown_flags(row)]),
    )


def _distinct_names(traces: Collection[Entry]) -> dict[str, str]:
    """Return each trace's name by its path: its title, or more where titles are the same."""
    titles, names = Counter(entry.title for entry in traces), {}
    for entry in traces:
        folder = (campaign_of(Path("/", entry.path)) or Path("/", entry.path)).parent
        above = f"{folder}/".lstrip("/")
        names[entry.path] = entry.title if titles[entry.title] == 1 else above + entry.title
    counts = Counter(names.values())
    return {path: name if counts[name] == 1 else path for path, name in names.items()}


@pages.get("/compare")
def compare() -> str:
    traces = {
        entry.path: entry for entry in served_index().search(kind="trace") if not entry.problem
    }
    traces = dict(sorted(traces.items(), key=lambda item: (item[1].title, item[0])))
    solution, others = request.args.get("solution", ""), request.args.getlist("run")
    options = _options(traces.get(solution))
    names = _distinct_names(traces.values())
    page = {
        "traces": traces,
        "names": names,
        "solution": solution,
        "others": others,
        **_form(options),
    }
    chosen = [
        traces.get(p) or entry_at(p, "trace") for p in dict.fromkeys([solution, *others]) if p
    ]
    if not solution or len(chosen) < 2:
        return render_template("compare.html", **page)
    runs, problems = {}, []
    for entry in chosen:
        try:
            runs[names.get(entry.path, entry.path)] = _attributions(entry, options)
        except WattsweepError as error:
            problems.append(str(error))
            if entry is chosen[0]:
                break
    source = dict(list(runs.items())[:1])
    if not (predictions := on_other_runs(rows.prediction_rows(source, runs))):
        if len(runs) > 1:
            problems.append("These traces have no device in common.")
        return render_template("compare.html", **page, problems=problems)
    return render_template(
        "compare.html",
        **page,
        problems=problems,
        grid=prediction_grid("The solution on the other runs", predictions),
        charts=[charts.heat_map(list(rows.prediction_rows(runs, runs)))],
        flags=flags.explained([row["flags"] for row in predictions]),
    )

"""The dashboard's interactive charts, as Plotly's JSON."""

import html
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import plotly.graph_objects as go
from scipy import stats

from wattsweep.analysis import FloatArray
from wattsweep.analysis.attribution.grouping import REST
from wattsweep.analysis.attribution.solution import Solution
from wattsweep.dashboard.labels import distinct_labels, wrapped
from wattsweep.report.tables import tasks
from wattsweep.report.tables.tasks import Row

_MOST_BARS, _MOST_TYPES, _MOST_QUANTILES = 600, 9, 2000  # that one chart draws
_LABEL_CHARACTERS, _LINE_CHARACTERS = 44, 20  # of a trace's name on the heat map
_COLOURS = [
    "#0173b2",
    "#de8f05",
    "#029e73",
    "#d55e00",
    "#cc78bc",
    "#ca9161",
    "#56b4e9",
    "#ece133",
    "#555",
]
_IDLE, _MEASURED, _PREDICTED = "#dde1e5", "#8fb8d6", "#b04a00"


@dataclass(frozen=True)
class Chart:
    """A Plotly figure with the text that the page shows around it."""

    name: str  # the id of its element in the page
    title: str
    caption: str
    figure: dict[str, Any]
    is_wide: bool = True
    least_size_rem: tuple[float, float] = (0, 0)  # the width and the height that its labels need


def _figure(layers: Sequence[Any], x: str = "", y: str = "", **layout: Any) -> dict[str, Any]:
    figure = go.Figure(layers)
    figure.update_layout(
        template="simple_white",
        margin={"l": 60, "r": 20, "t": 30, "b": 50},
        xaxis_title=x,
        yaxis_title=y,
        **layout,
    )
    return dict(json.loads(figure.to_json()))


def _escaped(name: str) -> str:
    """Return a name in the form that Plotly shows as plain text.

    Plotly would interpret tags and $…$ in a name, and %{…} in a hover template.
    """
    return html.escape(name, quote=False).replace("%{", "%&#123;").replace("$", "&#36;")


def solution_charts(solution: Solution, *, estimated: bool) -> list[Chart]:
    """Return the charts of one device's solution. `estimated` labels its energy as an estimate."""
    during, qualifier = solution.system.during, ", estimated" if estimated else ""
    energy, residual = f"Energy{qualifier} (J)", f"Residual{qualifier} (J)"
    observed = "estimated" if estimated else "measured"
    step = -(-len(during) // _MOST_BARS)
    firsts = np.arange(0, len(during), step)
    merged = f" Each bar joins {step} of them." if step > 1 else ""
    widths_s, measured_j, predicted_j, task_s = (
        np.add.reduceat(values, firsts)
        for values in (
            during.duration_s,
            during.energy_j,
            solution.predicted_j(during),
            during.task_s,
        )
    )
    middles_s = during.start_s[firsts] - during.start_s[0] + widths_s / 2
    names, merge_matrix = _longest_types(solution.system.names, solution.system.time_s)
    task_s = task_s @ merge_matrix
    bars = [
        go.Bar(
            x=middles_s,
            y=1e3 * task_s[:, column],
            width=widths_s,
            name=name,
            marker={"color": colour, "line": {"width": 0}},
        )
        for column, (name, colour) in enumerate(zip(names, _COLOURS, strict=False))
    ]
    system = solution.system
    idle_s = max(system.span_s[1] - system.span_s[0] - system.device_s.sum(), 0)
    pie = go.Pie(
        labels=[*names, "(no task)"],
        values=[*system.device_s @ merge_matrix, idle_s],
        marker_colors=[*_COLOURS[: len(names)], _IDLE],
        sort=False,
        hole=0.45,
        textposition="inside",
        hovertemplate="%{label}: %{value:.3f} s<extra></extra>",
    )
    energies = [
        go.Bar(
            x=middles_s,
            y=measured_j,
            width=widths_s,
            name=observed,
            marker={"color": _MEASURED, "line": {"width": 0}},
        ),
        go.Scatter(
            x=middles_s,
            y=predicted_j,
            name=f"predicted ({solution.solver})",
            mode="lines",
            line={"color": _PREDICTED, "shape": "hvh", "width": 1.5},
        ),
    ]
    residuals_j = during.energy_j - solution.predicted_j(during)
    return [
        Chart(
            name="task-time",
            title="Task time per interval",
            caption=f"How long each type ran within each of the sensor's intervals.{merged}",
            figure=_figure(
                bars, "Time (s)", "Task time (ms)", barmode="stack", hovermode="x unified"
            ),
        ),
        Chart(
            name="energy",
            title=f"Predicted and {observed} energy",
            caption=f"The energy of each of the sensor's intervals.{merged}",
            figure=_figure(energies, "Time (s)", energy, hovermode="x unified"),
        ),
        Chart(
            name="shares",
            title="Total time per type",
            caption="Each moment is split among its tasks.",
            figure=_figure([pie]),
            is_wide=False,
        ),
        Chart(
            name="qq",
            title="Q-Q plot of the residuals",
            caption="Normal residuals lie on the line.",
            figure=_figure(_quantiles(residuals_j), "Normal quantile", residual, showlegend=False),
            is_wide=False,
        ),
        Chart(
            name="density",
            title="Density of the residuals",
            caption=f"{observed.title()} minus predicted energy, with the normal curve of the "
            "same spread.",
            figure=_figure(
                _densities(residuals_j),
                residual,
                "Density (1/J)",
                legend={"orientation": "h", "y": 1.12},
            ),
            is_wide=False,
        ),
    ]


def _longest_types(names: Sequence[str], time_s: FloatArray) -> tuple[list[str], FloatArray]:
    """Return the names of the types with the most time, and a matrix that maps all types to them.

    If there are too many types, the last name stands for the sum of all the rest.
    """
    order = np.argsort(-time_s, kind="stable")
    shown = [names[column] for column in order[:_MOST_TYPES]]
    if len(order) > _MOST_TYPES:
        shown[-1] = f"{len(order) - _MOST_TYPES + 1} {REST} types"
    labels = list(map(_escaped, tasks.short_names(shown, 32)))
    return labels, np.eye(len(shown))[np.minimum(np.argsort(order), _MOST_TYPES - 1)]


def _quantiles(residuals_j: FloatArray) -> list[go.Scatter]:
    """Return the points and the line of a normal Q-Q plot."""
    normal, ordered_j = stats.probplot(residuals_j, fit=False)
    shown = np.unique(np.linspace(0, len(normal) - 1, _MOST_QUANTILES).astype(int))
    line_j = residuals_j.mean() + residuals_j.std() * normal[[0, -1]]
    return [
        go.Scatter(
            x=normal[shown],
            y=ordered_j[shown],
            mode="markers",
            name="interval",
            marker={"color": _COLOURS[0], "size": 5},
        ),
        go.Scatter(x=normal[[0, -1]], y=line_j, mode="lines", name="normal", line_color=_PREDICTED),
    ]


def _densities(residuals_j: FloatArray) -> list[go.Scatter]:
    """Return the residuals' density and the matching normal curve, if the residuals vary at all."""
    if not (spread_j := residuals_j.std()) > 1e-12:
        return []
    points_j = np.linspace(residuals_j.min() - spread_j, residuals_j.max() + spread_j, 200)
    normal = stats.norm.pdf(points_j, residuals_j.mean(), spread_j)
    return [
        go.Scatter(
            x=points_j,
            y=stats.gaussian_kde(residuals_j)(points_j),
            name="residuals",
            fill="tozeroy",
            line_color=_COLOURS[0],
        ),
        go.Scatter(x=points_j, y=normal, name="normal", line={"color": _PREDICTED, "dash": "dash"}),
    ]


def heat_map(predictions: Sequence[Row]) -> Chart:
    """Return the heat map of each solution's error on each run."""
    solutions, runs, matrix = tasks.mape_matrix(predictions)
    names = list(dict.fromkeys([*solutions, *runs]))
    labels = dict(zip(names, distinct_labels(names, _LABEL_CHARACTERS), strict=True))

    def axis(shown: list[str]) -> dict[str, Any]:
        lines = (wrapped(labels[name], _LINE_CHARACTERS) for name in shown)
        return {
            "tickvals": list(range(len(shown))),
            "ticktext": ["<br>".join(map(_escaped, own)) for own in lines],
            "automargin": True,
        }

    cells = go.Heatmap(
        z=matrix,
        text=[[_escaped(f"{solution} on {run}") for run in runs] for solution in solutions],
        zmin=0,
        zmax=np.nanmax(matrix, initial=0.1),
        colorscale="OrRd",
        texttemplate="%{z:.1f}",
        colorbar_title="MAPE (%)",
        hovertemplate="%{text}: %{z:.2f}%<extra></extra>",
    )
    axes = {"xaxis": axis(runs), "yaxis": axis(solutions) | {"autorange": "reversed"}}
    return Chart(
        name="mape",
        title="Every solution on every run",
        caption="Mean absolute percentage error of energy per interval. The diagonal is a run's "
        "own fit.",
        figure=_figure([cells], "On run", "Solution of", **axes),
        least_size_rem=(12 + 2.5 * len(runs), 14 + 3 * len(solutions)),
    )

"""The energy of a profile's costliest kernels, alone or beside those of another profile."""

import warnings
from collections.abc import Sequence

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from wattsweep.analysis.profiles.breakdown import Breakdown, Subtotal
from wattsweep.analysis.profiles.changes import KernelChange
from wattsweep.report.downloads import Download
from wattsweep.report.figures.theme import figure_files, palette, theme
from wattsweep.report.tables.profiles import fitted, idle_part, ranked_parts

_MOST_KERNELS, _NAME_WIDTH = 10, 56
_BAR_HEIGHT = 0.38
_GREY, _HATCH = "0.72", "////"


def shares_files(breakdown: Breakdown) -> list[Download]:
    """Return the figure of each kernel's share of energy and of time, as PNG and as PDF."""
    parts = [*ranked_parts(breakdown, _MOST_KERNELS), idle_part(breakdown)]
    (colour,) = palette(1)
    with theme():
        figure, panel = _panel([part.name for part in parts], "Share of the window")
        _draw_energies(panel, parts, -1, colour, 1 / breakdown.measured_energy_j)
        shares = [part.own_time_s / breakdown.duration_s for part in parts]
        panel.barh(np.arange(len(parts)) + _BAR_HEIGHT / 2, shares, _BAR_HEIGHT, color=_GREY)
        panel.xaxis.set_major_formatter(ticker.PercentFormatter(1))
        return _files(figure, "shares", {"energy": colour, "time": _GREY})


def changes_files(changes: Sequence[KernelChange]) -> list[Download]:
    """Return the figure of the first kernels' energy in both profiles, as PNG and as PDF."""
    shown, colours = changes[:_MOST_KERNELS], palette(2)
    with theme():
        figure, panel = _panel([change.name for change in shown], "Energy in the window")
        _draw_energies(panel, [change.before for change in shown], -1, colours[0], 1)
        _draw_energies(panel, [change.after for change in shown], 1, colours[1], 1)
        panel.xaxis.set_major_formatter(ticker.EngFormatter(unit="J"))
        return _files(figure, "changes", dict(zip("AB", colours, strict=True)))


def _panel(names: Sequence[str], x_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(10, 1.3 + 0.36 * len(names)), layout="constrained")
    panel = figure.add_subplot(xlabel=x_label, ylim=(len(names) - 0.5, -0.5))
    panel.set_yticks(range(len(names)), [fitted(name, _NAME_WIDTH) for name in names], fontsize=9)
    panel.grid(axis="y", visible=False)
    return figure, panel


def _draw_energies(
    panel: Axes, parts: Sequence[Subtotal | None], side: int, colour: str, scale: float
) -> None:
    """Draw a bar with its interval for each part, above (-1) or below (1) its name."""
    drawn = {row + side * _BAR_HEIGHT / 2: part for row, part in enumerate(parts) if part}
    ends = [(p.energy_j.value, p.energy_j.low, p.energy_j.high) for p in drawn.values()]
    value, low, high = scale * np.array(ends).reshape(-1, 3).T
    estimated = scale * np.array([part.estimated_j for part in drawn.values()])
    look = {"color": "white", "edgecolor": colour, "hatch": _HATCH, "linewidth": 0}
    panel.barh(list(drawn), value, _BAR_HEIGHT, color=colour)
    panel.barh(list(drawn), -estimated, _BAR_HEIGHT, left=value, **look)  # type: ignore[arg-type]
    panel.hlines(list(drawn), low, high, color="black", linewidth=1)
    panel.use_sticky_edges = False


def _files(figure: Figure, stem: str, colours: dict[str, str]) -> list[Download]:
    figure.axes[0].set_xlim(left=0)
    keys = [Patch(color=colour, label=name) for name, colour in colours.items()]
    keys.append(Patch(facecolor="white", edgecolor="0.4", hatch=_HATCH, label="estimated"))
    figure.legend(handles=keys, loc="outside upper right", ncols=len(keys), frameon=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the tables show a name that the font cannot
        return figure_files(figure, stem)

"""The style and formats of all figures. Colour-blind readers can tell its colours apart."""

import io
from contextlib import AbstractContextManager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from wattsweep.report.downloads import Download

DPI = 130
OTHER_COLOURS = ("#882255", "#999933", "#332288", "#cc78bc", "#555555", "#56b4e9", "#ca9161")
"""The colours for anything but a framework. A framework's colour is never used otherwise."""

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # users' names stay text: a pair of dollar signs is no formula
    "font.size": 10.5,
    "axes.titlesize": "medium",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.edgecolor": "0.8",
    "grid.color": "0.9",
    "lines.linewidth": 1.2,
    "pdf.fonttype": 42,  # publishers refuse Type 3
    **{f"{axis}tick.{kind}.size": 0 for axis in "xy" for kind in ("major", "minor")},
}


def theme() -> AbstractContextManager[None]:
    """Return a context in which figures are drawn in this style."""
    return mpl.rc_context(_STYLE)


def figure_files(figure: Figure, stem: str) -> list[Download]:
    """Return a figure that has been drawn, as PNG and as PDF."""
    figure.set_dpi(DPI)
    figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
    figure.set_layout_engine(None)  # or else each file is drawn twice
    figure.savefig(png := io.BytesIO(), format="png", dpi=DPI)
    figure.savefig(pdf := io.BytesIO(), format="pdf", dpi=DPI, metadata={"CreationDate": None})
    return [
        Download("PNG", f"{stem}.png", png.getvalue()),
        Download("PDF", f"{stem}.pdf", pdf.getvalue()),
    ]


def palette(count: int, *, is_ordered: bool = False) -> list[Any]:
    """Return `count` colours: distinct ones, or a gradient for ordered or many values."""
    if is_ordered or count > len(OTHER_COLOURS):
        return list(map(tuple, mpl.colormaps["magma"](np.linspace(0.05, 0.65, count))))
    return list(OTHER_COLOURS[:count])

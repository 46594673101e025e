"""The maps of ratios with which the page opens, as figures for a paper."""

from functools import partial

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from wattsweep.analysis.verdicts.decision import DIFFERENCES
from wattsweep.report.figures.layout import Plot, entitle
from wattsweep.report.opening.effects import AxisEffects
from wattsweep.report.opening.ratio_maps import FLAG_MARK, RatioMap, colour_of, omission, ratio_maps

_ROW_IN, _CHARACTER_IN, _FONT_PT = 0.26, 0.072, 9
_LEAST_CELL_CHARACTERS, _LEAST_WIDTH_IN = 10, 6.5


def map_plot(effects: AxisEffects, device: str) -> Plot:
    """Return the figure of an axis's maps."""
    title = f"{effects.title}: the change in {effects.energy} per launch, on {device}"
    return Plot(f"map.{effects.axis}.png", title, partial(_draw, effects, title))


def _draw(effects: AxisEffects, title: str, figure: Figure) -> None:
    maps = ratio_maps(effects)
    heights = [len(one.rows) + 1 for one in maps]
    across = max(len(one.columns) for one in maps)
    cell = max(_LEAST_CELL_CHARACTERS, *(len(name) + 2 for one in maps for name in one.columns))
    names = (name for one in maps for name in (one.corner, *(name for name, _ in one.rows)))
    width_in = _CHARACTER_IN * (max(map(len, names)) + across * cell) + 0.4
    figure.set_size_inches(max(width_in, _LEAST_WIDTH_IN), _ROW_IN * sum(heights) + 1)
    figure.set_layout_engine("constrained", w_pad=0.15)  # names are a little wider in the PDF
    panels = figure.subplots(len(maps), squeeze=False, height_ratios=heights)[:, 0]
    for panel, one in zip(panels, maps, strict=True):
        _draw_map(panel, one, across)
    verdicts = (*DIFFERENCES, "equivalent", "inconclusive")
    keys = [Patch(facecolor=colour_of(name), edgecolor="0.7", label=name) for name in verdicts]
    keys.append(Patch(color="none", label=f"{FLAG_MARK} flagged"))
    look = {"ncols": len(keys), "frameon": False, "fontsize": _FONT_PT, "columnspacing": 1}
    figure.legend(handles=keys, loc="outside lower center", **look)
    entitle(figure, title + omission(effects, maps))


def _draw_map(panel: Axes, ratio_map: RatioMap, across: int) -> None:
    """Draw a map with its columns' names as row 0."""
    write = partial(panel.text, ha="center", va="center", fontsize=_FONT_PT)
    names = [ratio_map.corner, *(name for name, _ in ratio_map.rows)]
    panel.set(xlim=(-0.5, across - 0.5), ylim=(len(names) - 0.5, -0.5), xticks=[], frame_on=False)
    panel.set_yticks(range(len(names)), names, fontsize=_FONT_PT)
    panel.get_yticklabels()[0].set_fontweight("bold")
    panel.grid(visible=False)
    for x, name in enumerate(ratio_map.columns):
        write(x, 0, name)
    for y, (_, cells) in enumerate(ratio_map.rows, start=1):
        for x, cell in enumerate(cells):
            if cell:
                box = Rectangle((x - 0.5, y - 0.5), 1, 1, fc=cell.colour, ec="0.85", lw=0.5)
                panel.add_patch(box).set_clip_on(False)
                write(x, y, cell.text, weight="bold" if cell.verdict in DIFFERENCES else "normal")

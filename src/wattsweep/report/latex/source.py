"""Writes a table's file: its comments, and a `tabular` for each page that it fills.

Each line of a broken cell is a row of the `tabular`, whose columns are all plain `l` or `r`. So no
cell can run into the next, whatever the paper's font.
"""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from wattsweep.report.grid import Grid
from wattsweep.report.latex import characters
from wattsweep.report.latex.characters import escaped, normalised, typeset, width_pt
from wattsweep.report.latex.layout import ROOM_PT, TableLayout, TypesetColumn, layout
from wattsweep.report.latex.lines import broken

_LINE_PT, _ROW_GAP_PT, _QUAD_PT = 10, 4, 8.5
_MOST_HEIGHT_PT = 450  # of `article`'s 550 pt; the rest is for the rules and a caption
_ITALIC_EXCESS = 0.2  # by this share, a word can be wider in italics
_WARNING = re.compile(r"^flags\b|estimate", re.IGNORECASE)

_Row = list[str]  # the source of its lines


def tabular(grid: Grid) -> str:
    """Return a table in 8 pt type that fits `article`'s text width.

    Its title and notes are comments, from which to write a caption. Those that give flags or speak
    of an estimate are also printed below it.
    """
    comments = [grid.title, *grid.notes]
    if not grid.filled:
        return _commented(comments)
    placed = layout(grid)
    warnings = [typeset(text) for text in comments if _WARNING.search(text)]
    foot = [_across(placed, escaped(line)) for text in warnings for line in broken(text, ROOM_PT)]
    header, *rows = _rows(placed)
    pages = _pages(rows, _MOST_HEIGHT_PT - _LINE_PT * (len(header) + len(foot)))
    cut = _cut(rows, pages[0]) if len(pages) > 1 else ""
    texts = [*warnings, *grid.header, *(cell for row in grid.rows for cell in row)]
    others = characters.other_scripts(typeset(" ".join(texts)))
    lines = [
        # Without a paragraph of its own, the table would be indented beyond the margin.
        r"\par\begingroup\fontsize{8}{10}\selectfont\frenchspacing\def\arraystretch{1}%",
        rf"\setlength{{\tabcolsep}}{{{math.floor(5 * placed.gap_pt) / 10}pt}}%",
        *([characters.OTHER_DEFINITION] if others else []),
        *_body(placed, header, pages, foot, cut),
        r"\endgroup",
    ]
    return _commented([*comments, *_remarks(placed, cut, others)]) + "\n".join(lines) + "\n"


def _commented(texts: Sequence[str]) -> str:
    return "".join(f"% {normalised(text)}\n" for text in texts)


def _remarks(placed: TableLayout, cut: str, other_scripts: Sequence[str]) -> Iterator[str]:
    """Yield a comment for each way in which the printed table differs from the report's."""
    if placed.left_out:
        yield f"Columns left out to fit the text's width: {_names(placed.left_out)}."
    if placed.below:
        yield f"Columns set below each row: {_names(placed.below)}."
    if cut:
        yield (
            "This table is taller than a page, so \\input it outside a float. In a float or a box, "
            f"it ends with this line: {cut}"
        )
    if other_scripts:
        yield (
            "Printed as code points, unless LuaLaTeX or XeLaTeX has them in the paper's font: "
            + " ".join(other_scripts)
        )


def _names(columns: Sequence[TypesetColumn]) -> str:
    return "; ".join(column.name for column in columns)


def _rows(placed: TableLayout) -> Iterator[_Row]:
    """Yield the header, whose cells align at the bottom, and then the rows."""
    header, *rows = zip(*(c.lines(room) for c, room in placed.widths_pt.items()), strict=True)
    height = max(map(len, header))
    yield _side_by_side([[""] * (height - len(cell)) + cell for cell in header])
    for index, cells in enumerate(rows):
        below = (_across(placed, rf"\quad {line}") for line in _below(placed.below, index))
        yield [*_side_by_side(cells), *below]


def _side_by_side(cells: Sequence[list[str]]) -> _Row:
    lines = (" & ".join(map(escaped, line)) for line in zip_longest(*cells, fillvalue=""))
    # The command that ends the previous line would take a leading [ or * as its option.
    return [("{}" if line.startswith(("[", "*")) else "") + line + r" \\" for line in lines]


def _below(columns: Sequence[TypesetColumn], index: int) -> list[str]:
    """Return the lines that give a row's cells in these columns, each after its header."""
    lines: list[str] = []
    free_pt = 0.0
    for column in (column for column in columns if column.cells[index]):
        label = f"{column.header}:"
        text, excess_pt = f"{label} {column.cells[index]}", _ITALIC_EXCESS * width_pt(label)
        room_pt = ROOM_PT - _QUAD_PT - min(excess_pt, _ITALIC_EXCESS * ROOM_PT)
        first, *rest = broken(text, room_pt)
        source = rf"\textit{{{escaped(first[: len(label)])}}}{escaped(first[len(label) :])}"
        if (needed_pt := _QUAD_PT + width_pt(text) + excess_pt) <= free_pt:
            lines[-1] += rf"\quad {source}"
            free_pt -= needed_pt
        else:
            lines += [source, *map(escaped, rest)]
            free_pt = ROOM_PT - needed_pt
    return lines


def _across(placed: TableLayout, source: str) -> str:
    """Return a line that spans all columns."""
    return rf"\multicolumn{{{len(placed.widths_pt)}}}{{@{{}}l@{{}}}}{{{source}}} \\"


def _pages(rows: Sequence[_Row], room_pt: float) -> list[list[_Row]]:
    """Return the rows of each page. Only a row that is taller than a page is split."""
    gap_pt = _ROW_GAP_PT if any(len(row) > 1 for row in rows) else 0
    most_lines = max(int(room_pt // _LINE_PT), 1)
    pages: list[list[_Row]] = []
    free_pt = 0.0
    for row in rows:
        for part in (row[start : start + most_lines] for start in range(0, len(row), most_lines)):
            if _LINE_PT * len(part) > free_pt:
                pages.append([])
                free_pt = room_pt
            pages[-1].append(part)
            free_pt -= _LINE_PT * len(part) + gap_pt
    return pages


def _cut(rows: Sequence[_Row], first_page: Sequence[_Row]) -> str:
    """Return the sentence that names the rows which the first page lacks."""
    shown = sum(part == row for part, row in zip(first_page, rows, strict=False))
    return f"The last {len(rows) - shown} of {len(rows)} rows do not fit on this page."


def _body(
    placed: TableLayout, header: _Row, pages: list[list[_Row]], foot: _Row, cut: str
) -> Iterator[str]:
    """Yield the source of all pages. A float cannot break, so it gets the first and then `cut`."""
    first, *later = pages
    if not later:
        yield from _page(placed, header, first, foot)
        return
    notice = _across(placed, rf"\textit{{{cut}}}")
    yield rf"\ifinner\def\wattsweepcut{{{notice}}}\else\def\wattsweepcut{{}}\fi"
    yield from _page(placed, header, first, [*foot, r"\wattsweepcut"])
    yield r"\ifx\wattsweepcut\empty"
    for rows in later:
        yield r"\par\bigskip"
        yield from _page(placed, header, rows, foot)
    yield r"\fi"


def _page(placed: TableLayout, header: _Row, rows: list[_Row], foot: _Row) -> Iterator[str]:
    alignments = "".join("r" if column.is_number else "l" for column in placed.widths_pt)
    gap = rf"\addlinespace[{_ROW_GAP_PT}pt]" if any(len(row) > 1 for row in rows) else ""
    yield rf"\noindent\begin{{tabular}}{{@{{}}{alignments}@{{}}}}"
    yield from (r"\toprule", *header, r"\midrule")
    for index, row in enumerate(rows):
        yield from (gap, *row) if gap and index else row
    yield from (r"\bottomrule" + (r"\addlinespace[2pt]" if foot else ""), *foot, r"\end{tabular}%")

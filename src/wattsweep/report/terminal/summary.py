"""The screen that ends a run and `wattsweep report`: the answers, and what to distrust."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from wattsweep.errors import listed
from wattsweep.report import opening
from wattsweep.report.contents import Contents
from wattsweep.report.terminal.fitting import INDENT, Topic, Wording, cut, fit, wrap
from wattsweep.report.terminal.searches import brief_search_lines, search_lines

if TYPE_CHECKING:  # it imports the figures
    from wattsweep.report.side_by_side import Column, KernelSection

# The order in which the parts get their room. Further answers take turns by their place in a topic.
_HEADING, _BRIEF_DOUBT, _FIRST_ANSWER, _DOUBT, _SEARCH, _ANSWER = range(6)
_WHOLE_SEARCH = _ANSWER + 3
_NAME_WIDTH, _MOST_NAMED = 40, 4


def of_campaign(contents: Contents, device: str) -> str:
    """Return the summary of one campaign, which was measured on `device`."""
    said = opening.of(contents)
    heading = f"Campaign {cut(contents.campaign, _NAME_WIDTH)}, on {cut(device, _NAME_WIDTH)}."
    if _is_estimated(contents):
        heading += " Power and energy are estimated."
    searches = [
        [
            Wording(_SEARCH if place else _FIRST_ANSWER, brief_search_lines(search)),
            Wording(_WHOLE_SEARCH, search_lines(search)),
        ]
        for place, search in enumerate(contents.searches)
    ]
    topics = [
        _heading(heading),
        Topic("", searches),
        _answers("What to choose", [one.text for one in said.choices], leads=not searches),
        _answers("What matters", [one.text for one in said.effects]),
        _answers("Tasks", [one.text for one in said.tasks]),
        _doubts([one.text for one in said.doubts]),
    ]
    return "\n".join(fit(topics))


def of_campaigns(columns: Sequence["Column"], contents: Sequence[Contents]) -> str:
    """Return the summary of several campaigns side by side."""
    from wattsweep.report.side_by_side import KernelSection

    kernels = dict.fromkeys(kernel for column in columns for kernel in column.summary["kernel"])
    sections = [KernelSection(kernel, columns) for kernel in kernels]
    doubters: dict[str, list[str]] = {}
    for column, own in zip(columns, contents, strict=True):
        for doubt in opening.of(own).doubts:
            doubters.setdefault(doubt.text, []).append(cut(column.name, _NAME_WIDTH))
    doubts = [f"{listed(names, _MOST_NAMED)}: {text}" for text, names in doubters.items()]
    if unlike := [section.kernel for section in sections if not section.is_defined_alike]:
        doubts.insert(0, f"The campaigns do not measure {listed(unlike, _MOST_NAMED)} alike.")
    titles = (
        f"{cut(column.name, _NAME_WIDTH)} on {cut(column.first.device, _NAME_WIDTH)}"
        for column in columns
    )
    leaders = [row for section in sections for row in _leaders(section, columns)]
    leaders.sort(key=lambda row: -row[0])
    topics = [
        _heading(
            f"Side by side, and not tested against each other: {listed(titles, _MOST_NAMED)}."
        ),
        _answers("Least energy per launch", [text for _, text in leaders], leads=True),
        _doubts(doubts),
    ]
    return "\n".join(fit(topics))


def _leaders(section: "KernelSection", columns: Sequence["Column"]) -> Iterator[tuple[int, str]]:
    """Yield a sentence for each of a kernel's problems, after the number of campaigns in it.

    They are at the largest size that most campaigns have, and at others for those that lack it.
    """
    rows = [(size, *row) for size in section.sizes for row in section.leaders(size)]
    rows.sort(key=lambda row: -sum(bool(cell.energy) for cell in row[2]))
    size_of: dict[str, int] = {}
    for size, problem, cells in rows:
        parts = [
            f"{cut(column.name, _NAME_WIDTH)} {cell.energy}"
            + (", estimated" if column.first.estimated else "")
            + (f" ({cell.configuration})" if cell.configuration else "")
            for column, cell in zip(columns, cells, strict=True)
            if cell.energy and size_of.setdefault(column.name, size) == size
        ]
        if parts:
            yield len(parts), f"{section.kernel} {problem}: {listed(parts, _MOST_NAMED, '; ')}."


def _is_estimated(contents: Contents) -> bool:
    return any(one.estimated for one in contents.experiments) or any(
        program.estimated for program in contents.programs_with_traces
    )


def _heading(text: str) -> Topic:
    return Topic("", [[Wording(_HEADING, wrap(text))]])


def _answers(title: str, texts: Sequence[str], *, leads: bool = False) -> Topic:
    ranks = (_FIRST_ANSWER if leads and not n else _ANSWER + n for n in range(len(texts)))
    lines = (wrap(text, INDENT) for text in texts)
    return Topic(title, [[wording] for wording in map(Wording, ranks, lines)])


def _doubts(texts: Sequence[str]) -> Topic:
    """Return the warnings. Where there are very many, some keep only their first sentence."""
    entries = [
        [
            Wording(_BRIEF_DOUBT, wrap(re.split(r"(?<=\.) (?=[A-Z])", text)[0], INDENT)),
            Wording(_DOUBT, wrap(text, INDENT)),
        ]
        for text in texts
    ]
    return Topic("What to distrust", entries)

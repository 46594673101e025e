"""The screen that ends a run and `wattsweep report`: the answers, and what to distrust."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from wattsweep.analysis import flags
from wattsweep.errors import listed
from wattsweep.report import opening
from wattsweep.report.contents import Contents
from wattsweep.report.opening.doubts import doubts_of
from wattsweep.report.opening.statement import Statement
from wattsweep.report.terminal.fitting import INDENT, Topic, Wording, cut, fit, wrap
from wattsweep.report.terminal.searches import brief_search_lines, search_lines

if TYPE_CHECKING:  # it imports the figures
    from wattsweep.report.side_by_side import Column, KernelSection

# The order in which the parts get their room.
_HEADING, _DOUBT, _FIRST_ANSWER, _SIMILAR_DOUBT, _SEARCH, _ANSWER = range(6)
_EXPLANATION = _WHOLE_SEARCH = _ANSWER + 1.5
_NAME_WIDTH, _MOST_NAMED, _MOST_FLAGS = 40, 4, 4


def of_campaign(contents: Contents, device: str) -> str:
    """Return the summary of one campaign, which was measured on `device`."""
    said = opening.of(contents)
    heading = f"Campaign {cut(contents.campaign, _NAME_WIDTH)}, on {cut(device, _NAME_WIDTH)}."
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
        _answers("Where it matters", [one.text for one in said.effects]),
        _answers("Tasks", [one.text for one in said.tasks]),
        _doubts(said.doubts),
    ]
    return "\n".join(fit(topics))


def of_campaigns(columns: Sequence["Column"], contents: Sequence[Contents]) -> str:
    """Return the summary of several campaigns side by side."""
    from wattsweep.report.side_by_side import kernel_sections

    sections = kernel_sections(columns)
    doubters: dict[Statement, list[str]] = {}
    for column, own in zip(columns, contents, strict=True):
        for doubt in doubts_of(own):
            doubters.setdefault(doubt, []).append(cut(column.name, _NAME_WIDTH))
    doubts = [
        replace(doubt, text=f"{listed(names, _MOST_NAMED)}: {doubt.text}")
        for doubt, names in doubters.items()
    ]
    if unlike := [section.kernel for section in sections if not section.is_defined_alike]:
        text = f"The campaigns do not measure {listed(unlike, _MOST_NAMED)} alike."
        doubts.insert(0, Statement(text, emphasis=text))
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
        _answers("Least energy per launch", [text for _, text in leaders], leads=True, step=0),
        _doubts(doubts),
    ]
    return "\n".join(fit(topics))


def _leaders(section: "KernelSection", columns: Sequence["Column"]) -> Iterator[tuple[int, str]]:
    """Yield a sentence for each of a kernel's problems, after the number of campaigns in it."""
    for problem, cells in section.main_leaders():
        parts = [
            f"{cut(column.name, _NAME_WIDTH)} {cell.energy}"
            + (", estimated" if column.first.estimated else "")
            + (f" ({cell.configuration})" if cell.configuration else "")
            + (f", flagged {cell.flags}" if cell.flags not in ("", flags.Flag.ESTIMATED) else "")
            for column, cell in zip(columns, cells, strict=True)
            if cell.energy
        ]
        yield len(parts), f"{section.kernel} {problem}: {listed(parts, _MOST_NAMED, '; ')}."


def _heading(text: str) -> Topic:
    return Topic("", [[Wording(_HEADING, wrap(text))]])


def _answers(title: str, texts: Sequence[str], *, leads: bool = False, step: int = 1) -> Topic:
    """Return a topic whose ranks rise by `step`, so that it takes turns with the others."""
    ranks = (_FIRST_ANSWER if leads and not n else _ANSWER + step * n for n in range(len(texts)))
    lines = (wrap(text, INDENT) for text in texts)
    return Topic(title, [[wording] for wording in map(Wording, ranks, lines)])


def _doubts(doubts: Sequence[Statement]) -> Topic:
    """Return the warnings. The first of each kind gets its room before any answer does."""
    flagged = [doubt for doubt in doubts if doubt.emphasis in flags.EXPLANATIONS]
    most = _MOST_FLAGS if len(flagged) <= _MOST_FLAGS else _MOST_FLAGS - 1
    entries, kinds = [], set()
    for doubt in doubts:
        kind = (doubt.anchor.partition("-")[0], doubt.emphasis)
        rank, whole = _SIMILAR_DOUBT if kind in kinds else _DOUBT, wrap(doubt.text, INDENT)
        kinds.add(kind)
        if doubt not in flagged:
            entries.append([Wording(rank, whole)])
        elif doubt in flagged[:most]:
            places = doubt.text.removesuffix(flags.EXPLANATIONS[flags.Flag(doubt.emphasis)][0])
            entries.append([Wording(_DOUBT, wrap(places, INDENT)), Wording(_EXPLANATION, whole)])
        elif doubt == flagged[most]:
            names = listed((one.emphasis for one in flagged[most:]), len(flagged))
            entries.append([Wording(_DOUBT, wrap(f"Further flags: {names}.", INDENT))])
    return Topic("What to distrust", sorted(entries, key=lambda entry: entry[0].rank))

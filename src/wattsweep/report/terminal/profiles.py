"""Prints the answer of a profile, or two profiles side by side."""

import textwrap
from collections.abc import Iterable, Sequence

from wattsweep.analysis.flags import EXPLANATIONS
from wattsweep.analysis.profiles.breakdown import Breakdown, Subtotal
from wattsweep.analysis.profiles.changes import KernelChange
from wattsweep.errors import shortened
from wattsweep.report import formatting
from wattsweep.report.grid import print_table
from wattsweep.report.tables import profile_changes, profiles

_WIDTH, _HEIGHT = 100, 30
_NAME_WIDTH, _RANGE_WIDTH = 42, 32
_FEWEST_KERNELS, _MOST_KERNELS, _MOST_RANGES = 5, 10, 5
_CHANGED_NAME_WIDTH, _MOST_CHANGES = 40, 15
_FRAME_LINES = 9  # the heading, the table's header, its last three rows and the empty lines


def print_profile(breakdown: Breakdown) -> None:
    """Print the total, the costliest kernels, classes and ranges, and what is in doubt."""
    totals = [
        *_shares("By class", breakdown, breakdown.classes),
        *_shares("By NVTX range", breakdown, breakdown.ranges[:_MOST_RANGES]),
    ]
    notes = _wrapped(breakdown.profile.notes)
    room = _HEIGHT - _FRAME_LINES - len(totals) - len(notes)
    flag_lines = _flag_lines(breakdown, room - min(_FEWEST_KERNELS, len(breakdown.kernels)))
    most_rows = min(max(room - len(flag_lines), _FEWEST_KERNELS), _MOST_KERNELS)
    grid = profiles.ranking_grid(breakdown, most_rows, _NAME_WIDTH)
    print(shortened(profiles.command_text(breakdown), _WIDTH))
    print(shortened(profiles.total_text(breakdown), _WIDTH), end="\n\n")
    print_table(grid.header, grid.rows, grid.left, grid.spare)
    print("", *totals, *flag_lines, *notes, sep="\n")


def _wrapped(paragraphs: Iterable[str]) -> list[str]:
    texts = map(profiles.one_line, paragraphs)
    return [line for text in texts for line in textwrap.wrap(text, _WIDTH, subsequent_indent="  ")]


def _shares(title: str, breakdown: Breakdown, parts: Sequence[Subtotal]) -> list[str]:
    """Return the parts' shares of the energy as a few lines, none of which splits a part."""
    lines = [f"{title}:"] if parts else []
    for part in parts:
        share = formatting.share(part.energy_j.value / breakdown.measured_energy_j)
        method = profiles.method_text(part)
        text = f" {profiles.fitted(part.name, _RANGE_WIDTH)} {share}"
        text += "" if method == "replay" else f" ({method})"
        text += "" if part is parts[-1] else ","
        if len(lines[-1] + text) > _WIDTH:
            lines.append(" ")
        lines[-1] += text
    return lines


def _flag_lines(breakdown: Breakdown, room: int) -> list[str]:
    """Return each flag with its cause and remedy or, if they need more room, its first sentence."""
    names = {str(flag): flag for flag in breakdown.flags}
    for flag in sorted({flag for row in breakdown.kernels for flag in row.flags}):
        names.setdefault(str(flag) if flag in breakdown.flags else f"! {flag}", flag)
    lines = _wrapped(f"{name}: {' '.join(EXPLANATIONS[flag])}" for name, flag in names.items())
    if len(lines) <= room:
        return lines
    causes = {name: EXPLANATIONS[flag][0].split(". ")[0] for name, flag in names.items()}
    return _wrapped(f"{name}: {cause.removesuffix('.')}." for name, cause in causes.items())


def print_changes(sides: Sequence[tuple[str, Breakdown]], changes: Sequence[KernelChange]) -> None:
    """Print two profiles, each with its name, and the kernels that differ the most between them."""
    for letter, (name, breakdown) in zip("AB", sides, strict=True):
        flagged = f" Flags: {', '.join(breakdown.flags)}." if breakdown.flags else ""
        total = f"{profiles.total_text(breakdown)}. {profiles.balance_text(breakdown)}"
        print(*_wrapped([f"{letter} is {name}: {total}{flagged}"]), sep="\n")
    notices = profile_changes.notices(*(breakdown for _, breakdown in sides))
    print(*_wrapped([*notices, profile_changes.summary_text(changes)]), "", sep="\n")
    grid = profile_changes.change_grid(changes, _CHANGED_NAME_WIDTH)
    print_table(grid.header, grid.rows, grid.left, grid.spare, _MOST_CHANGES)
    print(*_wrapped(grid.notes), sep="\n")

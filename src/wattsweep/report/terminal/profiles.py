"""Prints the answer of a profile, or two profiles side by side."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from rich.cells import cell_len

from wattsweep.analysis.flags import EXPLANATIONS, Flag
from wattsweep.analysis.profiles.breakdown import Breakdown, Subtotal
from wattsweep.analysis.profiles.changes import KernelChange
from wattsweep.errors import one_line
from wattsweep.report import formatting
from wattsweep.report.grid import Grid, as_text, print_grid, print_table
from wattsweep.report.tables import profile_changes, profiles
from wattsweep.report.terminal.fitting import HEIGHT, WIDTH, cut, wrap

_NAME_WIDTH, _RANGE_WIDTH = 42, 32
_FEWEST_KERNELS, _MOST_KERNELS, _MOST_RANGES = 5, 10, 5
_CHANGED_NAME_WIDTH, _FILE_WIDTH = 40, 60
_FRAME_LINES = 9  # the heading, the table's header, its last three rows and the empty lines
_CHANGES_FRAME_LINES = 4  # an empty line, the table's header, and the count of further rows


def print_profile(breakdown: Breakdown) -> None:
    """Print the total, the costliest kernels, classes and ranges, and what is in doubt."""
    classes = _shares("By class", breakdown, breakdown.classes)
    ranges = _shares("By NVTX range", breakdown, breakdown.ranges[:_MOST_RANGES])
    notes = _wrapped(breakdown.profile.notes)
    room = HEIGHT - _FRAME_LINES - min(_FEWEST_KERNELS, len(breakdown.kernels))
    doubts = [*_flag_lines(breakdown, room - len(classes + ranges + notes)), *notes]
    if len(doubts) > room:
        doubts = [*_flag_names(breakdown), *notes]
    if len(doubts) > room:
        doubts[room - 1 :] = ["... and more notes in the report."]
    totals = next(t for t in (classes + ranges, classes, []) if len(t + doubts) <= room)
    free_lines = HEIGHT - _FRAME_LINES - len(totals + doubts)
    if len(totals + doubts) < room:  # the note on power takes one line
        power = profiles.power_notes(breakdown, min(free_lines - 1, _MOST_KERNELS))
        totals, free_lines = power + totals, free_lines - len(power)
    most_rows = min(free_lines, _MOST_KERNELS)
    grid = _narrowed(profiles.ranking_grid(breakdown, most_rows, _NAME_WIDTH))
    print(cut(profiles.command_text(breakdown)))
    print(cut(profiles.total_text(breakdown)), end="\n\n")
    print_table(grid.header, grid.rows, grid.left, grid.spare)
    print("", *totals, *doubts, sep="\n")


def print_profile_tables(breakdown: Breakdown) -> None:
    """Print a profile's answer, and then all its classes, ranges and kernels."""
    print_profile(breakdown)
    for grid in profiles.full_grids(breakdown).values():
        print_grid(grid)


def _narrowed(grid: Grid) -> Grid:
    """Return a table with the names in its first column cut, so that it fits the screen."""
    name_width = max(cell_len(row[0]) for row in [grid.header, *grid.rows])
    name_width -= cell_len(as_text(grid).splitlines()[0]) - WIDTH
    return replace(grid, rows=[[cut(row[0], name_width), *row[1:]] for row in grid.rows])


def _wrapped(paragraphs: Iterable[str]) -> list[str]:
    return [line for text in paragraphs for line in wrap(one_line(text))]


def _shares(title: str, breakdown: Breakdown, parts: Sequence[Subtotal]) -> list[str]:
    """Return the parts' shares of the energy as a few lines, none of which splits a part."""
    lines = [f"{title}:"] if parts else []
    for part in parts:
        share = formatting.share(part.energy_j.value / breakdown.measured_energy_j)
        method = profiles.method_text(part)
        text = f" {cut(profiles.fitted(part.name, _RANGE_WIDTH), _RANGE_WIDTH)} {share}"
        text += "" if method == "replay" else f" ({method})"
        text += "" if part is parts[-1] else ","
        if cell_len(lines[-1] + text) > WIDTH:
            lines.append(" ")
        lines[-1] += text
    return lines


def _flags_by_name(breakdown: Breakdown) -> dict[str, Flag]:
    """Return the profile's flags, and after a `!` those that only some kernels have."""
    names = {str(flag): flag for flag in breakdown.flags}
    for flag in sorted({flag for row in breakdown.kernels for flag in row.flags}):
        names.setdefault(str(flag) if flag in breakdown.flags else f"! {flag}", flag)
    return names


def _flag_names(breakdown: Breakdown) -> list[str]:
    names = ", ".join(_flags_by_name(breakdown))
    return wrap(f"Flags, which the report explains: {names}.") if names else []


def _flag_lines(breakdown: Breakdown, room: int) -> list[str]:
    """Return each flag with its cause and remedy or, if they need more room, its first sentence."""
    names = _flags_by_name(breakdown)
    lines = _wrapped(f"{name}: {' '.join(EXPLANATIONS[flag])}" for name, flag in names.items())
    if len(lines) <= room:
        return lines
    causes = {name: EXPLANATIONS[flag][0].split(". ")[0] for name, flag in names.items()}
    return _wrapped(f"{name}: {cause.removesuffix('.')}." for name, cause in causes.items())


def print_changes(
    sides: Sequence[tuple[str, Breakdown]],
    changes: Sequence[KernelChange],
    *,
    all_rows: bool = False,
) -> None:
    """Print two profiles, each with its name, and the kernels that differ the most between them."""
    texts = []
    for letter, (name, breakdown) in zip("AB", sides, strict=True):
        flagged = f" Flags: {', '.join(breakdown.flags)}." if breakdown.flags else ""
        total = f"{cut(profiles.total_text(breakdown))}. {profiles.balance_text(breakdown)}"
        texts.append(f"{letter} is {cut(name, _FILE_WIDTH)}: {total}{flagged}")
    notices = profile_changes.notices(*(breakdown for _, breakdown in sides))
    lines = _wrapped([*texts, *notices, profile_changes.summary_text(changes)])
    grid = _narrowed(profile_changes.change_grid(changes, _CHANGED_NAME_WIDTH))
    notes = _wrapped(grid.notes)
    most_rows = None if all_rows else max(HEIGHT - _CHANGES_FRAME_LINES - len(lines + notes), 1)
    print(*lines, "", sep="\n")
    print_table(grid.header, grid.rows, grid.left, grid.spare, most_rows)
    print(*notes, sep="\n")

"""Renders the page of a profile, and that of two side by side. Each is a single file."""

from collections.abc import Sequence
from typing import Any

from wattsweep import __version__
from wattsweep.analysis import flags
from wattsweep.analysis.profiles.breakdown import Breakdown
from wattsweep.analysis.profiles.changes import KernelChange
from wattsweep.report.figures.profiles import changes_files, shares_files
from wattsweep.report.page_assets import sorting_script, template
from wattsweep.report.tables import profile_changes, profiles

_MOST_KERNELS, _NAME_WIDTH = 10, 130


def answer_values(breakdown: Breakdown) -> dict[str, Any]:
    """Return what profile_answer.html.j2 shows, in a report or in the dashboard."""
    return {
        "breakdown": breakdown,
        "profiles": profiles,
        "ranking": profiles.ranking_grid(breakdown, _MOST_KERNELS, _NAME_WIDTH),
        "image": shares_files(breakdown),
        "doubts": flags.explained(breakdown.flags),
        "row_doubts": flags.explained(flag for row in breakdown.kernels for flag in row.flags),
    }


def render_profile(name: str, breakdown: Breakdown) -> str:
    """Return the HTML of a profile's page. `name` is that of its file."""
    return template("profile.html.j2").render(
        answer_values(breakdown), title=name, version=__version__, script=sorting_script()
    )


def render_changes(
    sides: Sequence[tuple[str, Breakdown]], links: Sequence[str], changes: Sequence[KernelChange]
) -> str:
    """Return the HTML of two profiles side by side, given each one's name and its own page."""
    breakdowns = [breakdown for _, breakdown in sides]
    return template("profile_changes.html.j2").render(
        title=" and ".join(name for name, _ in sides),
        sides=zip("AB", sides, links, strict=True),
        profiles=profiles,
        summary=profile_changes.summary_text(changes),
        notices=profile_changes.notices(*breakdowns),
        grid=profile_changes.change_grid(changes, _NAME_WIDTH, is_full=True),
        image=changes_files(changes),
        doubts=flags.explained(flag for breakdown in breakdowns for flag in breakdown.flags),
        version=__version__,
        script=sorting_script(),
    )

"""The sections of a campaign's report. The page, the terminal and LaTeX all iterate these lists.

A section has a subject: the campaign's `Contents`, one `ExperimentResults`, one `SearchResults`, or
the `TaskResults` of one traced program. To add one, write a function that takes the subject and
returns a `Grid` or several, and put `Section(name=..., grids=...)` in that subject's list. It then
appears in all three outputs, at its place in the list. If it needs a CSV file of its own, add that
to `samples.campaign_tables`, and read it from the subject's `other_tables`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Generic, TypeVar

from wattsweep.report.grid import Grid
from wattsweep.report.results import ExperimentResults
from wattsweep.report.search_results import SearchResults
from wattsweep.report.tables import best_settings, performance, ranking, searches
from wattsweep.report.tables.comparisons import comparison_grids, drift_grid, effect_grid
from wattsweep.report.tables.equivalents import equivalence_grid
from wattsweep.report.tables.flagged import flag_grid
from wattsweep.report.tables.tradeoffs import tradeoff_grids
from wattsweep.report.task_results import TaskResults

if TYPE_CHECKING:
    from wattsweep.report.contents import Contents

_Subject = TypeVar("_Subject")

OPEN, FOLDED = "open.html.j2", "folded.html.j2"
"""The templates for any tables: each below its heading, or each folded away behind its title."""


@dataclass(frozen=True, kw_only=True)
class Section(Generic[_Subject]):
    """One part of the report: how its tables are made, and how each output shows them."""

    name: str
    """The name in its LaTeX files and, for a campaign-wide section, its anchor on the page."""

    title: str = ""
    """A campaign-wide section's heading on the page, if that is not its table's title."""

    grids: Callable[[_Subject], Grid | Iterable[Grid]] = lambda _: ()
    """Makes its tables. A table without rows is shown nowhere."""

    template: str = OPEN
    """The file in templates/sections/ that shows it on the page. The template sees `grids`, and
    its subject as `contents`, `results`, `search` or `program`.
    """

    on_page: Callable[[_Subject], bool] = lambda _: True
    """Whether the page shows it for this subject."""

    terminal: bool | Callable[[_Subject], Iterable[Grid | str]] = True
    """Whether the terminal prints its tables, or a function for the tables and lines to print."""

    terminal_order: int = 0
    """The terminal prints sections by this number, and those of one number in the list's order."""

    latex: bool | Callable[[_Subject], Mapping[str, Grid]] = True
    """Whether its tables go to LaTeX, or a function for the tables that do, by name."""

    def named_grids(self, subject: _Subject) -> dict[str, Grid]:
        """Return its tables by name: `name` for a bare Grid, else `name-1`, `name-2` and so on."""
        grids = self.grids(subject)
        if isinstance(grids, Grid):
            return {self.name: grids}
        return {f"{self.name}-{number}": grid for number, grid in enumerate(grids, start=1)}


def for_page(
    sections: Sequence[Section[_Subject]], subject: _Subject
) -> Iterator[tuple[Section[_Subject], list[Grid]]]:
    """Yield each section that the page shows, with its tables.

    A section with a template of its own is yielded even without rows, since it may show more.
    """
    for section in sections:
        if section.on_page(subject):
            grids = list(section.named_grids(subject).values())
            if section.template not in (OPEN, FOLDED) or any(grid.rows for grid in grids):
                yield section, grids


def for_terminal(sections: Sequence[Section[_Subject]], subject: _Subject) -> Iterator[Grid | str]:
    """Yield the tables and lines of text that the terminal prints, in order."""
    for section in sorted(sections, key=lambda section: section.terminal_order):
        if callable(section.terminal):
            yield from section.terminal(subject)
        elif section.terminal:
            yield from section.named_grids(subject).values()


def for_latex(
    sections: Sequence[Section[_Subject]], subject: _Subject, prefix: str = ""
) -> dict[str, Grid]:
    """Return the tables that go to LaTeX, by the stem of their file, which begins with `prefix`."""
    grids: dict[str, Grid] = {}
    for section in sections:
        if callable(section.latex):
            grids |= section.latex(subject)
        elif section.latex:
            grids |= section.named_grids(subject)
    return {prefix + name: grid for name, grid in grids.items() if grid.rows}


def _has_own_runs(results: ExperimentResults) -> bool:
    """Return False if an earlier experiment has the same runs, and so shows the same tables."""
    return not results.same_runs_as


def _has_own_tradeoffs(results: ExperimentResults) -> bool:
    return not results.same_runs_as or results.limits != results.same_runs_as.limits


CAMPAIGN_SECTIONS: list[Section["Contents"]] = [
    Section(
        name="winners",
        grids=lambda contents: searches.winner_grid([one.winner for one in contents.searches]),
        on_page=lambda contents: len(contents.searches) > 1,  # a single one has the headline
        terminal=False,
    ),
    Section(
        name="choices",
        title="The table of choices",
        grids=lambda contents: contents.answers.choice_grid() if contents.answers else (),
        terminal_order=2,  # a terminal is read from its end
    ),
    Section(
        name="effects",
        grids=lambda contents: effect_grid(contents.answers) if contents.answers else (),
        terminal=False,
        latex=False,
    ),
    Section(
        name="factors",
        grids=lambda contents: contents.answers.factor_grid() if contents.answers else (),
        terminal_order=1,
    ),
    Section(
        name="equivalents",
        grids=lambda contents: equivalence_grid(contents.sweeps) if contents.sweeps else (),
        terminal=False,
    ),
    Section(
        name="flags",
        title="Flags, drift and missing runs",
        grids=lambda contents: flag_grid(contents.experiments, contents.programs),
        template="flags.html.j2",
        terminal=False,  # it explains each flag below the tables that have it
    ),
]
"""The sections that take in the whole campaign, which may have no experiments or no programs."""

EXPERIMENT_SECTIONS: list[Section[ExperimentResults]] = [
    Section(
        name="settings",
        grids=best_settings.settings_grid,
        template="settings.html.j2",
        terminal=best_settings.largest_size_grids,
    ),
    Section(name="power-models", template="power_models.html.j2"),
    Section(name="main-figures", template="main_figures.html.j2"),
    Section(
        name="ranking",
        template="ranking.html.j2",
        terminal=ranking.terminal_ranking,
        terminal_order=-1,
        latex=ranking.latex_rankings,
    ),
    Section(name="more-figures", template="more_figures.html.j2"),
    Section(name="blocks", grids=performance.block_grids, template=FOLDED, on_page=_has_own_runs),
    Section(
        name="rates",
        grids=partial(performance.performance_grid, largest=True),
        template=FOLDED,
        on_page=_has_own_runs,
        terminal=False,
    ),
    Section(
        name="smaller-rates",
        grids=partial(performance.performance_grid, largest=False),
        template=FOLDED,
        on_page=_has_own_runs,
        terminal=False,
        latex=False,
    ),
    Section(
        name="tradeoffs",
        grids=partial(tradeoff_grids, largest=True),
        template=FOLDED,
        on_page=_has_own_tradeoffs,
    ),
    Section(
        name="smaller-tradeoffs",
        grids=partial(tradeoff_grids, largest=False),
        template="smaller_tradeoffs.html.j2",
        on_page=_has_own_tradeoffs,
        terminal=False,
        latex=False,
    ),
    Section(name="tests", grids=comparison_grids, template=FOLDED, terminal=False, latex=False),
    Section(
        name="drift",
        grids=drift_grid,
        template=FOLDED,
        on_page=_has_own_runs,
        terminal=False,
        latex=False,
    ),
]
"""The sections of each experiment that has runs. The terminal has them for up to three."""

_FOR_FINALISTS = ("ranking", "rates", "smaller-rates", "tests", "drift")


def sections_of(results: ExperimentResults) -> list[Section[ExperimentResults]]:
    """Return an experiment's sections. The finalists of searches are too few for most of them."""
    return [s for s in EXPERIMENT_SECTIONS if not results.is_search or s.name in _FOR_FINALISTS]


SEARCH_SECTIONS: list[Section[SearchResults]] = [
    Section(name="figures", template="search_figures.html.j2"),
    Section(name="parameters", grids=searches.parameter_grid, terminal=False),
    Section(
        name="failures", grids=searches.failure_grid, template=FOLDED, terminal=False, latex=False
    ),
]
"""The sections of each search, which follow its sentences."""

PROGRAM_SECTIONS: list[Section[TaskResults]] = [
    Section(name="tasks", grids=TaskResults.summary_grid, template="tasks.html.j2"),
    Section(
        name="fits", grids=TaskResults.detail_grids, template=FOLDED, terminal=False, latex=False
    ),
    Section(name="figures", template="task_figures.html.j2"),
]
"""The sections of each traced program that has at least one trace."""

"""Reads what a campaign's page says from its result tables, and names any that is damaged."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from wattsweep import files
from wattsweep.analysis.verdicts.comparison import Criteria
from wattsweep.errors import WattsweepError
from wattsweep.report import search_sentences
from wattsweep.report.grid import Grid
from wattsweep.report.missing_runs import count_runs, invalid_reasons, unskipped
from wattsweep.report.search_results import SEARCH_FILES, read_searches
from wattsweep.report.tables.answers import Answers
from wattsweep.report.tables.searches import winner_grid
from wattsweep.report.task_results import TaskResults
from wattsweep.samples import paths
from wattsweep.samples.campaign_tables import RESULT_TABLES
from wattsweep.samples.result_tables import read_results
from wattsweep.samples.run_times import read_run_times
from wattsweep.study.config import traced_programs
from wattsweep.study.runs import existing
from wattsweep.study.saved_plan import SavedPlan, read_saved_plan

_OF_RUNS = ("runs.csv", "missing.csv")
_OF_CHOICES = ("choices.csv", "factors.csv")
_ALL_OF_RUNS = tuple(table.filename for table in RESULT_TABLES)  # an earlier release wrote fewer
_OF_TRACES = tuple(path.as_posix() for path in traced_programs.TABLES.values())


class DamagedTable(WattsweepError):
    """The error for result tables, in `names`, of which at least one is missing or unreadable."""

    def __init__(self, names: tuple[str, ...]) -> None:
        super().__init__(f"{' or '.join(names)} is missing, damaged or from another release.")
        self.names = names


@dataclass
class Findings:
    """The sentences and tables on a campaign's page."""

    notices: list[str] = field(default_factory=list)
    headlines: list[str] = field(default_factory=list)
    grids: list[Grid] = field(default_factory=list)


def table_names(saved_plan: SavedPlan) -> tuple[str, ...]:
    """Return the paths, within a folder of results, of the tables that the page is made from."""
    return (
        *((*_OF_RUNS, *_OF_CHOICES) if saved_plan.experiments else ()),
        *(SEARCH_FILES if saved_plan.has_searches else ()),
        *(_OF_TRACES if saved_plan.traces else ()),
    )


def read_findings(saved_plan: SavedPlan, folder: Path) -> Findings:
    """Return what the tables in `folder` say. Raises `DamagedTable`."""
    findings = Findings(notices=saved_plan.why_unsearched())
    if saved_plan.has_searches:
        _add_searches(findings, saved_plan, folder)
    if saved_plan.experiments:
        _add_choices(findings, saved_plan, folder)
    if saved_plan.traces:
        _add_programs(findings, saved_plan, folder)
    return findings


def is_superseded(saved_plan: SavedPlan) -> bool:
    """Return whether a campaign has got another plan, sample or runs.csv since its last report.

    It goes by the sittings' records, since copying a folder changes its files' dates.
    """
    root = saved_plan.root
    with suppress(WattsweepError):  # the job that writes the tables stores its plan beside them
        plans = (saved_plan, read_saved_plan(root / paths.PLAN, root))
        if len({plan.model_dump_json(exclude={"campaign"}) for plan in plans}) > 1:
            return True
    sittings = sorted(root.glob(paths.SITTING_FOLDERS))
    reported = [one for one in sittings if any((one / log).exists() for log in paths.REPORT_LOGS)]
    return bool(reported) and any(_has_new_results(one) for one in sittings if one > reported[-1])


def _has_new_results(sitting: Path) -> bool:
    """Return whether a sitting has made a run, a trace or an occupancy, or has begun to analyse."""
    return (
        (sitting / "integrate.log").exists()
        or any(map(read_run_times, sitting.glob("round*/")))
        or any(status.read_bytes().strip() == b"0" for status in sitting.glob("*/*.status"))
    )


def counts_present_samples(saved_plan: SavedPlan) -> bool:
    """Return whether a campaign's own tables name just the samples that exist.

    Raises `DamagedTable`.
    """
    root, counted = saved_plan.root, set()
    if saved_plan.experiments:
        with _reading(root, "runs.csv"):
            counted |= set(read_results(root / "runs.csv")["sample"])
        with _reading(root, "missing.csv"):
            counted |= invalid_reasons(read_results(root / "missing.csv")).keys()
    if saved_plan.traces:
        fits, missing = (traced_programs.TABLES[name].as_posix() for name in ("fits", "missing"))
        with _reading(root, fits, missing):
            counted |= set(read_results(root / fits).get("trace", ()))
            counted |= invalid_reasons(read_results(root / missing), "trace").keys()
    present = [
        *(run.path for one in saved_plan.experiments for run in existing(saved_plan.runs_of(one))),
        *(
            p
            for one in saved_plan.traces
            for p in saved_plan.trace_paths(one).values()
            if p.exists()
        ),
    ]
    return counted == {path.relative_to(root).as_posix() for path in present}


def _add_searches(findings: Findings, saved_plan: SavedPlan, folder: Path) -> None:
    criteria = Criteria.of(saved_plan.settings)
    with _reading(folder, *SEARCH_FILES):
        searches = read_searches(folder, saved_plan.device.name, criteria)
        findings.headlines += search_sentences.headlines(searches)
        findings.grids.append(winner_grid([search.winner for search in searches]))


def _add_choices(findings: Findings, saved_plan: SavedPlan, folder: Path) -> None:
    stored = (name for name in _ALL_OF_RUNS if name in _OF_CHOICES or (folder / name).exists())
    with _reading(folder, *stored):
        level = saved_plan.settings["significance_level"]
        answers = Answers.read(folder, level, estimated=bool(saved_plan.estimated))
        findings.headlines += answers.headlines()
        findings.grids.append(answers.choice_grid())
    with _reading(folder, "missing.csv"):
        if count := count_runs([unskipped(read_results(folder / "missing.csv"))]):
            findings.notices.append(
                f"This campaign is unfinished: its report says why {count} of its runs "
                f"{'is' if count == 1 else 'are'} missing."
            )


def _add_programs(findings: Findings, saved_plan: SavedPlan, folder: Path) -> None:
    with _reading(folder, *_OF_TRACES):
        tables = {key: read_results(folder / path) for key, path in traced_programs.TABLES.items()}
        level = saved_plan.settings["significance_level"]
        for program in saved_plan.traces:
            results = TaskResults.of(program.name, level, tables)
            findings.notices += results.notices
            if len(results.fits):
                findings.grids.append(results.summary_grid())


@contextmanager
def _reading(folder: Path, *names: str) -> Iterator[None]:
    """Check that these tables are whole, and blame them for any failure of the block."""
    for name in names:
        if not _is_whole(folder / name):
            raise DamagedTable((name,))
    try:
        yield
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        NameError,
        TypeError,
        ValueError,
    ) as error:
        raise DamagedTable(names) from error


def _is_whole(path: Path) -> bool:
    """Return whether a CSV file has every cell of every row, which pandas does not check."""
    with suppress(WattsweepError, csv.Error):
        text = files.read_text(path)
        widths = {len(row) for row in csv.reader(io.StringIO(text), strict=True) if row}
        return text.endswith("\n") and len(widths) <= 1
    return False

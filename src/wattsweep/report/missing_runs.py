"""The runs that a campaign lacks, and why."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import PurePosixPath

import pandas as pd

from wattsweep.axes import label
from wattsweep.errors import listed
from wattsweep.report import formatting
from wattsweep.report.grid import Grid
from wattsweep.report.results import ExperimentResults
from wattsweep.samples.round_records import SKIPPED

_MOST_NAMED = 12


@dataclass(frozen=True)
class MissingGroup:
    """The runs that one experiment lacks for one reason, as a row of the page."""

    experiment: str
    configurations: str
    sizes: str
    rounds: str
    runs: int
    reason: str


@dataclass(frozen=True)
class MissingRuns:
    """The rows of missing.csv, with what is needed to describe them."""

    missing: pd.DataFrame  # missing.csv
    swept: Mapping[str, Sequence[str]]  # the swept axes, by experiment
    experiments: Sequence[ExperimentResults]  # only those that have runs
    unsearched: Sequence[str] = ()  # a sentence for each search that has no result

    @property
    def notice(self) -> str | None:
        """The sentences that say what the campaign lacks, or None if it is complete."""
        return " ".join(filter(None, (self._unfinished(), self._skipped()))) or None

    def _skipped(self) -> str | None:
        samples = self.missing["sample"].drop(unskipped(self.missing).index)
        if not (count := len({PurePosixPath(sample).parent for sample in samples})):
            return None
        subject = "1 variant was" if count == 1 else f"{count} variants were"
        return f"{subject} skipped for failing to compile, to fit or to pass the check."

    def _unfinished(self) -> str | None:
        if not (lacking := count_runs([unskipped(self.missing)])):
            return None
        planned = lacking + count_runs(results.runs for results in self.experiments)
        empty = [name for name in self.swept if all(r.name != name for r in self.experiments)]
        among = f", among them all of {', '.join(empty)}" if empty else ""
        return (
            f"This campaign is unfinished: {lacking} of {planned} runs are missing{among}. "
            "Run the pipeline again to measure them."
        )

    @property
    def invalid_files(self) -> list[str]:
        """The reason for each sample file that exists but is invalid, beginning with its path."""
        return list(invalid_reasons(self.missing).values())

    def by_reason(self) -> list[MissingGroup]:
        """Return the missing runs, grouped by experiment and reason."""
        groups = []
        for (name, reason), rows in self.missing.groupby(["experiment", "reason"], sort=False):
            axes = self.swept[name] or ["kernel"]
            names = (
                label(row, axes) + ("" if row["role"] == "run" else f" ({row['role']})")
                for row in rows.to_dict("records")
            )
            groups.append(
                MissingGroup(
                    experiment=name,
                    configurations=listed(names, _MOST_NAMED),
                    sizes=formatting.sizes(sorted(rows["size"])),
                    rounds=listed(sorted(rows["repeat"]), _MOST_NAMED),
                    runs=len(rows),
                    reason=reason,
                )
            )
        return groups

    def grid(self) -> Grid:
        """Return the table of `by_reason`."""
        header = ["experiment", "configurations", "sizes", "rounds", "runs", "why"]
        rows = [list(map(str, astuple(group))) for group in self.by_reason()]
        left = set(header) - {"runs"}
        return Grid(title="Missing runs", header=header, rows=rows, left=left, numbers=self.missing)


def invalid_reasons(missing: pd.DataFrame, column: str = "sample") -> dict[str, str]:
    """Return the reason for each file in `column` that exists and could not be used."""
    rows = missing.to_dict("records")
    return {row[column]: row["reason"] for row in rows if row["reason"].startswith(row[column])}


def unskipped(missing: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of missing.csv that running the pipeline again would try to measure."""
    return missing.loc[[not reason.startswith(SKIPPED) for reason in missing["reason"]]]


def count_runs(tables: Iterable[pd.DataFrame]) -> int:
    """Return the number of distinct runs in these tables, without anchors."""
    return len({name for table in tables for name in table["sample"][table["role"] != "anchor"]})

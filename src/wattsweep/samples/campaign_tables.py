"""The list of a campaign's result tables, each a CSV file in its folder.

The rules' outputs, the jobs and the loading of a report all follow from `RESULT_TABLES`. The
Snakefile reads the list, so this module imports no analysis library and names functions as text.
The tables of traced programs are listed in `study.config.traced_programs`.
"""

from dataclasses import dataclass
from typing import Literal

TableJob = Literal["integrate", "aggregate", "compare"]


@dataclass(frozen=True, kw_only=True)
class ResultTable:
    """One CSV file of results. A new one needs only a `name` and an `analysis`."""

    name: str
    """The stem of its file, and its key in the `other_tables` that a report section reads."""

    analysis: str | None
    """The function that computes it, as `module:function`. None if its job has code for it.

    The function takes rows of runs.csv, anchors and control runs included, and the `Criteria`. It
    returns a DataFrame, which has its columns even if there are no runs.
    """

    job: TableJob = "aggregate"
    """The job, and the rule, that writes it. `integrate` makes runs.csv, so it runs no analysis."""

    per_experiment: bool = True
    """True: the analysis gets each experiment's runs in turn, the job adds an `experiment` column,
    and the rows go to each `ExperimentResults`. False: it gets all of runs.csv at once, where a
    run has a row for each experiment that shares it, and the table goes to `Contents`.
    """

    text_columns: tuple[str, ...] = ()
    """Its columns that are read back as text, beside those that `result_tables` knows."""

    in_snakemake_report: bool = False
    """Whether `snakemake --report` includes the file."""

    @property
    def filename(self) -> str:
        return f"{self.name}.csv"


RESULT_TABLES = [
    ResultTable(name="runs", analysis=None, job="integrate"),
    ResultTable(name="summary", analysis=None, in_snakemake_report=True),
    ResultTable(name="comparisons", analysis=None, job="compare", in_snakemake_report=True),
    ResultTable(name="control", analysis=None, job="compare"),
    ResultTable(
        name="drift", analysis="wattsweep.analysis.verdicts.drift:find_drift", job="compare"
    ),
    ResultTable(name="optima", analysis=None, job="compare"),
    ResultTable(name="power_model", analysis=None),
    ResultTable(name="tradeoffs", analysis=None, job="compare"),
    ResultTable(name="missing", analysis=None, job="integrate", per_experiment=False),
    ResultTable(
        name="choices", analysis=None, job="compare", per_experiment=False, in_snakemake_report=True
    ),
    ResultTable(
        name="factors", analysis=None, job="compare", per_experiment=False, in_snakemake_report=True
    ),
    ResultTable(name="effects", analysis=None, job="compare", per_experiment=False),
]

SEARCH_TABLES = [
    ResultTable(
        name="search",
        analysis=None,
        per_experiment=False,
        text_columns=("search", "status", "chosen_as", "method"),
    ),
    ResultTable(
        name="search_factors", analysis=None, per_experiment=False, text_columns=("search",)
    ),
    ResultTable(
        name="winners",
        analysis=None,
        job="compare",
        per_experiment=False,
        text_columns=(
            *("search", "status", "compiler_flags", "other_settings", "beyond_limits", "note"),
            *(
                f"{reference}{suffix}"
                for reference in ("baseline", "fastest", "rival")
                for suffix in ("", "_verdict", "_flags")
            ),
        ),
    ),
]
"""The further tables of a study that has a search."""

SEARCH_FOLDERS: dict[TableJob, str] = {"aggregate": "t4", "compare": "winners"}
"""The folder in which each job writes files for other tools, beside its `SEARCH_TABLES`."""


def search_outputs(job: TableJob) -> list[str]:
    """Return the names of the tables that a job writes for searches, and last of its folder."""
    return [*(table.filename for table in SEARCH_TABLES if table.job == job), SEARCH_FOLDERS[job]]


def tables_of(job: TableJob) -> list[ResultTable]:
    """Return the tables that this job writes."""
    return [table for table in RESULT_TABLES if table.job == job]

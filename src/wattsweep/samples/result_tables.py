"""Writes and reads wattsweep's own CSV files, which `campaign_tables` lists.

Text stays text: a spreadsheet does not run it as a formula, and it is not read back as a number.
"""

import io
import re
from pathlib import Path

import pandas as pd

from wattsweep import files
from wattsweep.axes import CONFIGURATION_AXES, PARAMETER, parameter_axes
from wattsweep.samples.campaign_tables import RESULT_TABLES, SEARCH_TABLES

EXPERIMENT_TABLES = tuple(table.name for table in RESULT_TABLES if table.per_experiment)
"""The names of the tables that a report divides among its experiments."""

RUN_TABLES = tuple(table.name for table in RESULT_TABLES)
"""The names of all tables that are made from runs, as opposed to traces."""

_TEXT_COLUMNS = {
    *CONFIGURATION_AXES,
    *("experiment", "label", "baseline", "metric", "test", "verdict"),
    *("sitting", "device", "device_uuid", "source", "flags", "sample", "role", "drifts"),
    *("objective", "reference", "standing", "data_path", "occupancy_note", "reason", "campaign"),
    *("program", "task", "members", "resembles", "alone_flags", "solution", "run", "trace"),
    *("solver", "overlap", "provenance"),
    *("problem", "ties", "equivalents", "reference_is", "factor", "case", "best", "worst", "at"),
}
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def write_results(path: Path, table: pd.DataFrame) -> None:
    """Write a table as its `csv_text`."""
    files.replace(path, csv_text(table))


def csv_text(table: pd.DataFrame) -> str:
    """Return a table as CSV, with a column for each kernel parameter after `parameters`.

    Text that a spreadsheet would take for a formula gets a leading apostrophe.
    """
    if "parameters" in table:
        table = table.drop(columns=[c for c in table if c.startswith(PARAMETER)])
        parameters = pd.DataFrame(list(map(parameter_axes, table["parameters"]))).fillna("")
        for name in reversed(parameters.columns):
            position = table.columns.get_loc("parameters") + 1
            table.insert(position, name, parameters[name].to_numpy())
    guarded = table.map(lambda cell: f"'{cell}" if _is_formula(cell) else cell)
    return str(guarded.to_csv(index=False, lineterminator="\n"))


def read_results(path: Path) -> pd.DataFrame:
    """Read a file of `write_results`. An empty cell is "" in a text column, and NaN in others."""
    text = io.StringIO(files.read_text(path))
    columns = text.readline().strip().split(",")
    text.seek(0)
    own = (t.text_columns for t in (*RESULT_TABLES, *SEARCH_TABLES) if t.filename == path.name)
    known = _TEXT_COLUMNS.union(*own)
    texts = [c for c in columns if c in known or c.startswith(PARAMETER)]
    return pd.read_csv(
        text,
        converters=dict.fromkeys(texts, _unguarded),
        keep_default_na=False,
        na_values={column: [""] for column in columns if column not in texts},
    )


def _is_formula(cell: object) -> bool:
    return isinstance(cell, str) and bool(_FORMULA.match(cell))


def _unguarded(cell: str) -> str:
    return cell.removeprefix("'") if _is_formula(cell) else cell


def concatenated(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Return the parts as one table. Empty ones are left out, as they can change its dtypes."""
    return pd.concat([part for part in parts if len(part)] or parts)

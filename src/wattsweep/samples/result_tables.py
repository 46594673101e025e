"""wattsweep's own CSV files. Text stays text in a spreadsheet, and on the way back in."""

import io
import re
from pathlib import Path

import pandas as pd

from wattsweep import files
from wattsweep.axes import CONFIGURATION_AXES

_TEXT_COLUMNS = {
    *CONFIGURATION_AXES,
    *("experiment", "label", "baseline", "metric", "test", "verdict"),
    *("sitting", "device", "device_uuid", "source", "flags", "sample", "role", "drifts"),
    *("objective", "reference"),
}
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def write_results(path: Path, table: pd.DataFrame) -> None:
    guarded = table.map(lambda cell: f"'{cell}" if _is_formula(cell) else cell)
    files.replace(path, guarded.to_csv(index=False, lineterminator="\n"))


def read_results(path: Path) -> pd.DataFrame:
    converters = dict.fromkeys(_TEXT_COLUMNS, _unguarded)
    text = io.StringIO(files.read_text(path))
    columns = text.readline().strip().split(",")
    text.seek(0)
    return pd.read_csv(
        text,
        converters=converters,
        keep_default_na=False,
        na_values={column: [""] for column in columns if column not in _TEXT_COLUMNS},
    )


def _is_formula(cell: object) -> bool:
    return isinstance(cell, str) and bool(_FORMULA.match(cell))


def _unguarded(cell: str) -> str:
    return cell.removeprefix("'") if _is_formula(cell) else cell

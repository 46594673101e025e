"""The files that a page offers beside its tables and figures. They are embedded in the page."""

import base64
import re
from dataclasses import dataclass

import pandas as pd

from wattsweep.report import latex
from wattsweep.report.grid import Grid
from wattsweep.samples.result_tables import csv_text

_MEDIA_TYPES = {
    "png": "image/png",
    "pdf": "application/pdf",
    "tex": "application/x-tex",
    "csv": "text/csv",
}
_LONGEST_STEM = 60


@dataclass(frozen=True)
class Download:
    """A file, and the text of its link."""

    text: str
    filename: str
    content: bytes

    @property
    def address(self) -> str:
        """The whole file as a data URL."""
        media_type = _MEDIA_TYPES[self.filename.rpartition(".")[2]]
        return f"data:{media_type};base64,{base64.b64encode(self.content).decode()}"


def table_downloads(grid: Grid) -> list[Download]:
    """Return a table as LaTeX and as CSV. The CSV has its unrounded `numbers`, if it has any."""
    stem = re.sub(r"[\W_]+", "-", grid.title.lower())[:_LONGEST_STEM].strip("-") or "table"
    shown = pd.DataFrame(grid.rows, columns=grid.header).iloc[:, grid.filled]
    table = shown if grid.numbers is None else grid.numbers
    return [
        Download("LaTeX", f"{stem}.tex", latex.tabular(grid).encode(errors="replace")),
        Download("CSV", f"{stem}.csv", csv_text(table).encode(errors="replace")),
    ]

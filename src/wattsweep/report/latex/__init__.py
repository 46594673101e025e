"""Writes a table as LaTeX, for a paper to \\input. The paper needs only the package booktabs.

- `characters` writes text as LaTeX, and says how wide it is in print.
- `lines` breaks a cell into lines.
- `layout` fits a table's columns into the text's width.
- `source` writes the file.
"""

from wattsweep.report.latex.source import tabular

__all__ = ["tabular"]

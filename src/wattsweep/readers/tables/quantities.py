"""Columns of energies, times or powers whose cells may each end in a unit: `2521.9 ms`, `2.5 s`."""

import re
import warnings

import numpy as np
from numpy.typing import NDArray

from wattsweep.errors import WattsweepError
from wattsweep.readers.tables import numbers
from wattsweep.readers.tables.table import Table
from wattsweep.units import Dimension

_WITH_UNIT = re.compile(r"(.*[\d.,]) ?([^\W\d_]+)")


def has_units(table: Table, column: str) -> bool:
    """Return whether every number in a column has a unit of its own."""
    cells = filter(numbers.begins_as_number, table.coded(column)[1])
    return all(map(_WITH_UNIT.fullmatch, cells))


def warn_of_mega(table: Table, column: str | int, option: str) -> None:
    """Warn if a name says MW or MJ, read as mW or mJ. In a name all in capitals, it means those."""
    name = table.names[table.index(column)]
    if (unit := re.search(r"(?<![^\W_])M([WJ])(?![^\W_])", name)) and not name.isupper():
        warnings.warn(
            f"{table.path}: {name} is read as m{unit[1]}. Confirm that with {option}, or convert "
            f"the column to k{unit[1]} if M stands for mega.",
            stacklevel=2,
        )


def read_quantities(
    table: Table, column: str | int, dimension: Dimension, factor: float, *, strict: bool = True
) -> NDArray[np.float64]:
    """Return a column's values in the base unit. `factor` is for the cells that name no unit.

    A cell that is no such quantity is an error if `strict`, and else NaN.
    """
    name = column if isinstance(column, str) else table.names[column]
    codes, cells = table.coded(column)
    factors = np.full(len(cells), float(factor))
    for code, cell in enumerate(cells):
        if not (numbers.begins_as_number(cell) and (match := _WITH_UNIT.fullmatch(cell))):
            continue
        symbol = dimension.symbol_of(match[2].casefold())
        if symbol is not None and match[2] not in ("MJ", "MW"):  # which are not mJ and mW
            cells[code], factors[code] = match[1], dimension.factors[symbol]
        elif strict:
            raise WattsweepError(
                f"{table.path}, line {table.lines[np.argmax(codes == code)]}: {name} is "
                f"{cell!r}, and its unit is none of {', '.join(dimension.factors)}. Convert it."
            )
    values = table.with_cells(column, np.array(cells, object)[codes]).numbers(column, strict=strict)
    return np.asarray(values * factors[codes], np.float64)

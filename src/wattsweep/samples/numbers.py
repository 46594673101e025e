"""Numbers as spreadsheets and people write them."""

import math
import re
from collections.abc import Iterable

_MISSING = {"", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "na", "n/a", "nan", "null", "none"}
_MISSING |= {"[n/a]", "#n/a"}
_GROUP_SPACES = re.compile(r"(?<=\d)[\s'\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(?!\d))")
_PATTERNS = {
    mark: re.compile(
        rf"[+-]?((\d+|[1-9]\d{{0,2}}(\{group}\d{{3}})+)(\{mark}\d*)?|\{mark}\d+)([eE][+-]?\d+)?"
    )
    for mark, group in ((".", ","), (",", "."))
}


def parse(cell: str, mark: str, unit: str = "") -> float | None:
    """The cell's value with `mark` as the decimal mark: NaN if missing, None if no number."""
    text = _GROUP_SPACES.sub("", cell.strip()).replace("\N{MINUS SIGN}", "-")
    if text.casefold() in _MISSING:
        return math.nan
    if unit and text[-1].casefold() == unit:
        text = text[:-1].rstrip()
    if not _PATTERNS[mark].fullmatch(text):
        return None
    value = float(text.replace("," if mark == "." else ".", "").replace(",", "."))
    return value if math.isfinite(value) else None


def marks_shown(cells: Iterable[str], unit: str = "") -> dict[str, str]:
    """The decimal marks that cells can only be read with, each with the first such cell."""
    shown: dict[str, str] = {}
    for cell in cells:
        readable = [mark for mark in ".," if parse(cell, mark, unit) is not None]
        if len(readable) == 1:
            shown.setdefault(readable[0], cell)
    return shown

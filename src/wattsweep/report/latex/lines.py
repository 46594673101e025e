"""Breaks a cell into lines. TeX would break a number from its unit, and no name at all."""

import re
from collections.abc import Iterator, Sequence

from wattsweep.report.latex.characters import width_pt

# Where a line may end, from the best place to the worst. A piece keeps the space that follows it.
_PHRASES = re.compile(  # of a number: after a comma, and before an interval or a remark
    r"(?<=[,;:] )(?![^\[]*\])|(?<= )(?=\[[^\]]*\](?! \w{1,2}$)|\()"
)
_ITEMS = re.compile(r"(?<=; )")
_SPACE = r"(?<= )(?<!± )(?!±|[kmµn]?[JWs]\b)(?![^\[ ]*\])"  # but none in 1 ± 2 J or in [1, 2]
_OUTSIDE_REMARKS = re.compile(_SPACE + r"(?![^(]{0,20}\))")
_WORDS = re.compile(_SPACE)
_NAME_PARTS = re.compile(r"(?<=[ _<(,/=])(?=[^ _])|(?<=::)")
_CHARACTERS = re.compile(r"(?<=.)(?=[^ ])")
_TEXT_BREAKS = (_ITEMS, _OUTSIDE_REMARKS, _WORDS, _NAME_PARTS, _CHARACTERS)
_ROUNDING_PT = 1e-6


def narrowest_pt(text: str, *, is_number: bool) -> float:
    """Return the least width that breaks no word, or no phrase of a number such as an interval."""
    pieces = (_PHRASES if is_number else _WORDS).split(text)
    return max(width_pt(piece.rstrip()) for piece in pieces)


def broken(text: str, room_pt: float, *, is_number: bool = False) -> list[str]:
    """Return text as lines that fit the room. A word is broken only if it fits on no line.

    No hyphen is added, since it would read as part of a name.
    """
    room_pt += _ROUNDING_PT
    if width_pt(text) <= room_pt:
        return [text]
    lines, used_pt = [""], 0.0
    for piece in _pieces(text, room_pt, (_PHRASES, *_TEXT_BREAKS) if is_number else _TEXT_BREAKS):
        if lines[-1] and used_pt + width_pt(piece.rstrip()) > room_pt:
            lines.append("")
            used_pt = 0
        lines[-1] += piece
        used_pt += width_pt(piece)
    return [line.rstrip() for line in lines]


def _pieces(text: str, room_pt: float, breaks: Sequence[re.Pattern[str]]) -> Iterator[str]:
    """Yield text in pieces that each fit the room, split at the best kind of break that does."""
    for piece in breaks[0].split(text):
        if len(breaks) > 1 and width_pt(piece.rstrip()) > room_pt:
            yield from _pieces(piece, room_pt, breaks[1:])
        else:
            yield piece

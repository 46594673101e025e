"""Fits text into a screen's columns and lines. A wide character takes two columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len, chop_cells

from wattsweep.errors import printable

WIDTH = 100  # columns
HEIGHT = 22  # lines; an empty one before them and the two that end a command make 25
INDENT = "  "

_NO_BREAK = "\N{NO-BREAK SPACE}"
# The spaces in `1.2 ± 0.1 mJ` and in `9.9% [9.5, 10.3]`.
_WITHIN_AMOUNT = re.compile(r"(?<=[\d%]) (?=±|\[|\w?[JsW]\b)|(?<=±) |(?<=\d,) (?=\S+\])")


def cut(text: str, width: int = WIDTH) -> str:
    """Return printable text of at most `width` columns, with `...` for its middle if needed."""
    if cell_len(text := printable(text)) <= width:
        return text
    kept = max((width - len("...")) // 2, 2)
    return f"{chop_cells(text, kept)[0]}...{chop_cells(text[::-1], kept)[0][::-1]}"


def wrap(text: str, indent: str = "", *, may_cut: bool = True) -> list[str]:
    """Return a text as lines that fit, each after `indent` and all but the first indented more.

    A word that is longer than a line loses its middle or, without `may_cut`, runs over lines.
    """
    words = re.findall(r"[^ \t\n]+", _WITHIN_AMOUNT.sub(_NO_BREAK, printable(text)))
    width = WIDTH - len(indent + INDENT)
    words = [cut(word, width) for word in words] if may_cut else words
    lines: list[str] = []
    for word in (piece for whole in words for piece in chop_cells(whole, width)):
        if lines and cell_len(f"{lines[-1]} {word}") <= WIDTH:
            lines[-1] += f" {word}"
        else:
            lines.append(f"{indent}{INDENT if lines else ''}{word}")
    return [line.replace(_NO_BREAK, " ") for line in lines]


@dataclass(frozen=True)
class Wording:
    """One way to say something. Of all wordings, those of a lower rank get their room first."""

    rank: float
    lines: Sequence[str]


@dataclass(frozen=True)
class Topic:
    """A title and its entries, the most important first. Each has ever longer wordings."""

    title: str
    entries: Sequence[Sequence[Wording]]

    def lines(self, chosen: Sequence[Wording]) -> list[str]:
        """Return the topic with the chosen wordings of its first entries, and count the others."""
        rest = len(self.entries) - len(chosen)
        body = [line for wording in chosen for line in wording.lines]
        if not self.title:
            return body + ([f"... and {rest:,} more in the report."] if rest else [])
        if not chosen:
            return [f"{self.title}: {rest:,} in the report."] if rest else []
        more = f" (and {rest:,} more in the report)" if rest else ""
        return [f"{self.title}{more}:", *body]


def fit(topics: Sequence[Topic], height: int = HEIGHT) -> list[str]:
    """Return as much of the topics as fits into `height` lines, with empty ones between if room."""
    chosen: list[list[Wording]] = [[] for _ in topics]
    wordings = [
        (place, number, wording)
        for place, topic in enumerate(topics)
        for number, entry in enumerate(topic.entries)
        for wording in entry
    ]
    for place, number, wording in sorted(wordings, key=lambda one: one[2].rank):
        if number <= len(before := chosen[place]):  # no entry is shown without those above it
            chosen[place] = [*before[:number], wording, *before[number + 1 :]]
            if sum(map(len, map(Topic.lines, topics, chosen))) > height:
                chosen[place] = before
    parts = list(filter(None, map(Topic.lines, topics, chosen)))
    has_room = sum(map(len, parts)) + len(parts) <= height
    return [line for part in parts for line in (*part, *([""] if has_room else []))]

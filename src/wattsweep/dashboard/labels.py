"""Shortens names for a chart's axis, keeping the parts that tell them apart."""

import re
from collections.abc import Sequence
from itertools import zip_longest

_PART = re.compile(r"[\W_]*[^\W_]{1,12}|[\W_]+")  # a word, with the separator before it
_LAST_PARTS = 2  # a trace's name ends in its program and its repeat


def distinct_labels(names: Sequence[str], most: int) -> list[str]:
    """Return each name, with `…` for words that tell it from no other if it is longer than `most`.

    A label stays longer than `most` characters where its differences need that.
    """
    split = [_PART.findall(name) for name in names]
    labels = [
        name if len(name) <= most else _label(parts, split, most)
        for name, parts in zip(names, split, strict=True)
    ]
    return labels if len(set(labels)) == len(set(names)) else list(names)


def wrapped(label: str, most: int) -> list[str]:
    """Return a label as lines of about `most` characters, broken only between its words."""
    lines = [""]
    for word in re.findall(rf"[^\W_]{{1,{most}}}[\W_]*|[\W_]+", label):
        if lines[-1] and len(lines[-1] + word.rstrip()) > most:
            lines.append("")
        lines[-1] += word
    return lines


def _label(parts: list[str], others: list[list[str]], most: int) -> str:
    """Return a name's ends, the words where it first differs from others, and what else fits."""
    differing = {_first_difference(parts, other) for other in others if other != parts}
    kept = {0, *differing, *range(len(parts) - _LAST_PARTS, len(parts))}
    # The word before a difference often says what it is, as in `clock_1200`.
    for index in [*(at - 1 for at in sorted(differing)), *range(len(parts))]:
        if len(_joined(parts, kept | {index})) > most:
            break
        kept.add(index)
    return _joined(parts, kept)


def _first_difference(parts: list[str], other: list[str]) -> int:
    return next(at for at, pair in enumerate(zip_longest(parts, other)) if pair[0] != pair[1])


def _joined(parts: list[str], kept: set[int]) -> str:
    return re.sub("…+_?", "…", "".join(p if at in kept else "…" for at, p in enumerate(parts)))

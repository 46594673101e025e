"""Errors that a user can act on."""

import difflib
from collections.abc import Iterable


class WattsweepError(Exception):
    """Its message names the cause and the remedy, and is shown without a traceback."""


class Unwritable(WattsweepError):
    """A full disk, or a folder that is not the user's. Going on would waste measurements."""


def unknown(what: str, given: str, valid: Iterable[str]) -> str:
    """Say that `given` is no valid `what`, and offer the nearest name that is."""
    names = {name.casefold(): name for name in valid}
    nearest = difflib.get_close_matches(given.casefold(), names, n=1, cutoff=0.5)
    nearest = nearest or [name for name in names if given and name.startswith(given.casefold())]
    guess = f" Did you mean {names[nearest[0]]!r}?" if nearest else ""
    return f"unknown {what} {given!r}.{guess} Valid: {', '.join(names.values())}."


def listed(values: Iterable[object], most: int, separator: str = ", ") -> str:
    """Each once, and beyond the first `most` only their number."""
    names = list(dict.fromkeys(map(str, values)))
    return separator.join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)

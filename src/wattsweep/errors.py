"""Errors that a user can act on."""

import difflib
import re
from collections.abc import Iterable

# Control characters but for tab and newline, marks that reorder text, and undecodable bytes.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MOST_LINES, _LONGEST_LINE = 100, 1000


class WattsweepError(Exception):
    """An error whose message names the cause and the remedy. It is shown without a traceback."""

    def __str__(self) -> str:
        return as_message(super().__str__())


class Unwritable(WattsweepError):
    """A file cannot be written, as on a full disk. Measuring stops, since runs would be lost."""


class DoesNotCompile(WattsweepError):
    """The compiler refuses a variant of a kernel."""


class DoesNotFit(WattsweepError):
    """A variant of a kernel needs more threads, registers or memory than the device has."""


class WrongOutput(WattsweepError):
    """A variant of a kernel fails its check, or writes out of bounds."""


class InvalidVariant(WattsweepError):
    """A variant does not compile, fit or pass its check. Its process exits with its own status."""


class NeedsNewProcess(WattsweepError):
    """A variant cannot be measured after those that this process has already run."""


def printable(text: str) -> str:
    """Return text with its control characters as escapes, such as `\\x1b` for ESC."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    """Return users' text with its line breaks and other control characters made harmless."""
    return printable(" ".join(text.split()))


def shortened(text: str, most: int = 80) -> str:
    """Return text of at most `most` characters, with `...` in place of its middle if needed."""
    kept = (most - 3) // 2
    return text if len(text) <= most else f"{text[:kept]}...{text[-kept:]}"


def as_message(text: str) -> str:
    """Return an error or a warning fit to be shown: printable, and short whatever it quotes."""
    lines, kept = text.split("\n"), _MOST_LINES // 2 - 1
    if len(lines) > _MOST_LINES:
        lines[kept:-kept] = [f"... and {len(lines) - 2 * kept:,} more lines ..."]
    return printable("\n".join(shortened(line, _LONGEST_LINE) for line in lines))


def unknown(what: str, given: str, valid: Iterable[str]) -> str:
    """Return a message that `given` is not a valid `what`, with the nearest name that is."""
    names = {name.casefold(): name for name in valid}
    nearest = difflib.get_close_matches(given.casefold(), names, n=1, cutoff=0.5)
    nearest = nearest or [name for name in names if given and name.startswith(given.casefold())]
    guess = f" Did you mean {names[nearest[0]]!r}?" if nearest else ""
    return f"unknown {what} {shortened(given)!r}.{guess} Valid: {', '.join(names.values())}."


def listed(values: Iterable[object], most: int, separator: str = ", ") -> str:
    """Return the distinct values as text: the first `most` by name, and the rest as a count."""
    names = list(dict.fromkeys(map(str, values)))
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return separator.join(names[:most]) + rest

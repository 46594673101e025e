"""The SQLite index of the entries, and how a page looks one up.

The index holds nothing that the files do not, so it can always be rebuilt.
"""

import sqlite3
import threading
import unicodedata
from contextlib import closing, suppress
from dataclasses import astuple, fields
from pathlib import Path

from flask import abort, current_app

from wattsweep.dashboard import cache, entries, folders
from wattsweep.dashboard.entries import OTHER_ZIP, Entry

FILE = Path(".wattsweep", "index.sqlite")

_FIELDS = [field.name for field in fields(Entry)]
_COLUMNS = ", ".join(_FIELDS)
_SCHEMA = f"CREATE TABLE IF NOT EXISTS entries ({_COLUMNS}, words, signature, PRIMARY KEY (path))"
# The letters that Unicode does not split into a plain one and an accent.
_PLAIN = str.maketrans("øłđðħŧı", "olddhti") | str.maketrans({"æ": "ae", "œ": "oe"})


class Index:
    """The searchable entries below `root`, or only those of its file named `only`.

    The index lives in memory if `root` cannot be written, or is a campaign and so is left alone.
    """

    def __init__(self, root: Path, only: str = "") -> None:
        self.root, self._only, self._lock = root, only, threading.Lock()
        self._is_stored = not (only or folders.is_campaign(root))
        self._memory: sqlite3.Connection | None = None

    def rebuild(self) -> None:
        """Delete the index's file and what is cached of its entries, and build the index again."""
        with suppress(OSError):
            if self._is_stored:
                (self.root / FILE).unlink()
        for path in entries.find(self.root / self._only):
            cache.forget(path)
        self.search()

    def search(self, words: str = "", kind: str = "") -> list[Entry]:
        """Return the entries that contain every word, the latest first, as the files are now.

        `kind` is "campaign", "trace" or "profile", empty for all three, or `OTHER_ZIP`. Case and
        accents are ignored.
        """
        terms = _folded(words).split()[:100]
        tests = ["kind = ?" if kind else "kind != ?", *["instr(words, ?)"] * len(terms)]
        query = f"SELECT {_COLUMNS} FROM entries WHERE {' AND '.join(tests)}"
        with self._lock:
            rows = self._rows(
                f"{query} ORDER BY measured_at DESC, path", [kind or OTHER_ZIP, *terms]
            )
        return [Entry(**dict(zip(_FIELDS, row, strict=True))) for row in rows]

    def entry(self, path: str) -> Entry | None:
        """Return the entry at this path below `root`, or None."""
        return next((entry for entry in self.search() if entry.path == path), None)

    def _rows(self, query: str, values: list[str]) -> list[tuple[str, ...]]:
        """Refresh the index and run a query: on its file, then on a new file, then in memory."""
        file = self.root / FILE
        for _ in range(2 if self._is_stored and not self._memory else 0):
            try:
                file.parent.mkdir(exist_ok=True)
                with closing(sqlite3.connect(file)) as connection:
                    return self._refreshed(connection).execute(query, values).fetchall()
            except (OSError, sqlite3.Error):  # corrupt, or written by another release
                with suppress(OSError):
                    file.unlink()
        self._memory = self._memory or sqlite3.connect(":memory:", check_same_thread=False)
        return self._refreshed(self._memory).execute(query, values).fetchall()

    def _refreshed(self, connection: sqlite3.Connection) -> sqlite3.Connection:
        """Bring the index up to date, reading only the entries whose signature has changed."""
        with connection:
            connection.execute(_SCHEMA)
            known = dict(connection.execute("SELECT path, signature FROM entries"))
            for path in entries.find(self.root / self._only):
                signature = entries.signature(path)
                if known.pop(path.relative_to(self.root).as_posix(), None) != signature:
                    cells = astuple(entries.describe(self.root, path))
                    cells = tuple(cell.encode(errors="replace").decode() for cell in cells)
                    row = (*cells, _folded(" ".join(cells)), signature)
                    connection.execute(
                        f"REPLACE INTO entries VALUES ({', '.join('?' * len(row))})", row
                    )
            connection.executemany("DELETE FROM entries WHERE path = ?", [[gone] for gone in known])
        return connection


def _folded(text: str) -> str:
    """Return text in lower case and without accents."""
    letters = unicodedata.normalize("NFKD", text).casefold()
    return "".join(c for c in letters if not unicodedata.combining(c)).translate(_PLAIN)


def served_index() -> Index:
    """Return the index of the application that is handling the current request."""
    index: Index = current_app.extensions["index"]
    return index


def entry_at(path: str, kind: str = "") -> Entry:
    """Return the entry that an address names, or answer 404. A `kind` must match too.

    Only what the index lists can be reached, so no address leads to any other file.
    """
    if (entry := served_index().entry(path)) is None or kind not in ("", entry.kind):
        abort(404, f"There is no {kind or 'entry'} at {path}. It may be in the trash.")
    return entry


def entry_path(entry: Entry) -> Path:
    """Return the absolute path of an entry's file or folder."""
    return served_index().root / entry.path

"""What every page needs: the folder that is served, and its entries."""

from pathlib import Path

from flask import abort, current_app

from wattsweep.dashboard.entries import Entry
from wattsweep.dashboard.index import Index


def index() -> Index:
    found: Index = current_app.extensions["index"]
    return found


def entry_at(path: str, kind: str = "") -> Entry:
    """Only what the index lists can be reached, so no address leads to another file."""
    if (entry := index().entry(path)) is None or kind not in ("", entry.kind):
        abort(404, f"There is no {kind or 'campaign or trace'} at {path}. It may be in the trash.")
    return entry


def file_of(entry: Entry) -> Path:
    return index().root / entry.path

"""The pages of the list, of a campaign and of the trash, and the forms that change entries."""

import threading
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from flask import Blueprint, abort, redirect, render_template, request, send_file, url_for
from flask.typing import ResponseReturnValue

from wattsweep.dashboard import folders, guards, reports, trash
from wattsweep.dashboard.entries import OTHER_ZIP, Entry, read_comment, tidy_comment, write_comment
from wattsweep.dashboard.index import entry_at, entry_path, served_index
from wattsweep.errors import WattsweepError, unknown

pages = Blueprint("listing", __name__)

_KINDS = {"": "all", "campaign": "campaigns", "trace": "traces", "profile": "profiles"}
_SERVED_FOLDER = {"path": "."}  # a browser would drop this path from an address
_CHANGING = threading.Lock()  # a double click sends two requests, and each has a thread


@pages.get("/")
def home() -> str:
    words, kind = request.args.get("q", ""), request.args.get("kind", "")
    if kind not in _KINDS:
        abort(400, unknown("kind", kind, filter(None, _KINDS)))
    return render_template(
        "home.html",
        entries=served_index().search(words, kind),
        other_zips=[] if kind else served_index().search(words, OTHER_ZIP),
        words=words,
        kind=kind,
        kinds=_KINDS,
        deleted=_just_deleted(),
    )


@pages.get("/campaign/", defaults=_SERVED_FOLDER)
@pages.get("/campaign/<path:path>")
def campaign(path: str) -> str:
    """Show a campaign's answers. If they must be rebuilt, it waits for that only with `?wait`."""
    entry = entry_at(path, "campaign")
    outcome = reports.outcome_of(entry_path(entry), may_rebuild="wait" in request.args)
    listed = served_index().search(kind="trace")
    traces = [one for one in listed if Path(one.path).is_relative_to(path)]
    traces.sort(key=lambda trace: (len(trace.path), trace.path))
    programs: dict[str, list[str]] = {}
    for trace in traces:
        programs.setdefault(trace.path.split("/")[-2], []).append(trace.path)
    return render_template(
        "campaign.html",
        entry=entry,
        outcome=outcome,
        measured=_being_measured() if outcome.is_pending else [],
        has_other_report=reports.stored_report(entry_path(entry)) not in (None, outcome.report),
        traces=traces,
        programs=programs,
        has_discarded=any(
            Path(path) in Path(item.path).parents for item in trash.contents(served_index().root)
        ),
        deleted=_just_deleted(),
    )


def _being_measured() -> list[Entry]:
    """Return the campaigns that analysis could disturb, so that it waits for the user's word."""
    campaigns = served_index().search(kind="campaign")
    return [one for one in campaigns if folders.is_being_measured(entry_path(one))]


@pages.get("/report/", defaults=_SERVED_FOLDER)
@pages.get("/report/<path:path>")
def report(path: str) -> ResponseReturnValue:
    """Send the report of a campaign's present samples, or with `?stored` the one in its folder."""
    source = entry_path(entry_at(path, "campaign"))
    file = reports.stored_report(source) if "stored" in request.args else None
    if not (file := file or reports.outcome_of(source, may_rebuild=False).report):
        if _being_measured():
            return redirect(url_for("listing.campaign", path=path))
        outcome = reports.outcome_of(source, may_rebuild=True)
        if not (file := outcome.report):
            abort(404, outcome.problem)
    response = send_file(file)
    response.headers["Content-Security-Policy"] = guards.REPORT_POLICY
    return response


@pages.post("/comment/", defaults=_SERVED_FOLDER)
@pages.post("/comment/<path:path>")
def comment(path: str) -> ResponseReturnValue:
    """Save a comment, unless somebody else has changed it since the form was loaded."""
    index = served_index()
    text, before = (tidy_comment(request.form.get(key, "")) for key in ("comment", "before"))
    try:
        with _CHANGING:
            should_restore = "restore" in request.form and not index.entry(path)
            if should_restore and (item := trash.holding(index.root, path)):
                trash.restore(index.root, item)
            if not (entry := index.entry(path)):
                return unsaved(path), 404
            if read_comment(entry_path(entry)) not in (before, text):
                return unsaved(path), 409
            write_comment(entry_path(entry), text)
    except WattsweepError as error:
        return unsaved(path, problem=str(error)), 409
    if request.form.get("back") == "list":
        return _back(url_for("listing.home", q=request.form.get("q") or None))
    return _back(url_for(entry.page, path=path))


def unsaved(path: str, *, problem: str = "", is_outdated: bool = False) -> str:
    """Return the page that holds the posted comment, says why it is not saved, and tries again."""
    entry = served_index().entry(path)
    before = tidy_comment(request.form.get("before", ""))
    return render_template(
        "unsaved.html",
        path=path,
        entry=entry,
        text=tidy_comment(request.form.get("comment", "")),
        before=entry.comment if entry else before,
        is_changed=entry is not None and entry.comment != before,
        is_in_trash=entry is None and trash.holding(served_index().root, path) is not None,
        is_outdated=is_outdated,
        problem=problem,
        next=_next() or (url_for(entry.page, path=path) if entry else url_for("listing.home")),
    )


@pages.post("/delete/", defaults=_SERVED_FOLDER)
@pages.post("/delete/<path:path>")
def delete(path: str) -> ResponseReturnValue:
    index = served_index()
    with _CHANGING:
        if index.entry(path) or not trash.holding(index.root, path):  # or it is a second click
            trash.discard(index.root, entry_at(path).path)
    return _back(url_for("listing.home"), deleted=path)


@pages.get("/trash")
def discarded() -> str:
    return render_template("trash.html", contents=trash.contents(served_index().root))


@pages.post("/restore/<folder>")
def restore(folder: str) -> ResponseReturnValue:
    """Restore an item. It is no error if an earlier click has done so."""
    root, path = served_index().root, request.form.get("path")
    with _CHANGING:
        items = [item for item in trash.contents(root) if item.folder == folder]
        if item := next((item for item in items if path in (None, item.path)), None):
            trash.restore(root, item)
        elif path and not served_index().entry(path):
            # It may have been restored and deleted again, and then the trash lists it anew.
            if not trash.holding(root, path):
                abort(404, f"{path} is no longer in the trash, nor back in its place.")
            return redirect(url_for("listing.discarded"), 303)
    return _back(url_for("listing.home"))


def _just_deleted() -> trash.Discarded | None:
    """Return the item that the address says was deleted, if it is still in the trash."""
    if (path := request.args.get("deleted")) and not served_index().entry(path):
        return trash.holding(served_index().root, path)
    return None


def _next() -> str:
    """Return the address of the page that the posted form was on, or "" if it is not ours."""
    address = request.form.get("next", "")
    is_ours = address[:1] == "/" and address[1:2] not in ("/", "\\") and address.isprintable()
    return address if is_ours else ""


def _back(otherwise: str, **added: str) -> ResponseReturnValue:
    """Redirect to the page that the posted form was on, with its search or solver as it was."""
    page, _, query = (_next() or otherwise).partition("?")
    kept = [(key, value) for key, value in parse_qsl(query) if key != "deleted"]
    query = urlencode([*kept, *added.items()], safe="/")
    return redirect(f"{page}?{query}" if query else page, 303)

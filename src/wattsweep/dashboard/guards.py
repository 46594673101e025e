"""The checks that keep other sites' pages from using the server on loopback."""

import re
import secrets

from flask import Flask, Response, abort, request
from werkzeug.exceptions import Forbidden

_LOOPBACK = re.compile(r"(localhost\.?|127\.0\.0\.1|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_COMMON_POLICY = (
    "default-src 'none'; img-src data: blob:; frame-ancestors 'none'; base-uri 'none'; "
)
_HEADERS = {
    # Plotly writes its styles inline, and saves a chart through a blob.
    "Content-Security-Policy": f"{_COMMON_POLICY}script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; form-action 'self'",
    "Cache-Control": "no-store",  # so that Back shows the files as they are now
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


REPORT_POLICY = (
    f"{_COMMON_POLICY}script-src 'unsafe-inline'; style-src 'unsafe-inline'; font-src data:; "
    "form-action 'none'; sandbox allow-scripts allow-downloads"
)
"""The policy of a report. Any release's script runs, in a sandbox that keeps it from the server."""


class OutdatedPage(Forbidden):
    """The error for a form on a page that an earlier server at this address had sent."""

    description = "That page was loaded before the server started. Go back and reload it."


def guard(app: Flask) -> None:
    """Make `app` answer only as localhost, and accept changes only from its own pages.

    The Host header may name any port, since an SSH tunnel has its own.
    """
    token = secrets.token_urlsafe(24)
    app.jinja_env.globals["token"] = token

    @app.before_request
    def refuse_strangers() -> None:
        host = request.headers.get("Host", "")
        if not _LOOPBACK.fullmatch(host):
            abort(403, "This server answers only as localhost. From elsewhere, use an SSH tunnel.")
        if request.method in ("GET", "HEAD", "OPTIONS"):
            return
        is_own_page = request.headers.get("Origin", f"http://{host}") == f"http://{host}"
        if not is_own_page or request.headers.get("Sec-Fetch-Site", "none") not in (
            "same-origin",
            "none",
        ):
            abort(403, "Only the dashboard's own pages may change anything.")
        if not secrets.compare_digest(request.form.get("token", "").encode(), token.encode()):
            raise OutdatedPage

    @app.after_request
    def restrict(response: Response) -> Response:
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

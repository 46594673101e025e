"""The dashboard's Flask application, and its server."""

import errno
import logging
import socket
from importlib import resources
from pathlib import Path

import jinja2
from flask import Flask, render_template, request, send_file
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, make_server

from wattsweep.dashboard import cache, guards, listing, profiles, tasks
from wattsweep.dashboard.index import Index
from wattsweep.errors import WattsweepError, printable

HOST = "127.0.0.1"

_DAY_S = 86_400


def create_app(index: Index) -> Flask:
    """Return the application that serves the folder of `index`."""
    app = Flask(__package__)
    app.extensions["index"] = index
    app.url_map.redirect_defaults = False
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True, "autoescape": True}
    shared = jinja2.PackageLoader("wattsweep.report")
    app.jinja_env.loader = jinja2.ChoiceLoader([app.create_global_jinja_loader(), shared])
    # As globals, they reach the macros too.
    app.jinja_env.globals |= {"root": Path(printable(str(index.root))), "request": request}
    guards.guard(app)
    app.register_blueprint(listing.pages)
    app.register_blueprint(tasks.pages)
    app.register_blueprint(profiles.pages)

    @app.get("/plotly.min.js")
    def plotly() -> ResponseReturnValue:
        file = resources.files("plotly") / "package_data" / "plotly.min.js"
        return send_file(Path(str(file)), max_age=_DAY_S)

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> ResponseReturnValue:
        values = {"title": error.name, "message": error.description}
        page = render_template("refusal.html", **values, is_missing=error.code == 404)
        return page, error.code or 400

    @app.errorhandler(guards.OutdatedPage)
    def ask_again(error: guards.OutdatedPage) -> ResponseReturnValue:
        if request.endpoint == "listing.comment" and request.view_args:
            return listing.unsaved(request.view_args["path"], is_outdated=True), 403
        return refuse(error)

    @app.errorhandler(WattsweepError)
    def explain(error: WattsweepError) -> ResponseReturnValue:
        return render_template("refusal.html", title="Nothing was changed", message=str(error)), 409

    return app


def open_server(index: Index, port: int) -> BaseWSGIServer:
    """Return a server that listens on loopback and is not yet serving. Port 0 is any free one."""
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    cache.prune()
    try:
        with socket.create_server((HOST, port)) as listener:
            port = listener.getsockname()[1]
            return make_server(HOST, port, create_app(index), threaded=True, fd=listener.fileno())
    except OSError as error:
        cause = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
        raise WattsweepError(
            f"cannot listen on port {port}: {cause}. Choose another with --port, or 0 for any."
        ) from error

"""The names in the folder that the dashboard's tests serve, and ways to serve it."""

import re
import threading
from contextlib import contextmanager

from support.builders import TESTS

from wattsweep.dashboard.app import create_app, open_server
from wattsweep.dashboard.index import Index

PACK = TESTS / "data" / "pack-v1.zip"
MARKUP = "<img src=x onerror=alert(1)><b>'%{y}"
FIRST, CAMPAIGN = "traces/first #1.trace.json", "results/fixture"
TRACE_IN_CAMPAIGN = "samples/trace_mix-0/r1.trace.json"


def found(root, words=""):
    return {entry.path: entry for entry in Index(root).search(words)}


def client_of(root):
    """Return a test client with `post_form`, which posts as a page does, and `write`.

    The second returns only the status.
    """
    app = create_app(Index(root))
    client, signed = app.test_client(), {"token": app.jinja_env.globals["token"]}
    client.post_form = lambda address, headers=None, **form: client.post(
        address.replace("#", "%23"), data=signed | form, headers=headers
    )
    client.write = lambda *where, **form: client.post_form(*where, **form).status_code
    return client


def notices(response):
    """Return the text of a page's notices, as one string."""
    texts = re.findall(r'(?s)<p class="notice">(.*?)</p>', response.text)
    return re.sub("<.*?>", "", " ".join(texts)).replace("&#39;", "'")


@contextmanager
def serving(root, port=0):
    """Serve a folder from a thread, and yield the server's port."""
    server = open_server(Index(root), port)
    thread = threading.Thread(target=server.serve_forever, args=[0.01])
    thread.start()
    try:
        yield server.port
    finally:
        server.shutdown()
        thread.join()

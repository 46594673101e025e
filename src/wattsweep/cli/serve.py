"""`wattsweep serve`: the dashboard."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from wattsweep.errors import WattsweepError


def serve(
    folder: Annotated[
        Path,
        typer.Argument(
            help="The folder to search for campaigns, packs, traces and profiles, or one of those."
        ),
    ] = Path(),
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port to listen on; 0 takes any free one.")
    ] = 8765,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Rebuild the search index and the cached reports.")
    ] = False,
) -> None:
    """Show campaigns, packs, traces and profiles in a browser.

    Only this machine can reach the server.
    """
    from wattsweep.dashboard.app import HOST, open_server
    from wattsweep.dashboard.index import Index

    if folder.is_dir():
        index = Index(folder.resolve())
    elif not (folder.is_file() and (index := Index(folder.parent.resolve(), folder.name)).search()):
        raise WattsweepError(
            f"{folder} is not a folder, a pack, a trace or a profile. Name one of those, such as "
            "the folder that holds results/."
        )
    server = open_server(index, port)
    if rebuild:
        index.rebuild()
    count = len(index.search())
    what = "campaign, trace or profile" if count == 1 else "campaigns, traces and profiles"
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that `kill` cleans up too
    print(f"Serving {count} {what} at http://{HOST}:{server.port}/ until Ctrl-C.", flush=True)
    server.serve_forever()

"""`wattsweep serve`."""

from pathlib import Path
from typing import Annotated

import typer

from wattsweep.errors import WattsweepError


def serve(
    folder: Annotated[Path, typer.Argument(help="Where the campaigns and traces lie.")] = Path(),
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")] = 8765,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Make the index anew from the files.")
    ] = False,
) -> None:
    """Show campaigns and traces in a browser. Only this machine can reach it."""
    from wattsweep.dashboard.app import HOST, open_server
    from wattsweep.dashboard.index import Index

    if not folder.is_dir():
        raise WattsweepError(f"{folder} is no folder. Name the one that holds results/ or traces.")
    index = Index(folder.resolve())
    server = open_server(index, port)
    if rebuild:
        index.rebuild()
    count = len(index.search())
    print(
        f"Serving {count} campaigns and traces at http://{HOST}:{server.port}/ until Ctrl-C.",
        flush=True,
    )
    server.serve_forever()

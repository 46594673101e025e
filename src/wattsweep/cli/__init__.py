"""The `wattsweep` command. Each subcommand imports what it needs only when it runs.

A subcommand is a function whose docstring is its help text, registered below.

- `workflow` has `init` and `run`.
- `packs` has `pack` and `report`.
- `doctor` checks what this machine can do.
- `compare` tests the labels of any table against a baseline.
- `check` holds the study's own kernels against a git revision.
- `best` finds the best configurations in any table.
- `simulate` runs the search on a recorded space.
- `model` prints the performance model of a machine.
- `energy` integrates a power log.
- `execute` is `exec`, which measures a whole program.
- `profile` finds the energy of each kernel of a CUDA program.
- `attribute` splits a program's energy among its types of task.
- `validate` tests one trace's task powers on other traces.
- `serve` starts the dashboard.
- `options` has the options, checks and JSON output that many subcommands share.
- `log_options` has the options for reading a power log.
- `task_options` has the options for attributing energy to tasks.
- `task_files` combines a power log and a file of tasks into a trace.
"""

import gc
import io
import sys
import warnings
from functools import partial
from typing import Annotated

import typer

from wattsweep import __version__
from wattsweep.cli.attribute import attribute
from wattsweep.cli.best import best
from wattsweep.cli.check import check
from wattsweep.cli.compare import compare
from wattsweep.cli.doctor import doctor
from wattsweep.cli.energy import energy
from wattsweep.cli.execute import execute
from wattsweep.cli.model import model
from wattsweep.cli.options import Subcommand
from wattsweep.cli.packs import pack, report
from wattsweep.cli.profile import profile
from wattsweep.cli.serve import serve
from wattsweep.cli.simulate import simulate
from wattsweep.cli.validate import validate
from wattsweep.cli.workflow import init, run
from wattsweep.errors import WattsweepError, as_message
from wattsweep.terminal import printable_output

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_command = partial(app.command, cls=Subcommand)
_command()(init)
_command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(run)
_command()(pack)
_command()(report)
_command()(doctor)
_command()(compare)
_command()(check)
_command()(best)
_command()(simulate)
_command()(model)
_command()(energy)
_command()(attribute)
_command()(validate)
_command()(serve)
_command("exec", context_settings={"allow_interspersed_args": False})(execute)
_command(context_settings={"allow_interspersed_args": False})(profile)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"wattsweep {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Measure how many joules a GPU kernel costs, and which way of running it costs fewest."""


def main() -> None:
    """Run the command line. A WattsweepError is printed without a traceback, and exits with 2."""
    warnings.formatwarning = lambda message, *_, **__: f"warning: {as_message(str(message))}\n"
    gc.set_threshold(50_000)  # imports and large files make many objects, and no garbage
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding != "utf-8":
        sys.stdout.reconfigure(errors="backslashreplace")  # it may lack µ, or a label's letters
    try:
        with printable_output():
            app(prog_name="wattsweep")
    except WattsweepError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)

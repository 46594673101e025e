"""`wattsweep energy` and `wattsweep exec`."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from wattsweep.cli.options import AsJson, Decimal, check_decimal, print_json
from wattsweep.errors import WattsweepError, unknown


def energy(
    log: Annotated[
        Path, typer.Argument(metavar="LOG", help="A sample file, or a CSV of time_s,channel,value.")
    ],
    runs: Annotated[
        Path | None,
        typer.Option("--runs", metavar="RUNS", help="A CSV of label,launches,start_s,end_s."),
    ] = None,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="auto, counter or trapezoid.")
    ] = "auto",
    decimal: Decimal = None,
    as_json: AsJson = False,
) -> None:
    """Energy from a power log: of all of it, or of each of the runs in it."""
    from wattsweep.analysis import conditions, logs
    from wattsweep.analysis.flags import Flag
    from wattsweep.analysis.methods import ENERGY_METHODS
    from wattsweep.files import read_text
    from wattsweep.samples.logs import read_long_csv, read_runs
    from wattsweep.samples.record import read_sample

    check_decimal(decimal)
    if method not in ENERGY_METHODS:
        raise WattsweepError(unknown("--method", method, ENERGY_METHODS))
    listed = read_runs(runs, decimal) if runs else []
    if read_text(log).lstrip().startswith("{"):
        sample = read_sample(log)
        doubts = list(conditions.sensor_flags(sample.sensor))
        device, readings = sample.device.name, sample.readings
        rows = (
            list(logs.run_rows(device, readings, listed, method, sample.calibration, doubts))
            if listed
            else [logs.sample_row(sample, method)]
        )
        devices = {device: readings}
    else:
        devices, rows = read_long_csv(log, decimal), []
        for device, readings in devices.items():
            rows += (
                logs.run_rows(device, readings, listed, method)
                if listed
                else [logs.whole_row(device, readings, method)]
            )
    if listed and all(Flag.NO_READING in row["flags"] for row in rows):
        times_s = [t for readings in devices.values() for s in readings.values() for t in s.time_s]
        if not any(run.start_s < max(times_s) and run.end_s > min(times_s) for run in listed):
            raise WattsweepError(
                f"{runs}: no run lies within {log}, which reaches from {min(times_s):.10g} to "
                f"{max(times_s):.10g} s. Give start_s and end_s on the log's clock."
            )
    _show(rows, as_json)


def execute(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND", show_default=False)],
    cpu: Annotated[
        bool,
        typer.Option(
            "--cpu", help="Give the CPU's energy (RAPL, or an estimate), and read no GPU."
        ),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run a program, give the energy of each GPU that it can see, and exit as it did.

    With --json, the program's own output goes to stderr, so that stdout holds the JSON alone.
    """
    from wattsweep.measurement.programs import CannotStart, Execution, measure_program

    execution = Execution(command, stdout=sys.stderr.fileno() if as_json else None)
    try:
        rows = measure_program(execution, on_cpu=cpu)
    except WattsweepError as error:
        print(f"error: {error}", file=sys.stderr)
        raise typer.Exit(
            error.status if isinstance(error, CannotStart) else execution.status or 2
        ) from None
    with contextlib.suppress(BrokenPipeError):
        _show(rows, as_json)
    raise typer.Exit(execution.status or 0)


def _show(rows: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        print_json(rows)
    else:
        from wattsweep.report.energy_table import print_energies

        print_energies(rows)

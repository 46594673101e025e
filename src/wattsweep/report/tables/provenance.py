"""The tables of how a campaign was measured: its sensors' calibrations and its sittings."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from wattsweep.axes import POWER_LIMIT
from wattsweep.report import formatting
from wattsweep.report.grid import Grid
from wattsweep.report.results import ExperimentResults, distinct_runs
from wattsweep.samples.calibration import Calibration, Response
from wattsweep.samples.channels import SOURCE_NAMES
from wattsweep.samples.record import read_sample

_TIMINGS = ("update period", "window", "lag", "rise", "one call")


def calibration_grids(experiments: Sequence[ExperimentResults]) -> Iterator[Grid]:
    """Yield each GPU's distinct calibrations, with the idle powers of the runs that used them."""
    by_gpu: dict[tuple[str, str], tuple[Calibration, list[float]]] = {}
    for (_, gpu), runs in _by_sitting(experiments):
        calibration = read_sample(experiments[0].root / runs["sample"].iloc[0]).calibration
        _, idle_w = by_gpu.setdefault((gpu, repr(calibration)), (calibration, []))
        idle_w += list(runs["idle_power_w"].dropna())
    for (gpu, _), (calibration, idle_w) in by_gpu.items():
        power = "Idle power, estimated," if experiments[0].estimated else "Idle power"
        idle = idle_w and f"{min(idle_w):.1f} to {max(idle_w):.1f} W"
        yield Grid(
            title=gpu,
            header=["reading", *(f"{name} (ms)" for name in _TIMINGS), "fit"],
            rows=[[SOURCE_NAMES[channel], *_cells(one)] for channel, one in calibration.items()],
            left={"reading", "fit"},
            notes=[f"{power} at the start of each process: {idle}."] if idle else [],
        )


def _cells(response: Response) -> list[str]:
    period, window, lag, rise = (
        f"{1e3 * time_s:.1f}"
        for time_s in (response.period_s, response.window_s, response.lag_s, response.rise_s)
    )
    return [
        *(period, window if response.is_window_resolved else "under a period", lag, rise),
        formatting.ABSENT if response.call_s is None else f"{1e3 * response.call_s:.3f}",
        "did not follow the load: window, lag and rise are assumed"
        if response.r2 is None
        else f"R² {response.r2:.3f}",
    ]


def sitting_grid(experiments: Sequence[ExperimentResults]) -> Grid:
    """Return a row for each sitting and GPU, with the software that its samples record."""
    rows = [
        [sitting, gpu, str(len(runs)), _software(runs, experiments[0].root)]
        for (sitting, gpu), runs in _by_sitting(experiments)
    ]
    header = ["sitting", "device", "runs", "software"]
    return Grid(title="Sittings", header=header, rows=rows, left=set(header) - {"runs"})


def days(experiments: Sequence[ExperimentResults]) -> str:
    """Return the day on which the runs were measured, in UTC, or the first and the last day."""
    samples = (runs["sample"].iloc[end] for _, runs in _by_sitting(experiments) for end in (0, -1))
    dates = sorted(read_sample(experiments[0].root / path).measured_at[:10] for path in samples)
    return " to ".join(dict.fromkeys([dates[0], dates[-1]]))


def _software(runs: pd.DataFrame, root: Path) -> str:
    versions: dict[str, str] = {}
    for path in runs.drop_duplicates(["framework", "kernel"])["sample"]:
        sample = read_sample(root / path)
        versions |= {"sensor": sample.sensor.name} | sample.sensor.details | sample.versions
        options = " ".join(sample.compiler_options) or "none"
        versions[f"{sample.configuration.framework} options"] = options
        limit_w = sample.sensor.power_limit_w
        if limit_w and POWER_LIMIT not in sample.configuration.settings:
            versions["power limit"] = f"{limit_w:g} W"
    return "; ".join(f"{name} {value}" for name, value in versions.items())


def _by_sitting(
    experiments: Sequence[ExperimentResults],
) -> list[tuple[tuple[str, str], pd.DataFrame]]:
    return list(distinct_runs(experiments).groupby(["sitting", "device_uuid"]))

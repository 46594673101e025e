"""Whether a run knows enough, and from which batch on it counts."""

import math
from dataclasses import dataclass

import numpy as np

from wattsweep.analysis.energy import FEWEST_UPDATES, settled_part
from wattsweep.analysis.traces import Trace
from wattsweep.analysis.updates import Array
from wattsweep.measurement.batches import Batches
from wattsweep.samples.calibration import Response


@dataclass(frozen=True)
class Window:
    """The batches from `first` to the last."""

    first: int
    scatter: float  # two standard errors of energy per pass, as a share of it; NaN if unknown
    drift: float  # how far either half is from the whole, likewise


def shortest_window_s(response: Response) -> float:
    return (FEWEST_UPDATES + 1.5) * response.period_s


def first_risen(batches: Batches, response: Response) -> int | None:
    """The first batch that the sensor saw clearly, once enough has followed it."""
    first = batches.first_after(response.rise_s)
    if first >= len(batches.passes):
        return None
    return first if batches.end_s - batches.bounds_s[first] >= shortest_window_s(response) else None


def windows(batches: Batches, trace: Trace, first: int) -> list[Window]:
    """From `first` on and, if that leaves enough, for the later half of the load alone."""
    half = min(batches.first_after(batches.elapsed_s / 2), len(batches.passes) - 1)
    is_enough = batches.end_s - batches.bounds_s[half] >= shortest_window_s(trace.response)
    firsts = [first, half] if half > first and is_enough else [first]
    part, delay_s = settled_part(trace, batches.load_start_s, batches.end_s)
    if not len(part):
        return [Window(first, math.nan, math.nan)]
    energy_j = np.diff(part.energy_until_j(np.array(batches.bounds_s) - delay_s))
    passes = np.array(batches.passes, dtype=np.float64)
    return [Window(at, *_unrest(energy_j[at:], passes[at:])) for at in firsts]


def _unrest(energy_j: Array, passes: Array) -> tuple[float, float]:
    if (count := len(passes)) < 2:
        return math.nan, math.nan
    shares = energy_j / passes / (energy_j.sum() / passes.sum())
    halves = shares[: count // 2].mean(), shares[-(count // 2) :].mean()
    return float(2 * shares.std(ddof=1) / math.sqrt(count)), float(abs(halves[1] - halves[0]) / 2)

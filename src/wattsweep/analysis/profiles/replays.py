"""The power that a replay drew, and whether it did the work of the program's own launches."""

import math
import re

import numpy as np
from scipy.special import stdtrit

from wattsweep.analysis.energy import conditions
from wattsweep.analysis.energy.power_series import PowerSeries
from wattsweep.analysis.flags import Flag
from wattsweep.analysis.profiles.bounded import Bounded, around
from wattsweep.samples import channels
from wattsweep.samples.profile_record import Kind, Profile, Replay

METHOD_ERROR = 0.1
"""The share by which a kernel's power above idle may differ between a replay and the program."""

_FEWEST_READINGS = 2
_MOST_UNSEEN_SHARE = 0.2
_MOST_DUTY = 1.02  # launches in one stream cannot fill more than the period, but for rounding
_DURATION_FACTOR = 2  # warm caches can make a replay this much faster
_DURATION_SLACK_S = 5e-6  # a short kernel's time is mostly that of launching it
_LONG_KERNEL_S = 20e-6
_LARGE_GRID_BLOCKS, _LARGE_GRID_THREADS = 64, 8192
_ABOUT_IDLE = 0.15  # the share of idle power that any long kernel with a large grid adds
_LEAST_BUSY_SHARE = 0.8  # of a window whose mean clock is taken for that of its kernels
_SAME_CLOCK = 0.995


def replay_power_w(
    kind: Kind, replay: Replay, series: PowerSeries, idle_w: Bounded
) -> Bounded | Flag:
    """Return the power above idle while the kernel ran, or the flag that says why there is none."""
    duty = replay.busy_s / replay.duration_s
    launch_s = replay.busy_s / replay.launches
    own_s, whole_s = kind.own_time_s / kind.launches, kind.time_s / kind.launches
    if replay.is_disturbed or duty > _MOST_DUTY:
        return Flag.REPLAY_DISTURBED
    if not (
        own_s / _DURATION_FACTOR - _DURATION_SLACK_S
        <= launch_s
        <= whole_s * _DURATION_FACTOR + _DURATION_SLACK_S
    ):
        return Flag.REPLAY_DIFFERS
    if (mean_w := _mean_power_w(replay, series)) is None:
        return Flag.REPLAY_UNSEEN
    power_w = (mean_w.value - idle_w.value) / duty
    if power_w < _ABOUT_IDLE * idle_w.value and own_s >= _LONG_KERNEL_S and _is_large(kind.shape):
        return Flag.REPLAY_IDLE
    # A replay that is faster or slower than the program does the same work at another power.
    nearest_s = min(max(launch_s, own_s), whole_s)
    mismatch = abs(launch_s - nearest_s) / max(launch_s, nearest_s)
    error_w = math.hypot(
        (mean_w.high - mean_w.value) / duty,
        (idle_w.high - idle_w.value) / duty,
        METHOD_ERROR * power_w,
        mismatch * power_w,
    )
    return around(max(power_w, 0), error_w)


def clock_ratio(profile: Profile, replay: Replay) -> float:
    """Return the program's clock over a replay's if the GPU held the first down, and otherwise 1.

    A replay stays below the power limit, so it runs faster than a program that meets it.
    """
    readings, window = profile.readings, profile.window
    busy_share = sum(kind.own_time_s for kind in profile.kinds) / window.duration_s
    is_held_down = conditions.clock_events(readings, window.start_s, window.end_s)
    own_mhz, replay_mhz = (
        conditions.mean(readings, channels.CLOCK, one.start_s, one.end_s)
        for one in (window, replay)
    )
    if is_held_down and busy_share >= _LEAST_BUSY_SHARE and 0 < own_mhz < _SAME_CLOCK * replay_mhz:
        return own_mhz / replay_mhz
    return 1


def _mean_power_w(replay: Replay, series: PowerSeries) -> Bounded | None:
    """Return a replay's mean power with its 95% interval, or None if it has too few readings."""
    start_s, end_s = replay.start_s, replay.end_s
    seen = series.inside(start_s, end_s)
    has_gaps = series.unseen_s(start_s, end_s) > _MOST_UNSEEN_SHARE * replay.duration_s
    if len(seen) < _FEWEST_READINGS or has_gaps:
        return None
    error_w = stdtrit(len(seen) - 1, 0.975) * np.std(seen.power_w, ddof=1) / math.sqrt(len(seen))
    # A reading that reaches beyond the period holds some of the rest that follows it.
    return around(seen.mean_w(start_s, end_s), float(error_w))


def _is_large(shape: str) -> bool:
    """Return whether a grid and block, such as `264,1,1/1024,1,1`, occupy much of a GPU."""
    grid, _, block = shape.partition("/")
    blocks, threads = (math.prod(map(int, re.findall(r"\d{1,10}", part))) for part in (grid, block))
    return blocks >= _LARGE_GRID_BLOCKS and blocks * threads >= _LARGE_GRID_THREADS

"""Sorting launches into kinds, splitting the time in which they overlap, and a replay's budget."""

import pandas as pd
import pytest

from wattsweep.profiling.exchange import Exchange
from wattsweep.profiling.replays import Allowance, Replays, unreplayed
from wattsweep.profiling.timeline import LaunchTimeline, WantedWindow
from wattsweep.samples.calibration import Response


def timeline(*launches, **window):
    """Return the timeline of launches, each a name, a start, an end and optionally a GPU."""
    rows = [
        {
            "signature": f"1/1 {name}",
            "start_s": start_s,
            "end_s": end_s,
            "gpu": gpu[0] if gpu else "a",
        }
        for name, start_s, end_s, *gpu in launches
    ]
    table = pd.DataFrame(rows).assign(pid=1, operation="kernel", ranges=[()] * len(rows))
    return LaunchTimeline(table, WantedWindow(**window).bounds_s(table))


def test_a_moment_is_split_among_all_that_run_in_it():
    found = timeline(("long", 0, 6), ("short", 1, 3), ("third", 2, 3), ("late", 8, 9))
    own_s = {one.kind.name: one.kind.own_time_s for one in found.kinds}
    assert own_s == pytest.approx({"long": 29 / 6, "short": 5 / 6, "third": 1 / 3, "late": 1})


def test_a_signature_is_split_only_where_its_durations_leave_a_wide_gap():
    durations_us = {"gemm": [100, 110, 120, 400, 410], "tiny": [2, 8, 20]}
    launches = [(name, us) for name, own in durations_us.items() for us in own]
    found = timeline(*((name, i, i + us / 1e6) for i, (name, us) in enumerate(launches)))
    assert [(one.kind.name, one.kind.launches) for one in found.kinds] == [
        *(("gemm", 2), ("gemm", 3), ("tiny", 3))
    ]
    assert 120e-6 < found.kinds[0].least_s == found.kinds[1].most_s < 400e-6


def test_a_window_has_whole_launches_of_the_busiest_gpu():
    launches = [("k", second, second + 0.5) for second in range(10)]
    found = timeline(*launches, ("k", 3, 3.1, "b"), skip_s=1.2, duration_s=3)
    assert (found.start_s, found.end_s, found.gpu, found.other_gpus) == (2, 4.5, "a", ["b"])


def test_a_budget_goes_to_the_kinds_with_the_most_time(tmp_path):
    found = timeline(("a", 0, 50), ("b", 50, 80), ("c", 80, 99.5), ("d", 99.5, 100))
    assert [kind.why_not_replayed for kind in unreplayed(found)] == [*["not_reached"] * 3, "small"]
    folder = Exchange(tmp_path / "run", may_replay=True)
    response = Response(period_s=0.02, window_s=0.02, lag_s=0, rise_s=0.06)
    allowance = Allowance(budget_s=0.9, timeout_s=1)
    Replays(folder, found, response, allowance, patience_s=1, is_new_run=True)
    assert list(map(folder.is_settled, range(3))) == [False, False, True]


def test_the_launch_that_is_replayed_has_its_kinds_typical_duration():
    durations_s = [1.1, 1, 1, 1] * 4
    found = timeline(*(("a", 2 * i, 2 * i + own_s) for i, own_s in enumerate(durations_s)))
    assert [one.launches_before for one in found.kinds] == [5]

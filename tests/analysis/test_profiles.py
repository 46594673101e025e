"""Splitting a profile's energy: made-up programs with known answers, and two recorded ones."""

import json

import numpy as np
import pytest
from support.builders import ROOT
from support.profiles import IDLE_W, SENSOR, made_up, recorded, work

from wattsweep.analysis.profiles.breakdown import break_down
from wattsweep.analysis.profiles.changes import kernel_changes
from wattsweep.analysis.profiles.kernel_classes import class_of
from wattsweep.analysis.profiles.kernel_names import demangled, short_name
from wattsweep.errors import WattsweepError
from wattsweep.samples.profile_record import Range, read_profile
from wattsweep.samples.record import Series

GEMM, ADD = work("gemm", 1, 800), work("add", 1, 300)


def answer(profile):
    """Return a profile's record and its rows by name, having checked that it adds up."""
    record = json.loads(json.dumps(break_down(profile).record(), allow_nan=False))
    rest_j = record["idle_energy_j"] + (record["unexplained_energy_j"] or 0)
    for parts in (record["kernels"], record["classes"]):
        total_j = rest_j + sum(part["energy_j"] for part in parts)
        assert total_j == pytest.approx(record["measured_energy_j"], rel=1e-12)
        for part in parts:
            assert 0 <= part["energy_low_j"] <= part["energy_j"] <= part["energy_high_j"]
    return record, {row["name"]: row for row in record["kernels"]}


def test_kernels_of_equal_time_get_the_energy_of_their_own_power():
    record, rows = answer(made_up(ADD, GEMM))
    assert list(rows) == ["gemm", "add"]
    assert record["measured_energy_j"] == pytest.approx(1500)
    assert record["idle_energy_j"] == pytest.approx(200)
    assert record["unexplained_share"] == pytest.approx(0, abs=1e-9)
    assert record["flags"] == []
    expected = {"launches": 1000, "time_s": 1, "power_w": 900, "energy_j": 900, "share": 0.6}
    assert {key: rows["gemm"][key] for key in expected} == pytest.approx(expected)
    assert rows["gemm"]["method"] == "replay"
    assert rows["gemm"]["energy_high_j"] == pytest.approx(900 + 80, abs=3)
    assert rows["add"]["energy_j"] == pytest.approx(400)


@pytest.mark.parametrize("extra_w", [100, -50])
def test_a_remainder_is_flagged_and_widens_the_intervals_but_scales_nothing(extra_w):
    record, rows = answer(made_up(GEMM, ADD, extra_w=extra_w))
    assert record["unexplained_energy_j"] == pytest.approx(4 * extra_w)
    assert record["flags"] == ["unexplained"]
    assert rows["gemm"]["energy_j"] == pytest.approx(900)
    end = "energy_high_j" if extra_w > 0 else "energy_low_j"
    assert rows["gemm"][end] == pytest.approx(900 + 4 * extra_w * 8 / 11)


def test_a_replay_is_held_against_the_idle_power_of_its_own_time():
    _, rows = answer(made_up(GEMM, ADD, work("fill", 1, 200), drift_w_per_s=10))
    assert rows["fill"]["energy_j"] == pytest.approx(300, rel=0.01)  # 15% more without the drift


@pytest.mark.parametrize(
    ("reason", "window_s", "ratio"), [(4, 2, 0.9), (0, 2, 1), (4, 4, 1)], ids=str
)
def test_replays_are_reduced_to_the_clock_of_a_busy_program_at_the_limit(reason, window_s, ratio):
    times_s = [0, 1 + window_s]
    readings = {
        "clock_mhz": Series(time_s=times_s, value=[1800, 2000]),
        "clock_event_reasons": Series(time_s=times_s, value=[reason, 0]),
    }
    record, rows = answer(made_up(GEMM, ADD, window_s=window_s, readings=readings))
    assert rows["gemm"]["energy_j"] == pytest.approx(IDLE_W + 800 * ratio**2)
    assert rows["gemm"]["energy_high_j"] >= 980
    assert ("lower_clock" in record["flags"]) == (ratio < 1)


def test_a_rejected_replay_at_a_higher_clock_scales_nothing_and_so_flags_nothing():
    kinds = (GEMM, work("add", 1, 300, is_disturbed=True))
    rejected = made_up(*kinds, window_s=2).kinds[1].replay
    readings = {
        "clock_mhz": Series(time_s=[0, rejected.start_s], value=[1800, 2000]),
        "clock_event_reasons": Series(time_s=[0, 3], value=[4, 0]),
    }
    record, rows = answer(made_up(*kinds, window_s=2, readings=readings))
    assert rows["gemm"]["energy_j"] == pytest.approx(IDLE_W + 800)
    assert "lower_clock" not in record["flags"]


def test_without_rests_idle_power_is_the_least_settled_power():
    profile = made_up(GEMM, ADD, rests=[])
    profile.readings["power_w"].value[20] = 40  # one low reading is not a settled power
    record, _ = answer(profile)
    assert record["idle_power_w"] == IDLE_W
    assert record["flags"] == ["idle_assumed"]


@pytest.mark.parametrize(("launch_s", "active_s"), [(0.8e-3, 1), (1.5e-3, 1.5), (2.5e-3, 2)])
def test_overlapping_kernels_are_active_for_as_long_as_they_take_alone(launch_s, active_s):
    _, rows = answer(made_up(work("add", 2, 300, own_time_s=1, launch_s=launch_s), GEMM))
    assert rows["add"]["energy_j"] == pytest.approx(IDLE_W + 300 * active_s)
    assert rows["add"]["time_share"] == 0.25


@pytest.mark.parametrize(
    ("fault", "flag"),
    [
        ({"is_disturbed": True, "replay_w": 1000}, "replay_disturbed"),
        ({"replay_w": 5}, "replay_idle"),
        ({"launch_s": 1e-4, "replay_w": 200}, "replay_differs"),
        ({"launch_s": 4e-3, "replay_w": 200}, "replay_differs"),
    ],
)
def test_a_replay_that_did_other_work_is_flagged_and_its_class_stands_in(fault, flag):
    _, rows = answer(made_up(GEMM, ADD, work("sgemm", 1, 700, **fault)))
    assert rows["sgemm"]["flags"] == [flag]
    assert rows["sgemm"]["method"] == "estimated_from_class"
    assert rows["sgemm"]["energy_j"] == pytest.approx(900)
    assert rows["sgemm"]["energy_low_j"] < 800 < rows["sgemm"]["energy_high_j"]


@pytest.mark.parametrize(
    "kind",
    [
        work("one", 1, 5, shape="1,1,1/32,1,1"),
        work("one", 0.002, 5, launch_s=6e-6),
        work("one", 1, 300, launch_s=0.6e-3),
    ],
    ids=["small grid", "few microseconds", "warm cache"],
)
def test_a_light_or_somewhat_faster_replay_is_trusted(kind):
    assert answer(made_up(GEMM, kind))[1]["one"]["method"] == "replay"


def test_a_replay_without_readings_is_not_given_the_last_one():
    profile = made_up(GEMM, ADD)
    reading = profile.readings["power_w"]
    kept = np.searchsorted(reading.time_s, profile.kinds[1].replay.start_s)
    del reading.time_s[kept:], reading.value[kept:]
    assert answer(profile)[1]["add"]["flags"] == ["replay_unseen"]


def test_what_is_not_replayed_is_a_labelled_estimate():
    others = {"mystery": "kernel", "memset": "memset", "host to device": "host_copy"}
    unreplayed = (work(n, 0.5, 300, replayed=False, operation=o) for n, o in others.items())
    record, rows = answer(made_up(GEMM, ADD, *unreplayed))
    assert {name: rows[name]["method"] for name in others} == {
        "mystery": "estimated_from_all",
        "memset": "estimated_from_class",
        "host to device": "estimated_as_idle",
    }
    assert [rows[name]["power_w"] for name in others] == pytest.approx([650, 400, IDLE_W])
    for name in others:
        assert rows[name]["energy_low_j"] < 200 <= rows[name]["energy_high_j"]
    classes = {part["name"]: part["estimated_share"] for part in record["classes"]}
    assert classes == {"GEMM": 0, "element-wise": 0, "other": 1, "copies": 1}


def test_without_any_usable_replay_the_energy_is_split_by_time_and_claims_no_remainder():
    unreplayed = work("gemm", 1, 800, replayed=False, why_not_replayed="no_checkpoint")
    record, rows = answer(made_up(unreplayed, work("add", 1, 300, is_disturbed=True)))
    assert record["unexplained_share"] is None
    assert record["flags"] == ["split_by_time"]
    assert [row["energy_j"] for row in rows.values()] == pytest.approx([650, 650])
    assert {row["method"] for row in rows.values()} == {"estimated_by_time"}
    assert rows["gemm"]["why_not_replayed"] == ["no_checkpoint"]
    assert rows["gemm"]["energy_high_j"] > 900


def test_kinds_of_one_kernel_share_a_row_and_unlike_kernels_never_share_a_name():
    small = work("_Z4gemmPf", 0.25, 800, replayed=False)
    _, rows = answer(made_up(work("_Z4gemmPf", 1, 800), small, work("_Z4gemmPd", 0.5, 800)))
    assert {name: row["symbol"] for name, row in rows.items()} == {
        "gemm": "_Z4gemmPf",
        "gemm #2": "_Z4gemmPd",
    }
    assert rows["gemm"]["launches"] == 2000
    assert rows["gemm"]["method"] == "partly_estimated"
    assert rows["gemm"]["estimated_share"] == pytest.approx(0.2)


def test_a_range_holds_those_within_it_and_counts_no_launch_twice():
    ranges = [
        Range(path=["step"], launches={1: 500}, time_s={1: 0.5}),
        Range(path=["step", "layer", "layer"], launches={0: 250}, time_s={0: 0.25}),
        Range(path=["layer"], launches={0: 100, 1: 100}, time_s={0: 0.1, 1: 0.1}),
    ]
    record, _ = answer(made_up(GEMM, ADD, ranges=ranges))
    energies_j = {part["name"]: part["energy_j"] for part in record["ranges"]}
    assert energies_j == pytest.approx({"step": 200 + 225, "layer": 225 + 90 + 40})


def test_the_windows_conditions_are_flagged_but_not_the_programs_own_processes():
    readings = {"clock_event_reasons": 0x4 | 0x20, "processes": 3}
    readings = {name: Series(time_s=[0], value=[value]) for name, value in readings.items()}
    shared = SENSOR.model_copy(update={"shared": True})
    profile = made_up(work("gemm", 0.1, 800), window_s=0.3, readings=readings, sensor=shared)
    assert set(answer(profile)[0]["flags"]) == {
        *("short_window", "mostly_idle", "shared_sensor", "power_capped", "thermally_throttled")
    }


def test_an_impossible_profile_gives_an_error_and_no_numbers():
    with pytest.raises(WattsweepError, match="no usable power readings"):
        break_down(made_up(GEMM).model_copy(update={"readings": {}}))
    with pytest.raises(WattsweepError, match="take 5 s of a window of 4 s"):
        break_down(made_up(work("gemm", 5, 100)))


def test_the_recorded_resnet_adds_up():
    record, _ = answer(recorded("h100-resnet"))
    assert record["idle_power_w"] == pytest.approx(123, abs=1)
    assert record["unexplained_share"] == pytest.approx(0.01, abs=0.015)
    assert record["flags"] == []
    convolution, *_ = record["classes"]
    assert convolution["name"] == "convolution"
    assert convolution["share"] > 1.3 * convolution["time_share"]


def test_a_profile_of_format_1_at_the_power_limit_adds_up():
    record, rows = answer(read_profile(ROOT / "tests/data/h100-profile-v1.json.gz"))
    assert record["measured_energy_j"] == pytest.approx(1389, abs=1)
    assert record["unexplained_share"] == pytest.approx(-0.007, abs=0.005)
    assert record["flags"] == ["lower_clock", "power_capped"]
    assert next(iter(rows.values()))["class"] == "attention"


def test_the_recorded_transformer_does_not_and_its_attention_replayed_nothing():
    record, rows = answer(recorded("h100-transformer"))
    assert record["unexplained_share"] == pytest.approx(0.075, abs=0.01)
    assert record["flags"] == ["unexplained"]
    (backward,) = (row for name, row in rows.items() if "flash_bprop" in name)
    assert backward["flags"] == ["replay_differs"]
    assert backward["class"] == "attention"
    assert backward["method"] == "estimated_from_class"
    for functor in ("MulFunctor", "CUDAFunctor_add", "silu_kernel", "silu_backward_kernel"):
        assert rows[f"vectorized_elementwise_kernel<{functor}, BFloat16>"]["method"] == "replay"


@pytest.mark.parametrize(
    ("symbol", "name", "kernel_class"),
    [
        ("_ZN3lib5sgemmIfLi128EEEvPT_", "sgemm<float, 128>", "GEMM"),
        ("_ZN12_GLOBAL__N_17stencilEPf", "stencil", "other"),
        ("f", "f", "other"),  # which is also the mangled name of float
        ("_Znonsense", "_Znonsense", "other"),
        ("triton_poi_fused_convolution_0", "triton_poi_fused_convolution_0", "element-wise"),
        ("_Z23ncclDevKernel_AllReducev", "ncclDevKernel_AllReduce", "communication"),
        ("_Z14convert_kernelv", "convert_kernel", "other"),
        ("cudnn_generated_fort_native_sdpa_fprop", "sdpa_fprop", "attention"),
        ("_Z8rms_normv", "rms_norm", "reduction and normalisation"),
    ],
)
def test_names_are_shortened_and_tell_the_class(symbol, name, kernel_class):
    assert short_name(demangled(symbol)) == name
    assert class_of(name) == kernel_class


def test_a_change_is_claimed_only_beyond_the_intervals_and_never_from_an_estimate():
    before = [GEMM, ADD, work("softmax", 0.5, 300), work("old", 0.1, 300), work("fill", 1, 300)]
    after = [work("gemm", 0.5, 800), work("add", 2, 300, launches=2000), work("softmax", 0.53, 300)]
    after += [work("fused", 0.2, 300), work("fill", 0.01, 300, replayed=False)]
    changes = kernel_changes(break_down(made_up(*before)), break_down(made_up(*after)))
    assert [(change.name, change.per_launch, change.in_total) for change in changes] == [
        ("gemm", "lower", "lower"),
        ("add", "unclear", "higher"),
        ("fused", "new", "new"),
        ("old", "gone", "gone"),
        ("fill", "estimate", "estimate"),
        ("softmax", "unclear", "unclear"),
    ]

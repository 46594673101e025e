"""Calibration and the protocol, on a simulated GPU."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from support.simulation import HOPPER, POLL_S, Channel, SimulatedGpu

from wattsweep.analysis.energy.run_rows import run_flags
from wattsweep.analysis.energy.steady_load import run_power
from wattsweep.errors import WattsweepError
from wattsweep.measurement.protocol.meter import Meter
from wattsweep.measurement.protocol.step_load import assume, calibrate
from wattsweep.samples.record import StoppingRule


def meter_for(gpu, calibration):
    """The simulated GPU is both the sampler and the source of time."""
    return Meter(sampler=gpu, calibration=calibration, clock=gpu)


def calibrated(gpu):
    return meter_for(gpu, calibrate(gpu, gpu.kernel(5e-4, 500), gpu))


@pytest.fixture(scope="module")
def hopper():
    return calibrated(SimulatedGpu()).calibration


def measured(meter, loop, **rule):
    """Make one run, and return its marks, its energy per launch and its flags."""
    marks, readings = meter.run(loop, StoppingRule(**rule))
    power = run_power(readings, marks, calibration=meter.calibration)
    flags = {*power.flags, *run_flags(readings, marks, meter.sampler.sensor, power.mean_w)}
    return marks, power.mean_w * marks.launch_s, flags


def test_calibration_finds_each_readings_period_window_and_lag(hopper):
    assert list(hopper) == list(HOPPER)
    for name, truth in HOPPER.items():
        found = hopper[name]
        assert found.period_s == pytest.approx(truth.period_s, rel=0.005)
        assert found.window_s == pytest.approx(
            truth.window_s or truth.period_s, rel=0.03, abs=0.015
        )
        assert found.lag_s == pytest.approx(truth.lag_s, abs=0.003 if name == "power_w" else 0.025)
        assert found.r2 > 0.98
    assert hopper["power_w"].window_s == pytest.approx(0.025, abs=0.003)
    assert (hopper["energy_j"].call_s, hopper["power_w"].call_s) == (0.003, None)


@pytest.mark.parametrize("seed", range(12))
def test_any_sensor_is_calibrated_and_then_gives_the_true_energy(seed):
    draw = np.random.default_rng(seed).uniform
    name = ["power_w", "energy_j", "power_instant_w", "power_average_w"][seed % 4]
    period_s = draw(0.005, 0.05) if name == "power_w" else draw(0.04, 0.25)
    window_s = draw(0.5, 1.5) if name == "power_average_w" else period_s * draw(0.3, 2)
    truth = Channel(period_s, window_s, lag_s=draw(0, 0.12), noise=draw(0, 0.005))
    gpu = SimulatedGpu({name: truth}, idle_w=draw(30, 150), seed=seed)
    meter = calibrated(gpu)
    delay_s = truth.lag_s + (period_s if name == "energy_j" else window_s)
    assert delay_s <= meter.response.rise_s < 1.15 * delay_s + period_s + 2 * POLL_S
    gpu.sleep(2)
    assert meter.idle_power_w() == pytest.approx(gpu.idle_w, rel=0.01)

    launch_s, power_w = 10 ** draw(-5.5, -1), draw(200, 700)
    _, energy_j, flags = measured(meter, gpu.kernel(launch_s, power_w), max_duration_s=5)
    assert (energy_j, flags) == (pytest.approx(launch_s * power_w, rel=0.006), set())


def test_a_reading_that_ignores_the_load_is_not_the_one_that_is_used():
    gpu = SimulatedGpu({"energy_j": HOPPER["energy_j"]})
    gpu.others["power_w"] = lambda _: 300.0
    meter = calibrated(gpu)
    assert (meter.channel, meter.calibration["power_w"].r2) == ("energy_j", None)
    _, energy_j, flags = measured(meter, gpu.kernel(1e-3, 500))
    assert (energy_j, flags) == (pytest.approx(0.5, rel=0.005), {"sensors_disagree"})


def test_a_sensor_with_nothing_to_say_is_refused():
    gpu = SimulatedGpu({"energy_j": Channel(0.1, gain=0)})
    with pytest.raises(WattsweepError, match="gave no power"):
        assume(gpu, gpu)


@pytest.mark.parametrize("launch_s", [2e-6, 7e-5, 4.4e-3, 0.03, 0.08, 0.1])
@pytest.mark.parametrize("is_calibrated", [True, False])
def test_a_steady_kernel_is_done_at_the_minimum(hopper, launch_s, is_calibrated):
    gpu = SimulatedGpu()
    meter = meter_for(gpu, hopper if is_calibrated else assume(gpu, gpu))
    marks, energy_j, flags = measured(meter, gpu.kernel(launch_s, 500))
    assert 0.27 < marks.end_s < 0.35
    assert marks.start_s >= meter.response.rise_s
    assert (energy_j, flags) == (pytest.approx(500 * launch_s, rel=0.004), set())


def test_power_that_swings_within_each_launch_is_taken_over_whole_launches(hopper):
    for seed in range(5):
        gpu = SimulatedGpu(seed=seed)

        def loop(launches, gpu=gpu):
            for _ in range(launches):
                gpu.draw(600, 0.06)
                gpu.draw(250, 0.04)

        _, energy_j, flags = measured(meter_for(gpu, hopper), loop)
        assert (energy_j, flags) == (pytest.approx(46, rel=0.01), set())


@pytest.mark.parametrize("launch_s", [0.4, 1.5, 20])
def test_a_slow_kernel_is_launched_once_as_lead_in_and_once_to_be_measured(hopper, launch_s):
    gpu = SimulatedGpu()
    marks, energy_j, flags = measured(meter_for(gpu, hopper), gpu.kernel(launch_s, 500))
    assert (marks.launches, gpu.launches, flags) == (1, 2, set())
    assert energy_j == pytest.approx(500 * launch_s, rel=0.003)


@pytest.mark.parametrize("compiling_s", [0.25, 5])
def test_a_first_launch_that_waits_for_a_compiler_counts_for_nothing(hopper, compiling_s):
    gpu = SimulatedGpu()
    loop = gpu.kernel(lambda age: 1e-3 if age else compiling_s, lambda age: 500 if age else 120)
    marks, energy_j, flags = measured(meter_for(gpu, hopper), loop)
    assert marks.end_s - marks.load_start_s == pytest.approx(0.3, abs=0.02)
    assert (energy_j, flags) == (pytest.approx(0.5, rel=0.004), set())


def test_a_run_goes_on_until_power_has_settled(hopper):
    gpu = SimulatedGpu()
    loop = gpu.kernel(1e-3, lambda age_s: 500 * (1 + 0.15 * math.exp(-age_s / 0.15)))
    marks, energy_j, flags = measured(meter_for(gpu, hopper), loop)
    assert 0.4 < marks.end_s < 1.2
    assert (energy_j, flags) == (pytest.approx(0.5, rel=0.012), set())


def test_an_overshoot_that_looks_steady_is_waited_out_at_the_power_limit(hopper):
    gpu = SimulatedGpu(power_limit_w=700)
    loop = gpu.kernel(2e-3, lambda age_s: 805 if age_s < 0.6 else 700)
    marks, energy_j, _ = measured(meter_for(gpu, hopper), loop)
    assert 1.9 < marks.end_s <= 2
    assert energy_j == pytest.approx(1.4, rel=0.003)


@pytest.mark.parametrize(
    ("later_w", "slowing_per_s", "max_duration_s", "is_settled"),
    [(691, 0, 2, True), (640, 0, 2, False), (700, 0.3, 2, False), (700, 0.03, 4.6, False)],
    ids=["at the limit", "still in the dip", "slowing fast", "slowing after the overshoot"],
)
def test_a_limiters_overshoot_is_no_reason_for_not_settled(
    hopper, later_w, slowing_per_s, max_duration_s, is_settled
):
    gpu = SimulatedGpu(power_limit_w=700)
    loop = gpu.kernel(
        lambda age_s: 2e-3 * (1 + slowing_per_s * age_s),
        lambda age_s: 790 if age_s < 0.5 else 700 if age_s < 0.95 else later_w,
    )
    *_, flags = measured(meter_for(gpu, hopper), loop, max_duration_s=max_duration_s)
    assert ("not_settled" not in flags) == is_settled


@pytest.mark.parametrize("max_duration_s", [2, 2.5, 3.3])
def test_a_limiter_that_rings_is_averaged_over_whole_periods(hopper, max_duration_s):
    gpu = SimulatedGpu(power_limit_w=700)
    loop = gpu.kernel(2e-3, lambda age_s: 700 + 100 * math.sin(2 * math.pi * age_s))
    meter = meter_for(gpu, hopper)
    _, energy_j, flags = measured(meter, loop, max_duration_s=max_duration_s)
    assert (energy_j, flags) == (pytest.approx(1.4, rel=0.005), {"power_capped"})


def test_scatter_in_time_lengthens_a_run_until_the_precision_is_met(hopper):
    def duration_s(stop_precision):
        gpu, draw = SimulatedGpu(), np.random.default_rng(2).normal
        loop = gpu.kernel(lambda _: 6e-6 * draw(1, 0.04), 150)
        marks, *_ = measured(
            meter_for(gpu, hopper), loop, stop_precision=stop_precision, max_duration_s=9
        )
        assert marks.settled
        assert marks.scatter <= stop_precision
        return marks.end_s

    assert duration_s(0.05) < 0.33 < 0.6 < duration_s(0.01)


def test_a_run_that_never_settles_ends_at_the_maximum_and_is_flagged(hopper):
    gpu = SimulatedGpu()
    loop = gpu.kernel(1e-3, lambda age_s: 300 + 150 * age_s)
    marks, _, flags = measured(meter_for(gpu, hopper), loop, max_duration_s=1)
    assert 0.95 < marks.end_s <= 1
    assert flags == {"not_settled"}


def test_a_sensor_that_falls_silent_gives_no_number(hopper):
    gpu = SimulatedGpu({"power_w": replace(HOPPER["power_w"], gaps_s=((0, 99),))})
    _, energy_j, flags = measured(meter_for(gpu, hopper), gpu.kernel(1e-3, 500))
    assert math.isnan(energy_j)
    assert "no_reading" in flags


@pytest.mark.parametrize(("time_constant_s", "least_s", "most_s"), [(0.01, 4, 5), (5, 12, 25)])
def test_warming_up_lasts_until_the_temperature_is_steady(hopper, time_constant_s, least_s, most_s):
    gpu = SimulatedGpu({"power_w": HOPPER["power_w"]})
    start_s = gpu.monotonic()
    gpu.others["temperature_c"] = lambda t: round(
        70 - 30 * math.exp((start_s - t) / time_constant_s)
    )
    assert least_s <= meter_for(gpu, hopper).warm(gpu.kernel(1e-3, 500)) < most_s


def test_a_device_without_a_thermometer_is_not_warmed_up(hopper):
    gpu = SimulatedGpu()
    assert (meter_for(gpu, hopper).warm(gpu.kernel(1e-3, 500)), gpu.launches) == (0, 0)


@pytest.mark.parametrize(("other_s", "other_w"), [(0.7, 300), (0.35, 400)])
def test_slow_launches_that_differ_are_not_judged_by_one_of_them(hopper, other_s, other_w):
    gpu, calls = SimulatedGpu(), itertools.cycle([(other_w, other_s), (300, 0.35)])

    def loop(launches):
        for _ in range(launches):
            gpu.draw(*next(calls))

    marks, energy_j, flags = measured(meter_for(gpu, hopper), loop)
    assert marks.launches > 1
    assert flags == {"not_settled"}
    assert energy_j == pytest.approx((105 + other_s * other_w) / 2, rel=0.12)


def test_a_slow_kernel_whose_first_launch_waits_for_a_compiler_takes_one_launch_more(hopper):
    gpu = SimulatedGpu()
    loop = gpu.kernel(lambda age_s: 3 if age_s else 5, 500)
    _, energy_j, flags = measured(meter_for(gpu, hopper), loop)
    assert (gpu.launches, energy_j, flags) == (3, pytest.approx(1500, rel=0.003), set())


@pytest.mark.parametrize("launch_s", [0.8, 3])
@pytest.mark.parametrize(
    ("power_w", "expected"), [(699, {"power_capped"}), (740, {"not_settled", "power_capped"})]
)
def test_a_slow_kernel_has_settled_if_it_draws_the_limit(hopper, launch_s, power_w, expected):
    gpu = SimulatedGpu(power_limit_w=700)
    assert measured(meter_for(gpu, hopper), gpu.kernel(launch_s, power_w))[2] == expected


def test_a_lone_launch_that_is_unlike_the_one_before_has_not_settled(hopper):
    gpu, powers_w = SimulatedGpu(), iter([200, 400])
    rule = {"min_duration_s": 5, "max_duration_s": 5}
    marks, _, flags = measured(
        meter_for(gpu, hopper), lambda _: gpu.draw(next(powers_w), 2), **rule
    )
    assert (marks.launches, flags) == (1, {"not_settled"})

import pytest
from wattsweep.measurement.protocol import timed_run


class Simulated:
    """A device and its clock. Waiting for a batch costs 50 µs."""

    def __init__(self, launch_s):
        self.launch_s, self.now_s, self.launches = launch_s, 0.0, 0

    def loop(self, launches):
        self.now_s += 50e-6 + launches * self.launch_s(self.now_s)
        self.launches += launches

    def run(self, warmup_s=0.2):
        return timed_run(self.loop, warmup_s=warmup_s, duration_s=0.4, clock=lambda: self.now_s)


@pytest.mark.parametrize("launch_s", [2e-6, 7e-5, 4.4e-3, 0.1])
def test_the_launch_count_meets_the_target_duration(launch_s):
    device = Simulated(lambda _: launch_s)
    timing = device.run()
    assert timing.end_s - timing.start_s == pytest.approx(0.4, rel=0.02)
    assert 0.2 <= timing.start_s - timing.load_start_s < 0.27
    assert timing.all_launches == device.launches


def test_a_slow_kernel_is_launched_once_to_warm_up_and_once_to_be_measured():
    timing = Simulated(lambda _: 20).run()
    assert (timing.launches, timing.all_launches) == (1, 2)


@pytest.mark.parametrize("warmup_s", [0, 0.2])
def test_a_run_that_comes_out_short_is_made_again(warmup_s):
    timing = Simulated(lambda now_s: 1e-3 if now_s else 0.5).run(warmup_s)
    assert timing.end_s - timing.start_s == pytest.approx(0.4, rel=0.06)

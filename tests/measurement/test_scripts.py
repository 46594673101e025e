"""`measure`, `compare`, `do_bench` and `load` in a script, mostly on a simulated GPU."""

import math
import sys
import time
import warnings
from contextlib import contextmanager, nullcontext
from functools import partial
from types import SimpleNamespace

import pandas as pd
import pytest
from support.builders import ROOT
from support.simulation import SimulatedGpu

import wattsweep
from wattsweep.devices import Identity
from wattsweep.frameworks import cuda_driver
from wattsweep.measurement.api import station
from wattsweep.measurement.machine import in_use
from wattsweep.measurement.protocol import step_load
from wattsweep.sensors.sampler import sampling
from wattsweep.study import packs

GPU = Identity(kind="gpu", vendor="nvidia", name="Simulated", uuid="0", pci_address=None)
PACK = ROOT / "tests" / "data" / "pack-v1.zip"


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    """Yield a simulated GPU that the API measures, in its own time. It idles at 120 W."""
    gpu = SimulatedGpu(power_limit_w=700)
    gpu.others["temperature_c"], gpu.samplers = lambda _: 50, 0

    @contextmanager
    def simulated(_):
        gpu.samplers += 1
        yield gpu

    with monkeypatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path))
        patch.setattr(station, "sampling", simulated)
        patch.setattr(in_use, "device_in_use", lambda *_, **__: (GPU, lambda: None))
        patch.setattr(time, "monotonic", gpu.monotonic)
        patch.setattr(time, "sleep", gpu.sleep)
        yield gpu


def call(gpu, power_w, time_s=2e-3):
    return partial(gpu.draw, power_w, time_s)


def capped(gpu):
    """Return a call of 2 ms, which takes 2.4 ms once the limiter has had 0.4 s of load."""
    load = {"start_s": -math.inf, "end_s": -math.inf}

    def fn():
        if gpu.monotonic() > load["end_s"] + 0.5:
            load["start_s"] = gpu.monotonic()
        is_held = gpu.monotonic() > load["start_s"] + 0.4
        load["end_s"] = gpu.draw(*((700, 2.4e-3) if is_held else (850, 2e-3)))[1]

    return fn


def timed(gpu, work):
    start_s = gpu.monotonic()
    return work(), gpu.monotonic() - start_s


def test_one_sampler_calibration_and_warm_up_serve_all_calls(gpu):
    first, first_s = timed(gpu, lambda: wattsweep.measure(call(gpu, 400)))
    later, later_s = timed(gpu, lambda: wattsweep.measure(call(gpu, 300), per={"token": 256}))
    assert gpu.samplers == 1
    assert first.warmup_s >= 3.9 > 0.6 > later.warmup_s
    assert later_s < 2.4 < 8 < first_s
    assert later.energy_j == pytest.approx(0.6, rel=0.003)
    assert later.energy_per_unit_j == {"token": later.energy_j / 256}
    assert "J per token" in str(later)
    assert later.flags == ()
    assert math.isnan(later.burst_time_s)
    assert wattsweep.measure(call(gpu, 300), warmup="always").warmup_s >= 3.9


def test_the_calibration_outlives_the_process_until_the_driver_changes(gpu, monkeypatch):
    wattsweep.measure(call(gpu, 400), warmup=False)
    monkeypatch.setattr(step_load, "calibrate", lambda *_, **__: pytest.fail("calibrated"))
    station.close_stations()
    assert wattsweep.measure(call(gpu, 400), warmup=False).energy_j == pytest.approx(0.8, rel=0.005)
    station.close_stations()
    gpu.sensor = gpu.sensor.model_copy(update={"details": {"driver": "new"}})
    with pytest.raises(pytest.fail.Exception, match="calibrated"):
        wattsweep.measure(call(gpu, 400), warmup=False)


def test_a_nearly_idle_gpu_is_flagged_and_is_no_step_load(gpu, tmp_path):
    found, took_s = timed(gpu, lambda: wattsweep.measure(call(gpu, 124), warmup=False))
    assert found.flags == ("nearly_idle",)
    assert took_s < 4
    assert not list(tmp_path.rglob("calibration/*"))


def test_the_interval_holds_what_runs_in_one_process_share(gpu):
    found = wattsweep.measure(call(gpu, 400))
    assert found.ci_high_j / found.energy_j - 1 == pytest.approx(1.96 * 0.008, abs=0.001)
    assert "leaves out its sensor's own error" in str(found)


def test_a_function_at_the_power_limit_has_its_time_in_a_burst_too(gpu):
    gpu.others["clock_event_reasons"] = lambda _: 4
    found = wattsweep.measure(capped(gpu), repeats=2)
    assert (found.time_s, found.burst_time_s) == pytest.approx((2.4e-3, 2e-3))
    assert found.flags == ("power_capped",)
    assert "0.002 s in a short burst" in str(found)


def test_a_calibration_takes_the_place_of_most_of_the_warm_up_of_compare(gpu):
    functions = {"a": call(gpu, 400), "b": call(gpu, 300)}
    assert wattsweep.compare(functions)["a"].warmup_s == pytest.approx(1, abs=0.05)
    station.close_stations()
    assert wattsweep.compare(functions)["a"].warmup_s == pytest.approx(3, abs=0.05)


def test_compare_gives_paired_verdicts_although_the_power_drifts(gpu):
    def drifting(power_w, time_s):
        return lambda: gpu.draw(power_w * (1 + gpu.monotonic() / 500), time_s)

    functions = {"base": drifting(400, 2e-3), "<b>lean": drifting(300, 2.4e-3)}
    functions |= {"twin": drifting(300, 2.4e-3), "fast": drifting(600, 1.5e-3)}
    found = wattsweep.compare(functions, per={"step": 2})
    assert {found.best, *found.ties} == {"<b>lean", "twin"}
    energy = found.table[found.table.metric == "energy_per_launch_j"].set_index("label")
    assert energy.verdict.to_dict() == {"<b>lean": "lower", "twin": "lower", "fast": "higher"}
    assert energy.ratio.tolist() == pytest.approx([0.9, 0.9, 1.125], rel=0.005)
    assert set(energy.test) == {"paired"}
    assert list(found) == list(functions)
    assert found["fast"].energy_per_unit_j["step"] == found["fast"].energy_j / 2
    assert max(map(len, str(found).splitlines())) <= 100
    assert "takes the least energy per call on Simulated. Tied (equivalent, or no" in str(found)
    assert "&lt;b&gt;lean" in found._repr_html_()
    assert "<b>" not in found._repr_html_()


def test_functions_that_do_unlike_amounts_of_work_are_compared_per_unit(gpu):
    functions = {"small": call(gpu, 300), "large": call(gpu, 400, 3e-3)}
    found = wattsweep.compare(functions, per={"token": {"small": 100, "large": 400}})
    energy = found.table.iloc[0]
    assert (found.best, energy.metric, energy.verdict) == ("large", "energy_per_token_j", "lower")
    assert (energy.ratio, energy["mean"]) == pytest.approx((0.5, 0.003), rel=0.005)


def test_compare_has_the_columns_of_the_pipelines_table(gpu):
    found = wattsweep.compare({"a": call(gpu, 300), "b": call(gpu, 400)}, "b", repeats=2)
    columns = wattsweep.load(PACK).comparisons.columns
    assert list(found.table) == [name for name in columns if not name.startswith("param_")]
    assert set(found.table.baseline) == {"b"}


@pytest.mark.parametrize(
    ("functions", "options", "words"),
    [
        ([print, print], {}, "two or more functions"),
        ({"a": print}, {}, "use `measure`"),
        ({1: print, 2: print}, {}, "a name that is text"),
        ({"a": print, "b": 3}, {}, "'b' needs a function, and got a int"),
        ({"flash": print, "b": print}, {"baseline": "flsh"}, "Did you mean 'flash'"),
        ({"a": print, "b": print}, {"repeats": 1}, "repeats"),
        ({"a": print, "b": print}, {"per": {"token": 0}}, "per: give each unit a number"),
        ({"a": print, "b": print}, {"synchronize": 3}, "synchronize: Input should be callable"),
        ({"a": print, "b": lambda: (x for x in "a")}, {}, "returns a generator"),
        ({"a": print, "b": print}, {"per": {"token": {"a": 1}}}, "one for each of a, b"),
        ({"a": print, "b": print}, {"per": {"x": {"a": 1, "b": 2}, "y": 1}}, "in one unit only"),
        ({"a": print, "b": print}, {"graph": True, "device": "cpu"}, "needs a GPU"),
    ],
)
def test_what_cannot_be_compared_is_refused(functions, options, words):
    with pytest.raises(wattsweep.WattsweepError, match=words):
        wattsweep.compare(functions, **options)


def test_do_bench_answers_as_tritons_autotuner_asks(gpu):
    variants = {"fast": call(gpu, 600, 1.5e-3), "lean": call(gpu, 300, 2.4e-3)}
    for objective, best, cost in (("energy", "lean", 720), ("time", "fast", 1.5)):
        bench = partial(wattsweep.do_bench, objective=objective)
        timings = {name: bench(fn, quantiles=(0.5, 0.2, 0.8)) for name, fn in variants.items()}
        assert min(timings, key=timings.get) == best
        assert timings[best] == pytest.approx([cost] * 3, rel=0.005)
    assert wattsweep.do_bench(variants["lean"], None, "edp") == pytest.approx(1728, rel=0.005)
    assert wattsweep.do_bench(capped(gpu), [0.5], "time") == pytest.approx(2.4)
    with pytest.raises(wattsweep.WattsweepError, match="objective: Input should be 'energy'"):
        wattsweep.do_bench(print, objective="power")


def test_do_bench_warns_of_tritons_cache_and_of_flags(gpu, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_AUTOTUNING", "1")
    with pytest.warns(UserWarning, match="cache does not know|nearly_idle") as caught:
        wattsweep.do_bench(call(gpu, 121))
    assert len(caught) == 2


class Capturing:
    """Stands in for the graphs of PyTorch and CuPy. Python takes 50 µs for a launch of 20 µs."""

    def __init__(self, gpu):
        self.gpu, self.nodes, self.is_capturing, self.cuda_stream = gpu, 0, False, 7

    def fn(self):
        if self.is_capturing:
            self.nodes += 1
        else:
            self.gpu.draw(400, 20e-6), self.gpu.sleep(30e-6)

    def begin_capture(self):
        self.is_capturing = True

    def end_capture(self):
        self.is_capturing = False
        return self

    def replay(self, _stream=None):
        self.gpu.draw(400, 20e-6 * self.nodes)

    launch = replay

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    @contextmanager
    def graph(self, graph, stream):
        self.begin_capture()
        yield
        self.end_capture()
        if not self.nodes:
            warnings.warn("The CUDA Graph is empty. This usually means ...", stacklevel=1)

    def as_module(self):
        cuda = SimpleNamespace(is_initialized=lambda: True, graph=self.graph, stream=nullcontext)
        cuda.Stream = cuda.CUDAGraph = lambda **_: self
        cuda.get_sync_debug_mode, cuda.set_sync_debug_mode = lambda: 0, lambda _: None
        cuda.runtime = SimpleNamespace(is_hip=False)
        return SimpleNamespace(cuda=cuda)


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_a_graph_leaves_python_out(gpu, monkeypatch, library):
    for name in ("torch", "cupy"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    with pytest.raises(wattsweep.WattsweepError, match="through PyTorch, Triton or CuPy"):
        wattsweep.measure(call(gpu, 400), graph=True)
    monkeypatch.setitem(sys.modules, library, (capturing := Capturing(gpu)).as_module())
    monkeypatch.setattr(cuda_driver, "count_nodes", lambda _: capturing.nodes)
    found = wattsweep.measure(capturing.fn, graph=True)
    assert (found.time_s, found.energy_j) == pytest.approx((20e-6, 8e-3), rel=0.005)
    capturing.nodes = 0
    with pytest.raises(wattsweep.WattsweepError, match=r"be captured.*raph is empty"):
        wattsweep.measure(call(gpu, 400), graph=True)


def test_a_resting_sampler_records_nothing_and_wakes_again():
    with sampling(in_use.cpu()) as sampler:
        sampler.collect()
        sampler.rest()
        time.sleep(0.2)
        assert len(sampler.collect()["power_estimated_w"].value) == 1
        time.sleep(0.2)
        assert len(sampler.collect()["power_estimated_w"].value) > 1


def test_load_gives_a_pack_and_its_campaign_the_same_typed_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plan = packs.extract(PACK, root := tmp_path / "results" / "mine")
    (root / "plan.json").write_text(plan.model_dump_json())
    before, packed = set(tmp_path.rglob("*")), wattsweep.load(str(PACK))
    for table in ("runs", "summary", "comparisons"):
        pd.testing.assert_frame_equal(
            getattr(wattsweep.load("mine"), table), getattr(packed, table)
        )
    assert set(tmp_path.rglob("*")) == before
    run = packed.runs.iloc[0]
    assert isinstance(run.block_size, str)
    assert isinstance(run["flags"], str)
    assert (packed.runs["size"].dtype, packed.runs.energy_per_launch_j.dtype) == (int, float)
    with pytest.raises(wattsweep.WattsweepError, match="neither a pack nor a campaign"):
        wattsweep.load("absent.zip")

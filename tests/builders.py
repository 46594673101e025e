"""Small inputs for tests."""

import dataclasses
import time
from pathlib import Path

import numpy as np

from wattsweep.analysis.energy import run_power
from wattsweep.devices import Device, Limits
from wattsweep.samples.record import Marks, Series, read_sample
from wattsweep.sensors.sampler import sampling
from wattsweep.study.campaign import Hardware
from wattsweep.study.config import Study
from wattsweep.study.plan import Plan

TESTS = Path(__file__).parent
ROOT = TESTS.parent
H200_SAMPLE = TESTS / "data" / "h200-sample-v1.json"

LIMITS = Limits(80 * 2**30, 20 * 2**30, 49152, 1024, (1024, 1024, 64), (2**31 - 1, 65535), True)
CPU = Device("cpu", "other", "Test CPU", None, None, LIMITS)


def gpu(card=0, **changes):
    """One of the cards that standins/pynvml.py knows."""
    uuid = f"{str(card) * 4}0000-1111-2222-3333-444444444444"
    device = Device("gpu", "nvidia", "Test GPU", uuid, f"0000:{0x10 + card:02x}:00.0", LIMITS)
    return dataclasses.replace(device, **changes)


def study(experiment=None, **settings):
    experiments = {"e": {"kernel": "gemm_naive", **(experiment or {})}}
    return Study.model_validate({"experiments": experiments, **settings})


def plan(experiment=None, device=None, **settings):
    device = device or gpu()
    frameworks = ("cuda", "opencl") if device.kind == "gpu" else ("opencl",)
    return Plan(study(experiment, **settings), Hardware(device=device, frameworks=frameworks))


def series(times_s, values):
    return Series(time_s=list(times_s), value=list(np.broadcast_to(values, len(times_s))))


def sample(**changes):
    return read_sample(H200_SAMPLE).model_copy(update=changes)


def listen(device, duration_s=0.5):
    with sampling(device) as sampler:
        sampler.collect()
        origin_s = time.monotonic()
        time.sleep(duration_s)
        readings = sampler.collect(origin_s)
    marks = Marks(load_start_s=-2, start_s=0, end_s=duration_s, launches=1)
    return sampler.sensor, readings, run_power(readings, marks)

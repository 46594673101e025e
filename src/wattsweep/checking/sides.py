"""The runs of one side of a check. Each round has new processes, as in the pipeline."""

import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import IO

from wattsweep import files
from wattsweep.checking.cases import Version
from wattsweep.checking.leaks import LeakWatch
from wattsweep.checking.revision import Revision
from wattsweep.errors import WattsweepError
from wattsweep.frameworks import framework_errors, frameworks_for
from wattsweep.measurement import deadline
from wattsweep.measurement.kernel_runs.device import open_device
from wattsweep.measurement.kernel_runs.runner import (
    ConfigurationRunner,
    RunRequest,
    SharedByVariants,
)
from wattsweep.measurement.machine import calibration_cache, discovery
from wattsweep.pipeline.child_process import INVALID, REFUSED, run_in_child, status_in_words
from wattsweep.pipeline.jobs.invalid_variants import marking_invalid_variants
from wattsweep.pipeline.jobs.measuring_process import at_settings
from wattsweep.samples.record import Sample
from wattsweep.sensors.controls import ledger
from wattsweep.sensors.sampler import sampling
from wattsweep.study.campaign import Hardware
from wattsweep.study.config.schema import Study
from wattsweep.study.feasibility import refuse_variant

Wanted = tuple[Version, int]
"""A version of a kernel, and a size."""

_LEAK = b"leak "
_SETUP_S = 120  # added to timeout_s, for opening the device and calibrating
_WARMUP_S, _PREHEAT_S = 3.0, 0.3  # before a check's first run, and before each other process's


@dataclass(frozen=True)
class FailedRun:
    """Why a run was not made."""

    reason: str
    is_invalid: bool  # the variant does not compile, fit or pass its check
    is_leak: bool = False  # the revision's side has used the working tree, so no run of it counts


def find_hardware(study: Study) -> Hardware:
    """Return the study's device. A child looks for it, so that this process can still fork."""

    def probe(output: IO[bytes]) -> None:
        with deadline.limited(_SETUP_S):
            survey = discovery.survey()
            device = survey.choose(study.device)
            with sampling(device) as sampler:
                frameworks, sensor = frameworks_for(device, survey.seeing(device)), sampler.sensor
        found = Hardware(device=device, frameworks=frameworks, supported=sensor.supported)
        _write_line(output, found.model_dump_json())

    lines, failure = _in_child(probe, _SETUP_S)
    if failure:
        raise WattsweepError(failure.reason)
    return Hardware.model_validate_json(lines[0])


class Sides:
    """Makes runs of the working tree's kernels or of the revision's, on one device."""

    def __init__(self, study: Study, hardware: Hardware, revision: Revision) -> None:
        self._study, self._hardware, self._revision = study, hardware, revision
        self._is_warm = False

    def measure(
        self, wanted: Sequence[Wanted], repeat: int, *, is_before: bool
    ) -> Iterator[Sample | FailedRun]:
        """Yield a run of each, in order. They must be able to share a process.

        One that fails after others gets a process of its own, since they may have caused that.
        """
        while wanted:
            work = partial(self._measure_in_process, wanted, repeat, is_before)
            lines, failure = _in_child(work, self._study.timeout_s)
            if failure and failure.is_leak:
                yield from [failure] * len(wanted)
                return
            yield from map(Sample.model_validate_json, lines)
            self._is_warm |= bool(lines)
            if not lines:
                yield failure or FailedRun("its process ended before the run.", is_invalid=False)
            wanted = wanted[len(lines) or 1 :]

    def _measure_in_process(
        self, wanted: Sequence[Wanted], repeat: int, is_before: bool, output: IO[bytes]
    ) -> None:
        study, hardware, first = self._study, self._hardware, wanted[0][0].configuration
        framework = hardware.bench_framework(first)
        shared = SharedByVariants()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        sys.dont_write_bytecode = True  # which would land in the working tree
        runners: dict[Version, ConfigurationRunner] = {}
        with ExitStack() as stack:
            stack.enter_context(marking_invalid_variants())
            stack.enter_context(deadline.limited(study.timeout_s + _SETUP_S))
            stack.enter_context(framework_errors(framework))
            opened = stack.enter_context(open_device(framework, hardware.device))
            sensor = opened.sampler.sensor
            ledger.refuse_leftovers(sensor.device_uuid)
            if (calibration := calibration_cache.cached(sensor)) is None:
                calibration_cache.keep(sensor, calibration := opened.calibrate())
            stack.enter_context(at_settings(study, opened, first.settings))
            if is_before:
                self._revision.enter()
                # Leaks are checked only after the last run, since the device would cool meanwhile.
                stack.callback(_write_leak, LeakWatch(self._revision, [first.input]), output)
            for index, (version, size) in enumerate(wanted):
                stack.enter_context(deadline.limited(study.timeout_s + study.max_duration_s))
                kernel, configuration = version.kernel, version.configuration
                refuse_variant(kernel, configuration, size, opened.device)
                runner = runners[version] = runners.get(version) or ConfigurationRunner(
                    opened, kernel, configuration, calibration, shared
                )
                if not index and study.warmup == "sitting":
                    runner.preheat(size, study.seed, _PREHEAT_S if self._is_warm else _WARMUP_S)
                _write_line(output, runner.run(self._request(size, repeat)).model_dump_json())

    def _request(self, size: int, repeat: int) -> RunRequest:
        return RunRequest(
            size=size,
            repeat=repeat,
            role="run",
            sitting="check",
            definition="",
            seed=self._study.seed,
            rule=self._study.rule,
            warm_first=self._study.warmup == "run",
        )


def _write_leak(watch: LeakWatch, output: IO[bytes]) -> None:
    try:
        watch.refuse_leaks()
    except WattsweepError as error:
        _write_line(output, _LEAK.decode() + " ".join(str(error).split()))


def _write_line(output: IO[bytes], text: str) -> None:
    os.write(output.fileno(), f"{text}\n".encode())


def _in_child(
    work: Callable[[IO[bytes]], None], timeout_s: float
) -> tuple[list[bytes], FailedRun | None]:
    """Return the lines that `work` writes in a child process, and why that failed if it did."""

    def quietly() -> None:
        os.dup2(2, 1)  # what a workload prints is no part of the answer
        work(output)

    with files.memory_file() as output:
        status, said = run_in_child(quietly)
        output.seek(0)
        lines = output.read().split(b"\n")[:-1]
    if status == -deadline.SIGNAL:
        said = deadline.explanation("the run", timeout_s)
    elif status not in (INVALID, REFUSED):
        said += status_in_words(status)
    if lines and lines[-1].startswith(_LEAK):
        return [], FailedRun(os.fsdecode(lines[-1].removeprefix(_LEAK)), False, is_leak=True)
    return lines, FailedRun(said.strip(), is_invalid=status == INVALID) if status else None

"""`wattsweep exec`: the energy of a whole program, on each GPU that it can see."""

import math
import os
import resource
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from typing import Any

from wattsweep.analysis.energy import conditions
from wattsweep.analysis.energy.log_rows import energy_row
from wattsweep.analysis.energy.steady_load import Power
from wattsweep.analysis.flags import Flag
from wattsweep.errors import WattsweepError
from wattsweep.measurement.machine import in_use
from wattsweep.measurement.protocol.one_shot import Observation, observe
from wattsweep.samples.channels import ESTIMATED
from wattsweep.samples.record import SensorInfo
from wattsweep.sensors import cpu_estimate, process_tree, rapl, signals
from wattsweep.sensors.controls import ledger
from wattsweep.sensors.sampler import sampling

_POLL_S = 0.1
_UNWINDING_S = 10  # how long a program may clean up after SIGTERM


class CannotStart(WattsweepError):
    """The program was not found or could not be run. `status` is a shell's exit code for that."""

    def __init__(self, program: str, error: OSError) -> None:
        missing = isinstance(error, FileNotFoundError)
        remedy = "Check the name; a program in this folder needs ./ before it."
        if not missing:
            remedy = "Make it executable with chmod +x, or name its interpreter first."
        super().__init__(f"cannot start {program!r}: {error.strerror}. {remedy}")
        self.status = 127 if missing else 126  # as in a shell


class Execution:
    """A program that runs on this process's terminal when the object is called.

    `status` is its exit code as a shell would give it, or None until it has ended.
    """

    def __init__(
        self,
        command: Sequence[str],
        stdout: int | None,
        *,
        stdin: int | None = None,
        stderr: int | None = None,
    ) -> None:
        self._command, self._streams = command, (stdin, stdout, stderr)
        self.status: int | None = None
        self.was_ended = False

    def __call__(
        self,
        environment: Mapping[str, str] | None = None,
        should_end: Callable[[], bool] | None = None,
    ) -> None:
        """Run the program. `should_end` is asked ten times a second whether to end it early."""
        stdin, stdout, stderr = self._streams
        try:
            process = subprocess.Popen(
                self._command,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                env=environment,
                close_fds=False,
            )
        except OSError as error:
            raise CannotStart(self._command[0], error) from error
        with _signals_forwarded_to(process):
            try:
                while should_end and not (self.was_ended or _ends_within(process, _POLL_S)):
                    self.was_ended = should_end()
                if self.was_ended:
                    _end(process)
            finally:  # an error of wattsweep's leaves the program to finish
                status = process.wait()
                self.status = status if status >= 0 else 128 - status


def _ends_within(process: subprocess.Popen[bytes], wait_s: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        process.wait(wait_s)
    return process.returncode is not None


def _end(process: subprocess.Popen[bytes]) -> None:
    """Ask a program and its descendants to end, and kill those that are left a while later."""
    descendants = list(process_tree.descendants(process.pid))
    for number in (signal.SIGTERM, signal.SIGKILL):
        for pid in [process.pid, *descendants] if process.returncode is None else descendants:
            with suppress(ProcessLookupError):
                os.kill(pid, number)
        _ends_within(process, _UNWINDING_S)


def measure_program(execution: Execution, *, on_cpu: bool) -> list[dict[str, Any]]:
    """Run the program once, and return a row of results per GPU.

    With `on_cpu`, or on a machine without a GPU, the one row is the CPU's: from RAPL, or else
    estimated.
    """
    driver = None if on_cpu else in_use.driver_or_none("pass --cpu")
    if driver is None and rapl.why_unreadable():
        return [_estimated_row(execution)]
    devices = driver.devices() if driver else [in_use.cpu()]
    with ExitStack() as stack:
        started = [(gpu, stack.enter_context(sampling(gpu))) for gpu in devices]
        # The MIG slices or dies of one GPU share its sensor, which must count once.
        by_sensor = {
            sampler.sensor.device_uuid: (gpu, sampler) for gpu, sampler in started
        }.values()
        for _, sampler in by_sensor:
            ledger.warn_of_leftovers(sampler.sensor.device_uuid)
        observations = observe([sampler for _, sampler in by_sensor], execution)
    return [
        _row(gpu.name, sampler.sensor, observed)
        for (gpu, sampler), observed in zip(by_sensor, observations, strict=True)
    ]


def _row(name: str, sensor: SensorInfo, observed: Observation) -> dict[str, Any]:
    readings, duration_s = observed.readings, observed.span.end_s
    flags = [
        *conditions.sensor_flags(sensor),
        *conditions.clock_events(readings, 0, duration_s),
        *conditions.near_the_cap(readings, sensor, observed.power.mean_w),
        # The program may start processes of its own, so only earlier ones count as others.
        *conditions.other_process_flags(readings, -math.inf, 0, own_processes=0),
    ]
    row = energy_row(name, duration_s, observed.power, flags, observed.idle_power_w)
    host_w = conditions.host_power_w(readings, 0, duration_s) if sensor.name != "rapl" else {}
    host_j = sum(host_w.values()) * duration_s if host_w else math.nan
    return row | {"host_energy_j": host_j, "device_uuid": sensor.device_uuid}


def _estimated_row(execution: Execution) -> dict[str, Any]:
    """Run the program, and return a row whose power is estimated from its CPU time."""

    def children_s() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start_s, start_cpu_s = time.monotonic(), children_s()
    execution()
    duration_s, cpus = time.monotonic() - start_s, len(os.sched_getaffinity(0))
    mean_w = cpu_estimate.power_w(cpus, (children_s() - start_cpu_s) / duration_s)
    power = Power(mean_w=mean_w, peak_w=math.nan, source=ESTIMATED, flags=(Flag.ESTIMATED,))
    return energy_row(in_use.cpu().name, duration_s, power, [], cpu_estimate.power_w(cpus, 0))


def _signals_forwarded_to(process: subprocess.Popen[bytes]) -> AbstractContextManager[None]:
    """Forward signals to the program, except those that the terminal already sends to it."""

    def handle(number: int) -> None:
        if number not in signals.FROM_KEYBOARD or not _is_in_foreground():
            process.send_signal(number)

    return signals.handled(signals.TO_THE_JOB, handle)


def _is_in_foreground() -> bool:
    try:
        with Path("/dev/tty").open("rb") as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False

"""`wattsweep.trace`: recording a Python program's tasks, and the device's power meanwhile."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import numpy as np

from wattsweep import files
from wattsweep.devices import Identity
from wattsweep.errors import WattsweepError
from wattsweep.frameworks.events import EventStopwatch, HostStopwatch, Stopwatch
from wattsweep.measurement import provenance
from wattsweep.measurement.kernel_runs.python_workload import Calls, library_versions
from wattsweep.measurement.machine import in_use
from wattsweep.measurement.machine.in_use import DeviceChoice
from wattsweep.measurement.machine.lock import exclusive
from wattsweep.measurement.protocol.batches import Batches
from wattsweep.measurement.protocol.meter import BATCH_S
from wattsweep.samples import task_traces
from wattsweep.samples.record import SensorInfo
from wattsweep.samples.task_traces import AloneRun, Tasks, TaskTrace, Track
from wattsweep.sensors import signals
from wattsweep.sensors.controls import ledger
from wattsweep.sensors.sampler import Sampler, sampling

_REST_S = 0.7  # the pause before and after the tasks, in which the sensor sees the device idle


@dataclass
class _TracedDevice:
    """A device that is being traced, with what has been recorded on it.

    The stopwatch labels each timing with a number from `tags`, which stands for a type of task on
    one worker.
    """

    key: int | Literal["cpu"]  # what the user passes as `device=`
    device: Identity
    sampler: Sampler
    stopwatch: Stopwatch
    tags: dict[tuple[str, int], int] = field(default_factory=dict)  # by task name and worker
    alone: list[AloneRun] = field(default_factory=list)


class Tracer:
    """Records the tasks of one trace. `with wattsweep.trace() as tracer` gives one."""

    path: Path
    """The file that the trace goes to."""

    def __init__(self, lanes: Sequence[_TracedDevice]) -> None:
        self._devices, self._lock = {traced.key: traced for traced in lanes}, threading.Lock()
        self._measured_at = provenance.now()
        self._origin_s = time.monotonic()
        self._has_tasks = self._has_ended = False
        self._open_tasks: set[object] = set()
        self._pid = os.getpid()

    @property
    def sensors(self) -> list[SensorInfo]:
        """The sensor of each traced device."""
        return [traced.sampler.sensor for traced in self._devices.values()]

    @contextmanager
    def task(self, name: str, *, device: DeviceChoice = None, stream: Any = None) -> Iterator[None]:
        """Record the work that the block queues as one task of type `name`, without waiting for it.

        `device` is needed if several are traced. `stream` is needed unless the work goes to the
        default stream, or to CuPy's or PyTorch's current one.
        """
        traced, handle = self._traced_device(device), 0
        if traced.key != "cpu":
            handle = (
                in_use.current_stream(traced.key)
                if stream is None
                else in_use.stream_handle(stream)
            )
        # A worker is a thread on the CPU, and a stream on a GPU.
        key = (name, threading.get_ident() if traced.key == "cpu" else handle)
        if (tag := traced.tags.get(key)) is None:
            with self._lock:
                tag, self._has_tasks = traced.tags.setdefault(key, len(traced.tags)), True
        started = traced.stopwatch.start(handle)
        self._open_tasks.add(token := object())
        try:
            yield
        finally:
            if not self._has_ended:
                traced.stopwatch.stop(started, handle, tag)
            self._open_tasks.discard(token)

    def alone(
        self,
        name: str,
        fn: Callable[[], object],
        *,
        duration_s: float = 2.0,
        device: DeviceChoice = None,
    ) -> None:
        """Call `fn` repeatedly for `duration_s`, to measure the type `name` alone for comparison.

        This must come before the first task.
        """
        traced = self._traced_device(device)
        if self._has_tasks:
            raise WattsweepError(
                f"trace.alone({name!r}) comes after or within a task, where its power would be "
                "taken for the tasks'. Call it before the first."
            )
        batches = Batches(Calls(fn, traced.stopwatch.wait).loop, BATCH_S, time.monotonic)
        batches.fill(duration_s)
        if self._has_tasks:
            raise WattsweepError(
                f"the function given to trace.alone({name!r}) traces tasks. Pass the bare work."
            )
        start_s, end_s = (t - self._origin_s for t in (batches.load_start_s, batches.end_s))
        count = sum(batches.passes)
        traced.alone.append(
            AloneRun(task=_printable(name), start_s=start_s, end_s=end_s, count=count)
        )
        self.rest()

    def rest(self) -> None:
        """Wait for the devices and leave them idle for a moment. Use it after untraced work."""
        for traced in self._devices.values():
            traced.stopwatch.wait()
        time.sleep(_REST_S)

    def _traced_device(self, device: DeviceChoice) -> _TracedDevice:
        """Return the device that `device=` names, or raise if nothing can be recorded on it now."""
        if os.getpid() != self._pid:
            raise WattsweepError(
                "this task is in another process than its trace, and would be lost. Use threads, "
                "or put `trace.task` around the call that waits for the process."
            )
        if self._has_ended:
            raise WattsweepError("this trace has ended. Put its tasks inside the `with` block.")
        if device is None and len(self._devices) == 1:
            return next(iter(self._devices.values()))
        if device is None or device not in self._devices:
            raise WattsweepError(
                f"device is {device!r}, and the trace is of {', '.join(map(repr, self._devices))}. "
                "Pass one of those as device=."
            )
        return self._devices[device]

    def _finish(self, title: str) -> TaskTrace:
        """Stop recording, wait for the devices, and return the trace."""
        self._has_ended = True
        if count := len(self._open_tasks):
            print(
                f"warning: {count} of the tasks outlast the trace and are left out. Join their "
                "threads within its block.",
                file=sys.stderr,
            )
        tasks = [self._tasks(traced) for traced in self._devices.values()]
        time.sleep(_REST_S)
        tracks = [
            Track(
                name=str(traced.key),
                model=traced.device.name,
                readings=traced.sampler.collect(self._origin_s),
                sensor=traced.sampler.sensor,
                tasks=device_tasks,
                alone=traced.alone,
            )
            for traced, device_tasks in zip(self._devices.values(), tasks, strict=True)
        ]
        return TaskTrace(
            title=_printable(title),
            measured_at=self._measured_at,
            versions=provenance.versions() | library_versions(),
            tracks=tracks,
        )

    def _tasks(self, traced: _TracedDevice) -> Tasks:
        """Wait for one device's tasks, and return them timed from the start of the trace."""
        tags, start_s, end_s = map(np.array, traced.stopwatch.finish())
        workers = list(dict.fromkeys(worker for _, worker in traced.tags))
        names = [_printable(name) for name, _ in traced.tags]
        worker = np.array([workers.index(worker) for _, worker in traced.tags], np.intp)[tags]
        tasks = Tasks(names=names, kind=tags, start_s=start_s, end_s=end_s, worker=worker)
        return tasks.renamed(names).shifted(-self._origin_s)


def _printable(name: object) -> str:
    """Return a name that JSON can hold. One taken from a file's name may not be valid UTF-8."""
    return str(name).encode(errors="backslashreplace").decode() or "(unnamed)"


@contextmanager
def tracing(
    devices: Sequence[DeviceChoice], title: str, keep: Callable[[TaskTrace], object]
) -> Iterator[Tracer]:
    """Lock and sample the devices, and yield a tracer for them.

    At the end the trace is passed to `keep`, even if the block has failed.
    """
    with ExitStack() as stack:
        chosen = [in_use.chosen_gpu(choice) for choice in dict.fromkeys(devices)]
        identities = [gpu[0].devices()[gpu[1]] if gpu else in_use.cpu() for gpu in chosen]
        samplers = [stack.enter_context(sampling(device)) for device in identities]
        for uuid in sorted({sampler.sensor.device_uuid for sampler in samplers}):
            stack.enter_context(exclusive(uuid))
            ledger.warn_of_leftovers(uuid)
        traced_devices = [
            _TracedDevice(
                key=gpu[1] if gpu else "cpu",
                device=device,
                sampler=sampler,
                stopwatch=EventStopwatch(gpu[0].event_calls(gpu[1])) if gpu else HostStopwatch(),
            )
            for gpu, device, sampler in zip(chosen, identities, samplers, strict=True)
        ]
        for sampler in samplers:
            sampler.collect()
        tracer = Tracer(traced_devices)
        tracer.rest()
        try:
            yield tracer
        finally:
            if os.getpid() == tracer._pid:
                with signals.deferred():
                    keep(tracer._finish(title))


@contextmanager
def trace(
    path: str | os.PathLike[str] | None = None,
    *,
    device: DeviceChoice | Sequence[DeviceChoice] = None,
) -> Iterator[Tracer]:
    """Trace the tasks of a block into a file, for `wattsweep attribute`.

        with wattsweep.trace("run.trace.json") as trace:
            with trace.task("gemm"):
                c = a @ b

    Without a `path`, the file is a new one in traces/. `device` is a CUDA or HIP index, "cpu", or a
    list of those. An index is needed only if the process uses several GPUs.
    """
    title = (Path(sys.argv[0]).stem.strip("-") if sys.argv else "") or "python"
    now = datetime.now(UTC).strftime("%Y%m%dT%H%M%S")
    default_path = Path("traces", f"{title}-{now}-{os.getpid()}{task_traces.SUFFIX}")
    # The path is absolute, in case the program changes its working folder.
    file = task_traces.with_suffix(Path(path or default_path)).absolute()
    task_traces.refuse_taken(file)
    files.try_writing(file)

    def keep(result: TaskTrace) -> None:
        try:
            task_traces.write_trace(tracer.path, result)
        except FileExistsError:  # another process was given the same name
            tracer.path = file.with_name(f"{os.getpid()}-{file.name}")
            task_traces.write_trace(tracer.path, result)
            print(f"warning: {file} exists, so the trace is {tracer.path}.", file=sys.stderr)

    devices = list(device) if isinstance(device, list | tuple) and device else [device]
    with signals.unwinding(), tracing(devices, title, keep) as tracer:  # type: ignore[arg-type]
        tracer.path = file
        yield tracer

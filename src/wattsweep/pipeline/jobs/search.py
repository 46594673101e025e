"""The `search` job: runs one search in a child process, and goes on in a new one if that dies."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import (
    AbstractContextManager,
    ExitStack,
    closing,
    nullcontext,
    redirect_stderr,
    suppress,
)
from functools import partial
from typing import IO

from wattsweep import files
from wattsweep.devices import Device
from wattsweep.errors import InvalidVariant, NeedsNewProcess, Unwritable, WattsweepError
from wattsweep.framework_traits import traits_of
from wattsweep.frameworks import framework_errors
from wattsweep.kernels.base import DeviceKernel, Kernel
from wattsweep.kernels.own.compiled import CompiledKernel
from wattsweep.kernels.own.python import PythonKernel
from wattsweep.measurement import deadline
from wattsweep.measurement.kernel_runs.device import OpenDevice, open_device
from wattsweep.measurement.protocol.meter import Meter
from wattsweep.pipeline.child_process import (
    INVALID,
    REFUSED,
    UNWRITABLE,
    run_in_child,
    status_in_words,
    wait_for_children,
)
from wattsweep.pipeline.jobs.measuring_process import at_settings, calibration_of, note_use
from wattsweep.pipeline.sitting import Sitting
from wattsweep.samples.paths import definition_of
from wattsweep.samples.search_records import SearchResult, write_result
from wattsweep.search import tuning
from wattsweep.search.benches import Bench, DeviceBench, PythonBench
from wattsweep.search.compilers import Compilers
from wattsweep.search.logbook import Logbook
from wattsweep.search.progress import SearchProgress, note_progress
from wattsweep.search.space import Space
from wattsweep.search.strategy import Point
from wattsweep.search.trying import Equipment, Tester
from wattsweep.sensors.controls import ledger
from wattsweep.study.campaign import refuse_other_sensor
from wattsweep.study.missing_runs import note_job_failure
from wattsweep.study.plan import check_hash
from wattsweep.study.searches import Search

_SETUP_S = 120  # beside timeout_s, for opening the device and calibrating
_MEASURING_CORES = 2  # one launches, and one reads the sensor
_MOST_COMPILERS, _MOST_PYTHON_COMPILERS = 32, 8  # each of the latter holds the workload's data
_PROGRESS_INTERVAL_S = 1
_MARK_BYTES = 4096
_REPORT_IMPORTS = (
    "import wattsweep.pipeline.jobs.report_searches, wattsweep.report.figures.searches, "
    "wattsweep.report.figures.experiment, matplotlib.backends.backend_pdf, fontTools.subset"
)
_WARMING_S = 5  # a search that has lasted so long has warmed the device up
_SENT_FROM_OUTSIDE = (-signal.SIGTERM, -signal.SIGHUP, -signal.SIGINT, 128 + signal.SIGINT)


def search(sitting: Sitting, name: str) -> None:
    """Run the search of this name, unless another pipeline has finished it.

    One without a valid variant does not stop the rest of the study. Its error is shown at the end.
    """
    deadline.end_with_parent()
    plan = sitting.plan()
    if (wanted := plan.unsearched.get(name)) is None:
        return
    kernel = plan.kernel(wanted.first)
    space = Space(wanted, kernel, sitting.study.seed)
    about = "" if space.is_counted else "about "
    plural = "s" if space.variants > 1 else ""
    print(f"Searching {wanted.title}: {about}{space.variants:,} variant{plural}.", flush=True)
    job = _SearchJob(sitting, wanted, space, kernel, plan.bench_framework(wanted.first))
    try:
        with _report_imported_ahead(plan.hardware.device):
            job.run()
    except InvalidVariant as error:
        if len(plan.unsearched) == 1 and not (plan.runs or plan.traces):
            raise WattsweepError(str(error)) from error
        note_job_failure(sitting.folder / "search" / f"{name}.status", str(error))
    wait_for_children()


def _report_imported_ahead(device: Device) -> AbstractContextManager[object]:
    """Return a context in which a core that a GPU can spare imports the report's libraries once.

    That fills the caches of files, bytecode and fonts, which takes seconds on a new machine.
    """
    if device.kind != "gpu" or len(os.sched_getaffinity(0)) <= 2 * _MEASURING_CORES:
        return nullcontext()
    command, nowhere = [sys.executable, "-P", "-c", _REPORT_IMPORTS], subprocess.DEVNULL
    return subprocess.Popen(command, stdout=nowhere, stderr=nowhere)


class _SearchJob:
    """One search, and the processes that carry it on."""

    def __init__(
        self, sitting: Sitting, search: Search, space: Space, kernel: Kernel, framework: str
    ) -> None:
        self._sitting, self._study, self._search = sitting, sitting.study, search
        self._space, self._kernel, self._framework = space, kernel, framework
        self._killed: set[Point] = set()
        self._noted_s = 0.0

    def run(self) -> None:
        """Search until it is finished, in as many processes as that takes."""
        logbook = self._logbook()
        self._note_progress(logbook)
        if logbook.trials:
            print(f"Earlier trials that are used again: {len(logbook.trials):,}.", flush=True)
        while not self._run_process(logbook):
            logbook = self._logbook()

    def _run_process(self, so_far: Logbook) -> bool:
        """Search in a new process, and return whether that has finished the search."""
        with files.memory_file() as mark:
            status, stderr = run_in_child(partial(self._carry_on, so_far, mark))
            said = stderr.strip()
            under_way = json.loads(os.pread(mark.fileno(), _MARK_BYTES, 0) or "null")
        if under_way is not None and status not in _SENT_FROM_OUTSIDE:
            self._blame(tuple(under_way), status)
        elif status == INVALID:
            logbook = self._logbook()
            logbook.discard_journals()  # the remedy may lie outside what defines the search
            raise tuning.nothing_valid(self._search, self._space, logbook)
        elif status in (REFUSED, UNWRITABLE):
            raise (Unwritable if status == UNWRITABLE else WattsweepError)(said)
        elif status:
            raise WattsweepError(
                f"{said}\n{status_in_words(status)} Run again, and the search goes on where it "
                "stopped.".strip()
            )
        return self._search.read_result() is not None

    def _blame(self, point: Point, status: int) -> None:
        """Note the variant that its process died under. A first SIGKILL may have another cause."""
        if status == -signal.SIGKILL and point not in self._killed:
            self._killed.add(point)
        elif status == -deadline.SIGNAL:
            reason = "It ran far longer than any valid variant, or than timeout_s, and was ended."
            self._logbook().note(point, status="timed_out", reason=reason)
        else:
            self._logbook().note(point, status="crashed", reason=status_in_words(status))

    def _logbook(self) -> Logbook:
        """Return its trials so far, with those that it takes from earlier searches."""
        check = definition_of([check_hash(self._kernel), self._search.tolerance])
        return Logbook(self._search, self._space, self._sitting.name, check)

    def _carry_on(self, logbook: Logbook, mark: IO[bytes]) -> None:
        """Go on with the search until it ends, or until it needs a new process."""

        def write_mark(point: Point | None) -> None:
            os.pwrite(mark.fileno(), json.dumps(point).encode().ljust(_MARK_BYTES), 0)

        study, search = self._study, self._search
        with suppress(NeedsNewProcess), ExitStack() as stack:
            stack.enter_context(deadline.limited(study.timeout_s + _SETUP_S))
            stack.enter_context(framework_errors(self._framework))
            strategy = stack.enter_context(closing(tuning.start_strategy(self._space, study.seed)))
            opened, bench, compilers, overlaps = self._set_up(stack)
            tuner = tuning.Tuner(
                search, self._space, logbook, compilers, strategy, overlaps=overlaps
            )
            tuner.begin()
            equipment = Equipment(
                bench=bench,
                compilers=compilers,
                meter=Meter(opened.sampler, calibration_of(self._sitting.campaign, opened)),
                rule=study.rule,
                timeout_s=study.timeout_s,
                hold=partial(at_settings, study, opened),
                mark=write_mark,
            )
            tester = Tester(self._space, logbook, equipment, search.tolerance)
            logbook.start_clock()
            warm_s = time.monotonic() + _WARMING_S
            with closing(tester):
                ending = tuner.run(tester, partial(self._note_progress, logbook, tuner))
            if study.has_variants and time.monotonic() > warm_s:  # every round will preheat alike
                note_use(self._sitting, opened)
            if not logbook.standings.times_s:
                raise InvalidVariant(f"{search.title}: no variant is valid.")
            result = tuning.conclude(
                search,
                self._space,
                logbook,
                ended_by=ending,
                checked_by=tester.checked_by,
                estimated=opened.sampler.sensor.estimated,
            )
            if search.read_result() is None:  # another pipeline may have finished it meanwhile
                write_result(search.path, self._with_macros(result))
            logbook.discard_journals()
            print(f"{self._progress(logbook)} Finalists: {len(result.chosen)}.", flush=True)

    def _set_up(self, stack: ExitStack) -> tuple[OpenDevice, Bench, Compilers, bool]:
        """Open the device. Return it with a bench, compilers, and whether those can overlap."""
        probed, kernel, size = self._sitting.probed(), self._kernel, self._search.size
        assert probed
        card, seed = probed.usable_cards()[0], self._study.seed
        os.environ.update(card.environment)
        cores, is_gpu = len(os.sched_getaffinity(0)), card.device.kind == "gpu"
        overlaps = is_gpu and cores > _MEASURING_CORES and isinstance(kernel, DeviceKernel)
        count = min(cores - (_MEASURING_CORES if overlaps else 0), _MOST_COMPILERS)
        count = min(count, self._space.variants) if self._space.variants > 1 else 0
        bench: Bench
        if isinstance(kernel, PythonKernel):  # its compilers use the GPU, so they are forked first
            bench = PythonBench(card.device, kernel, size, seed)
            count = count if is_gpu and not kernel.description.isolate else 0
            compilers = Compilers(bench.precompile, min(count, _MOST_PYTHON_COMPILERS))
        with redirect_stderr(sys.stdout):  # so that the user sees a wait for the GPU's lock
            opened = stack.enter_context(open_device(self._framework, card.device))
        sensor = opened.sampler.sensor
        ledger.refuse_leftovers(sensor.device_uuid)
        refuse_other_sensor(self._study.campaign, probed.hardware.estimated, sensor)
        if isinstance(kernel, DeviceKernel):
            bench = DeviceBench(opened.framework, kernel, size, seed)
            are_threads = not traits_of(self._framework).compiles_after_fork
            compilers = Compilers(bench.precompile, count, are_threads=are_threads)
        else:
            assert isinstance(bench, PythonBench)
            bench.device = opened.device
        stack.callback(compilers.close)
        return opened, bench, compilers, overlaps

    def _with_macros(self, result: SearchResult) -> SearchResult:
        if not isinstance(self._kernel, CompiledKernel):
            return result
        macros = {one.key: self._kernel.macros(one, result.size) for one in result.chosen}
        return result.model_copy(update={"macros": macros})

    def _note_progress(self, logbook: Logbook, tuner: tuning.Tuner | None = None) -> None:
        left_s = tuner.left_s() if tuner else None
        if left_s == 0 or time.monotonic() - self._noted_s >= _PROGRESS_INTERVAL_S:
            self._noted_s = time.monotonic()
            note_progress(self._sitting.folder, self._search.name, self._progress(logbook, left_s))

    def _progress(self, logbook: Logbook, left_s: float | None = None) -> SearchProgress:
        trials = logbook.trials.values()
        return SearchProgress(
            title=self._search.title,
            variants=self._space.variants,
            tried=len(trials),
            failed=sum(trial.status != "ok" for trial in trials),
            elapsed_s=sum(trial.cost_s for trial in trials),  # as in search.csv: without the race
            left_s=left_s,
        )

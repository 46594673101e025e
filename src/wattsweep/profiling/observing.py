"""Running a program under the sampler and the injected library, and assembling its profile."""

import math
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from wattsweep.analysis.energy import conditions
from wattsweep.analysis.energy.power_series import power_by_channel
from wattsweep.errors import WattsweepError, listed
from wattsweep.frameworks.cuda_driver import CudaDriver
from wattsweep.measurement import provenance
from wattsweep.measurement.api.command import Execution
from wattsweep.measurement.protocol.one_shot import observe
from wattsweep.profiling import injection
from wattsweep.profiling.exchange import Exchange, ProcessLog
from wattsweep.profiling.replays import Allowance, Replays, unreplayed
from wattsweep.profiling.timeline import LaunchTimeline, WantedWindow, read_launches
from wattsweep.samples.profile_record import Period, Profile
from wattsweep.sensors.controls import ledger
from wattsweep.sensors.sampler import Sampler, sampling

_GRACE_S = 0.3  # for the launches at the window's end to finish
_HAND_OVER_S = 2  # the longest wait for the processes to hand over the window's launches
_READING_SHARE = 0.05  # the share of the time that is spent looking for the window's start
_LEAST_PATIENCE_S = 5
_MOST_NAMED = 12
_FAULTS = {
    "no_cupti": "CUPTI could not be used in a process ({}), whose launches are missing. It serves "
    "one client, so turn off torch.profiler, Nsight and the like.",
    "cannot_replay": "No kernel can be replayed. That needs a driver for CUDA 12.4 or later, "
    "and libcheckpoint.so beside CUPTI.",
    "no_checkpoint": "The GPU's memory could not be saved for a replay ({}). Free memory on the "
    "GPU or the host, for example with a smaller batch.",
    "host_writes": "A thread wrote to pinned or managed memory while the program was paused. A "
    "restore could undo that, so the replays were ended. Have the thread wait for the GPU's work, "
    "or give it ordinary memory.",
    "spoilt": "The GPU's memory could not be restored after a replay ({}), so that process was "
    "ended.",
    "dropped": "Records of launches were lost ({} at first), so their energy is unexplained. "
    "Profile a shorter window, and check the free space in TMPDIR.",
}


@dataclass(frozen=True, kw_only=True)
class Request:
    """What to profile, and how."""

    command: Sequence[str]
    window: WantedWindow
    allowance: Allowance
    is_once: bool  # the replays follow the window, and there is no second run
    ends_early: bool  # the program is ended once it is no longer needed
    stdout: int | None


class Profiler:
    """Profiles a program. `status` is its exit code, or None until it has ended."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self.status: int | None = None
        self._samplers: dict[str, Sampler] = {}  # by PCI address
        self._exchanges: list[Exchange] = []
        self._timeline: LaunchTimeline | None = None
        self._replays: Replays | None = None
        self._window_end_s: float | None = None
        self._next_read_s = self._origin_s = 0.0
        self._notes: list[str] = []

    def profile(self) -> Profile:
        """Run the program, and return its profile."""
        if (driver := CudaDriver.load()) is None:
            raise WattsweepError(
                "profiling needs an NVIDIA GPU, and CUDA sees none. Check `nvidia-smi` and "
                "CUDA_VISIBLE_DEVICES. On other devices, `wattsweep exec` gives a program's total."
            )
        gpus = {str(gpu.pci_address): gpu for gpu in driver.devices()}
        with ExitStack() as stack:
            environment = stack.enter_context(injection.injecting(driver.cuda_major()))
            root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="wattsweep-")))
            self._samplers = {at: stack.enter_context(sampling(gpu)) for at, gpu in gpus.items()}
            samplers = list(self._samplers.values())
            for sampler in samplers:
                ledger.warn_of_leftovers(sampler.sensor.device_uuid)
            observations = observe(samplers, lambda: self._run_all(root, environment))
            timeline, replays, origin_s = self._timeline, self._replays, self._origin_s
            assert timeline
            readings = observations[list(gpus).index(timeline.gpu)].readings
            if conditions.other_process_flags(readings, -math.inf, 0, own_processes=0):
                self._notes.append("Another process had the GPU open, and its energy is included.")
            if timeline.other_gpus:
                self._notes.append(
                    f"This is the busiest GPU, at {timeline.gpu}. The program also used "
                    f"{listed(timeline.other_gpus, _MOST_NAMED)}."
                )
            kinds, rests = unreplayed(timeline), list[Period]()
            if replays:
                launches = read_launches(self._exchanges[-1])
                kinds = replays.kinds(launches, origin_s)
                rests += replays.rests(launches, origin_s)
            return Profile(
                command=list(self._request.command),
                created=provenance.now(),
                versions=provenance.versions(),
                device=gpus[timeline.gpu].name,
                sensor=self._samplers[timeline.gpu].sensor,
                window=Period(start_s=timeline.start_s - origin_s, end_s=timeline.end_s - origin_s),
                kinds=kinds,
                ranges=timeline.ranges,
                rests=rests,
                notes=[*self._faults(), *self._notes],
                readings=readings,
            )

    def _run_all(self, root: Path, environment: Mapping[str, str]) -> None:
        request, self._origin_s = self._request, time.monotonic()
        may_replay = request.allowance.budget_s > 0
        if may_replay and not request.is_once:
            _announce(
                "The command will run twice: as it is, and then silently, to replay its kernels. "
                "--once avoids that."
            )
        self._exchanges.append(Exchange(root / "first", may_replay=may_replay and request.is_once))
        first = Execution(request.command, request.stdout)
        self._run(first, environment, self._follow_first_run)
        has_hung = bool(self._replays and self._replays.has_timed_out)
        self.status = 0 if first.was_ended and not has_hung else first.status
        self._timeline = self._timeline or self._read_timeline()
        if self.status and not request.is_once and may_replay:
            self._notes.append(f"The program ended with status {self.status}, so it was not rerun.")
        elif not request.is_once and self._can_replay():
            self._run_again(root, environment)
        if self._replays and self._replays.has_timed_out:
            self._notes.append(
                f"A replay made no progress for {request.allowance.timeout_s:g} s, so that run of "
                "the program was ended. If it was only slow, raise --timeout."
            )

    def _run_again(self, root: Path, environment: Mapping[str, str]) -> None:
        _announce("Running the command again, to replay its kernels.")
        self._exchanges.append(folder := Exchange(root / "second", may_replay=True))
        folder.end_window()
        self._ask_for_replays(time.monotonic() - self._origin_s)
        silent = subprocess.DEVNULL
        second = Execution(self._request.command, silent, stdin=silent, stderr=silent)
        self._run(second, environment, self._follow_replays)
        if second.status and not second.was_ended:
            self._notes.append(
                f"The second run ended with status {second.status}, so files that the program "
                "writes may be incomplete. It gets no standard input; --once avoids it."
            )

    def _run(
        self, execution: Execution, environment: Mapping[str, str], follow: Callable[[], bool]
    ) -> None:
        execution({**environment, "WATTSWEEP_EXCHANGE": str(self._exchanges[-1].folder)}, follow)

    def _follow_first_run(self) -> bool:
        """End the window when its time is up, and return whether to end the program now."""
        request, folder = self._request, self._exchanges[0]
        if self._replays:
            return self._follow_replays()
        if self._timeline or math.isinf(request.window.duration_s) or not self._has_window_ended():
            return False
        folder.end_window()
        end_s = time.monotonic() + _HAND_OVER_S
        while time.monotonic() < end_s and not all(map(_has_handed_over, folder.logs())):
            time.sleep(0.02)
        self._timeline = self._read_timeline()
        if request.is_once and self._can_replay():
            self._ask_for_replays(request.window.duration_s)
            return False
        return request.ends_early

    def _can_replay(self) -> bool:
        return self._request.allowance.budget_s > 0 and not any(self._faults("cannot_replay"))

    def _has_window_ended(self) -> bool:
        window, now_s = self._request.window, time.monotonic()
        if self._window_end_s is None and now_s >= self._next_read_s:
            bounds_s = window.bounds_s(read_launches(self._exchanges[0]))
            self._window_end_s = bounds_s and bounds_s[0] + window.duration_s
            self._next_read_s = now_s + (time.monotonic() - now_s) / _READING_SHARE
        return self._window_end_s is not None and now_s > self._window_end_s + _GRACE_S

    def _ask_for_replays(self, run_s: float) -> None:
        """Ask the latest run for replays, which took `run_s` to launch all that is wanted."""
        assert self._timeline
        powers = power_by_channel(self._samplers[self._timeline.gpu].peek(), {})
        if not powers:
            raise WattsweepError(
                "the GPU's sensor gave no power. Check it with `wattsweep doctor`."
            )
        self._replays = Replays(
            self._exchanges[-1],
            self._timeline,
            next(iter(powers.values())).response,
            self._request.allowance,
            patience_s=2 * run_s + _LEAST_PATIENCE_S,
            is_new_run=not self._request.is_once,
        )

    def _follow_replays(self) -> bool:
        """Return whether to end the program now."""
        replays = self._replays
        assert replays
        return replays.are_over() and (replays.has_timed_out or self._request.ends_early)

    def _read_timeline(self) -> LaunchTimeline:
        launches, window = read_launches(self._exchanges[0]), self._request.window
        launches = launches[launches["gpu"].isin(self._samplers)]
        if launches.empty:
            raise WattsweepError(
                next(self._faults("no_cupti"), None)
                or "the program launched nothing that CUPTI saw. Check that it uses CUDA, that it "
                "hands its environment on to its workers, and that it runs no profiler of its own."
            )
        if (bounds_s := window.bounds_s(launches)) is None:
            names = sorted({name for path in launches["ranges"].unique() for name in path})
            known = listed(names, _MOST_NAMED) or "none"
            raise WattsweepError(
                f"nothing was launched in an NVTX range named {window.range_name!r}. Push one in "
                f"the program, or name one of those that it has: {known}."
            )
        if not launches["start_s"].between(*bounds_s).any():
            raise WattsweepError(
                "nothing was launched within the window. Lower --skip, or raise --duration."
            )
        return LaunchTimeline(launches, bounds_s)

    def _faults(self, *words: str) -> Iterator[str]:
        """Yield a sentence for each of these faults, or of all, that some process has logged."""
        logs = [log for folder in self._exchanges for log in folder.logs()]
        for word in words or _FAULTS:
            if said := [rest for log in logs for rest in log.lines[word]]:
                yield _FAULTS[word].format(said[0])


def _has_handed_over(log: ProcessLog) -> bool:
    return bool(log.lines["over"] or not log.lines["gpu"]) or not Path(f"/proc/{log.pid}").exists()


def _announce(text: str) -> None:
    print(text, file=sys.stderr, flush=True)

"""How long missing runs will take, and how long a cluster should allow for them."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from wattsweep.errors import WattsweepError
from wattsweep.samples.rounds import all_rounds, hung_folders
from wattsweep.study.plan import Plan
from wattsweep.study.runs import Run

# Each as expected, and as allowed for.
_PROCESS_S = (1.2, 10.0)
_RUN_OVERHEAD_S = (0.05, 2.0)
_WARMUP_S = (8.0, 30.0)
_CHECKED_BYTES_PER_S = 50e6  # the least that a host should manage
_JOB_START_S = 300  # two Snakemakes and Python, from a busy shared file system
_PROFILED_CASE_S = 20
_MARGIN = 2  # on a time that was observed


class Estimates:
    """From the campaign's earlier rounds or, for a new configuration, from the stopping rule."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._study = plan, plan.study
        self._run_s = {f: s for one in all_rounds(plan.campaign.root) for f, s in one.run_s.items()}
        self._hung = hung_folders(plan.campaign.root)
        self._is_warmed = plan.hardware.device.kind == "gpu" and plan.study.warmup != "none"

    def expected_s(self, runs: Sequence[Run]) -> float:
        guess_s = self._study.min_duration_s + _RUN_OVERHEAD_S[0] + self._warmup_s(0)
        new = [run for run in runs if run.folder not in self._run_s]
        first_s = _WARMUP_S[0] * (self._is_warmed and bool(new))
        return (
            first_s + self._observed_s(runs) + len(new) * guess_s + _processes(new) * _PROCESS_S[0]
        )

    def round_limit_min(self, runs: Sequence[Run]) -> int:
        """Generous, since a round that is cut short loses pairs. One new hang can time out too."""
        run_s = self._study.max_duration_s + _RUN_OVERHEAD_S[1] + self._warmup_s(1)
        modelled_s = len(runs) * run_s + _processes(runs) * _PROCESS_S[1]
        for (configuration, size), count in Counter(
            (r.configuration, r.size) for r in runs
        ).items():
            with suppress(WattsweepError):  # the probe's to refuse
                held_bytes = self._plan.kernel(configuration).held_bytes(configuration, size)
                modelled_s += (
                    0 if math.isnan(held_bytes) else count * held_bytes / _CHECKED_BYTES_PER_S
                )
        hangs_s = self._study.timeout_s * (1 + len(self._hung & {run.folder for run in runs}))
        return limit_min(hangs_s, max(modelled_s, _MARGIN * self._observed_s(runs)))

    def profile_limit_min(self, cases: int) -> int:
        slowest_s = max(self._run_s.values(), default=0)
        return limit_min(self._study.timeout_s, cases * max(_PROFILED_CASE_S, _MARGIN * slowest_s))

    def _observed_s(self, runs: Sequence[Run]) -> float:
        return sum(self._run_s.get(run.folder, 0) for run in runs)

    def _warmup_s(self, which: int) -> float:
        return _WARMUP_S[which] * (self._is_warmed and self._study.warmup == "run")


def limit_min(timeout_s: float, work_s: float = 0) -> int:
    return math.ceil((_JOB_START_S + timeout_s + work_s) / 60)


def _processes(runs: Sequence[Run]) -> int:
    return len({(run.entrant, run.repeat) for run in runs})

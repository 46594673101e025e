"""Choosing the kinds to replay, keeping their replays to a budget, and collecting the results."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from wattsweep.profiling.exchange import Exchange, ProcessLog, Wish
from wattsweep.profiling.timeline import FoundKind, LaunchTimeline
from wattsweep.samples.calibration import Response
from wattsweep.samples.profile_record import Kind, Period, Replay

_LEFT_OUT_SHARE = 0.01  # the share of the kernels' time whose kinds are too small to be replayed
_LEAST_LEAD_S, _LEAST_LENGTH_S, _LEAST_UPDATES = 0.08, 0.25, 8
_LONGER_FROM_SHARE = 0.2  # a kind with more than this share of the time gets a longer replay
_CHECKPOINT_S = 0.05  # what a save and its restore are taken to cost, until some have been seen


@dataclass(frozen=True, kw_only=True)
class Allowance:
    """How long replays may take in all, and how long the program may be paused without progress."""

    budget_s: float
    timeout_s: float


class Replays:
    """The replays of one run, which it asks for on creation.

    `patience_s` is how long the program gets, pauses aside, to launch what is wanted.
    """

    def __init__(
        self,
        folder: Exchange,
        timeline: LaunchTimeline,
        response: Response,
        allowance: Allowance,
        *,
        patience_s: float,
        is_new_run: bool,
    ) -> None:
        self._folder, self._timeline, self._allowance = folder, timeline, allowance
        lead_s = max(_LEAST_LEAD_S, response.rise_s)
        length_s = max(_LEAST_LENGTH_S, _LEAST_UPDATES * response.period_s)
        self._expected_s = lead_s + length_s + _CHECKPOINT_S
        self._chosen = list(_worth_replaying(timeline.kinds))
        longer_from_s = _LONGER_FROM_SHARE * sum(one.kind.own_time_s for one in timeline.kinds)
        wishes = [
            Wish(
                signature=one.signature,
                launches_before=one.launches_before if is_new_run else 0,
                least_s=one.least_s,
                most_s=one.most_s,
                length_s=length_s * max(one.kind.own_time_s / longer_from_s, 1),
            )
            for one in (timeline.kinds[index] for index in self._chosen)
        ]
        self._end_s = time.monotonic() + patience_s
        self.has_timed_out = False
        self._keep_to_budget([], 0)
        folder.ask(wishes, timeline.gpu, lead_s, lead_s + length_s)

    def are_over(self) -> bool:
        """Enforce the allowance, and return whether the replays have ended or timed out."""
        logs, now_s = self._folder.logs(), time.monotonic()
        paused_s = sum(
            (end - start) / 1e9
            for log in logs
            for (start,), (end,) in zip(log.numbers("paused"), log.numbers("resumed"), strict=False)
        )
        has_open = self._keep_to_budget(logs, paused_s)
        for log in logs:
            if len(log.lines["paused"]) > len(log.lines["resumed"]):
                last_ns = max(row[-1] for row in log.numbers("paused") + log.numbers("replaying"))
                self.has_timed_out = now_s - last_ns / 1e9 > self._allowance.timeout_s
                return self.has_timed_out
        if is_over := not has_open or now_s > self._end_s + paused_s:
            self._folder.end_replays()
        return is_over

    def _keep_to_budget(self, logs: Sequence[ProcessLog], spent_s: float) -> bool:
        """Withdraw the smallest wishes that no longer fit, and return whether any is left."""
        made = sum(len(log.lines["replayed"]) for log in logs)
        each_s = (spent_s + self._expected_s) / (made + 1)
        room = max(int((self._allowance.budget_s - spent_s) / each_s), 0)
        waiting = [wish for wish in range(len(self._chosen)) if not self._folder.is_settled(wish)]
        for wish in waiting[room:]:
            self._folder.withdraw(wish)
        return bool(waiting[:room])

    def kinds(self, launches: pd.DataFrame, origin_s: float) -> list[Kind]:
        """Return the timeline's kinds, each with its replay among these launches or a reason."""
        found: dict[int, dict[str, object]] = {}
        launches = launches[launches["gpu"] == self._timeline.gpu]
        for log in self._folder.logs():
            reasons = {wish: "failed" for wish, _ in log.numbers("replaying")}
            for wish, reason in (reasons | log.texts("refused")).items():
                found[self._chosen[wish]] = {"why_not_replayed": reason}
            for wish, start_ns, end_ns, count, busy_ns in log.numbers("replayed"):
                inside = launches[launches["start_s"].between(start_ns / 1e9, end_ns / 1e9)]
                signature = self._timeline.kinds[self._chosen[wish]].signature
                is_its_process = inside["pid"] == log.pid
                own = inside[is_its_process & (inside["signature"] == signature)]
                resets = inside[is_its_process & (inside["operation"] == "memset")]
                # NVIDIA does not promise records of launches that are made within a callback.
                recorded_s = (own["end_s"] - own["start_s"]).sum() * count / max(len(own), 1)
                replay = Replay(
                    start_s=start_ns / 1e9 - origin_s,
                    end_s=end_ns / 1e9 - origin_s,
                    launches=count,
                    busy_s=recorded_s or busy_ns / 1e9,
                    is_disturbed=len(own) + len(resets) < len(inside),
                )
                found[self._chosen[wish]] = {"replay": replay, "why_not_replayed": None}
        kinds = unreplayed(self._timeline)
        return [Kind.model_validate(dict(kind) | found.get(i, {})) for i, kind in enumerate(kinds)]

    def rests(self, launches: pd.DataFrame, origin_s: float) -> Iterator[Period]:
        """Yield the library's rests, except those in which another process used the GPU."""
        launches = launches[launches["gpu"] == self._timeline.gpu]
        for log in self._folder.logs():
            for start_s, end_s in ((a / 1e9, b / 1e9) for a, b in log.numbers("rest")):
                others = launches[launches["pid"] != log.pid]
                if not ((others["start_s"] < end_s) & (others["end_s"] > start_s)).any():
                    yield Period(start_s=start_s - origin_s, end_s=end_s - origin_s)


def unreplayed(timeline: LaunchTimeline) -> list[Kind]:
    """Return a timeline's kinds as they are before any replay."""
    worth, kinds = set(_worth_replaying(timeline.kinds)), [one.kind for one in timeline.kinds]
    return [
        kind.model_copy(update={"why_not_replayed": "not_reached" if index in worth else "small"})
        if kind.operation == "kernel"
        else kind
        for index, kind in enumerate(kinds)
    ]


def _worth_replaying(kinds: Sequence[FoundKind]) -> Iterator[int]:
    """Yield the indices of the kernels that hold nearly all of the kernels' time."""
    kernels = {i: one.kind for i, one in enumerate(kinds) if one.kind.operation == "kernel"}
    left_s = total_s = sum(kind.own_time_s for kind in kernels.values())
    for index, kind in kernels.items():
        if left_s > _LEFT_OUT_SHARE * total_s:
            yield index
        left_s -= kind.own_time_s

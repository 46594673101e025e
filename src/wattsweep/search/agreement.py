"""Checking the variants of a kernel that has no reference against one another."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from wattsweep.kernels.own import references

Values = NDArray[Any]
Voter = TypeVar("Voter", bound=Hashable)  # what names a variant

_MAJORITY, _MOST_VOTERS = 3, 7
_REMEDY = "If both are right, raise the kernel's `tolerance` or give it a `reference`."


class Output(NamedTuple):
    """An array that should get the same values from every variant that has it."""

    name: str
    elements: int
    inputs: str  # a hash that is the same for variants that start from the same values


def are_identical(one: Values, other: Values) -> bool:
    """Return whether two arrays have the same bits, which is quick to find out."""
    return np.array_equal(one.view(f"u{one.itemsize}"), other.view(f"u{other.itemsize}"))


class Vote(Generic[Voter]):
    """A vote among variants on the right values of one array."""

    def __init__(self, name: str, tolerance: float | None) -> None:
        self._name, self._tolerance = name, tolerance
        self._groups: list[tuple[Values, list[Voter]]] = []  # some values, and those who give them
        self.right: Values | None = None

    def add(self, voter: Voter, values: Values) -> None:
        """Count a variant's vote."""
        group = next((one for one in self._groups if not self.difference(values, one[0])), None)
        if group is None:
            self._groups.append(group := (values, []))
        group[1].append(voter)

    @property
    def has_enough_voters(self) -> bool:
        sizes = [len(members) for _, members in self._groups]
        return _MAJORITY in sizes or sum(sizes) == _MOST_VOTERS

    def close(self) -> dict[Voter, str]:
        """End the vote, and return why each loser is wrong. In a tie, all lose."""
        groups, self._groups = sorted(self._groups, key=lambda group: -len(group[1])), []
        if not groups:
            return {}
        (commonest, majority), *others = groups
        if others and len(others[0][1]) == len(majority):
            worst = self.difference(others[0][0], commonest)
            reason = f"the variants' outputs differ, and none has a majority: {worst}. {_REMEDY}"
            return {voter: reason for _, members in groups for voter in members}
        self.right = commonest
        return {voter: self.fault(values) for values, members in others for voter in members}

    def fault(self, values: Values) -> str:
        """Return why these values are not the right ones, or "" if they are."""
        assert self.right is not None
        worst = self.difference(values, self.right)
        return worst and f"its output differs from that of the other variants: {worst}. {_REMEDY}"

    def difference(self, found: Values, expected: Values) -> str:
        """Return the worst difference between two arrays in words, or "" if they agree."""
        if are_identical(found, expected):
            return ""
        check = references.compared(self._name, found, expected, self._tolerance)
        return "" if check.worst_error <= 1 else check.worst


class Agreement(Generic[Voter]):
    """Lets the first variants vote on each output, and holds all later ones to the result."""

    def __init__(self, tolerance: float | None) -> None:
        self._tolerance = tolerance
        self._votes: dict[Output, Vote[Voter]] = {}
        self.has_compared = False

    def judge(self, voter: Voter, outputs: Mapping[Output, Values]) -> dict[Voter, str]:
        """Take a variant's outputs. Return why it, or any earlier one, is now known to be wrong."""
        faults: dict[Voter, str] = {}
        for output, values in outputs.items():
            self.has_compared |= output in self._votes
            vote = self._votes.setdefault(output, Vote(output.name, self._tolerance))
            if vote.right is None:
                vote.add(voter, values)
                faults |= vote.close() if vote.has_enough_voters else {}
            elif fault := vote.fault(values):
                faults[voter] = fault
        return faults

    def knows(self, outputs: Iterable[Output]) -> bool:
        """Return whether the right values of all these outputs have been decided."""
        return all(one in self._votes and self._votes[one].right is not None for one in outputs)

    def close(self) -> dict[Voter, str]:
        """End the open votes, however few have voted, and return why each loser is wrong."""
        return {voter: why for vote in self._votes.values() for voter, why in vote.close().items()}

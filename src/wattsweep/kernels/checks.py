"""Holding a kernel's output against a reference that the host makes."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

_WINDOWS, _WINDOW_ELEMENTS = 16, 4096


class Inputs(Protocol):
    @property
    def errors_cancel(self) -> bool:
        """Whether signs and mantissas are random, so that a sum's rounding errors stay small."""

    def values_at(
        self, buffer: str, indices: NDArray[Any], dtype: np.dtype[Any]
    ) -> NDArray[np.float64]:
        """What the buffer starts out with at `indices`, widened to float64."""


class Subject(Protocol):
    """A problem on the device, after its run."""

    seed: int
    launches: int  # that have written to the arrays that `read` shows

    @property
    def inputs(self) -> Inputs: ...

    def read(self, buffer: str, first: int, elements: int) -> NDArray[Any]: ...

    def refill(self) -> None:
        """Put the starting values back."""

    def loop(self, passes: int) -> None: ...


@dataclass(frozen=True)
class Check:
    elements: int  # 0 without a reference
    worst_error: float  # in tolerances: up to 1 passes, and NaN does not
    values_lost: bool = False  # the run's launches drove them to zero, infinity or NaN
    worst: str = ""  # that element, in words

    @classmethod
    def of(cls, found: NDArray[Any], expected: NDArray[Any], tolerance: ArrayLike) -> "Check":
        errors = np.abs(found.astype(np.float64) - expected) / tolerance
        return cls(found.size, float(np.max(errors)))

    @classmethod
    def exact(cls, elements: int, is_right: object) -> "Check":
        return cls(elements, 0.0 if is_right else np.inf)


def spot_read(
    subject: Subject, buffer: str, elements: int
) -> tuple[NDArray[np.int64], NDArray[Any]]:
    """Indices and values: all of a small buffer; of a large one, both ends and a few stretches."""
    if elements <= _WINDOWS * _WINDOW_ELEMENTS:
        return np.arange(elements), subject.read(buffer, 0, elements)
    last = elements - _WINDOW_ELEMENTS
    between = np.random.default_rng([subject.seed, elements]).integers(last, size=_WINDOWS - 2)
    firsts = [0, *map(int, between), last]
    values = np.concatenate([subject.read(buffer, first, _WINDOW_ELEMENTS) for first in firsts])
    return np.add.outer(firsts, np.arange(_WINDOW_ELEMENTS)).ravel(), values


def rounding(dtype: np.dtype[Any], magnitude: NDArray[Any]) -> NDArray[np.float64]:
    """A tolerance of a few roundings."""
    limits = np.finfo(dtype)
    return np.asarray(2 * (float(limits.eps) * np.abs(magnitude) + float(limits.tiny)))

"""Spreads an analysis job over cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def mapped(work: Callable[[_Item], _Result], items: Sequence[_Item], workers: int) -> list[_Result]:
    """This process is one of the workers, which saves the memory of an idle one."""
    if (workers := min(workers, len(items))) < 2:
        return _each(work, items)
    with ProcessPoolExecutor(workers - 1) as pool:
        others = [pool.submit(_each, work, items[i::workers]) for i in range(1, workers)]
        shares = [_each(work, items[::workers]), *(other.result() for other in others)]
    return [shares[i % workers][i // workers] for i in range(len(items))]


def _each(work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    return list(map(work, items))

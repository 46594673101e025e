"""Compiling a job's variants ahead of its first run, so that no compiler works beside a run."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from wattsweep.axes import Configuration
from wattsweep.errors import WattsweepError
from wattsweep.frameworks.base import CompileError, Framework
from wattsweep.kernels.base import Kernel
from wattsweep.measurement import deadline
from wattsweep.measurement.kernel_runs.workload import BuiltKernel


def precompile(
    framework: Framework, kernel: Kernel, cases: Iterable[tuple[Configuration, int]], threads: int
) -> None:
    """Compile the source of each configuration and size, up to `threads` at once.

    One that does not compile is left to fail in its own run, which then says why.
    """
    sources: dict[str | None, None] = {}
    for configuration, size in cases:
        with suppress(WattsweepError):
            sources[BuiltKernel(framework, configuration, kernel).source(size)] = None

    def attempt(source: str) -> None:
        with suppress(CompileError):
            framework.precompile(source)

    with _without_stderr(), ThreadPoolExecutor(threads) as pool:
        for _ in pool.map(attempt, filter(None, sources)):
            deadline.renew()


@contextmanager
def _without_stderr() -> Iterator[None]:
    """Discard what compilers write to stderr, which would end up in another variant's failure."""
    kept = os.dup(2)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)

"""Tiled Cholesky factorisations in f64, traced task by task: potrf, trsm, syrk and gemm.

Least squares can tell task types apart only if their mix changes from one sensor update to the
next. So each pass factorises a batch of matrices side by side, with its own size and loop order.
"""

import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

Place = tuple[int, int]
Step = tuple[str, Place, *tuple[Place, ...]]  # the task, the tile written, the tiles read

DEFAULT_TILE = {"gpu": 2048, "cpu": 192}
DISTINCT_TILES = 7  # below the diagonal
TOLERANCE = 1e-11


def right_looking(tiles: int) -> Iterator[Step]:
    for k in range(tiles):
        yield "potrf", (k, k)
        yield from (("trsm", (i, k), (k, k)) for i in range(k + 1, tiles))
        yield from (("syrk", (i, i), (i, k)) for i in range(k + 1, tiles))
        for i in range(k + 1, tiles):
            yield from (("gemm", (i, j), (i, k), (j, k)) for j in range(k + 1, i))


def left_looking(tiles: int) -> Iterator[Step]:
    for k in range(tiles):
        yield from (("syrk", (k, k), (k, j)) for j in range(k))
        yield "potrf", (k, k)
        for i in range(k + 1, tiles):
            yield from (("gemm", (i, k), (i, j), (k, j)) for j in range(k))
        yield from (("trsm", (i, k), (k, k)) for i in range(k + 1, tiles))


class Cpu:
    """SciPy's BLAS and LAPACK, in place on column-major tiles."""

    def __init__(self, side: int) -> None:
        from scipy.linalg import blas, lapack

        self.xp, self.blas, self.lapack = np, blas, lapack

    def potrf(self, a: Any) -> None:
        self.lapack.dpotrf(a, lower=1, clean=0, overwrite_a=1)

    def trsm(self, b: Any, a: Any) -> None:
        self.blas.dtrsm(1.0, a, b, side=1, lower=1, trans_a=1, overwrite_b=1)

    def syrk(self, c: Any, a: Any) -> None:
        self.blas.dsyrk(-1.0, a, 1.0, c, lower=1, overwrite_c=1)

    def gemm(self, c: Any, a: Any, b: Any) -> None:
        self.blas.dgemm(-1.0, a, b, 1.0, c, trans_b=1, overwrite_c=1)

    def wait(self) -> None:
        pass


class Gpu:
    """cuBLAS and cuSOLVER. CuPy's own functions would copy the tiles and wait."""

    LOWER, RIGHT, PLAIN, TRANSPOSED, NON_UNIT = 0, 1, 0, 1, 0

    def __init__(self, side: int) -> None:
        import cupy
        from cupy.cuda import device
        from cupy_backends.cuda.libs import cublas, cusolver

        self.xp, self.n, self.cublas, self.cusolver = cupy, side, cublas, cusolver
        self.blas, self.solver = device.get_cublas_handle(), device.get_cusolver_handle()
        self.factors = np.array([1.0, -1.0])
        self.one, self.minus_one = self.factors.ctypes.data, self.factors[1:].ctypes.data
        self.status = cupy.zeros(1, np.int32)
        size = cusolver.dpotrf_bufferSize(self.solver, self.LOWER, side, 0, side)
        self.scratch = cupy.empty(size)

    def potrf(self, a: Any) -> None:
        scratch = (self.scratch.data.ptr, self.scratch.size, self.status.data.ptr)
        self.cusolver.dpotrf(self.solver, self.LOWER, self.n, *self.held(a), *scratch)

    def trsm(self, b: Any, a: Any) -> None:
        modes = (self.RIGHT, self.LOWER, self.TRANSPOSED, self.NON_UNIT, self.n, self.n)
        self.cublas.dtrsm(self.blas, *modes, self.one, *self.held(a), *self.held(b))

    def syrk(self, c: Any, a: Any) -> None:
        modes = (self.LOWER, self.PLAIN, self.n, self.n, self.minus_one)
        self.cublas.dsyrk(self.blas, *modes, *self.held(a), self.one, *self.held(c))

    def gemm(self, c: Any, a: Any, b: Any) -> None:
        modes = (self.PLAIN, self.TRANSPOSED, self.n, self.n, self.n, self.minus_one)
        self.cublas.dgemm(self.blas, *modes, *self.held(a), *self.held(b), self.one, *self.held(c))

    def held(self, tile: Any) -> tuple[int, int]:
        return tile.data.ptr, self.n

    def wait(self) -> None:
        self.xp.cuda.get_current_stream().synchronize()


class Batch:
    """Copies of a positive definite matrix's lower tiles, which are factorised in place."""

    def __init__(self, library: Cpu | Gpu, side: int, tiles: int, pool: int, seed: int) -> None:
        self.library, self.side, self.tiles = library, side, 0
        xp = library.xp
        generator = xp.random.default_rng(seed)
        square, *below = (generator.random((side, side)) - 0.5 for _ in range(1 + DISTINCT_TILES))
        diagonal = (square + square.T) / 2 + tiles * side**0.5 * xp.eye(side)
        self.diagonal, *self.below = (xp.asfortranarray(tile) for tile in (diagonal, *below))
        self.pool = [self.diagonal.copy(order="F") for _ in range(pool)]
        self.matrices: list[dict[Place, Any]] = []

    def original(self, i: int, j: int) -> Any:
        return self.diagonal if i == j else self.below[(3 * i + j) % DISTINCT_TILES]

    def lay_out(self, tiles: int) -> None:
        """As many matrices as the pool holds."""
        places = [(i, j) for i in range(tiles) for j in range(i + 1)]
        self.tiles, starts = tiles, range(0, len(self.pool) - len(places) + 1, len(places))
        self.matrices = [dict(zip(places, self.pool[at:], strict=False)) for at in starts]

    def apply(self, matrix: dict[Place, Any], task: str, written: Place, *read: Place) -> None:
        if task == "copy":
            self.library.xp.copyto(matrix[written], self.original(*written))
        else:
            getattr(self.library, task)(matrix[written], *(matrix[place] for place in read))

    def factorise(self, trace: Any, tiles: int, order: Callable[[int], Iterator[Step]]) -> None:
        self.lay_out(tiles)
        for step in [*(("copy", place) for place in self.matrices[0]), *order(tiles)]:
            for matrix in self.matrices:
                with trace.task(step[0]):
                    self.apply(matrix, *step)

    def is_right(self) -> bool:
        """Whether L Lᵀ x = A x for a random x and each matrix, by plain products."""
        xp = self.library.xp
        x = xp.random.default_rng(0).random((self.tiles, self.side))
        for matrix in self.matrices:
            expected, half, found = (xp.zeros_like(x) for _ in range(3))
            factor = {(i, j): xp.tril(t) if i == j else t for (i, j), t in matrix.items()}
            for i, j in factor:
                expected[i] += self.original(i, j) @ x[j]
                expected[j] += self.original(i, j).T @ x[i] * (i != j)
                half[j] += factor[i, j].T @ x[i]
            for i, j in factor:
                found[i] += factor[i, j] @ half[j]
            if not abs(found - expected).max() <= TOLERANCE * abs(expected).max():
                return False
        return True


def run_alone(trace: Any, batch: Batch, duration_s: float) -> None:
    """Each type by itself. potrf and trsm would wear out their tile, so they get a fresh one."""
    batch.lay_out(3)
    loops: dict[str, list[Step]] = {
        "copy": [("copy", (2, 1))],
        "potrf": [("copy", (0, 0)), ("potrf", (0, 0))],
        "trsm": [("copy", (1, 0)), ("trsm", (1, 0), (0, 0))],
        "syrk": [("syrk", (1, 1), (1, 0))],
        "gemm": [("gemm", (2, 1), (2, 0), (1, 0))],
    }

    def call(steps: list[Step]) -> None:
        for step in steps:
            batch.apply(batch.matrices[0], *step)

    for task, steps in loops.items():
        trace.alone(task, partial(call, steps), duration_s=duration_s)


def cholesky(
    device: str,
    seed: int,
    repeat: int,
    duration_s: float = 10,
    alone_s: float = 1.5,
    tile: int | None = None,
    tiles: int = 10,
    pool: int = 600,
) -> tuple[Callable[[Any], None], Callable[[], bool]]:
    """Returns the program and its check. Each repeat takes other passes."""
    if tiles < 3 or pool < tiles * (tiles + 1) // 2:
        raise ValueError("tiles must be 3 or more, and pool at least tiles * (tiles + 1) / 2")
    side = tile or DEFAULT_TILE[device]
    library = Gpu(side) if device == "gpu" else Cpu(side)
    batch = Batch(library, side, tiles, pool, seed)
    batch.lay_out(3)
    for step in [*(("copy", place) for place in batch.matrices[0]), *right_looking(3)]:
        batch.apply(batch.matrices[0], *step)  # the libraries load their kernels
    library.wait()

    def run(trace: Any) -> None:
        if alone_s:
            run_alone(trace, batch, alone_s)
        chance, end_s = random.Random(f"{seed}/{repeat}"), time.monotonic() + duration_s
        orders = [left_looking, right_looking]
        while time.monotonic() < end_s:
            batch.factorise(trace, round(2 * (tiles / 2) ** chance.random()), chance.choice(orders))
        batch.factorise(trace, tiles, chance.choice(orders))

    return run, batch.is_right

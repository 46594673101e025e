"""Tiled Cholesky factorisations in f64, traced task by task: potrf, trsm, syrk and gemm.

Least squares can tell task types apart only if their mix changes from one sensor update to the
next. So the program moves through phases, each with its own number of tiles and loop order.
"""

import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

Step = tuple[str, tuple[int, int], list[tuple[int, int]]]  # task, the tile written, the tiles read

DEFAULT_TILES = {"gpu": (2048, 20), "cpu": (192, 12)}  # a tile's side, and the most along a side
PHASE_S = (0.15, 0.45)
TOLERANCE = 1e-11


def right_looking(tiles: int) -> Iterator[Step]:
    for k in range(tiles):
        yield "potrf", (k, k), []
        yield from (("trsm", (i, k), [(k, k)]) for i in range(k + 1, tiles))
        yield from (("syrk", (i, i), [(i, k)]) for i in range(k + 1, tiles))
        for i in range(k + 1, tiles):
            yield from (("gemm", (i, j), [(i, k), (j, k)]) for j in range(k + 1, i))


def left_looking(tiles: int) -> Iterator[Step]:
    for k in range(tiles):
        yield from (("syrk", (k, k), [(k, j)]) for j in range(k))
        yield "potrf", (k, k), []
        for i in range(k + 1, tiles):
            yield from (("gemm", (i, k), [(i, j), (k, j)]) for j in range(k))
        yield from (("trsm", (i, k), [(k, k)]) for i in range(k + 1, tiles))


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


class Matrix:
    """The lower tiles of a positive definite matrix, and a copy that is factorised in place."""

    def __init__(self, library: Cpu | Gpu, side: int, tiles: int, seed: int) -> None:
        self.library, self.side, self.factorised = library, side, 0
        xp = library.xp
        generator = xp.random.default_rng(seed)
        self.original = {}
        for i, j in self.places(tiles):
            tile = generator.random((side, side)) - 0.5
            if i == j:
                tile = (tile + tile.T) / 2 + (side * tiles) ** 0.5 * 2 * xp.eye(side)
            self.original[i, j] = xp.asfortranarray(tile)
        self.work = {place: tile.copy(order="F") for place, tile in self.original.items()}

    @staticmethod
    def places(tiles: int) -> list[tuple[int, int]]:
        return [(i, j) for i in range(tiles) for j in range(i + 1)]

    def reset(self, place: tuple[int, int]) -> None:
        self.library.xp.copyto(self.work[place], self.original[place])

    def apply(self, task: str, written: tuple[int, int], read: list[tuple[int, int]]) -> None:
        getattr(self.library, task)(self.work[written], *(self.work[place] for place in read))

    def factorise(self, trace: Any, tiles: int, order: Callable[[int], Iterator[Step]]) -> None:
        for place in self.places(tiles):
            with trace.task("copy"):
                self.reset(place)
        for task, written, read in order(tiles):
            with trace.task(task):
                self.apply(task, written, read)
        self.factorised = tiles

    def is_right(self) -> bool:
        """Whether L Lᵀ x = A x for a random x, by plain matrix products."""
        xp, tiles = self.library.xp, self.factorised
        x = xp.random.default_rng(0).random((tiles, self.side))
        expected, half, found = (xp.zeros_like(x) for _ in range(3))
        factor = {p: xp.tril(t) if p[0] == p[1] else t for p, t in self.work.items()}
        for i, j in self.places(tiles):
            expected[i] += self.original[i, j] @ x[j]
            expected[j] += self.original[i, j].T @ x[i] * (i != j)
            half[j] += factor[i, j].T @ x[i]
        for i, j in self.places(tiles):
            found[i] += factor[i, j] @ half[j]
        return bool(tiles and abs(found - expected).max() <= TOLERANCE * abs(expected).max())


def run_alone(trace: Any, matrix: Matrix, duration_s: float) -> None:
    """Each type by itself. potrf and trsm would wear out their tile, so they get a fresh one."""

    def afresh(task: str, written: tuple[int, int], read: list[tuple[int, int]]) -> None:
        matrix.reset(written)
        matrix.apply(task, written, read)

    loops = {
        "copy": partial(matrix.reset, (2, 1)),
        "potrf": partial(afresh, "potrf", (0, 0), []),
        "trsm": partial(afresh, "trsm", (1, 0), [(0, 0)]),
        "syrk": partial(matrix.apply, "syrk", (1, 1), [(1, 0)]),
        "gemm": partial(matrix.apply, "gemm", (2, 1), [(2, 0), (1, 0)]),
    }
    for task, loop in loops.items():
        trace.alone(task, loop, duration_s=duration_s)


def cholesky(
    device: str,
    seed: int,
    repeat: int,
    duration_s: float = 10,
    alone_s: float = 1.5,
    tile: int | None = None,
    tiles: int | None = None,
) -> tuple[Callable[[Any], None], Callable[[], bool]]:
    """Returns the program and its check. Each repeat takes its phases in another order."""
    side, most = tile or DEFAULT_TILES[device][0], tiles or DEFAULT_TILES[device][1]
    if most < 3:
        raise ValueError(f"tiles is {most}, and a gemm needs 3")
    library = Gpu(side) if device == "gpu" else Cpu(side)
    matrix = Matrix(library, side, most, seed)
    for step in right_looking(3):  # the libraries load their kernels
        matrix.apply(*step)
    library.wait()

    def run(trace: Any) -> None:
        if alone_s:
            run_alone(trace, matrix, alone_s)
        chance, end_s = random.Random(f"{seed}/{repeat}"), time.monotonic() + duration_s
        while time.monotonic() < end_s:
            count = round(most ** chance.random())
            order = chance.choice([left_looking, right_looking])
            phase_end_s = time.monotonic() + chance.uniform(*PHASE_S)
            while time.monotonic() < phase_end_s:
                matrix.factorise(trace, count, order)
        matrix.factorise(trace, most, chance.choice([left_looking, right_looking]))

    return run, matrix.is_right

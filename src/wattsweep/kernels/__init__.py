"""Kernels: sources, inputs and references."""

from wattsweep.kernels.base import Kernel
from wattsweep.kernels.gemm import Gemm

KERNELS: dict[str, Kernel] = {
    kernel.name: kernel
    for kernel in (Gemm("gemm_naive", tiled=False), Gemm("gemm_shared", tiled=True))
}

"""Kernels: sources, inputs and references."""

from wattsweep.kernels.base import Kernel
from wattsweep.kernels.copies import DeviceCopy, Transfer
from wattsweep.kernels.gemm import Gemm, LibraryGemm
from wattsweep.kernels.sorting import BitonicSort
from wattsweep.kernels.streaming import HostIncrement, RowScale, StreamIncrement, VectorAdd

KERNELS: dict[str, Kernel] = {
    kernel.name: kernel
    for kernel in (
        Gemm("gemm_naive", tiled=False),
        Gemm("gemm_shared", tiled=True),
        LibraryGemm("gemm_blas"),
        BitonicSort("bitonic_sort"),
        VectorAdd("vector_add"),
        StreamIncrement("stream_increment"),
        HostIncrement("host_increment"),
        RowScale("row_scale"),
        Transfer("transfer"),
        DeviceCopy("device_copy"),
    )
}

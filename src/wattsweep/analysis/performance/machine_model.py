"""The first-order model of a node: peak rates, an offloaded GEMM, and Little's law.

A GEMM runs at peak, shared evenly among the GPUs, and its transfers overlap with nothing.
"""

import math
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt

from wattsweep.analysis.performance import peaks
from wattsweep.devices import Chip

_WORD_BYTES = {"f64": 8, "f32": 4}
_MATRICES_MOVED = 3  # two to the GPU, and one back


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Processor(_Part):
    """`count` identical CPUs or GPUs. Every other field describes one of them."""

    count: PositiveInt = 1
    cores: PositiveInt  # per processor; on a GPU, multiprocessors or compute units
    instructions_per_cycle: PositiveFloat = 1
    flops_per_lane: PositiveFloat = 2  # 2 with fused multiply-add
    lanes_f64: PositiveFloat
    lanes_f32: PositiveFloat | None = None
    clock_ghz: PositiveFloat
    memory_gb_per_s: PositiveFloat | None = None
    memory_latency_cycles: PositiveFloat | None = None

    @classmethod
    def of(cls, chip: Chip | None) -> Self | None:
        """Return the processor that a chip is, or None if the chip or its rates are unknown."""
        if chip is None or math.isnan(peaks.gflop_per_s(chip, "f64")):
            return None
        memory_gb_per_s = peaks.memory_gb_per_s(chip)
        return cls(
            cores=chip.units,
            lanes_f64=peaks.fmas_per_cycle(chip, "f64"),
            lanes_f32=peaks.fmas_per_cycle(chip, "f32"),
            clock_ghz=chip.clock_mhz / 1e3,
            memory_gb_per_s=None if math.isnan(memory_gb_per_s) else memory_gb_per_s,
        )

    def gflop_per_s(self, precision: str) -> float:
        """Return the peak GFLOP/s of one processor, or NaN if its f32 lanes are unknown."""
        lanes = {"f64": self.lanes_f64, "f32": self.lanes_f32 or math.nan}[precision]
        return (
            self.cores * self.instructions_per_cycle * self.flops_per_lane * lanes * self.clock_ghz
        )


class Link(_Part):
    """`count` identical links between the host and the GPUs."""

    count: PositiveInt = 1
    gb_per_s: PositiveFloat  # per link, in one direction


class Machine(_Part):
    """A node as `wattsweep model` sees it. A part that is not described is None."""

    name: str
    cpu: Processor | None = None
    gpu: Processor | None = None
    link: Link | None = None


def predict(machine: Machine, size: int, precision: str, thread_bytes: float) -> dict[str, Any]:
    """Return the model's figures for a GEMM of `size` by `size` matrices on this machine.

    `thread_bytes` is what one thread keeps in flight, for Little's law. A figure that the machine's
    description leaves open is NaN.
    """
    cpu, gpu, link = machine.cpu, machine.gpu, machine.link
    cpu_gflop_per_s, gpus_gflop_per_s = (
        processor.count * processor.gflop_per_s(precision) if processor else math.nan
        for processor in (cpu, gpu)
    )
    link_gb_per_s = link.count * link.gb_per_s if link else math.nan
    gflop, moved_gb = 2 * size**3 / 1e9, _MATRICES_MOVED * size**2 * _WORD_BYTES[precision] / 1e9
    cpu_s, gpus_s = gflop / cpu_gflop_per_s, gflop / gpus_gflop_per_s
    transfer_s = moved_gb / link_gb_per_s
    in_flight_bytes = threads = break_even_size = math.nan
    if gpu and gpu.memory_latency_cycles and gpu.memory_gb_per_s:
        in_flight_bytes = gpu.memory_latency_cycles / gpu.clock_ghz * gpu.memory_gb_per_s
        threads = round(in_flight_bytes / thread_bytes)
    if link and cpu_s > gpus_s:  # what the GPUs save grows with n^3, and the transfer with n^2
        break_even_size = math.ceil(round(size * transfer_s / (cpu_s - gpus_s), 6))
    return {
        "machine": machine.model_dump(),
        "size": size,
        "precision": precision,
        "cpu_gflop_per_s": cpu_gflop_per_s,
        "gpu_gflop_per_s": gpu.gflop_per_s(precision) if gpu else math.nan,
        "all_gpus_gflop_per_s": gpus_gflop_per_s,
        "cpu_time_s": cpu_s,
        "gpu_time_s": gpus_s,
        "transfer_time_s": transfer_s,
        "offload_time_s": gpus_s + transfer_s,
        "speedup": cpu_s / (gpus_s + transfer_s),
        "break_even_size": break_even_size,
        "bytes_in_flight": in_flight_bytes,
        "bytes_per_thread": thread_bytes,
        "threads": threads,
    }

"""Memory copies, made by the framework's own copy call. Their size is in bytes."""

from typing import cast

import numpy as np

from wattsweep.axes import NONE, Configuration, split_parameters
from wattsweep.errors import unknown
from wattsweep.kernels.base import DTYPES, DeviceKernel, Work, source_text
from wattsweep.kernels.checks import Check, Subject, spot_read
from wattsweep.kernels.problems import Array, Copy, Place, Problem

_BYTE = DTYPES["u8"]
_ALIASES = {"h2d": "to_device", "host_to_device": "to_device"}
_ALIASES |= {"d2h": "to_host", "device_to_host": "to_host"}


class DeviceCopy(DeviceKernel):
    """A copy within device memory, which shows the bandwidth that a streaming kernel can reach."""

    dimensions = 3  # so that no block size is refused
    has_occupancy = False

    def __init__(self, name: str) -> None:
        super().__init__(name, gpu_sizes=(2**20, 2**24, 2**28), cpu_sizes=(2**16, 2**20, 2**24))

    @property
    def fixed(self) -> dict[str, str]:
        return {"precision": "u8", "sync": "none", "block_size": NONE}

    def definition(self) -> dict[str, object]:
        return {"words": source_text("fill_words")}

    def problem(self, configuration: Configuration, size: int) -> Problem:
        return Problem(
            arrays=dict.fromkeys("ab", Array(size, _BYTE)),
            operation=Copy("a", "b"),
            strided=("a", "b"),
        )

    def work(self, configuration: Configuration, size: int) -> Work:
        return Work(moved_bytes=2 * size)

    def check(self, configuration: Configuration, size: int, subject: Subject) -> Check:
        indices, actual = spot_read(subject, "b", size)
        expected = subject.inputs.values_at("a", indices, _BYTE)
        return Check.exact(actual.size, np.array_equal(actual, expected))


class Transfer(DeviceCopy):
    """A copy between host and device, in either direction, with pinned or pageable memory."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.parameters = {
            "direction": ("to_device", "to_host"),
            "host_memory": ("pinned", "pageable"),
        }

    @property
    def fixed(self) -> dict[str, str]:
        return super().fixed | {"input_sets": "1"}

    def parameter_value(self, name: str, text: str) -> str:
        folded = text.casefold().replace("-", "_")
        if (value := _ALIASES.get(folded, folded)) not in self.parameters[name]:
            raise ValueError(unknown(name, text, self.parameters[name]))
        return value

    def problem(self, configuration: Configuration, size: int) -> Problem:
        parameters = split_parameters(configuration.parameters)
        host = Array(elements=size, dtype=_BYTE, place=cast(Place, parameters["host_memory"]))
        device = Array(size, _BYTE)
        a, b = (host, device) if parameters["direction"] == "to_device" else (device, host)
        return Problem(arrays={"a": a, "b": b}, operation=Copy("a", "b"), strided=())

    def work(self, configuration: Configuration, size: int) -> Work:
        return Work(moved_bytes=size, crosses_link=True)

"""The stream that somebody else's code queues its work on."""

import sys
from typing import Any

from wattsweep.errors import WattsweepError


def handle_of(stream: Any) -> int:
    """Of a CuPy or PyTorch stream, or of a raw one."""
    handle = getattr(stream, "ptr", getattr(stream, "cuda_stream", stream))
    if not isinstance(handle, int):
        raise WattsweepError(
            f"stream is a {type(stream).__name__}. Pass a CuPy or PyTorch stream, or its handle as "
            "a number."
        )
    return handle


def current(device: int) -> int:
    """CuPy's or PyTorch's, where the program has imported one and chosen a stream."""
    cupy, torch = sys.modules.get("cupy"), sys.modules.get("torch")
    if cupy and (handle := handle_of(cupy.cuda.get_current_stream(device))):
        return handle
    if torch and torch.cuda.is_initialized():
        return handle_of(torch.cuda.current_stream(device))
    return 0

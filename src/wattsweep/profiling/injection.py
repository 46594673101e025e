"""Finding CUPTI, and building the library that CUDA's driver and NVTX load into the program."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import resources
from pathlib import Path

from wattsweep.errors import WattsweepError
from wattsweep.frameworks import native
from wattsweep.frameworks.toolkits import CUDA_USUAL_ROOT, CUDA_VARIABLES, named_folders

_PARTS = (
    *("vendor", "output", "timeline", "ranges"),
    *("host_memory", "replay", "launches", "graphs", "injection"),
)
_HOOKS = ("CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH")
_OLDEST_CUDA = 12


def source() -> str:
    """Return the library's C text. Each of its parts builds on those before it."""
    folder = resources.files(__package__) / "library"
    return "".join((folder / f"{part}.c").read_text(encoding="utf-8") for part in _PARTS)


@contextmanager
def injecting(cuda_major: int) -> Iterator[dict[str, str]]:
    """Yield an environment whose CUDA programs load the library, given the driver's CUDA."""
    for hook in filter(os.environ.get, _HOOKS):
        raise WattsweepError(
            f"{hook} is set, so another profiler is at work, and CUPTI serves only one. Run "
            "wattsweep outside nsys and ncu, or unset that variable."
        )
    cupti = _find_cupti(cuda_major)
    with ExitStack() as stack:
        try:
            library = stack.enter_context(native.built(source()))
        except native.NoCompiler:
            raise WattsweepError(
                "no C compiler here builds the profiler's library. Install gcc, or set CC."
            ) from None
        yield os.environ | dict.fromkeys(_HOOKS, str(library)) | {"WATTSWEEP_CUPTI": str(cupti)}


def _find_cupti(cuda_major: int) -> Path:
    """Return the newest CUPTI that the driver can serve: that of a wheel, or else a toolkit's."""
    toolkit_roots = [*named_folders(CUDA_VARIABLES), Path(CUDA_USUAL_ROOT)]
    for major in range(cuda_major, _OLDEST_CUDA - 1, -1):
        wheels = (f"nvidia/cu{major}/lib", "nvidia/cuda_cupti/lib")
        folders = [Path(root, inside) for root in sys.path for inside in wheels]
        folders += [Path(sys.prefix, "lib")]  # conda's
        folders += [root / one for root in toolkit_roots for one in ("extras/CUPTI/lib64", "lib64")]
        for folder in folders:
            if (path := folder / f"libcupti.so.{major}").exists():
                return path.absolute()
    if cuda_major < _OLDEST_CUDA:
        raise WattsweepError(
            f"this driver serves CUDA {cuda_major}, and profiling needs {_OLDEST_CUDA} or later. "
            "Upgrade the driver, or measure the whole program with `wattsweep exec`."
        )
    raise WattsweepError(
        f"CUPTI for CUDA {cuda_major} was not found. Install wattsweep with its extra "
        f"`cuda{cuda_major}`, or set CUDA_PATH to a toolkit."
    )

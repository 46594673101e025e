"""Finds the tools and libraries of an installed CUDA or ROCm toolkit."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

CUDA_VARIABLES, CUDA_USUAL_ROOT = ("CUDA_PATH", "CUDA_HOME"), "/usr/local/cuda"
ROCM_VARIABLES, ROCM_USUAL_ROOT = ("HIP_PATH", "ROCM_PATH"), "/opt/rocm"


def find_executable(name: str, variables: Sequence[str], usual_root: str) -> Path | None:
    """Return the path of an executable, or None.

    It is looked for under the roots that the environment `variables` name, then on the PATH, then
    under `usual_root`.
    """
    folders = [str(root / "bin") for root in named_folders(variables)]
    search = os.pathsep.join([*folders, os.environ.get("PATH", ""), f"{usual_root}/bin"])
    path = shutil.which(name, path=search)
    return Path(path).absolute() if path else None


def named_folders(variables: Sequence[str]) -> list[Path]:
    """Return the folders that these environment variables name, skipping unset and empty ones."""
    return [Path(os.environ[name]).absolute() for name in variables if os.environ.get(name)]


def rocm_roots() -> list[Path]:
    """Return the folders where ROCm may be installed, in the order to search them."""
    return [*named_folders(ROCM_VARIABLES), Path(ROCM_USUAL_ROOT)]

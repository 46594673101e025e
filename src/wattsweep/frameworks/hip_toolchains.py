"""HIP's compilers: hipcc for AMD, and nvcc with HIP's headers for NVIDIA."""

import ctypes
import os
import platform
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from wattsweep.frameworks import builds, cuda, cuda_driver, modules, native
from wattsweep.frameworks.base import CompileError
from wattsweep.frameworks.toolkits import (
    CUDA_USUAL_ROOT,
    CUDA_VARIABLES,
    ROCM_USUAL_ROOT,
    ROCM_VARIABLES,
    find_executable,
    rocm_roots,
)
from wattsweep.kernels.directives import Directives, function_name

PRELUDE = "#include <hip/hip_runtime.h>\n" + cuda.PRELUDE

_AMD_IEEE_OPTIONS = (
    *("-O3", "-fno-gpu-flush-denormals-to-zero"),
    *("-fhip-fp32-correctly-rounded-divide-sqrt", "-ffp-contract=fast"),
)
_NVIDIA_HEADERS = "hip/nvidia_detail"
# CUDA's headers of 16-bit floats in AMD's terms, so that one .cu file serves both.
_AMD_HEADERS = {
    "cuda_fp16.h": "#include <hip/hip_fp16.h>\n",
    "cuda_bf16.h": """\
#pragma once
#if __has_include(<hip/hip_bf16.h>)
#include <hip/hip_bf16.h>
typedef __hip_bfloat16 __nv_bfloat16, nv_bfloat16;
typedef __hip_bfloat162 __nv_bfloat162, nv_bfloat162;
#else
#include <hip/hip_bfloat16.h>
typedef hip_bfloat16 __nv_bfloat16, nv_bfloat16;
#endif
""",
}


@dataclass(frozen=True)
class Toolchain:
    """An installed HIP compiler for one vendor's GPUs."""

    vendor: str
    compiler: Path
    headers: Path | None = None  # HIP's include folder, for nvcc; hipcc finds its own

    def kernel_options(self, architecture: str, own: Sequence[str] = ()) -> tuple[str, ...]:
        """Return the options for a kernel, of which a user's `own` take precedence."""
        if self.vendor == "amd":  # the later of two options counts
            return (f"--offload-arch={architecture}", *_AMD_IEEE_OPTIONS, *own)
        return cuda.overridden((f"-arch={architecture}", *cuda.IEEE_OPTIONS), own)

    def kernel(self, source: str, architecture: str) -> bytes:
        """Compile a source, and return the machine code that hipModuleLoadData takes."""
        mode, directives = "--genco" if self.vendor == "amd" else "-cubin", Directives.of(source)
        options = (mode, *self.kernel_options(architecture, directives.options))
        if directives.instance:  # a use on the host has the compiler make it for the device
            source += f"void *wattsweep_instance() {{ return (void *){directives.instance}; }}\n"
        with self._built(".bin", PRELUDE + source, options) as path:
            return path.read_bytes()

    def runtime(self) -> ctypes.CDLL:
        """Build and load loops/hip.cpp, with the launch loops that HIP shares with CUDA."""
        source = f'{native.source("hip.cpp")}\nextern "C" {{\n{native.source("cuda.c")}}}\n'
        relocatable = "-fPIC" if self.vendor == "amd" else "--compiler-options=-fPIC"
        with self._built(".so", source, ("-O2", "-shared", relocatable)) as path:
            return ctypes.CDLL(str(path))

    def _built(
        self, suffix: str, source: str, options: Sequence[str]
    ) -> AbstractContextManager[Path]:
        command = [str(self.compiler), *options]
        parts = [self.compiler]
        if self.headers:
            command += ["-w", "-D__HIP_PLATFORM_NVIDIA__", "-I", "headers"]
            parts.append(self.headers / _NVIDIA_HEADERS)
        needed = {name: text for name, text in _AMD_HEADERS.items() if name in source}
        headers = needed if self.vendor == "amd" else {}
        command += ["-I."] if headers else []

        def build(path: Path) -> None:
            # Both compilers pass their arguments through a shell, so they get only plain names.
            with tempfile.TemporaryDirectory() as folder:
                for name, text in {"source.cu": source, **headers}.items():
                    Path(folder, name).write_text(text, encoding="utf-8")
                if self.headers:
                    Path(folder, "headers").mkdir()
                    Path(folder, "headers", "hip").symlink_to(self.headers / "hip")
                self._run([*command, "source.cu", "-o", "built"], folder)
                shutil.copyfile(Path(folder, "built"), path)

        releases = [(str(part.resolve()), part.stat().st_mtime_ns) for part in parts]
        return builds.cached(suffix, (source, command, releases, platform.machine()), build)

    def _run(self, command: list[str], folder: str) -> None:
        ended = subprocess.run(
            command,
            cwd=folder,
            env=os.environ | {"HIP_PLATFORM": self.vendor},
            capture_output=True,
            text=True,
            errors="replace",
        )
        if ended.returncode:
            lines = (ended.stderr or ended.stdout).strip().splitlines()
            raise CompileError("\n".join([f"{self.compiler} says:", *lines]))


def instance_symbol(source: str, image: bytes) -> str | None:
    """Return the symbol of the template's instance that a source asks for, if it asks for one."""
    if (instance := Directives.of(source).instance) is None:
        return None
    if len(symbols := modules.instance_symbols(image, function_name(instance))) != 1:
        raise CompileError(
            f"HIP cannot tell which of {len(symbols)} compiled instances is {instance}. Remove the "
            "file's own uses and specialisations of that template, or use `framework: cuda`."
        )
    return symbols[0]


def for_this_machine() -> Iterator[Toolchain]:
    """Yield the toolchains that are installed and have a driver. HIP_PLATFORM selects one."""
    chosen = os.environ.get("HIP_PLATFORM")
    if (chosen == "amd" or (not chosen and Path("/dev/kfd").exists())) and (toolchain := amd()):
        yield toolchain
    if chosen != "amd" and (toolchain := nvidia()) and _load_cuda_driver():
        yield toolchain


def amd() -> Toolchain | None:
    """Return the toolchain for AMD GPUs, or None if there is no hipcc."""
    hipcc = find_executable("hipcc", ROCM_VARIABLES, ROCM_USUAL_ROOT)
    return Toolchain("amd", hipcc) if hipcc else None


def nvidia() -> Toolchain | None:
    """Return the toolchain for NVIDIA GPUs, or None if nvcc or HIP's headers for it are missing."""
    nvcc = find_executable("nvcc", CUDA_VARIABLES, CUDA_USUAL_ROOT)
    roots = [*rocm_roots(), Path("/usr")]
    if hipcc := shutil.which("hipcc"):
        roots.insert(-2, Path(hipcc).resolve().parents[1])
    headers = next(
        (r / "include" for r in roots if (r / "include" / _NVIDIA_HEADERS).is_dir()), None
    )
    return Toolchain(vendor="nvidia", compiler=nvcc, headers=headers) if nvcc and headers else None


def _load_cuda_driver() -> bool:
    """Load the CUDA driver with global symbols, and return whether that worked.

    The library from `Toolchain.runtime` needs those symbols. It is not linked to the driver, since
    many toolkits lack the driver's stub.
    """
    try:
        ctypes.CDLL(cuda_driver.LIBRARY, ctypes.RTLD_GLOBAL)
    except OSError:
        return False
    return True

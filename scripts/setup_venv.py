"""Builds .venv from uv.lock, with the CuPy that the NVIDIA driver can run. Needs Python alone.

Usage: setup_venv.py [--dev] [12|13|none]. Only `--dev` installs the test and lint tools.
"""

import ctypes
import hashlib
import io
import os
import platform
import shutil
import subprocess
import sys
import urllib.request
import zipfile
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("error: wattsweep needs Python 3.11 or later. Name one: make PYTHON=python3.12")

import tomllib

ROOT = Path(__file__).resolve().parents[1]


def driver_cuda_version() -> int | None:
    """Return the driver's CUDA version, such as 13000 for 13.0, or None without a driver."""
    version = ctypes.c_int()
    try:
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    except OSError:
        return None
    return version.value or None


def cupy_extra(asked: str, cuda_version: int | None, installed: list[str]) -> str | None:
    """Return the extra that holds the right CuPy, or None if none is needed.

    A machine without a driver keeps what is installed, since it may be a login node.
    """
    if asked:
        if asked not in ("12", "13", "none"):
            sys.exit(f"error: CUDA={asked} is unknown. Give 12, 13 or none.")
        return None if asked == "none" else f"cuda{asked}"
    if cuda_version is None:
        return next((f"cuda{v}" for v in (13, 12) if f"cupy_cuda{v}x" in installed), None)
    if cuda_version < 12000:
        sys.exit(
            f"error: the driver supports CUDA {cuda_version // 1000}, and CuPy needs 12 or later. "
            "Update the driver, or run `make CUDA=none` and set `framework: opencl`."
        )
    return "cuda13" if cuda_version >= 13000 else "cuda12"


def locked_uv() -> Path:
    """Return the uv that uv.lock pins. It comes from its wheel, since Python may lack pip."""
    packages = tomllib.loads((ROOT / "uv.lock").read_text(encoding="utf-8"))["package"]
    package = next(package for package in packages if package["name"] == "uv")
    binary = ROOT / ".uv" / f"uv-{package['version']}-{platform.machine()}"
    if binary.exists():
        return binary
    try:
        tag = f"manylinux2014_{platform.machine()}"
        wheel = next(wheel for wheel in package["wheels"] if tag in wheel["url"])
        with urllib.request.urlopen(wheel["url"], timeout=120) as response:
            data = response.read()
    except (OSError, StopIteration) as error:
        if found := shutil.which("uv"):
            return Path(found)
        sys.exit(f"error: cannot fetch uv ({error!r}). Install uv yourself and run make again.")
    if f"sha256:{hashlib.sha256(data).hexdigest()}" != wheel["hash"]:
        sys.exit("error: the download of uv differs from uv.lock. Check the proxy and try again.")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        program = archive.read(next(n for n in archive.namelist() if n.endswith("/scripts/uv")))
    binary.parent.mkdir(exist_ok=True)
    part = binary.with_name(f"{binary.name}.{os.getpid()}")
    part.write_bytes(program)
    part.chmod(0o755)
    return part.replace(binary)


def sync_options(extra: str | None, installed: list[str], *, dev: bool) -> list[str]:
    """Return the options of `uv sync`, given the wanted CuPy extra and the CuPys in .venv."""
    options = ["--frozen", "--compile-bytecode"]
    options += [] if dev else ["--no-dev"]
    # --inexact keeps the test tools and what users added, but two CuPys cannot stand side by side.
    other_cupy = any(n.startswith("cupy_cuda") and n != f"cupy_{extra}x" for n in installed)
    options += [] if other_cupy else ["--inexact"]
    return options + (["--extra", extra] if extra else [])


def main(*arguments: str) -> int:
    asked = next((argument for argument in arguments if argument != "--dev"), "")
    installed = [path.name.split("-")[0] for path in ROOT.glob(".venv/lib/*/site-packages/cupy_*")]
    extra = cupy_extra(asked, driver_cuda_version(), installed)
    command = [str(locked_uv()), "sync", *sync_options(extra, installed, dev="--dev" in arguments)]
    command += [] if (ROOT / ".venv").exists() else ["--python", sys.executable]
    environment = os.environ | {"UV_PROJECT_ENVIRONMENT": str(ROOT / ".venv")}
    environment.pop("VIRTUAL_ENV", None)
    return subprocess.run(command, cwd=ROOT, env=environment, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

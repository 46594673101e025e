"""Compiled files, kept between processes under a hash of all that went into them."""

import atexit
import hashlib
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path


def cached(suffix: str, ingredients: object, build: Callable[[Path], object]) -> Path:
    """The file that `build` writes, made only if it is not there yet."""
    name = hashlib.sha256(repr(ingredients).encode()).hexdigest()[:24] + suffix
    try:
        return _built(_cache_home() / "wattsweep" / name, build)
    except (OSError, RuntimeError):  # a home that is absent, read-only or full
        return _built(_scratch() / name, build)


def _built(path: Path, build: Callable[[Path], object]) -> Path:
    if path.exists() and path.stat().st_size:
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f".{secrets.token_hex(4)}{path.name}")
    try:
        part.touch()
        build(part)
        return part.replace(path)
    finally:
        part.unlink(missing_ok=True)


def _cache_home() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


@cache
def _scratch() -> Path:
    folder = tempfile.mkdtemp(prefix="wattsweep-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)

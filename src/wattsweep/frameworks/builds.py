"""Compiled files, kept between processes under a hash of all that went into them."""

import hashlib
import os
import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path


@contextmanager
def cached(suffix: str, ingredients: object, build: Callable[[Path], object]) -> Iterator[Path]:
    """The file that `build` writes, made only if it is not there yet."""
    name = hashlib.sha256(repr(ingredients).encode()).hexdigest()[:24] + suffix
    with ExitStack() as stack:
        try:
            path = _built(_folder() / name, build)
        except OSError:  # a home that is absent, read-only or full
            path = _built(Path(stack.enter_context(tempfile.TemporaryDirectory()), name), build)
        yield path


def _built(path: Path, build: Callable[[Path], object]) -> Path:
    if path.exists() and path.stat().st_size:
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    # Unlike `files.replacing`, this keeps the suffix, which compilers go by.
    part = path.with_name(f".{secrets.token_hex(4)}{path.name}")
    try:
        part.touch()
        build(part)
        return part.replace(path)
    finally:
        part.unlink(missing_ok=True)


def _folder() -> Path:
    try:
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "wattsweep")
    except RuntimeError as error:
        raise FileNotFoundError from error

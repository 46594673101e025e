"""The disk cache of compiled files, which processes share. It compiles nothing itself.

Each file is named by a hash of everything that went into it, and lies in the user's XDG cache.
"""

import hashlib
import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path


@contextmanager
def cached(suffix: str, ingredients: object, build: Callable[[Path], object]) -> Iterator[Path]:
    """Yield the path of a compiled file, calling `build` to write it unless it is cached.

    The file's name is a hash of `repr(ingredients)`. If the cache cannot be written, the file is
    temporary and lasts only as long as the block.
    """
    name = hashlib.sha256(repr(ingredients).encode()).hexdigest()[:24] + suffix
    with ExitStack() as stack:
        try:
            path = _built(cache_folder() / name, build)
        except OSError:  # a home that is absent, read-only or full
            path = _built(Path(stack.enter_context(tempfile.TemporaryDirectory()), name), build)
        yield path


def _built(path: Path, build: Callable[[Path], object]) -> Path:
    """Return `path`, after building it atomically if it is missing or empty."""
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


def cache_folder() -> Path:
    """Return the cache's folder, or raise FileNotFoundError if the user has no home."""
    import platformdirs

    try:
        # Without a home, older platformdirs leaves the `~` in, and `expanduser` then raises.
        return platformdirs.user_cache_path("wattsweep").expanduser()
    except RuntimeError as error:
        raise FileNotFoundError from error

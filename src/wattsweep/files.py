"""Reading text as people save it, and writing files that are whole or absent."""

import codecs
import errno
import glob
import gzip
import os
import secrets
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from wattsweep.errors import Unwritable, WattsweepError


class _Taken(FileExistsError):
    """What `publish` raises, unlike a folder that cannot be made."""


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise WattsweepError(f"{path}: {error.strerror}. Check the path.") from error


def read_text(path: Path) -> str:
    """A UTF-8, UTF-16 or Windows-1252 file, gzipped or not, with `\\n` for every line end."""
    if (text := decoded(_unzipped(path, read_bytes(path)))) is None:
        raise WattsweepError(f"{path}: not a text file. Save it as plain text, such as CSV.")
    return text


def _unzipped(path: Path, data: bytes) -> bytes:
    try:
        return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except (OSError, EOFError, zlib.error) as error:
        raise WattsweepError(f"{path}: not a whole gzip file ({error}). Copy it again.") from None


def decoded(data: bytes) -> str | None:
    for encoding in _likely_encodings(data):
        try:
            text = data.decode(encoding)
        except UnicodeError:
            continue
        if "\0" not in text:
            return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return None


def _likely_encodings(data: bytes) -> list[str]:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return ["utf-16"]
    if b"\0" in data[:2]:
        return ["utf-16-be" if data[0] == 0 else "utf-16-le"]
    return ["utf-8", "cp1252"]


def host_folder() -> Path:
    """Common to all users and jobs of a host, which $TMPDIR is not."""
    return Path(os.environ.get("WATTSWEEP_LOCKS") or "/tmp")


def memory_file() -> IO[bytes]:
    """One without a name, which a full disk cannot refuse."""
    if hasattr(os, "memfd_create"):  # absent from Pythons built for old C libraries
        return os.fdopen(os.memfd_create("wattsweep"), "rb")
    return tempfile.TemporaryFile(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None)


def publish(path: Path, text: str) -> None:
    """Write a new file atomically. Raises FileExistsError rather than replace one."""
    with _staged(path) as part:
        try:
            _write(part, text)
            _link(part, path)
        except OSError as error:
            if path.exists():
                raise _Taken(errno.EEXIST, "File exists", str(path)) from error
            raise
    with suppress(OSError):  # not every file system can do this to a folder
        _sync(path.parent)
    for left in path.parent.glob(f".{glob.escape(path.name)}.*.part"):  # by a killed writer
        with suppress(OSError):
            left.unlink()


def replace(path: Path, text: str) -> None:
    """Write a file atomically, over any older one."""
    with replacing(path) as part:
        part.write_text(text, encoding="utf-8")


def try_writing(path: Path) -> None:
    """Raises now, and not after the work, if a file cannot be made there."""
    with _staged(path) as part:
        part.touch()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a file to write, which takes the place of `path` once it is whole."""
    with _staged(path) as part:
        yield part
        _sync(part)
        part.replace(path)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Explains a failure to write `path`, or below it."""
    try:
        yield
    except _Taken:
        raise
    except FileExistsError as error:
        raise Unwritable(f"cannot write {path}: a file is in the way. Move it.") from error
    except IsADirectoryError as error:
        raise Unwritable(f"cannot write {path}: it is a folder. Choose another name.") from error
    except OSError as error:
        raise Unwritable(
            f"cannot write {path}: {error.strerror}. Free some space or grant access, then run "
            "again."
        ) from error


@contextmanager
def _staged(path: Path) -> Iterator[Path]:
    part = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield part
        finally:
            part.unlink(missing_ok=True)


def _link(part: Path, path: Path) -> None:
    try:
        os.link(part, path)
    except OSError as error:
        # Some network and FAT file systems have no hard links.
        if error.errno not in (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS) or path.exists():
            raise
        part.rename(path)


def _write(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8")
    _sync(path)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

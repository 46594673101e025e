"""Reading text as people save it, and writing files atomically."""

import errno
import glob
import gzip
import io
import json
import os
import re
import secrets
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from wattsweep import limits
from wattsweep.errors import Unwritable, WattsweepError

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
# A crash leaves NULs in place of what was not yet on disk. A line that goes on after them is cut.
_LOST_TEXT = re.compile(r"(?m)^[^\n\0]*+\0{4,}+(?=[^\n])|\0{4,}")


class _AlreadyPublished(FileExistsError):
    """The file that `publish` was to write exists, and not merely a file in place of a folder."""


def read_bytes(path: Path) -> bytes:
    """Return a file's bytes, or raise an error that a user can act on."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise WattsweepError(f"{path}: {error.strerror}. Check the path.") from error


def read_text(path: Path) -> str:
    """Return the text of a file that a person or another tool saved, gzipped or not."""
    if (text := decoded(read_unzipped(path))) is None:
        raise WattsweepError(f"{path}: not a text file. Save it as plain text, such as CSV.")
    return text


def read_json(path: Path) -> Any:
    """Return the content of one of wattsweep's JSON files. Raises ValueError if it is corrupt."""
    return parse_json(read_unzipped(path), path)


def parse_json(text: str | bytes, place: Path | str) -> Any:
    """Return what `json.loads` does, unless it is nested too deeply. `place` names the file."""
    limits.refuse_deep_json(place, text)
    return json.loads(text)


def read_unzipped(path: Path) -> bytes:
    """Return a file's bytes, unpacked if it is gzipped."""
    if not (data := read_bytes(path)).startswith(b"\x1f\x8b"):
        return data
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            # Seeking unpacks without keeping, so a file that is refused takes no memory.
            if file.seek(limits.MOST_UNPACKED_BYTES + 1) > limits.MOST_UNPACKED_BYTES:
                raise WattsweepError(
                    f"{path}: it unpacks to more than the limit of "
                    f"{limits.MOST_UNPACKED_BYTES / 1e9:g} GB. If it really is that large, "
                    "unpack it with gunzip first."
                )
        return gzip.decompress(data)
    except (OSError, EOFError, zlib.error) as error:
        raise WattsweepError(
            f"{path}: this gzip file is truncated or corrupt ({error}). Copy it again."
        ) from None


def decoded(data: bytes) -> str | None:
    """Return UTF-8, UTF-16 or Windows-1252 as text with `\\n` for line ends, or None if binary."""
    import chardet  # a job that measures a built-in kernel reads no text, and need not wait

    # chardet would take a log with many terminal colour codes, or with lost text, for binary.
    shown = re.sub(rb"\0\0\0\0+", b"", data.replace(b"\x1b", b" "))
    guess = chardet.detect(shown, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    try:
        text = data.decode(guess["encoding"] or "utf-8")
    except UnicodeError:
        return None
    text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" not in text:
        return text
    text = _LOST_TEXT.sub("", text)
    return text if text and "\0" not in text else None


def host_folder() -> Path:
    """Return a folder that all users and jobs of this host share, which $TMPDIR is not."""
    return Path(os.environ.get("WATTSWEEP_LOCKS") or "/tmp")


def memory_file() -> IO[bytes]:
    """Return an unnamed file in memory, which works even when the disk is full."""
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
                raise _AlreadyPublished(errno.EEXIST, "File exists", str(path)) from error
            raise
    with suppress(OSError):  # not every file system can do this to a folder
        _sync(path.parent)
    for left in path.parent.glob(f".{glob.escape(path.name)}.*.part"):  # left by a killed writer
        with suppress(OSError):
            left.unlink()


def replace(path: Path, text: str) -> None:
    """Write a file atomically, over any older one."""
    with replacing(path) as part:
        part.write_text(text, encoding="utf-8")


def try_writing(path: Path) -> None:
    """Raise at once if `path` cannot be written, so that no work is wasted."""
    _refuse_special_file(path)
    with _staged(path) as part:
        part.touch()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which atomically replaces `path` when the block succeeds."""
    _refuse_special_file(path)
    with _staged(path) as part:
        yield part
        _sync(part)
        part.replace(path)


def _refuse_special_file(path: Path) -> None:
    """Raise for a folder, and for the likes of /dev/null, which root would really replace."""
    with writing(path):
        if path.is_dir():
            raise IsADirectoryError
        if path.exists() and (not path.is_file() or path.parent.resolve() == Path("/dev")):
            raise Unwritable(f"cannot write {path}: it is no ordinary file. Choose another name.")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure to write `path`, or a file below it, into an `Unwritable` with a remedy."""
    try:
        yield
    except _AlreadyPublished:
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
    """Yield a temporary path beside `path`, and delete that file afterwards."""
    part = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield part
        finally:
            part.unlink(missing_ok=True)


def _link(part: Path, path: Path) -> None:
    """Give `part` the name `path`, and fail if that name is taken."""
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

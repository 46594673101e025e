"""Reading text as people save it, and writing files that are whole or absent."""

import codecs
import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wattsweep.errors import WattsweepError


def read_text(path: Path) -> str:
    """The text of a UTF-8, UTF-16 or Windows-1252 file, with `\\n` for every line end."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise WattsweepError(f"{path}: {error.strerror}. Check the path.") from error
    for encoding in _likely_encodings(data):
        try:
            text = data.decode(encoding)
        except UnicodeError:
            continue
        if "\0" not in text:
            return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    raise WattsweepError(f"{path}: not a text file. Save it as plain text, such as CSV.")


def _likely_encodings(data: bytes) -> list[str]:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return ["utf-16"]
    if b"\0" in data[:2]:
        return ["utf-16-be" if data[0] == 0 else "utf-16-le"]
    return ["utf-8", "cp1252"]


def host_folder() -> Path:
    """Common to all users and jobs of a host, which $TMPDIR is not."""
    return Path(os.environ.get("WATTSWEEP_LOCKS") or "/tmp")


def publish(path: Path, text: str) -> None:
    """Write a new file atomically. Raises FileExistsError rather than replace one."""
    with _staged(path, text) as part:
        try:
            os.link(part, path)
        except OSError as error:
            # Some network and FAT file systems have no hard links.
            if error.errno not in (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS):
                raise
            if path.exists():
                raise FileExistsError(errno.EEXIST, "File exists", str(path)) from error
            part.rename(path)


def replace(path: Path, text: str) -> None:
    """Write a file atomically, over any older one."""
    with _staged(path, text) as part:
        part.replace(path)


@contextmanager
def _staged(path: Path, text: str) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        with part.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        yield part
    finally:
        part.unlink(missing_ok=True)

"""A comment is a text file with its campaign or trace, so that it goes wherever they do."""

from pathlib import Path

from wattsweep import files
from wattsweep.study.packs import COMMENT


def file_of(path: Path) -> Path:
    return path / COMMENT if path.is_dir() else path.with_name(f"{path.name}.{COMMENT}")


def read(path: Path) -> str:
    return files.read_text(file).strip() if (file := file_of(path)).exists() else ""


def tidy(text: str) -> str:
    """As it will read back."""
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "").lstrip("\ufeff").strip()


def write(path: Path, text: str) -> None:
    if text:
        files.replace(file_of(path), text + "\n")
    else:
        with files.writing(file_of(path)):
            file_of(path).unlink(missing_ok=True)

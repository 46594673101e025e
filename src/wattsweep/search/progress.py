"""The file in which a search notes how far it is, for the pipeline to show on any node."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

_SUFFIX = ".progress"


class SearchProgress(BaseModel):
    """How far a search is."""

    title: str
    variants: int
    tried: int = 0
    failed: int = 0
    elapsed_s: float = 0
    left_s: float | None = None  # of trying variants; one that stops improving may end sooner

    def __str__(self) -> str:
        failed = f", of which {self.failed:,} failed" if self.failed else ""
        return f"Tried {self.tried:,} of {self.variants:,} in {self.elapsed_s:,.0f} s{failed}."


def note_progress(sitting: Path, name: str, progress: SearchProgress) -> None:
    """Replace a search's file. No result rests on it, so it is not synced, and may fail."""
    with suppress(OSError):
        part = sitting / f".search-{name}.part"
        part.write_text(progress.model_dump_json(), encoding="utf-8")
        part.replace(sitting / f"search-{name}{_SUFFIX}")


def searches_under_way(sitting: Path) -> Iterator[SearchProgress]:
    """Yield the progress of each of a sitting's searches that has begun and not ended."""
    for path in sorted(sitting.glob(f"*{_SUFFIX}")):
        if not path.with_suffix(".done").exists():
            with suppress(OSError, ValidationError):
                yield SearchProgress.model_validate_json(path.read_bytes())

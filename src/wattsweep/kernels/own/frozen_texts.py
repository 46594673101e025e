"""The texts of users' source files, as they stood when a sitting began.

The main process notes each text that it reads, and its jobs are handed those. An edit in mid-run
therefore reaches no job.
"""

import linecache
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from wattsweep import files

_read: dict[str, str] = {}
_frozen: dict[str, str] = {}


def read_text(path: Path) -> str:
    """Return a source file's frozen text or, if it has none, the text that it has now."""
    name = str(path)
    _read[name] = _frozen[name] if name in _frozen else files.read_text(path)
    return _read[name]


def read_so_far() -> dict[str, str]:
    """Return the last text that this process has read of each source file, by path."""
    return dict(_read)


@contextmanager
def noting() -> Iterator[Iterable[str]]:
    """Yield the paths of the source files that are read within the block, as they come."""
    earlier = read_so_far()
    _read.clear()
    try:
        yield _read.keys()
    finally:
        _read.update(earlier | _read)


def freeze(texts: Mapping[str, str]) -> None:
    """Have `read_text` return these texts, by path, in place of what is on the disk."""
    _frozen.update(texts)


def compile_python(text: str, filename: str) -> CodeType:
    """Compile a text, and make it what `inspect.getsource` finds, as Triton's `jit` asks for."""
    linecache.cache[filename] = (len(text), None, text.splitlines(keepends=True), filename)
    return compile(text, filename, "exec")


def forget(names: set[str]) -> None:
    """Have the modules and packages of these `names` that came from texts imported anew."""
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in names and isinstance(module.__loader__, _TextLoader):
            del sys.modules[name]


def import_from(texts: Mapping[Path, str], names: set[str]) -> None:
    """Have the top-level modules and packages of these `names` imported from `texts`, by path."""
    by_filename = {str(path.resolve()): text for path, text in texts.items()}
    sys.meta_path.insert(0, _TextFinder(by_filename, names))


class _TextFinder:
    """An entry of `sys.meta_path` that finds modules as usual, and loads them from given texts."""

    def __init__(self, texts: Mapping[str, str], names: set[str]) -> None:
        self._texts, self._names = texts, names

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] not in self._names:
            return None
        spec = PathFinder.find_spec(name, path)
        if not (spec and spec.origin):
            return None
        if (text := self._texts.get(str(Path(spec.origin).resolve()))) is None:
            return None
        spec.loader = _TextLoader(name, spec.origin, text)
        return spec


class _TextLoader(SourceFileLoader):
    """Loads a module from a text, and neither reads its file nor caches its bytecode."""

    def __init__(self, name: str, filename: str, text: str) -> None:
        super().__init__(name, filename)
        self._text = text

    def get_code(self, fullname: str | None = None) -> CodeType:
        return compile_python(self._text, self.path)

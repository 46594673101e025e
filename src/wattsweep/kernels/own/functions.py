"""Functions in users' Python files. Reading one runs nothing, so a login node can plan."""

import ast
import sys
import traceback
import types
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from wattsweep.errors import WattsweepError, unknown
from wattsweep.files import read_text


class Function:
    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name, self.text = path, name, read_text(path)
        try:
            tree = ast.parse(self.text)
        except SyntaxError as error:
            raise WattsweepError(f"{path}, line {error.lineno}: {error.msg}. Correct it.") from None
        found = {node.name: node.args for node in tree.body if isinstance(node, ast.FunctionDef)}
        if name not in found:
            cause = unknown("function", name, found) if found else "it defines no function."
            raise WattsweepError(f"{path}: {cause} Name one that is defined at its top level.")
        self.takes = [argument.arg for argument in (*found[name].args, *found[name].kwonlyargs)]
        self.takes_any = found[name].kwarg is not None

    @property
    def texts(self) -> list[str]:
        """Its file's, and those of the modules that it imports from beside it."""
        return [self.text, *self._siblings.values()]

    @cached_property
    def _siblings(self) -> dict[Path, str]:
        found: dict[Path, str] = {}
        waiting = [self.text]
        while waiting:
            for name in _imported(waiting.pop()):
                folder = self.path.parent / name
                package = folder.rglob("*.py")  # which needs no __init__.py
                for path in sorted([folder.with_suffix(".py"), *package]):
                    if path.is_file() and path not in (*found, self.path):
                        waiting.append(found.setdefault(path, read_text(path)))
        return found

    def __call__(self, offered: Mapping[str, object]) -> Any:
        """With those of the offered arguments that it names."""
        taken = {k: v for k, v in offered.items() if self.takes_any or k in self.takes}
        with self.blamed(f" It can take {', '.join(offered)}."):
            return getattr(self._module, self.name)(**taken)

    def with_check(self, made: Any) -> tuple[Callable[..., object], Callable[[], object] | None]:
        """What it returned: a function to measure, and perhaps a check."""
        parts = made if isinstance(made, tuple) and len(made) == 2 else (made,)
        if not all(map(callable, parts)):
            raise WattsweepError(
                f"{self.path}: {self.name} returned a {type(made).__name__}. It must prepare the "
                "data and return the function to measure, or that and a check."
            )
        return parts[0], parts[1] if len(parts) > 1 else None

    @contextmanager
    def blamed(self, hint: str = "") -> Iterator[None]:
        """Any error as the user's, with its line. The hint is for one that has no line."""
        try:
            yield
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == str(self.path)]
            place = f"{self.path}, line {lines[-1]}" if lines else self.path
            cause = f"{type(error).__name__}: {error}".rstrip(":. ")
            raise WattsweepError(f"{place}: {cause}.{hint * (not lines)}") from error

    @cached_property
    def _module(self) -> types.ModuleType:
        """From the text that was hashed, whatever has become of the file."""
        module = types.ModuleType(f"wattsweep_own_{self.path.stem}")
        module.__file__ = str(self.path)
        sys.modules[module.__name__] = module
        for path in self._siblings:  # another kernel's folder may have had one of that name
            sys.modules.pop(path.relative_to(self.path.parent).parts[0].removesuffix(".py"), None)
        sys.path.insert(0, str(self.path.resolve().parent))
        exec(compile(self.text, self.path, "exec"), module.__dict__)
        return module


def _imported(text: str) -> Iterator[str]:
    """The top-level names. Broken syntax is reported when the module runs."""
    with suppress(SyntaxError):
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module:
                yield node.module.partition(".")[0]

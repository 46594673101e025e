"""Functions in users' Python files. Reading one runs nothing, so a login node can plan."""

import ast
import sys
import traceback
import types
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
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

    def __call__(self, offered: Mapping[str, object]) -> Any:
        """With those of the offered arguments that it names."""
        taken = {k: v for k, v in offered.items() if self.takes_any or k in self.takes}
        with self.blamed(f" It can take {', '.join(offered)}."):
            return getattr(self._module, self.name)(**taken)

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
        if (folder := str(self.path.resolve().parent)) not in sys.path:
            sys.path.append(folder)
        exec(compile(self.text, self.path, "exec"), module.__dict__)
        return module

"""Functions in users' Python files. Reading one runs nothing, so a login node can plan."""

import ast
import importlib
import os
import sys
import traceback
import types
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from wattsweep.errors import WattsweepError, unknown
from wattsweep.kernels.own import frozen_texts
from wattsweep.kernels.own.shared_state import ProcessState


class Function:
    """A top-level function in a user's Python file. The file runs only at the first call.

    Its code has a working folder of its own, so that `os.chdir` there moves none of wattsweep's
    files. Each call starts in the folder that the file's top level left.
    """

    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name, self.text = path, name, frozen_texts.read_text(path)
        self._filename, self._module_name = str(path.absolute()), f"wattsweep_own_{path.stem}"
        self._folder = self._first_folder = os.curdir
        self._module: types.ModuleType | None = None
        self._first_state: ProcessState | None = None
        try:
            tree = ast.parse(self.text)
        except SyntaxError as error:
            raise WattsweepError(f"{path}, line {error.lineno}: {error.msg}. Correct it.") from None
        functions = {
            node.name: node.args for node in tree.body if isinstance(node, ast.FunctionDef)
        }
        if name not in functions:
            cause = unknown("function", name, functions) if functions else "it defines no function."
            raise WattsweepError(f"{path}: {cause} Name one that is defined at its top level.")
        self.takes = [
            argument.arg for argument in (*functions[name].args, *functions[name].kwonlyargs)
        ]
        self.takes_any = functions[name].kwarg is not None  # it has **kwargs

    @property
    def texts(self) -> list[str]:
        """The text of its file, and of every module that the file imports from its own folder."""
        return [self.text, *self._siblings.values()]

    @cached_property
    def _siblings(self) -> dict[Path, str]:
        """The texts of the modules beside the file that it imports, directly or not, by path."""
        texts: dict[Path, str] = {}
        waiting = [self.text]
        while waiting:
            for name in _imported(waiting.pop()):
                folder = self.path.parent / name
                package = folder.rglob("*.py")  # a package needs no __init__.py
                for path in sorted([folder.with_suffix(".py"), *package]):
                    if path.is_file() and path not in (*texts, self.path):
                        waiting.append(texts.setdefault(path, frozen_texts.read_text(path)))
        return texts

    @property
    def _sibling_names(self) -> set[str]:
        """The top-level names by which the file imports those modules."""
        parts = (path.relative_to(self.path.parent).parts for path in self._siblings)
        return {first.removesuffix(".py") for first, *_ in parts}

    def __call__(self, offered: Mapping[str, object]) -> Any:
        """Call the function with those of the offered keyword arguments that it takes."""
        hint = f" It can take {', '.join(offered)}."
        if self._module is None:
            self._load(hint)
        self._folder = self._first_folder
        with self.blamed(hint):
            return getattr(self._module, self.name)(**self.taken(offered))

    def taken(self, offered: Mapping[str, object]) -> dict[str, object]:
        """Return those of the offered keyword arguments that the function takes."""
        return {k: v for k, v in offered.items() if self.takes_any or k in self.takes}

    def start_afresh(self) -> ProcessState:
        """Have the next call find what it would in a new process, and return that state.

        The file and its siblings run again, so that only the libraries' imports are shared.
        """
        if self._first_state is None:
            self._load("")
            if any("torch" in _imported(text) for text in self.texts):
                with suppress(ImportError):  # its switches must be read before a call sets one
                    importlib.import_module("torch")
            self._first_state = ProcessState(self.texts)
        else:
            self._module = None
            sys.modules.pop(self._module_name, None)
            frozen_texts.forget(self._sibling_names)
            self._first_state.restore()
        return self._first_state

    def with_check(self, made: Any) -> tuple[Callable[..., object], Callable[[], object] | None]:
        """Split what the function returned into the callable to measure, and a check or None."""
        parts = made if isinstance(made, tuple) and len(made) == 2 else (made,)
        if not all(map(callable, parts)):
            raise WattsweepError(
                f"{self.path}: {self.name} returned a {type(made).__name__}. It must prepare the "
                "data and return the function to measure, or that and a check."
            )
        return parts[0], parts[1] if len(parts) > 1 else None

    @contextmanager
    def blamed(self, hint: str = "") -> Iterator[None]:
        """Run the user's code in its working folder, and report any error as a WattsweepError.

        The error has its line in the user's file, or else `hint`.
        """
        home = Path.cwd()
        try:
            os.chdir(self._folder)
            yield
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == self._filename]
            place = f"{self.path}, line {lines[-1]}" if lines else self.path
            cause = f"{type(error).__name__}: {error}".rstrip(":. ")
            raise WattsweepError(f"{place}: {cause}.{'' if lines else hint}") from error
        finally:
            with suppress(FileNotFoundError):  # it has deleted the folder that it was in
                self._folder = os.curdir if (folder := Path.cwd()) == home else str(folder)
            os.chdir(home)

    def _load(self, hint: str) -> None:
        """Run the file and its siblings from the texts that were hashed, edited since or not."""
        module = sys.modules[self._module_name] = types.ModuleType(self._module_name)
        module.__file__ = self._filename
        if self._first_state is None:
            frozen_texts.forget(self._sibling_names)
            for name in self._sibling_names:  # one beside the file goes before any other
                sys.modules.pop(name, None)
            frozen_texts.import_from(self._siblings, self._sibling_names)
            sys.path.insert(0, str(self.path.resolve().parent))
        self._folder = os.curdir
        with self.blamed(hint):
            exec(frozen_texts.compile_python(self.text, self._filename), module.__dict__)
        self._module, self._first_folder = module, self._folder


def _imported(text: str) -> Iterator[str]:
    """Yield the top-level modules that a text imports. Bad syntax is reported when it runs."""
    with suppress(SyntaxError):
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module:
                yield node.module.partition(".")[0]

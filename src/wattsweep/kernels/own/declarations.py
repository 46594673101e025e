"""A kernel's arguments as C declares them: `const real a[n][n]`, `int n`, `float alpha = 0.5`."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from wattsweep.errors import WattsweepError, unknown
from wattsweep.kernels.own import expressions
from wattsweep.kernels.own.expressions import Variables

REAL = "real"

_SPELLINGS = {
    "float32": ("float",),
    "float64": ("double",),
    "int8": ("char", "signed char", "int8_t"),
    "uint8": ("unsigned char", "uchar", "uint8_t", "bool"),
    "int16": ("short", "int16_t"),
    "uint16": ("unsigned short", "ushort", "uint16_t"),
    "int32": ("int", "int32_t"),
    "uint32": ("unsigned", "unsigned int", "uint", "uint32_t"),
    "int64": ("long", "long long", "int64_t"),
    "uint64": ("unsigned long", "unsigned long long", "ulong", "size_t", "uint64_t", "u64"),
}
TYPES = {REAL: REAL} | {name: dtype for dtype, names in _SPELLINGS.items() for name in names}
"""From C's names to NumPy's."""

_DECLARATION = re.compile(r"([\w\s]+)\s(\w+)\s*((?:\[[^\[\]]+\]\s*)*)(?:=(.+))?", re.DOTALL)


@dataclass(frozen=True)
class Declaration:
    type_name: str  # as it was written
    name: str
    is_const: bool
    shape: tuple[str, ...]  # none for a scalar
    value: str  # of a scalar

    def dtype(self, real: np.dtype[Any] | None) -> np.dtype[Any]:
        return np.dtype(real if self.type_name == REAL else TYPES[self.type_name])

    def scalar(self, real: np.dtype[Any] | None, names: Variables) -> np.generic:
        value, dtype = expressions.evaluate(self.value, names), self.dtype(real)
        limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
        is_whole_enough = dtype.kind == "f" or value == int(value)
        if not (is_whole_enough and int(limits.min) <= value <= int(limits.max)):
            raise WattsweepError(
                f"the argument {self.name} is {value} at n={names['n']}, which is no "
                f"{self.type_name}. Give it a wider type, or round it with ceil() or floor()."
            )
        made: np.generic = dtype.type(value)
        return made


def parse(text: str) -> Declaration:
    """Raises ValueError with the remedy."""
    if not (match := _DECLARATION.fullmatch(text.strip().rstrip(",;"))) or (match[3] and match[4]):
        raise ValueError(
            f"{text!r} is no argument. Write an array with its length, `const float a[n]`, or a "
            "scalar with its value, `int rows = n`."
        )
    words = match[1].split()
    if (type_name := " ".join(word for word in words if word != "const")) not in TYPES:
        raise ValueError(f"{text}: {unknown('type', type_name, TYPES)}")
    shape = tuple(re.findall(r"\[([^\]]+)\]", match[3]))
    value = "" if shape else (match[4] or match[2]).strip()
    return Declaration(type_name, match[2], "const" in words, shape, value)


def split(text: str) -> list[str]:
    """At the commas, semicolons and line ends that are outside of brackets."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "([") - (character in ")]")
        if character in ",;\n" and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part.strip()]

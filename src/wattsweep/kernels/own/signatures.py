"""Finds the entry function in a user's source, checks its arguments and gives it C linkage.

This matches text and is no compiler, so whatever it cannot parse is taken on trust.
"""

import re
from pathlib import Path

from wattsweep.errors import WattsweepError, unknown
from wattsweep.framework_traits import OPENCL_SUFFIX
from wattsweep.kernels.directives import function_name
from wattsweep.kernels.floats import NARROW
from wattsweep.kernels.own import declarations, templates
from wattsweep.kernels.own.declarations import REAL, TYPES, Declaration
from wattsweep.kernels.own.description import Description
from wattsweep.kernels.own.sources import without_comments

_NESTED = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_ATTRIBUTES = rf"(?:(?:\b(?:void|static)\b|__\w+__\s*{_NESTED})\s*)*"
_KERNEL = re.compile(
    rf"{_ATTRIBUTES}\b(__global__|__kernel|kernel|KERNEL)\s+{_ATTRIBUTES}(\w+)\s*({_NESTED})"
)
_QUALIFIERS = {"const", "volatile", "restrict", "global", "constant", "grid_constant"}
_LOCAL = re.compile(r"\b(__)?local\s+\w+.*[*\[]")


class Signatures:
    """The declarations of an entry in a source, of which #if may offer several.

    Creating them raises WattsweepError if the entry is missing or disagrees with the config. A
    template's types are known only from an instance, which `refuse_mismatch` takes.
    """

    def __init__(self, text: str, path: Path, entry: str, description: Description) -> None:
        self._text, self._path, self._description = text, path, description
        self._code = code = without_comments(text)
        self._name = name = function_name(entry)
        self._is_opencl = path.suffix.casefold() == OPENCL_SUFFIX
        self._is_template = "<" in entry
        self._matching: set[str] = set()  # the template's types that have passed
        kernels = list(_KERNEL.finditer(code))
        self._entries = [match for match in kernels if match[2] == name]
        if not self._entries:
            is_exported = self._is_opencl or 'extern "C"' in code or self._is_template
            if not kernels and is_exported and re.search(rf"\b{name}\s*\(", code):  # by a macro
                return
            names = dict.fromkeys(match[2] for match in kernels)
            cause = unknown("entry", name, names) if names else "there is no kernel in it."
            raise WattsweepError(
                f"{path}: {cause} Name in `entry` a function that says __global__ or __kernel."
            )
        headers = [templates.header_before(code, match.start()) for match in self._entries]
        self._headers = [header or [] for header in headers]
        if not self._is_template and (header := next(filter(None, headers), None)):
            example = ", ".join("float" if one.is_type else one.name or "1" for one in header)
            raise WattsweepError(
                f"{path}: {name} is a template. Name an instance, which may use parameters: "
                f"`entry: {name}<{example}>`."
            )
        if self._is_template and not any(headers):
            raise WattsweepError(f"{path}: {name} is no template. Give `entry` the name alone.")
        self.refuse_mismatch(entry)

    def exported(self) -> str:
        """Return the source with C linkage for its entry, or external linkage for a template."""
        text = self._text
        for match in reversed(self._entries):
            has_c_linkage = self._code[: match.start()].rstrip().endswith('"C"')
            if match[1] == "__global__" and not has_c_linkage:
                head = re.sub(r"\bstatic\b", "", text[match.start() : match.start(2)])
                linkage = "" if self._is_template else 'extern "C" '
                text = f"{text[: match.start()]}{linkage}{head}{text[match.start(2) :]}"
        return text

    def refuse_mismatch(self, entry: str) -> None:
        """Raise WattsweepError unless a declaration of this entry takes the config's arguments."""
        if not self._entries:
            return
        types = [templates.types_of(entry, header) for header in self._headers]
        if str(types) in self._matching:
            return
        mismatches = [
            self._mismatch(templates.with_values(match[3][1:-1], own))
            for match, own in zip(self._entries, types, strict=True)
        ]
        if all(mismatches):
            raise WattsweepError(
                f"{self._path}: {entry} {mismatches[0]}. Correct the config, or the file."
            )
        self._matching.add(str(types))

    def _mismatch(self, signature: str) -> str | None:
        """Return how a signature differs from the config's arguments, or None if nothing shows."""
        if "#" in signature:
            return None
        description, in_source = self._description, declarations.split(" ".join(signature.split()))
        last = description.constant_arrays if self._is_opencl else ()
        declared = (*description.declared, *last)
        if in_source and _LOCAL.search(in_source[-1]) and description.shared_bytes:
            in_source.pop()
        if any(map(_LOCAL.search, in_source)):
            return (
                "can have one __local argument, as its last, and `shared_bytes` must give its size"
            )
        if len(in_source) != len(declared):
            also = ", since OpenCL takes `constants` after `arguments`" if last else ""
            return f"takes {len(in_source)} arguments, and the config gives {len(declared)}{also}"
        for text, wanted in zip(in_source, declared, strict=True):
            *words, name = re.findall(r"\w+", text.partition("[")[0]) or [""]
            if name != wanted.name and name in (argument.name for argument in declared):
                return f"takes {name} where the config has {wanted.name}"
            kind = " ".join(word for word in words if word.strip("_").casefold() not in _QUALIFIERS)
            if not fits(kind, self._code, "*" in text or "[" in text, wanted):
                shape = "an array of" if wanted.shape else "one"
                return (
                    f"takes `{text}` where the config's {wanted.name} is {shape} {wanted.type_name}"
                )
        return None


def exported(text: str, path: Path, entry: str, description: Description) -> str:
    """Return `Signatures.exported` of a source whose entry is no template."""
    return Signatures(text, path, entry, description).exported()


def fits(kind: str, code: str, is_array: bool, wanted: Declaration) -> bool:
    """Return whether a type in this code can be the declared one."""
    return _fits(_resolved(kind, code), is_array, wanted)


def _resolved(kind: str, code: str) -> str:
    """Return the type behind a typedef or macro that has exactly one definition, or else `kind`."""
    typedefs = re.findall(rf"\btypedef\s+([\w ]+?)\s+{kind}\s*;", code)
    meanings = typedefs + re.findall(rf"(?m)#\s*define\s+{kind}[ \t]+([\w ]+?)\s*$", code)
    return str(meanings[0]) if len(meanings) == 1 else kind


def _fits(kind: str, is_array: bool, wanted: Declaration) -> bool:
    """Return whether a C type can be the declared one. Signedness and unknown types pass.

    So do 16-bit floats that one side handles as integers, and those that one side packs into a
    wider type.
    """
    theirs = TYPES[wanted.type_name].removeprefix("u")
    if (vector := re.fullmatch(r"(\w+?)(2|3|4|8|16)", kind)) and vector[1] in TYPES:
        if TYPES[vector[1]] in NARROW and theirs in ("int32", "float32"):  # pairs of them
            return is_array == bool(wanted.shape)
        is_packed = theirs in NARROW and TYPES[vector[1]] not in NARROW and bool(wanted.shape)
        return is_array and vector[1] != REAL and (is_packed or _fits(vector[1], True, wanted))
    if kind not in TYPES:
        return bool(wanted.shape) or not is_array
    own = TYPES[kind].removeprefix("u")
    other = theirs if own in NARROW else own if theirs in NARROW else ""
    is_bits = other == "int16" or (is_array and other.startswith("int"))
    return (own == theirs or is_bits) and is_array == bool(wanted.shape)

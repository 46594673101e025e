"""A user's .cu or .cl file, made ready for any of the compilers."""

import re
from collections.abc import Sequence
from pathlib import Path

from wattsweep.errors import WattsweepError, unknown
from wattsweep.files import read_text
from wattsweep.kernels.own import declarations
from wattsweep.kernels.own.declarations import Declaration

# Every compiler has these built in, and NVRTC could not find them.
_BUILT_IN = re.compile(
    r"cuda(_runtime(_api)?)?\.h|device_launch_parameters\.h|hip/hip_runtime\.h"
    r"|c(math|stdio|stdlib|stddef|assert)|(math|stdio|stdlib|stddef|assert)\.h"
)
_INTEGERS = "#ifdef __CUDACC_RTC__\n{}\n#else\n#include <stdint.h>\n#endif".format(
    " ".join(
        f"typedef signed {name} int{bits}_t; typedef unsigned {name} uint{bits}_t;"
        for bits, name in ((8, "char"), (16, "short"), (32, "int"), (64, "long"))
    )
)
_INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')
_COMMENT = re.compile(r'"(?:\\.|[^"\\\n])*"|(//[^\n]*|/\*.*?\*/)', re.DOTALL)
_NESTED = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_ATTRIBUTES = rf"(?:(?:void\b|__\w+__\s*{_NESTED})\s*)*"
_KERNEL = re.compile(
    rf"{_ATTRIBUTES}\b(__global__|__kernel|kernel|KERNEL)\s+{_ATTRIBUTES}(\w+)\s*({_NESTED})"
)
_QUALIFIERS = {"const", "volatile", "restrict", "global", "constant", "grid_constant"}


def read_source(path: Path, open_paths: Sequence[Path] = ()) -> str:
    """With the files that it includes from beside it, so that editing one of those counts too."""
    text = read_text(path).replace("\N{NO-BREAK SPACE}", " ").rstrip()
    name = re.sub(r"[^\w .+-]", "_", path.name)
    lines = [f'#line 1 "{name}"']
    both = zip(text.split("\n"), without_comments(text).split("\n"), strict=True)
    for number, (line, code) in enumerate(both, start=1):
        header = match[1] if (match := _INCLUDE.match(code)) else None
        if header is None:
            lines.append(line)
        elif (included := path.parent / header).is_file():
            opened = [*open_paths, path.resolve()]
            inner = "" if included.resolve() in opened else _included(included, opened)
            lines += [inner, f'#line {number + 1} "{name}"']
        elif header in ("stdint.h", "cstdint"):
            lines += [_INTEGERS, f'#line {number + 1} "{name}"']
        else:
            lines.append("" if _BUILT_IN.fullmatch(header) else line)
    return "\n".join(lines) + "\n"


def _included(path: Path, open_paths: Sequence[Path]) -> str:
    text, once = re.subn(r"(?m)^[ \t]*#\s*pragma\s+once\b", "", read_source(path, open_paths))
    guard = "WATTSWEEP_ONCE_" + re.sub(r"\W", "_", f"{path.name}_{len(text)}", flags=re.ASCII)
    return f"#ifndef {guard}\n#define {guard}\n{text}#endif" if once else text


def without_comments(text: str) -> str:
    """All else stays in its place."""
    return _COMMENT.sub(lambda m: re.sub(r"[^\n]", " ", m[0]) if m[1] else m[0], text)


def exported(text: str, path: Path, entry: str, declared: Sequence[Declaration]) -> str:
    """With C linkage for the entry, after holding its arguments against those of the config."""
    code = without_comments(text)
    kernels = list(_KERNEL.finditer(code))
    if not (entries := [match for match in kernels if match[2] == entry]):
        if re.search(rf"\b{entry}\s*\(", code):  # declared through a macro
            return text
        names = dict.fromkeys(match[2] for match in kernels)
        cause = unknown("entry", entry, names) if names else "there is no kernel in it."
        raise WattsweepError(f"{path}: {cause} Name a __global__ or __kernel function in `entry`.")
    for match in reversed(entries):
        before = code[: match.start()].rstrip()
        if re.search(r"\btemplate\s*<[^;{}]*>$", before):
            raise WattsweepError(
                f"{path}: {entry} is a template. Make it a plain function, whose constants come "
                "from `parameters` and whose type is `real`."
            )
        if match[1] == "__global__" and not before.endswith('"C"'):
            text = f'{text[: match.start()]}extern "C" {text[match.start() :]}'
    mismatches = [_mismatch(code, match[3][1:-1], declared) for match in entries]
    if all(mismatches):
        raise WattsweepError(f"{path}: {entry} {mismatches[0]}. Correct `arguments`, or the file.")
    return text


def _mismatch(code: str, signature: str, declared: Sequence[Declaration]) -> str | None:
    """Types that are not plain, such as float4 or a macro, are taken on trust."""
    if "#" in signature:
        return None
    found = [
        " ".join(text.split())
        for text in declarations.split(signature.replace("\n", " "))
        if not re.search(r"\b(__)?local\s+\w+.*\*", text)
    ]
    if len(found) != len(declared):
        return f"takes {len(found)} arguments, and the config gives {len(declared)}"
    for text, wanted in zip(found, declared, strict=True):
        words = re.findall(r"\w+", text.partition("[")[0])[:-1]
        name = " ".join(w for w in words if w.strip("_").casefold() not in _QUALIFIERS)
        if len(aliases := re.findall(rf"\btypedef\s+([\w ]+?)\s+{name}\s*;", code)) == 1:
            name = aliases[0]
        is_array = "*" in text or "[" in text
        if name not in declarations.TYPES:
            is_wrong = is_array and not wanted.shape
        else:
            types = {declarations.TYPES[one].removeprefix("u") for one in (name, wanted.type_name)}
            is_wrong = is_array != bool(wanted.shape) or len(types) > 1
        if is_wrong:
            kind = f"an array of {wanted.type_name}" if wanted.shape else f"one {wanted.type_name}"
            return f"takes `{text}` where the config's {wanted.name} is {kind}"
    return None

"""Which names of a .cu file a function can reach, through its calls, types and macros.

This matches text and is no compiler: every branch of an #if counts, and so does every overload.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from wattsweep.kernels.own.sources import DIRECTIVE, without_directives

_WORD = re.compile(r"[A-Za-z_]\w*")
_STRING = re.compile(r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""")
_SCOPE = re.compile(r"\b(namespace\b[\w:\s]*|extern\s*)$")  # what opens a brace at file level
_DECORATION = re.compile(
    r"\b(__\w+__|alignas)\s*\((?:[^()]|\([^()]*\))*\)|\btemplate\s*<(?:[^<>]|<[^<>]*>)*>"
)
_TYPE_NAME = re.compile(r"\b(?:struct|class|union)\s+(\w+)\s*(?:[:<][^(]*)?$")
_DECLARED = re.compile(r"(\w+)\s*(?:<[^<>]*>\s*)?[(\[=;]")
_PARAMETER = re.compile(r"(\w+)\s*(?:\[[^\]]*\]\s*)*[,)]")
_OPERATORS = ""  # stands for all overloaded operators, since a call of one shows no name


def names_reached(code: str, function: str) -> set[str]:
    """Return the names that a function may use. `code` is a source without its comments."""
    code = _STRING.sub("", code)
    uses: dict[str, set[str]] = defaultdict(set)
    for directive in DIRECTIVE.findall(code):
        if macro := re.match(r"\s*#\s*define\s+(\w+)", directive):
            uses[macro[1]].update(_WORD.findall(directive[macro.end() :]))
    for head, body in _definitions(without_directives(code)):
        head = _DECORATION.sub("", head)
        # A parameter hides a variable of the same name.
        hidden = _PARAMETER.findall(head.partition("(")[2]) if body else []
        words = set(_WORD.findall(head + body)).difference(hidden)
        for name in _defined_names(head):
            uses[name] |= words
    if function not in uses:  # a macro makes it, or the branches of an #if each open a brace
        return set(_WORD.findall(code))
    reached, waiting = set(), {function, _OPERATORS}
    while waiting:
        reached.add(name := waiting.pop())
        waiting |= uses[name] - reached
    return reached


def _defined_names(head: str) -> list[str]:
    """Return what a definition defines: a type, a function and its class, or a variable."""
    if re.search(r"\boperator\b", head):
        return [_OPERATORS]
    found = _TYPE_NAME.search(head) or _DECLARED.search(head)
    return [found[1], *re.findall(rf"(\w+)\s*::\s*{found[1]}\b", head)] if found else []


def _definitions(code: str) -> Iterator[tuple[str, str]]:
    """Yield each definition at file or namespace level: its head, and its text in braces."""
    start = opening = depth = 0
    for mark in re.finditer(r"[{};]", code):
        if mark[0] == "{" and (depth or not _SCOPE.search(code, start, mark.start())):
            opening, depth = opening if depth else mark.start(), depth + 1
        elif depth:
            depth -= mark[0] == "}"
            if not depth:
                yield code[start:opening], code[opening : mark.end()]
                start = mark.end()
        else:
            yield code[start : mark.end()], ""
            start = mark.end()

"""A C++ template as a kernel's entry, whose instance may name parameters: `scale<float, TILE>`."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

_HEADER = re.compile(r"\btemplate\s*<((?:[^<>;{}]|<(?:[^<>;{}]|<[^<>;{}]*>)*>)*)>")
_NAME = re.compile(r"(?<![\w.:])[A-Za-z_]\w*")


@dataclass(frozen=True)
class TemplateParameter:
    """One item of a template's header, such as `int TILE = 4`."""

    name: str
    is_type: bool
    default: str


def header_before(code: str, position: int) -> list[TemplateParameter] | None:
    """Return the parameters of the function that starts here, or None if it is no template."""
    start = max(code.rfind(character, 0, position) for character in ";{}") + 1
    headers = list(_HEADER.finditer(code, start, position))
    return list(_parameters(headers[-1][1])) if headers else None


def declared_names(code: str) -> set[str]:
    """Return the names of all templates' parameters. A macro of such a name would break them."""
    return {one.name for header in _HEADER.findall(code) for one in _parameters(header)}


def without_instantiations(text: str, code: str, function: str) -> str:
    """Return a text with its explicit instantiations of a function blanked out.

    `code` is the text without comments. Only the instance that is launched is then compiled.
    """
    for match in re.finditer(
        rf"\btemplate\s+(?![\s<])[^;{{}}#\\]*\b{function}\b[^;{{}}\\]*;", code
    ):
        text = text[: match.start()] + re.sub(r"[^\n]", " ", match[0]) + text[match.end() :]
    return text


def with_values(text: str, values: Mapping[str, str]) -> str:
    """Return a text with each of these names replaced by its value."""
    return _NAME.sub(lambda match: values.get(match[0], match[0]), text)


def instance(entry: str, values: Mapping[str, str]) -> str:
    """Return an entry with these values in place of their names in its template arguments."""
    function, bracket, arguments = entry.partition("<")
    return function + bracket + with_values(arguments, values)


def types_of(instance: str, header: list[TemplateParameter]) -> dict[str, str]:
    """Return the type that an instance gives each of a template's type parameters, by name."""
    given = _items(instance.partition("<")[2].removesuffix(">"))
    types: dict[str, str] = {}
    for index, parameter in enumerate(header):
        if parameter.is_type:
            is_given = index < len(given)
            types[parameter.name] = (
                given[index] if is_given else with_values(parameter.default, types)
            )
    return types


def _parameters(header: str) -> Iterator[TemplateParameter]:
    for item in _items(header):
        declaration, _, default = item.partition("=")
        if len(words := re.findall(r"\w+", declaration)) > 1:
            is_type = words[0] in ("typename", "class") and len(words) == 2
            yield TemplateParameter(name=words[-1], is_type=is_type, default=default.strip())
        else:
            yield TemplateParameter(name="", is_type=False, default="")


def _items(text: str) -> list[str]:
    """Split a list of template arguments or parameters at its top-level commas."""
    items, parentheses, brackets = [""], 0, 0
    for character in text:
        parentheses += (character == "(") - (character == ")")
        if not parentheses:
            brackets += (character == "<") - (character == ">")
        if character == "," and not (parentheses or brackets):
            items.append("")
        else:
            items[-1] += character
    return [" ".join(item.split()) for item in items if item.strip()]

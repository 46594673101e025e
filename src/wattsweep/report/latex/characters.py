"""Writes text as LaTeX that needs no package, and says how wide it is in Computer Modern at 8 pt.

pylatexenc does not serve here: many of its commands need packages or other font encodings, and it
knows no widths.
"""

import re
import unicodedata
from functools import cache, lru_cache
from typing import NamedTuple

from wattsweep.errors import one_line

_MINUS, _TIMES = "\N{MINUS SIGN}", "\N{MULTIPLICATION SIGN}"
_SIGN = re.compile(r"(?<![^\s\[(=~<>±])-(?=\.?\d)")
_EXPONENT = re.compile(r"([-+]?[\d.]+)e\+?(-?)0*(\d+)")
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_LIGATURE = re.compile(r"([-',])(?=\1)")  # TeX would set the -- of an option as a dash

_OTHER = r"\wattsweepchar"
OTHER_DEFINITION = (
    rf"\def{_OTHER}#1#2{{[U+#2]}}%"
    "\n"
    rf'\ifdefined\Umathcode\def{_OTHER}#1#2{{\iffontchar\font"#2 #1\else[U+#2]\fi}}\fi'
)
"""Defines the command for a character of another script, which is set as its code point unless
LuaLaTeX or XeLaTeX has it in the paper's font.
"""

_ASCII_BY_WIDTH_PT = {  # as TeX measures them, rounded up
    2.4: "!',.:;[]il|",
    2.6: "fj",
    2.85: " -",
    3.4: "I()rst",
    3.8: "cez",
    4.25: '"$*/0123456789?\\^`ago{}',
    4.5: "Jkqvxy",
    4.75: "Sbdhnpu",
    5.8: "EFLPZ",
    6.4: "ABCHNRTUVXYw_",  # the underscore is this wide only with T1 or Unicode fonts
    6.7: "&+<=>@DGKOQ~",
    7.1: "#%m",
    7.8: "M",
    8.75: "W",
}
_ASCII_PT = {one: width for width, group in _ASCII_BY_WIDTH_PT.items() for one in group}
_SPECIAL = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    '"': r"\UseTextSymbol{T1}{\textquotedbl}",
    "~": r"$\sim$",
    "<": "$<$",
    ">": "$>$",
    "|": r"\textbar{}",
}


class _Glyph(NamedTuple):
    source: str
    width_pt: float


def _glyphs(template: str, characters: str, commands: str, width_pt: float) -> dict[str, _Glyph]:
    """Return a glyph for each character. Its source is `template`, with its command for the @."""
    pairs = zip(characters, commands.split(), strict=True)
    return {one: _Glyph(template.replace("@", command), width_pt) for one, command in pairs}


_SYMBOLS = {
    _MINUS: _Glyph("$-$", 6.7),
    **_glyphs(r"$\@$", f"±{_TIMES}÷≤≥≠≈", "pm times div leq geq neq approx", 6.7),
    **_glyphs(r"$\@$", "·∂∇√∞←→↔", "cdot partial nabla surd infty gets to leftrightarrow", 8.5),
    **_glyphs(r"$\@$", "ςϑϕϖϱϵ", "varsigma vartheta phi varpi varrho epsilon", 7.3),
    **_glyphs(r"$\@$", "εφ", "varepsilon varphi", 5.9),
    **_glyphs(r"\text@{}", "\N{MICRO SIGN}°\N{EN DASH}", "mu degree endash", 4.75),
    **_glyphs(r"\textquote@{}", "\u2018\u2019“”", "left right dblleft dblright", 4.3),
    **_glyphs(r"\text@{}", "…—‰€£•", "ellipsis emdash perthousand euro sterling bullet", 11.4),
    **_glyphs(r"\@{}", "ßøłæœ\N{LATIN SMALL LETTER DOTLESS I}", "ss o l ae oe i", 6.7),
    **_glyphs(r"\@{}", "ØŁÆŒ", "O L AE OE", 8.7),
    **_glyphs(r"\UseTextSymbol{T1}{\@}", "ðþđÐÞĐ", "dh th dj DH TH DJ", 6.7),
}
_ACCENTS = {
    **dict(zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308", "`'^~=u.\"", strict=True)),
    **dict(zip("\u030a\u030b\u030c\u0323\u0327\u0331", "rHvdcb", strict=True)),
}
_OGONEK, _ACUTE, _DOT_BELOW = "\u0328", "\u0301", "\u0323"
_GREEK_NAME = re.compile(r"GREEK (SMALL|CAPITAL) LETTER (\w+)")
_GREEK_COMMANDS = "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
_LATIN_TWINS = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))  # noqa: RUF001
_SHIFTS = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}
_SCRIPT_SPACE_PT = 0.5


def normalised(text: str) -> str:
    """Return text with single spaces, composed accents, and escapes for control characters."""
    return unicodedata.normalize("NFC", one_line(text))


def typeset(text: str, *, is_number: bool = False) -> str:
    """Return `normalised` text with true minus signs, and a number's 1e-05 as a power of ten."""
    text = normalised(text)
    if is_number and (parts := _EXPONENT.fullmatch(text)):
        text = f"{parts[1]}{_TIMES}10{(parts[2] + parts[3]).translate(_RAISED)}"
    return _SIGN.sub(_MINUS, text)


@lru_cache(maxsize=4096)
def width_pt(text: str) -> float:
    """Return the width of `typeset` text in print, or slightly more."""
    return sum(_glyph(character).width_pt for character in text)


def escaped(text: str) -> str:
    """Return the LaTeX that prints `typeset` text."""
    return _LIGATURE.sub(r"\1\\kern0pt", "".join(_glyph(character).source for character in text))


def other_scripts(text: str) -> list[str]:
    """Return the distinct characters of `typeset` text that need `OTHER_DEFINITION`."""
    return [one for one in dict.fromkeys(text) if _glyph(one).source.startswith(_OTHER)]


@cache
def _glyph(character: str) -> _Glyph:
    if glyph := _letter(character) or _accented(character) or _shifted(character):
        return glyph
    code = f"{ord(character):04X}"
    return _Glyph(f"{_OTHER}{{{character}}}{{{code}}}", width_pt(f"[U+{code}]"))


def _letter(character: str) -> _Glyph | None:
    """Return the glyph of an ASCII character, a symbol or a Greek letter, or else None."""
    character = _LATIN_TWINS.get(character, character)
    if character in _ASCII_PT:
        return _Glyph(_SPECIAL.get(character, character), _ASCII_PT[character])
    if character in _SYMBOLS:
        return _SYMBOLS[character]
    if greek := _GREEK_NAME.fullmatch(unicodedata.name(character, "")):
        case, name = greek[1], greek[2].replace("LAMDA", "LAMBDA").lower()
        if case == "CAPITAL" and name.title() in _GREEK_COMMANDS.split():
            return _Glyph(f"$\\{name.title()}$", 7.1)
        if "\N{GREEK SMALL LETTER ALPHA}" <= character <= "\N{GREEK SMALL LETTER OMEGA}":
            return _Glyph(f"$\\{name}$", 5.9)
    return None


def _accented(character: str) -> _Glyph | None:
    """Return the glyph of a letter with accents that LaTeX has, or else None."""
    base, *marks = list(unicodedata.normalize("NFD", character))
    if not marks or not base.isalpha() or not (letter := _letter(base)):
        return None
    source = letter.source
    if len(marks) > 1 and marks[0] != _DOT_BELOW:  # TeX would set two accents side by side
        return None
    for mark in reversed(marks):
        if source.startswith("$"):
            if mark != _ACUTE:
                return None
            source = rf"$\acute{{{source.strip('$')}}}$"
        elif mark == _OGONEK:
            source = rf"\UseTextAccent{{T1}}{{\k}}{{{source}}}"
        elif mark in _ACCENTS:
            source = f"\\{_ACCENTS[mark]}{{{source}}}"
        else:
            return None
    return letter._replace(source=source)


def _shifted(character: str) -> _Glyph | None:
    """Return the glyph of a superscript or subscript, or else None."""
    command = _SHIFTS.get(unicodedata.decomposition(character).partition(" ")[0])
    letters = [_letter(one) for one in unicodedata.normalize("NFKC", character)]
    if not command or None in letters:
        return None
    sources, widths_pt = zip(*filter(None, letters), strict=True)
    return _Glyph(f"{command}{{{''.join(sources)}}}", sum(widths_pt) + _SCRIPT_SPACE_PT)

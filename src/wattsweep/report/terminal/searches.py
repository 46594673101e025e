"""Prints what a campaign's searches have found, in lines that fit a narrow terminal."""

import shlex

from rich.cells import cell_len

from wattsweep.analysis import flags
from wattsweep.errors import printable
from wattsweep.report import remarks, search_sentences
from wattsweep.report.contents import Contents
from wattsweep.report.search_results import SearchResults
from wattsweep.report.search_sentences import Paragraph
from wattsweep.report.terminal.fitting import INDENT, WIDTH, wrap

_MOST_LINES_OF_FLAGS = 6


def print_searches(contents: Contents) -> None:
    """Print the warnings on the finalists' runs, and then each search's answer."""
    finalists = [results for results in contents.experiments if results.is_search]
    lines = [
        f"{results.name}. {text}" if results else text
        for paragraph in remarks.warnings(finalists)
        for results, text in paragraph
    ]
    cells = (cell for one in contents.searches for cell in search_sentences.flag_cells(one.winner))
    lines += [f"{flag}: {text}" for flag, text in flags.explained(cells).items()]
    if lines := [*lines, *contents.missing_runs.unsearched]:
        print("", *map(wrapped, lines), sep="\n")
    for search in contents.searches:
        print("", *search_lines(search), sep="\n")


def search_lines(search: SearchResults) -> list[str]:
    """Return all that is said of a search."""
    paragraphs = search_sentences.paragraphs(search)
    title = wrap(f"{search.title}, on {search.device}")
    return [*title, *(line for paragraph in paragraphs for line in _lines(paragraph))]


def brief_search_lines(search: SearchResults) -> list[str]:
    """Return a search's winner, any doubt about it, its saving and its compiler flags."""
    lines = wrap(next(search_sentences.headlines([search])))
    for paragraph in search_sentences.paragraphs(search):
        if paragraph.code:
            own = _lines(paragraph)
            fits = len(own) <= _MOST_LINES_OF_FLAGS and max(map(cell_len, own)) <= WIDTH
            lines += own if fits else wrap("Its compiler flags are long; see the report.", INDENT)
    return lines


def _lines(paragraph: Paragraph) -> list[str]:
    return [*wrap(paragraph.text, INDENT), *printable(_continued(paragraph.code)).splitlines()]


def wrapped(text: str, indent: str = "") -> str:
    """Return a text in lines that fit, each after `indent` and all but the first indented more."""
    return "\n".join(wrap(text, indent))


def _continued(arguments: str) -> str:
    """Return a command's arguments in lines that a shell reads as one."""
    indent = 3 * INDENT
    lines: list[str] = []
    for word in map(shlex.quote, shlex.split(arguments)):
        if lines and cell_len(f"{lines[-1]} {word} \\") <= WIDTH:
            lines[-1] += f" {word}"
        else:
            lines.append(indent + word)
    return " \\\n".join(lines)

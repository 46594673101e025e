"""The options, checks and JSON output that several subcommands share."""

import copy
import json
import math
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperOption

from wattsweep import files
from wattsweep.errors import WattsweepError, listed, shortened, unknown

JsonRowsOption = Annotated[bool, typer.Option("--json", help="Print the rows as a JSON list.")]
JsonObjectOption = Annotated[
    bool, typer.Option("--json", help="Print the result as a JSON object.")
]
MarkdownOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Also write the outcome as Markdown, for a pull request."),
]
DecimalOption = Annotated[
    str | None,
    typer.Option(
        metavar="MARK", help="The decimal mark, `.` or `,`, for a file where it is ambiguous."
    ),
]


class Subcommand(TyperCommand):
    """A subcommand that refuses two values for an option that takes one, and drops neither."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        single = [
            copy.copy(option)
            for option in self.params
            if isinstance(option, TyperOption) and not (option.multiple or option.is_flag)
        ]
        parser = self.make_parser(ctx)
        for option in single:  # each takes its original's place, and collects every value
            option.multiple = True
            option.add_to_parser(parser, ctx)
        given = parser.parse_args(list(args))[0]
        for option in single:
            if len(set(values := given.get(str(option.name), ()))) > 1 and not given.get("help"):
                raise WattsweepError(
                    f"{option.opts[0]} is given more than once, as "
                    f"{listed(map(repr, values), 4, ' and ')}, and takes one value. Keep one."
                )
        return super().parse_args(ctx, args)


def check_decimal(mark: str | None) -> None:
    if mark not in (None, ".", ","):
        raise WattsweepError(f"--decimal is {mark!r}. Give `.` or `,`.")


def check_choice(option: str, given: str, valid: Iterable[str]) -> str:
    """Return the valid name that `given` spells, in any case. Raise if there is none."""
    names = {name.casefold(): name for name in valid}
    if given.casefold() not in names:
        raise WattsweepError(unknown(option, given, names.values()))
    return names[given.casefold()]


def check_level(significance_level: float) -> None:
    if not 0 < significance_level < 0.5:
        raise WattsweepError(
            f"--significance-level is {significance_level:g}. Give a share between 0 and 0.5, "
            "such as 0.05."
        )


def parsed(option: str, parse: Callable[[Any], Any], text: str | None) -> Any:
    """Return an option's value, read as the config reads it, or None if it was not given."""
    try:
        return None if text is None else parse(text)
    except ValueError as error:
        raise WattsweepError(f"{option}: {error}") from None


def parse_threshold(option: str, text: str) -> float:
    """Return the share by which a metric may rise. A bare 2 could mean 2% or 200%."""
    from wattsweep.study.config.values import slowdown

    try:
        return slowdown(text)
    except ValueError:
        raise WattsweepError(
            f"{option} is {shortened(text)!r}. Write a percentage such as 2%, or a share below 1 "
            "such as 0.02."
        ) from None


@contextmanager
def gating(markdown: Path | None) -> Iterator[None]:
    """Run a command whose status 1 means a regression, so that any error must end with 2.

    The Markdown file then has the error, and not an earlier answer.
    """
    from wattsweep.report.terminal.regressions import HEADING, error_as_markdown

    if markdown:
        files.try_writing(markdown)
        held = files.read_bytes(markdown) if markdown.exists() else b""
        if held and not (markdown.suffix == ".md" or held.startswith(HEADING.encode())):
            raise WattsweepError(f"--markdown would replace {markdown}. Name a file ending in .md.")
    try:
        yield
    except typer.Exit:
        raise
    except Exception as error:
        if markdown:
            files.replace(markdown, error_as_markdown(str(error)))
        if isinstance(error, WattsweepError):
            raise
        traceback.print_exc()
        raise typer.Exit(2) from error


def print_json(content: object) -> None:
    """Print `content` as JSON, with null in place of NaN and infinity."""
    print(json.dumps(_finite(content), indent=2))


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(part) for key, part in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_energy_rows(rows: list[dict[str, Any]], as_json: bool) -> None:
    """Print the rows of `energy` or `exec`, as JSON or as a table."""
    if as_json:
        print_json(rows)
    else:
        from wattsweep.report.terminal.energy import print_energies

        print_energies(rows)

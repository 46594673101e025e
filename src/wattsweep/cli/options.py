"""What several commands have in common."""

import json
import math
from collections.abc import Callable
from typing import Annotated, Any

import typer

from wattsweep.errors import WattsweepError

AsJson = Annotated[bool, typer.Option("--json", help="Print rows as JSON.")]
AsObject = Annotated[bool, typer.Option("--json", help="Print an object as JSON.")]
Decimal = Annotated[
    str | None, typer.Option(metavar="MARK", help="`.` or `,` where a file leaves it open.")
]


def check_decimal(mark: str | None) -> None:
    if mark not in (None, ".", ","):
        raise WattsweepError(f"--decimal is {mark!r}. Give `.` or `,`.")


def parsed(option: str, parse: Callable[[Any], Any], text: str) -> Any:
    """As the config would read it."""
    try:
        return parse(text)
    except ValueError as error:
        raise WattsweepError(f"{option}: {error}") from None


def print_json(content: object) -> None:
    """What is unknown is null."""
    print(json.dumps(_finite(content), indent=2))


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(part) for key, part in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value

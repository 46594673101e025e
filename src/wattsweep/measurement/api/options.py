"""The arguments that `measure`, `compare` and `do_bench` share, and their checks."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar

from pydantic import Field, ValidationError

from wattsweep.errors import WattsweepError
from wattsweep.samples.record import StoppingRule

DEFAULT_RULE = StoppingRule()

Warmup = bool | Literal["always"]
Amount = Annotated[float, Field(gt=0, allow_inf_nan=False)]
"""How many units of work, such as tokens, one call does."""

_EXPECTED = {
    "per": 'give each unit a number above 0, such as {"token": 256}',
    "warmup": 'give True, False or "always"',
}
_Options = TypeVar("_Options", bound="CallOptions")


class CallOptions(StoppingRule):
    """The stopping rule, with the other arguments that need validating."""

    repeats: int = Field(5, ge=1, le=1000)
    significance_level: float = Field(0.05, gt=0, lt=0.5)
    warmup: Warmup = True
    graph: bool = False
    synchronize: Callable[[], object] | None = None


def checked(caller: str, model: type[_Options], **given: Any) -> _Options:
    """Return the validated options, or raise an error that names the caller and each fault."""
    try:
        return model(**given)
    except ValidationError as error:
        # A union type reports several errors for one value, and the first is enough.
        problems = {str(one["loc"][0]): one["msg"] for one in reversed(error.errors())}
        faults = (
            f"{name}: {_EXPECTED.get(name) or message.removeprefix('Value error, ')}"
            for name, message in reversed(problems.items())
        )
        raise WattsweepError(f"{caller}: {'; '.join(faults)}") from None


def check_callable(caller: str, fn: object) -> None:
    if not callable(fn):
        raise WattsweepError(
            f"{caller} needs a function, and got a {type(fn).__name__}. Pass `lambda: f(x)`, and "
            "not `f(x)`."
        )

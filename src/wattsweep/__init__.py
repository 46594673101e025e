"""Energy per launch of GPU kernels."""

from typing import TYPE_CHECKING, Any

from wattsweep.errors import WattsweepError

if TYPE_CHECKING:
    from wattsweep.measurement.callables import Measurement, measure

__version__ = "0.1.0"
__all__ = ["Measurement", "WattsweepError", "measure"]


def __getattr__(name: str) -> Any:
    """The sampler process imports this package too, and must not wait for NumPy."""
    if name in __all__:
        from wattsweep.measurement import callables

        return getattr(callables, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

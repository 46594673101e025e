"""How each of a sensor's readings trails the power that it reports."""

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, PositiveFloat


class Response(BaseModel):
    """A value stamped t is the mean power over the `window_s` that ended at t - `lag_s`."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    period_s: PositiveFloat  # between updates
    window_s: PositiveFloat
    is_window_resolved: bool = True  # else too few values caught an edge, and it is under a period
    lag_s: float
    rise_s: NonNegativeFloat  # after a load starts, until a value shows that load alone
    call_s: float | None = None
    r2: float | None = None  # of the fit to a step load; None if the response is assumed


Calibration = dict[str, Response]
"""By channel. One that did not follow the step load is assumed, and has no `r2`."""

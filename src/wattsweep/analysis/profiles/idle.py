"""The idle power of a profiled GPU, which drifts with its temperature."""

from collections.abc import Sequence

import numpy as np

from wattsweep.analysis.energy.power_series import PowerSeries
from wattsweep.analysis.profiles.bounded import Bounded, around
from wattsweep.samples.profile_record import Period

_REST_ERROR = 0.02  # the share by which a rest's power may be off, beside the drift
_ASSUMED_ERROR = 0.5  # the same without rests, where a GPU may have been busy or asleep


class IdlePower:
    """Idle power over time: a line through the rests, or else the least settled power."""

    def __init__(self, series: PowerSeries, rests: Sequence[Period]) -> None:
        self._series = series
        settled = (self._settled_part(rest) for rest in sorted(rests, key=lambda r: r.start_s))
        parts = [part for part in settled if len(part)]
        self._times_s = np.array([(part.first_s + part.last_s) / 2 for part in parts])
        self._power_w = np.array([np.median(part.power_w) for part in parts])

    @property
    def is_assumed(self) -> bool:
        """Whether the sensor saw no rest."""
        return not len(self._power_w)

    def during_w(self, period: Period) -> Bounded:
        """Return the idle power in a period, from the rests on either side of its middle."""
        if self.is_assumed:
            least_w = self._least_settled_w()
            return around(least_w, _ASSUMED_ERROR * least_w)
        middle_s = (period.start_s + period.end_s) / 2
        power_w = float(np.interp(middle_s, self._times_s, self._power_w))
        after = int(np.searchsorted(self._times_s, middle_s))
        drift_w = float(np.ptp(self._power_w[max(after - 1, 0) : after + 1]))
        return around(power_w, _REST_ERROR * power_w + drift_w / 2)

    def _settled_part(self, rest: Period) -> PowerSeries:
        """Return the readings of a rest's second half that hold nothing of the load before it."""
        wait_s = max(rest.duration_s / 2, self._series.tail_s)
        return self._series.inside(rest.start_s + wait_s, rest.end_s)

    def _least_settled_w(self) -> float:
        """Return the lowest level that the readings kept for as long as they take to settle."""
        response, power_w = self._series.response, self._series.power_w
        count = min(round(response.rise_s / response.period_s) + 1, len(power_w))
        return float(np.lib.stride_tricks.sliding_window_view(power_w, count).max(axis=1).min())

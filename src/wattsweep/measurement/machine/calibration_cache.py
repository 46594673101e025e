"""The sensors' calibrations in the user's cache, for measuring that belongs to no campaign."""

from contextlib import suppress

from wattsweep.errors import Unwritable
from wattsweep.frameworks.builds import cache_folder
from wattsweep.samples.calibration import Calibration
from wattsweep.samples.record import SensorInfo
from wattsweep.samples.stored_calibration import read_calibration, write_calibration


def cached(sensor: SensorInfo) -> Calibration | None:
    """Return the sensor's calibration, or None if it has none for this driver."""
    with suppress(FileNotFoundError):
        return read_calibration(cache_folder(), sensor)
    return None


def is_fitted(calibration: Calibration) -> bool:
    """Return whether the best reading has followed a step load, and so is not merely assumed."""
    return next(iter(calibration.values())).r2 is not None


def keep(sensor: SensorInfo, calibration: Calibration) -> None:
    """Keep a calibration if it is fitted, and if the cache can be written."""
    with suppress(FileNotFoundError, Unwritable):
        if is_fitted(calibration):
            write_calibration(cache_folder(), sensor, calibration)

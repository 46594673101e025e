"""The file that keeps a sensor's calibration, in a campaign or in the user's cache."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from wattsweep import files
from wattsweep.samples.calibration import Calibration
from wattsweep.samples.record import SensorInfo


class _Calibrated(BaseModel):
    sensor: SensorInfo
    calibration: Calibration = Field(min_length=1)


def read_calibration(root: Path, sensor: SensorInfo) -> Calibration | None:
    """Return the calibration that is kept under `root`, or None if this driver has none."""
    with suppress(OSError, ValidationError):
        kept = _Calibrated.model_validate_json(_path(root, sensor).read_bytes())
        if kept.sensor.details == sensor.details:
            return kept.calibration
    return None


def write_calibration(root: Path, sensor: SensorInfo, calibration: Calibration) -> None:
    text = _Calibrated(sensor=sensor, calibration=calibration).model_dump_json(indent=2)
    files.replace(_path(root, sensor), text + "\n")


def _path(root: Path, sensor: SensorInfo) -> Path:
    return root / "calibration" / f"{sensor.device_uuid}.json"

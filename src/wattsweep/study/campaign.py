"""A campaign's folder, and the hardware that it is tied to."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from wattsweep import files
from wattsweep.devices import Choices, Device
from wattsweep.errors import WattsweepError
from wattsweep.frameworks import FRAMEWORKS, frameworks_for
from wattsweep.samples.calibration import Calibration
from wattsweep.samples.record import Sample, SensorInfo, read_sample


class BlasSupport(BaseModel):
    precisions: tuple[str, ...] = ()  # none where the library is absent
    text: str  # its name, or else why it is absent


class Hardware(BaseModel):
    """All that a plan needs to know of the machine: it gives `auto` its meaning."""

    model_config = ConfigDict(frozen=True)

    device: Device
    frameworks: tuple[str, ...]
    supported: dict[str, Choices] = {}
    blas: dict[str, BlasSupport] = {}  # by framework, where a study has asked


class _Calibrated(BaseModel):
    sensor: SensorInfo
    calibration: Calibration = Field(min_length=1)


@dataclass(frozen=True)
class Campaign:
    name: str

    @property
    def root(self) -> Path:
        return Path("results", self.name)

    @property
    def samples(self) -> Path:
        return self.root / "samples"

    @property
    def _hardware_file(self) -> Path:
        return self.root / "device.json"

    def hardware(self) -> Hardware | None:
        """What the last probe found, unless the samples say otherwise."""
        sample = self.any_sample()
        with suppress(FileNotFoundError, ValidationError):
            probed = Hardware.model_validate_json(self._hardware_file.read_bytes())
            if sample is None or sample.device.name == probed.device.name:
                return probed
        if sample is None:
            return None
        frameworks = frameworks_for(sample.device, self.measured_frameworks())
        return Hardware(
            device=sample.device, frameworks=frameworks, supported=sample.sensor.supported
        )

    def measured_frameworks(self) -> set[str]:
        return {name for name in FRAMEWORKS if any(self.samples.glob(f"*-{name}-*/*.json"))}

    def refuse_other_sensor(self, sensor: SensorInfo) -> None:
        if (sample := self.any_sample()) and sample.sensor.estimated != sensor.estimated:
            kinds = {True: "estimated from CPU load", False: "read from RAPL"}
            raise WattsweepError(
                f"campaign {self.name!r} holds power that was {kinds[sample.sensor.estimated]}, "
                f"and here it would be {kinds[sensor.estimated]}. The two are never pooled: choose "
                "another `campaign` name, and see `wattsweep doctor` about RAPL."
            )

    def record_hardware(self, hardware: Hardware) -> None:
        files.replace(self._hardware_file, hardware.model_dump_json(indent=2) + "\n")

    def calibration(self, sensor: SensorInfo) -> Calibration | None:
        """Of this card, unless its driver has changed since."""
        with suppress(FileNotFoundError, ValidationError):
            kept = _Calibrated.model_validate_json(self._calibration_file(sensor).read_bytes())
            if kept.sensor.details == sensor.details:
                return kept.calibration
        return None

    def record_calibration(self, sensor: SensorInfo, calibration: Calibration) -> None:
        text = _Calibrated(sensor=sensor, calibration=calibration).model_dump_json(indent=2)
        files.replace(self._calibration_file(sensor), text + "\n")

    def _calibration_file(self, sensor: SensorInfo) -> Path:
        return self.root / "calibration" / f"{sensor.device_uuid}.json"

    def any_sample(self) -> Sample | None:
        """All have the same model of device behind them."""
        for path in self.samples.glob("*/n*-r*.json"):
            with suppress(WattsweepError):  # `integrate` names a bad file
                return read_sample(path)
        return None

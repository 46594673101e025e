"""A campaign's folder, and the hardware that it is tied to."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, ValidationError

from wattsweep import files
from wattsweep.axes import PYTHON, Configuration
from wattsweep.devices import Device, SettingRange
from wattsweep.errors import WattsweepError
from wattsweep.frameworks import FRAMEWORKS, frameworks_for
from wattsweep.samples import paths
from wattsweep.samples.calibration import Calibration
from wattsweep.samples.record import InvalidSample, SensorInfo, read_sample
from wattsweep.samples.stored_calibration import read_calibration, write_calibration
from wattsweep.samples.task_traces import SUFFIX, read_trace


class BlasSupport(BaseModel):
    """Whether a framework's BLAS library is there, and for which precisions."""

    precisions: tuple[str, ...] = ()  # empty where the library is absent
    text: str  # its name, or else why it is absent


class Hardware(BaseModel):
    """All that a plan needs to know of the machine: it gives `auto` its meaning."""

    model_config = ConfigDict(frozen=True)

    device: Device
    frameworks: tuple[str, ...]
    estimated: bool | None = None  # whether its power is estimated; None if unknown
    supported: dict[str, SettingRange] = {}  # the values that each GPU setting can take
    blas: dict[str, BlasSupport] = {}  # by framework, where a study has asked

    def bench_framework(self, configuration: Configuration) -> str:
        """Return the framework that opens the device, which a Python workload has to borrow."""
        own = configuration.framework
        return self.frameworks[0] if own == PYTHON else own

    def made(self, sample: "MeasuredWith") -> bool:
        """Return whether a sample was measured on this model, with the same kind of sensor."""
        is_alike = self.estimated in (None, sample.sensor.estimated)
        return is_alike and sample.device.name == self.device.name


class MeasuredWith(NamedTuple):
    """The device and the sensor that a sample or a trace was measured with."""

    device: Device
    sensor: SensorInfo

    @classmethod
    def of(cls, path: Path) -> "MeasuredWith":
        """Read them from a sample file or a trace file."""
        if not path.name.endswith(SUFFIX):
            sample = read_sample(path)
            return cls(sample.device, sample.sensor)
        trace = read_trace(path)
        if not (trace.origin and (sensor := trace.tracks[0].sensor)):
            raise InvalidSample(path, "this trace was not made by the pipeline")
        return cls(trace.origin.device, sensor)


@dataclass(frozen=True)
class Campaign:
    """The folder `results/<name>`, which holds the samples of one model of device."""

    name: str

    @property
    def root(self) -> Path:
        return Path("results", self.name)

    @property
    def samples(self) -> Path:
        return self.root / paths.SAMPLES

    @property
    def _hardware_file(self) -> Path:
        return self.root / paths.DEVICE

    def hardware(self) -> Hardware | None:
        """Return what the last probe found, or the samples' hardware if that differs."""
        probed, sample = self.probed(), self.typical_sample()
        if sample is None:
            return probed
        if probed and probed.made(sample):
            return probed.model_copy(update={"estimated": sample.sensor.estimated})
        return Hardware(
            device=sample.device,
            frameworks=frameworks_for(sample.device, self.measured_frameworks()),
            estimated=sample.sensor.estimated,
            supported=sample.sensor.supported,
        )

    def probed(self) -> Hardware | None:
        """Return the hardware that the last probe recorded, or None."""
        with suppress(FileNotFoundError, NotADirectoryError, ValidationError):
            return Hardware.model_validate_json(self._hardware_file.read_bytes())
        return None

    def measured_frameworks(self) -> set[str]:
        """Return the frameworks that have samples here."""
        return {name for name in FRAMEWORKS if any(self.samples.glob(f"*-{name}-*/*.json"))}

    def record_hardware(self, hardware: Hardware) -> None:
        files.replace(self._hardware_file, hardware.model_dump_json(indent=2) + "\n")

    def calibration(self, sensor: SensorInfo) -> Calibration | None:
        """Return the sensor's stored calibration, or None if it has none for this driver."""
        return read_calibration(self.root, sensor)

    def record_calibration(self, sensor: SensorInfo, calibration: Calibration) -> None:
        write_calibration(self.root, sensor, calibration)

    def typical_sample(self) -> MeasuredWith | None:
        """Return what the campaign's samples were measured with, or None if it has none.

        That is the probed model if any sample has it, or else the commonest, so that one stray file
        decides nothing.
        """
        probed, counts, examples = self.probed(), Counter[tuple[str, bool]](), {}
        for path in chain(self.root.glob(paths.RUN_FILES), self.samples.glob(f"*/r*{SUFFIX}")):
            with suppress(WattsweepError):  # `screening` reports an invalid file
                sample = MeasuredWith.of(path)
                if probed and probed.made(sample):
                    return sample
                origin = (sample.device.name, sample.sensor.estimated)
                counts[origin] += 1
                examples[origin] = sample
        return examples[max(sorted(counts), key=counts.__getitem__)] if counts else None


def refuse_other_sensor(campaign: str, was_estimated: bool | None, sensor: SensorInfo) -> None:
    """Raise if the campaign's power was estimated and would now be measured, or the reverse."""
    if was_estimated not in (None, sensor.estimated):
        kinds = {True: "estimated from CPU load", False: "read from RAPL"}
        raise WattsweepError(
            f"campaign {campaign!r} holds power that was {kinds[not sensor.estimated]}, and here "
            f"it would be {kinds[sensor.estimated]}. The two are never pooled: choose another "
            "`campaign` name, and see `wattsweep doctor` about RAPL."
        )

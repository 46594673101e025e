"""NVIDIA's management library. Read-only: nothing here changes a setting."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from wattsweep.errors import WattsweepError
from wattsweep.samples import channels
from wattsweep.sensors.base import Reading, Sensor, Target

_POWER_INSTANT_FIELD = 186
_UNION_MEMBERS = {0: "dVal", 1: "uiVal", 2: "ulVal", 3: "ullVal", 4: "sllVal", 5: "siVal"}
_POWER_CHANNELS = {
    channels.POWER_BUFFER,
    channels.POWER_INSTANT,
    channels.POWER_AVERAGE,
    channels.ENERGY,
}
_REMEDY = (
    "Check that `nvidia-smi --query-gpu=power.draw --format=csv` prints watts; a container "
    "needs NVIDIA_DRIVER_CAPABILITIES=compute,utility."
)


class Nvml(Sensor):
    name = "nvml"
    serves = "nvidia"
    poll_interval_s = 0.01

    def __init__(self, target: Target) -> None:
        import pynvml

        self._nvml = nvml = pynvml
        try:
            nvml.nvmlInit()
            self._handle = handle = self._find(target)
            self.device_uuid = nvml.nvmlDeviceGetUUID(handle)
            self.details = {
                "driver": nvml.nvmlSystemGetDriverVersion(),
                "nvml": nvml.nvmlSystemGetNVMLVersion(),
            }
        except nvml.NVMLError as error:
            raise WattsweepError(f"NVML cannot read {target.name}: {error}. {_REMEDY}") from error

        self._last_stamp_us = 0
        self._readers: dict[str, Callable[[], float]] = {
            channels.ENERGY: lambda: nvml.nvmlDeviceGetTotalEnergyConsumption(handle) / 1e3,
            channels.POWER_INSTANT: self._instant_power_w,
            channels.POWER_AVERAGE: lambda: nvml.nvmlDeviceGetPowerUsage(handle) / 1e3,
            channels.TEMPERATURE: self._temperature_c,
            channels.CLOCK: lambda: nvml.nvmlDeviceGetClockInfo(handle, nvml.NVML_CLOCK_SM),
            channels.CLOCK_EVENT_REASONS: self._clock_event_reasons,
        }
        if not any(r.channel in _POWER_CHANNELS and r.value > 0 for r in self.poll()):
            raise WattsweepError(f"NVML gives no power or energy for {target.name}. {_REMEDY}")

    def poll(self) -> Iterator[Reading]:
        for channel, read in self._readers.items():
            try:
                value = read()
            except self._nvml.NVMLError:
                continue
            yield Reading(channel, time.monotonic(), value)
        yield from self._buffered()

    def _find(self, target: Target) -> Any:
        nvml = self._nvml
        if target.uuid:
            try:
                return nvml.nvmlDeviceGetHandleByUUID(f"GPU-{target.uuid}")
            except nvml.NVMLError:
                if not target.pci_address:  # else a MIG slice: its address is its board's
                    raise
        if target.pci_address:
            return nvml.nvmlDeviceGetHandleByPciBusId(target.pci_address)
        raise WattsweepError(
            f"{target.name} tells neither its UUID nor its PCI address, so its sensor cannot be "
            "told from another card's. Update the driver, or use `framework: cuda`."
        )

    def _buffered(self) -> Iterator[Reading]:
        nvml = self._nvml
        try:
            value_type, samples = nvml.nvmlDeviceGetSamples(
                self._handle, nvml.NVML_TOTAL_POWER_SAMPLES, self._last_stamp_us
            )
        except nvml.NVMLError:  # NOT_FOUND, when there is nothing new
            return
        epoch_to_monotonic_s = time.monotonic() - time.time()
        for sample in sorted(samples, key=lambda sample: sample.timeStamp):
            if sample.timeStamp > self._last_stamp_us:
                self._last_stamp_us = sample.timeStamp
                time_s = sample.timeStamp / 1e6 + epoch_to_monotonic_s
                power_w = _decode(sample.sampleValue, value_type) / 1e3
                yield Reading(channels.POWER_BUFFER, time_s, power_w)

    def _instant_power_w(self) -> float:
        (field,) = self._nvml.nvmlDeviceGetFieldValues(self._handle, [_POWER_INSTANT_FIELD])
        if field.nvmlReturn != self._nvml.NVML_SUCCESS:  # the call succeeds when a field fails
            raise self._nvml.NVMLError(field.nvmlReturn)
        return _decode(field.value, field.valueType) / 1e3

    def _temperature_c(self) -> float:
        return self._newest("nvmlDeviceGetTemperatureV", "nvmlDeviceGetTemperature", 0)

    def _clock_event_reasons(self) -> float:
        return self._newest(
            "nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons"
        )

    def _newest(self, function: str, deprecated: str, *arguments: int) -> float:
        """Call `function`, or its forerunner where the driver or the bindings predate it."""
        try:
            return float(getattr(self._nvml, function)(self._handle, *arguments))
        except (AttributeError, self._nvml.NVMLError):
            return float(getattr(self._nvml, deprecated)(self._handle, *arguments))


def _decode(union: Any, value_type: int) -> float:
    return float(getattr(union, _UNION_MEMBERS[value_type]))

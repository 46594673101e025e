"""Sensors read a device's power. They know no framework."""

from wattsweep.devices import Identity
from wattsweep.errors import WattsweepError
from wattsweep.sensors.base import Sensor
from wattsweep.sensors.cpu_estimate import CpuEstimate
from wattsweep.sensors.nvml import Nvml

SENSORS: dict[str, type[Sensor]] = {cls.name: cls for cls in (Nvml, CpuEstimate)}


def sensor_for(device: Identity) -> type[Sensor]:
    wanted = "cpu" if device.kind == "cpu" else device.vendor
    for sensor in SENSORS.values():
        if sensor.serves == wanted:
            return sensor
    raise WattsweepError(
        f"wattsweep has no power sensor for {device.name}. Use an NVIDIA GPU, or set "
        "`device: cpu` to run on the CPU with estimated power."
    )

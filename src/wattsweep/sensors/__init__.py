"""Sensors read a device's power. They know no framework."""

from wattsweep.devices import Identity
from wattsweep.errors import WattsweepError
from wattsweep.sensors.amd_smi import AmdSmi
from wattsweep.sensors.base import Sensor
from wattsweep.sensors.cpu_estimate import CpuEstimate
from wattsweep.sensors.nvml import Nvml
from wattsweep.sensors.rapl import Rapl
from wattsweep.sensors.rocm_smi import Pyrsmi

SENSORS: dict[str, type[Sensor]] = {
    cls.name: cls for cls in (Nvml, AmdSmi, Pyrsmi, Rapl, CpuEstimate)
}
"""In order of preference: the first that works is used."""


def sensors_for(device: Identity) -> list[str]:
    wanted = "cpu" if device.kind == "cpu" else device.vendor
    if names := [name for name, sensor in SENSORS.items() if sensor.serves == wanted]:
        return names
    raise WattsweepError(
        f"wattsweep has no power sensor for {device.name}. Use an NVIDIA or AMD GPU, or set "
        "`device: cpu` to run on the CPU."
    )

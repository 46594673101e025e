"""Controls change a card's clocks and power limit. Only the guardian process uses them."""

from wattsweep.sensors.controls.amd import AmdControl
from wattsweep.sensors.controls.base import Control
from wattsweep.sensors.controls.nvml import NvmlControl

CONTROLS: dict[str, type[Control]] = {cls.name: cls for cls in (NvmlControl, AmdControl)}

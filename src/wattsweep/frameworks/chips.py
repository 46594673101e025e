"""What Linux says of the host's CPU and of a card's link."""

import os
import re
from pathlib import Path

from wattsweep.devices import Chip

_SYSTEM_ROOT = Path("/")
_EXTENSIONS = {"avx512f": "avx512", "avx2": "avx2", "asimd": "neon"}


def link_gb_per_s(pci_address: str) -> float:
    """The most that the card's PCIe lanes carry each way, or 0 if that is unknown."""
    speed, lanes = (
        _number(_text(f"sys/bus/pci/devices/{pci_address}/{name}"))
        for name in ("max_link_speed", "current_link_width")
    )
    coding = 8 / 10 if speed < 8 else 128 / 130
    return round(speed * coding * lanes / 8, 2) if lanes <= 32 else 0


def host_cpu() -> Chip | None:
    """The cores that this process may use."""
    description = _text("proc/cpuinfo")
    architecture = next((name for f, name in _EXTENSIONS.items() if f in description.split()), None)
    folders = [f"sys/devices/system/cpu/cpu{cpu}" for cpu in sorted(os.sched_getaffinity(0))]
    cores = {_text(f"{folder}/topology/thread_siblings_list") or folder for folder in folders}
    clock_mhz = _number(_text(f"{folders[0]}/cpufreq/cpuinfo_max_freq")) / 1e3
    clock_mhz = clock_mhz or _number(description.partition("cpu MHz")[2])
    return Chip(architecture, len(cores), round(clock_mhz)) if architecture and clock_mhz else None


def _text(path: str) -> str:
    try:
        return (_SYSTEM_ROOT / path).read_text()
    except OSError:
        return ""


def _number(text: str) -> float:
    return float(match[0]) if (match := re.search(r"\d+(\.\d+)?", text)) else 0.0

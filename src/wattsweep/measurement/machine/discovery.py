"""Asking each framework for its devices, and choosing the one to measure on."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from wattsweep.devices import Device, DeviceKind
from wattsweep.errors import WattsweepError
from wattsweep.framework_traits import traits_of
from wattsweep.frameworks import FRAMEWORKS, framework_errors

_SYSTEM_ROOT = Path("/")
_USE_CPU = "To run on the CPU, set `device: cpu`."


@dataclass(frozen=True)
class Survey:
    """The devices that each framework sees, and the error of each framework that failed."""

    devices: dict[str, list[Device]]
    failures: dict[str, str]

    def choose(self, wanted: DeviceKind | Literal["auto"] | None) -> Device:
        """Return the device to measure on, or raise with each framework's reason for seeing none.

        That is the first GPU, NVIDIA's before AMD's before any other. The CPU is chosen only if it
        is wanted, or if `wanted` is "auto" or None and the machine shows no sign of a GPU.
        """
        seen = [device for devices in self.devices.values() for device in devices]
        gpus = [device for device in seen if device.kind == "gpu"]
        if wanted != "cpu":
            if gpus:  # an integrated GPU may be listed before the discrete one
                return min(gpus, key=lambda gpu: (gpu.vendor != "nvidia", gpu.vendor != "amd"))
            if (sign := sign_of_gpu()) or wanted == "gpu":
                cause = f"this machine has a GPU ({sign})" if sign else "`device` is gpu"
                reasons = "\n".join(f"  {self.why_not(name, 'GPU')}" for name in FRAMEWORKS)
                raise WattsweepError(
                    f"{cause}, but no framework sees one. Check `nvidia-smi` or `amd-smi`, "
                    "CUDA_VISIBLE_DEVICES or ROCR_VISIBLE_DEVICES, and that this job or container "
                    f"was given a GPU. {_USE_CPU}\n{reasons}"
                )
        for device in seen:
            if device.kind == "cpu":
                return device
        cpu_frameworks = (name for name in FRAMEWORKS if traits_of(name).runs_on_cpu)
        reasons = " ".join(self.why_not(name, "CPU") for name in cpu_frameworks)
        raise WattsweepError(f"there is no device to run on: {reasons}")

    def seeing(self, device: Device) -> set[str]:
        """Return the names of the frameworks that see `device`."""
        return {name for name, seen in self.devices.items() if any(map(device.is_same, seen))}

    def view(self, framework: str, device: Device) -> Device:
        """Return `device` as `framework` describes it. Raise if the framework does not see it."""
        for candidate in self.devices[framework]:
            if candidate.is_same(device):
                return candidate
        for candidate in self.devices[framework]:
            if candidate.name == device.name and not (candidate.uuid or candidate.pci_address):
                raise WattsweepError(
                    f"{framework} sees a {device.name} but not its PCI address, so its sensor "
                    "cannot be identified. On AMD, choose GPUs with ROCR_VISIBLE_DEVICES alone."
                )
        raise WattsweepError(self.why_not(framework, device.name))

    def why_not(self, framework: str, what: str) -> str:
        """Return why `framework` does not see the device called `what`, with the remedy."""
        unseen = f"{framework} sees no {what}. {FRAMEWORKS[framework].remedy}"
        return self.failures.get(framework, unseen)


def survey(frameworks: Iterable[str] = FRAMEWORKS) -> Survey:
    """Ask each framework for its devices. A framework's failure is recorded and not raised."""
    result = Survey(devices={}, failures={})
    for name in frameworks:
        try:
            with framework_errors(name):
                result.devices[name] = FRAMEWORKS[name].devices()
        except WattsweepError as error:
            result.devices[name], result.failures[name] = [], str(error)
    return result


def sign_of_gpu() -> str | None:
    """Return evidence of a GPU that needs no working driver, in words, or None if there is none."""
    for node in ("dev/nvidiactl", "dev/kfd"):
        if (_SYSTEM_ROOT / node).exists():
            return f"/{node} exists"
    for pci_device in sorted(_SYSTEM_ROOT.glob("sys/bus/pci/devices/*")):
        try:
            vendor, pci_class = ((pci_device / name).read_text() for name in ("vendor", "class"))
        except OSError:
            continue
        if vendor.strip() == "0x10de" and pci_class.startswith("0x03"):
            return f"NVIDIA at PCI address {pci_device.name}"
    return None

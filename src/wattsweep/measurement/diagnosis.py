"""What this machine can and cannot do, found by trying it."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from wattsweep.devices import Device
from wattsweep.errors import WattsweepError
from wattsweep.frameworks import FRAMEWORKS, frameworks_for, native
from wattsweep.measurement import discovery
from wattsweep.measurement.discovery import Survey
from wattsweep.measurement.lock import exclusive
from wattsweep.sensors.sampler import sampling

_LISTEN_S = 0.25


@dataclass(frozen=True)
class Finding:
    name: str
    status: Literal["ok", "note", "failed"]
    message: str  # for a gap, with its remedy


def diagnose() -> dict[str, list[Finding]]:
    survey = discovery.survey()
    permissions = [_attempt("this folder", _writable), _attempt("device lock", _lockable)]
    try:
        device = survey.choose(None)
    except WattsweepError as error:
        devices = [Finding("device", "failed", str(error))]
        return {"devices": devices, "frameworks": [], "sensors": [], "permissions": permissions}
    return {
        "devices": _devices(survey, device),
        "frameworks": [
            *(_framework(survey, name, device) for name in FRAMEWORKS),
            _launch_loops(device),
        ],
        "sensors": [_sensor(device)],
        "permissions": permissions,
    }


def _devices(survey: Survey, chosen: Device) -> list[Finding]:
    distinct = [chosen]
    for device in (device for devices in survey.devices.values() for device in devices):
        if not any(device == known or device.is_same(known) for known in distinct):
            distinct.append(device)
    findings = []
    for device in distinct:
        memory = f"{device.limits.memory_bytes / 2**30:.0f} GiB"
        facts = ", ".join(filter(None, [device.kind.upper(), memory, device.uuid]))
        if device is chosen:
            findings.append(Finding(device.name, "ok", f"{facts}; studies run here."))
        else:
            how = "`device: cpu`" if device.kind == "cpu" else "CUDA_VISIBLE_DEVICES"
            findings.append(Finding(device.name, "note", f"{facts}; choose it with {how}."))
    return findings


def _framework(survey: Survey, name: str, device: Device) -> Finding:
    if name not in frameworks_for(device):
        return Finding(name, "note", f"does not run on {device.name}; it needs another device.")
    return _attempt(name, partial(_trial, survey, name, device))


def _trial(survey: Survey, name: str, device: Device) -> str:
    versions = discovery.try_framework(name, survey.view(name, device))
    return f"ran and checked a kernel ({'; '.join(f'{k} {v}' for k, v in versions.items())})."


def _launch_loops(device: Device) -> Finding:
    if all(map(native.load, frameworks_for(device))):
        return Finding("launch loops", "ok", "are compiled.")
    return Finding("launch loops", "note", "run in Python: install gcc or clang, or set CC.")


def _sensor(device: Device) -> Finding:
    try:
        with sampling(device) as sampler:
            sampler.collect()
            time.sleep(_LISTEN_S)
            recorded = ", ".join(sorted(sampler.collect()))
    except WattsweepError as error:
        return Finding("sensor", "failed", str(error))
    if sampler.sensor.estimated:
        message = "power is estimated from CPU load. Measured joules need an NVIDIA GPU."
        return Finding(sampler.sensor.name, "note", message)
    return Finding(sampler.sensor.name, "ok", f"{sampler.sensor.device_uuid} gives {recorded}.")


def _writable() -> str:
    if not os.access(".", os.W_OK):
        raise WattsweepError("results/ cannot be written here. Work in a folder of your own.")
    return "results/ can be written."


def _lockable() -> str:
    with exclusive("doctor"):
        return "can be taken."


def _attempt(name: str, trial: Callable[[], str]) -> Finding:
    try:
        return Finding(name, "ok", trial())
    except WattsweepError as error:
        return Finding(name, "failed", str(error))

"""Stands in for NVML: eight cards, of which card i draws 100 (i + 1) W.

NVML_LACKS lists what is unsupported: driver, buffer, counter, instant, average. NVML_PROCESSES is
how many have each card open, and NVML_MIG turns MIG on.
"""

import os
import time
from types import SimpleNamespace

NVML_SUCCESS = NVML_TOTAL_POWER_SAMPLES = 0
NVML_CLOCK_SM = NVML_DEVICE_MIG_ENABLE = 1

_UUIDS = [f"GPU-{i}{i}{i}{i}0000-1111-2222-3333-444444444444" for i in range(8)]
_ADDRESSES = [f"0000:{0x10 + i:02x}:00.0" for i in range(8)]


class NVMLError(Exception):
    pass


def _lacks(what):
    return what in os.environ.get("NVML_LACKS", "").split(",")


def _need(what):
    if _lacks(what):
        raise NVMLError("Driver Not Loaded" if what == "driver" else "Not Supported")


def _milliwatts(card):
    return 100_000 * (card + 1)


def _find(name, names):
    if name not in names:
        raise NVMLError("Not Found")
    return names.index(name)


def nvmlInit():
    print("a vendor library that talks")
    _need("driver")


def nvmlSystemGetDriverVersion():
    return "580.0"


def nvmlSystemGetNVMLVersion():
    return "13.580.0"


def nvmlDeviceGetHandleByUUID(uuid):
    return _find(uuid, _UUIDS)


def nvmlDeviceGetHandleByPciBusId(address):
    return _find(address, _ADDRESSES)


def nvmlDeviceGetUUID(card):
    return _UUIDS[card]


def nvmlDeviceGetTotalEnergyConsumption(card):
    _need("counter")
    return int(time.monotonic() * 10) * _milliwatts(card) // 10


def nvmlDeviceGetPowerUsage(card):
    _need("average")
    return _milliwatts(card)


def nvmlDeviceGetFieldValues(card, fields):
    failed = _lacks("instant")  # as in NVML, the call succeeds all the same
    value = SimpleNamespace(uiVal=0 if failed else _milliwatts(card))
    return [SimpleNamespace(nvmlReturn=3 * failed, valueType=1, value=value) for _ in fields]


def nvmlDeviceGetSamples(card, kind, last_stamp_us):
    _need("buffer")
    newest_us = int(time.time() * 50) * 20_000
    stamps = [s for s in range(newest_us, newest_us - 119 * 20_000, -20_000) if s > last_stamp_us]
    if not stamps:
        raise NVMLError("Not Found")
    value = SimpleNamespace(uiVal=_milliwatts(card))
    return 1, [SimpleNamespace(timeStamp=stamp, sampleValue=value) for stamp in stamps]


def nvmlDeviceGetTemperature(card, sensor):
    return 50


def nvmlDeviceGetClockInfo(card, clock):
    return 1980


def nvmlDeviceGetCurrentClocksEventReasons(card):
    return 0


def nvmlDeviceGetEnforcedPowerLimit(card):
    return 900_000


def nvmlDeviceGetMigMode(card):
    if "NVML_MIG" not in os.environ:
        raise NVMLError("Not Supported")
    return [1, 1]


def nvmlDeviceGetComputeRunningProcesses(card):
    return [SimpleNamespace(pid=pid) for pid in range(int(os.environ.get("NVML_PROCESSES", 0)))]


nvmlDeviceGetGraphicsRunningProcesses = nvmlDeviceGetComputeRunningProcesses

"""Starts the sampler process and fetches its readings.

A process of its own keeps slow sensor calls, and the interpreter's lock, off the launch loop.
"""

import json
import os
import select
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import IO, Any

from wattsweep.devices import Device
from wattsweep.errors import WattsweepError
from wattsweep.samples.record import SensorInfo, Series
from wattsweep.sensors import sensor_for
from wattsweep.sensors.base import Target

_REPLY_TIMEOUT_S = 60


class Sampler:
    def __init__(self, requests: IO[bytes], replies: IO[bytes]) -> None:
        self._requests, self._replies = requests, replies
        greeting = self._reply()
        if "error" in greeting:
            raise WattsweepError(greeting["error"])
        self.sensor = SensorInfo(**greeting)

    def collect(self, origin_s: float = 0.0) -> dict[str, Series]:
        """The readings since the last call, timed from `origin_s` on time.monotonic()."""
        with suppress(BrokenPipeError):  # the missing reply says so
            os.write(self._requests.fileno(), b"?")
        return {
            channel: Series(time_s=[round(t - origin_s, 6) for t in times_s], value=values)
            for channel, (times_s, values) in self._reply().items()
        }

    def _reply(self) -> Any:
        ready, _, _ = select.select([self._replies], [], [], _REPLY_TIMEOUT_S)
        line = self._replies.readline() if ready else b""
        if not line.endswith(b"\n"):
            raise WattsweepError(
                "the sampler process stopped answering. Check the sensor with `wattsweep doctor`, "
                "then run again."
            )
        return json.loads(line)


@contextmanager
def sampling(device: Device) -> Iterator[Sampler]:
    target = Target(device.name, device.uuid, device.pci_address, os.getpid())
    module = [sys.executable, "-P", "-m", "wattsweep.sensors.polling"]
    command = [*module, sensor_for(device).name, json.dumps(asdict(target))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin
        assert process.stdout
        try:
            yield Sampler(process.stdin, process.stdout)
        finally:
            process.kill()

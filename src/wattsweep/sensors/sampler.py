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
from functools import cached_property
from typing import IO, Any

from wattsweep import files
from wattsweep.devices import Identity
from wattsweep.errors import WattsweepError
from wattsweep.samples.record import SensorInfo, Series
from wattsweep.sensors import journal, sensors_for
from wattsweep.sensors.base import Target

_REPLY_TIMEOUT_S = 60


class Sampler:
    """The measuring job's connection to the sampler process. `sampling` creates one."""

    def __init__(self, requests: IO[bytes], replies: IO[bytes], journal: int) -> None:
        self._requests, self._replies, self._journal = requests, replies, journal
        self._first_byte, self._is_beginning = 0, False
        self.call_s: dict[str, float] = {}
        """The median time that a call for each channel took, as of the last `collect`."""

    @cached_property
    def sensor(self) -> SensorInfo:
        """The sensor's description. The first access waits for the process to be ready."""
        greeting = self._reply()
        if "error" in greeting:
            raise WattsweepError(greeting["error"])
        return SensorInfo(**greeting)

    def begin(self) -> None:
        """Discard the readings so far. This does not wait, so the GPU has no time to cool."""
        self._catch_up()
        self._ask()
        self._is_beginning = True

    def collect(self, origin_s: float = 0.0) -> dict[str, Series]:
        """Return the readings since the last `collect` or `begin`, by channel.

        Their times count from `origin_s` on time.monotonic().
        """
        self._catch_up()
        self._ask()
        reply = self._answer()
        by_channel = journal.read(self._journal, self._first_byte, reply["end_byte"])
        self._first_byte, self.call_s = reply["end_byte"], reply["call_s"]
        return {
            channel: Series(time_s=[round(t - origin_s, 6) for t in times_s], value=values)
            for channel, (times_s, values) in by_channel.items()
        }

    def peek(self) -> dict[str, Series]:
        """Return what `collect` would, except the poll under way, without waiting or discarding."""
        self._catch_up()
        return {
            channel: Series.model_construct(time_s=times_s, value=values)
            for channel, (times_s, values) in journal.read(self._journal, self._first_byte).items()
        }

    def rest(self) -> None:
        """Stop polling until the next `begin` or `collect`, so that other jobs are undisturbed."""
        self._ask(b".")

    def _ask(self, request: bytes = b"?") -> None:
        _ = self.sensor  # its description comes before any answer
        with suppress(BrokenPipeError):  # `_reply` reports a process that has died
            os.write(self._requests.fileno(), request)

    def _catch_up(self) -> None:
        """Take the answer that `begin` did not wait for, which says where new readings start."""
        if self._is_beginning:
            self._first_byte, self._is_beginning = self._answer()["end_byte"], False

    def _answer(self) -> Any:
        """Return the answer to a request, and update the sensor's power limit from it."""
        reply = self._reply()
        if (limit_w := reply["power_limit_w"]) != self.sensor.power_limit_w:
            self.sensor = self.sensor.model_copy(update={"power_limit_w": limit_w})
        return reply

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
def sampling(device: Identity) -> Iterator[Sampler]:
    """Run a sampler process during the block. It polls from the first `begin` or `collect` on."""
    module = [sys.executable, "-P", "-m", "wattsweep.sensors.polling"]
    command = [*module, ",".join(sensors_for(device)), json.dumps(asdict(Target.of(device)))]
    with (
        files.memory_file() as file,
        subprocess.Popen(
            [*command, str(file.fileno())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[file.fileno()],
        ) as process,
    ):
        assert process.stdin
        assert process.stdout
        try:
            yield Sampler(process.stdin, process.stdout, file.fileno())
        finally:
            process.kill()

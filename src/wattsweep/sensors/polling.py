"""The sampler process: `python -m wattsweep.sensors.polling SENSOR TARGET`.

It writes one JSON line that describes the sensor, or says why there is none. Each byte on stdin
is then answered by a line with the readings since the last. It ends when stdin closes, so it
cannot outlive a killed parent.
"""

import json
import os
import select
import signal
import sys
from typing import TextIO

from wattsweep.errors import WattsweepError
from wattsweep.samples import channels
from wattsweep.sensors import SENSORS
from wattsweep.sensors.base import Reading, Sensor, Target

_EVERY_VALUE_IS_NEW = {channels.POWER_BUFFER, channels.POWER_ESTIMATED}


class Recording:
    """Of a polled value that stands still, the first and last poll are kept: nothing is lost."""

    def __init__(self) -> None:
        self.series: dict[str, tuple[list[float], list[float]]] = {}

    def add(self, reading: Reading) -> None:
        times_s, values = self.series.setdefault(reading.channel, ([], []))
        if values[-2:] == [reading.value] * 2 and reading.channel not in _EVERY_VALUE_IS_NEW:
            times_s[-1] = reading.time_s
        else:
            times_s.append(reading.time_s)
            values.append(reading.value)


def serve(sensor: Sensor, replies: TextIO) -> None:
    recording = Recording()
    select.select([0], [], [])  # until the first request, another job may hold the device
    while True:
        asked, _, _ = select.select([0], [], [], sensor.poll_interval_s)
        if asked and not os.read(0, 1):
            return
        for reading in sensor.poll():
            recording.add(reading)
        if asked:
            print(json.dumps(recording.series), file=replies, flush=True)
            recording = Recording()


def main(sensor_name: str, target: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # vendor libraries print to stdout
    try:
        sensor = SENSORS[sensor_name](Target(**json.loads(target)))
    except WattsweepError as error:
        print(json.dumps({"error": str(error)}), file=replies, flush=True)
        return
    info = {key: getattr(sensor, key) for key in ("name", "device_uuid", "estimated", "details")}
    print(json.dumps(info), file=replies, flush=True)
    serve(sensor, replies)


if __name__ == "__main__":
    main(*sys.argv[1:])

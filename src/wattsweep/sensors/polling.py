"""The sampler process: `python -m wattsweep.sensors.polling SENSOR TARGET JOURNAL`.

It writes one JSON line that describes the sensor, or says why there is none. From the first byte
on stdin it polls into the file descriptor JOURNAL, and answers each byte with a line that says how
far the journal reaches. It ends when stdin closes, so it cannot outlive a killed parent.
"""

import json
import os
import select
import signal
import sys
from typing import TextIO

from wattsweep.errors import WattsweepError
from wattsweep.sensors import SENSORS
from wattsweep.sensors.base import Sensor, Target
from wattsweep.sensors.journal import Writer

_DESCRIPTION = ("name", "device_uuid", "estimated", "shared", "power_limit_w", "details")


def serve(sensor: Sensor, journal: Writer, replies: TextIO) -> None:
    select.select([0], [], [])  # until the first request, another job may hold the device
    while True:
        asked, _, _ = select.select([0], [], [], sensor.poll_interval_s)
        if asked and not os.read(0, 1):
            return
        journal.add(sensor.poll())
        if asked:
            reply = {"end_byte": journal.cut(), "call_s": sensor.call_times_s()}
            print(json.dumps(reply), file=replies, flush=True)


def main(sensor_name: str, target: str, journal: str) -> None:
    for name in ("INT", "QUIT", "TERM", "HUP", "USR1", "USR2"):
        signal.signal(signal.Signals[f"SIG{name}"], signal.SIG_IGN)  # the parent's to handle
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # vendor libraries print to stdout
    try:
        sensor = SENSORS[sensor_name](Target(**json.loads(target)))
    except WattsweepError as error:
        print(json.dumps({"error": str(error)}), file=replies, flush=True)
        return
    print(json.dumps({key: getattr(sensor, key) for key in _DESCRIPTION}), file=replies, flush=True)
    serve(sensor, Writer(int(journal)), replies)


if __name__ == "__main__":
    main(*sys.argv[1:])

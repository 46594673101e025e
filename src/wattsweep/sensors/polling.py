"""The sampler process: `python -m wattsweep.sensors.polling SENSORS TARGET JOURNAL`.

It writes one JSON line that describes the first of the sensors that works, or says why none does.
From the first byte on stdin it polls into the file descriptor JOURNAL, and answers each byte with a
line that says how far the journal reaches. A `.` gets no answer, and stops the polling until the
next byte. It ends when stdin closes or its parent is gone, so it cannot outlive a killed one.
"""

import json
import os
import select
import sys
from contextlib import suppress
from dataclasses import asdict
from typing import TextIO

from wattsweep.errors import WattsweepError
from wattsweep.sensors import SENSORS, signals
from wattsweep.sensors.base import Sensor, Target
from wattsweep.sensors.journal import Writer
from wattsweep.sensors.rapl import Zones

_REST_S = 1
_DESCRIPTION = ("name", "device_uuid", "estimated", "shared", "supported", "details")


def serve(sensor: Sensor, host: Zones | None, journal: Writer, replies: TextIO) -> None:
    """Poll from the first byte on stdin until stdin closes, and answer each byte.

    `host` adds the host's RAPL energy to a GPU's readings.
    """
    parent, is_resting = os.getppid(), True  # until a request, another job may hold the device
    while os.getppid() == parent:  # a child that the parent forked may keep stdin open
        asked, _, _ = select.select([0], [], [], _REST_S if is_resting else sensor.poll_interval_s)
        if asked:
            if not (request := os.read(0, 1)):
                return
            is_resting = request == b"."
        if is_resting:
            continue
        journal.add([*sensor.poll(), *(host.poll() if host else ())])
        if asked:
            reply: dict[str, object] = {"end_byte": journal.cut(), "call_s": sensor.call_times_s()}
            reply["power_limit_w"] = sensor.read_power_limit_w()
            print(json.dumps(reply), file=replies, flush=True)


def first_that_works(names: list[str], target: Target) -> Sensor:
    """Return the first of these sensors that starts, or raise WattsweepError with all reasons."""
    reasons = []
    for name in names:
        try:
            return SENSORS[name](target)
        except WattsweepError as error:
            reasons.append(str(error))
    raise WattsweepError("\n".join(dict.fromkeys(reasons)))


def main(sensor_names: str, target: str, journal: str) -> None:
    signals.leave_to_parent()
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # vendor libraries print to stdout
    try:
        sensor = first_that_works(sensor_names.split(","), Target(**json.loads(target)))
    except WattsweepError as error:
        print(json.dumps({"error": str(error)}), file=replies, flush=True)
        return
    host = None
    if sensor.serves != "cpu":
        with suppress(WattsweepError):  # `wattsweep doctor` says why
            host = Zones()
    description = {key: getattr(sensor, key) for key in _DESCRIPTION}
    description["power_limit_w"] = sensor.read_power_limit_w()
    print(json.dumps(description, default=asdict), file=replies, flush=True)
    serve(sensor, host, Writer(int(journal)), replies)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Readings on their way from the sampler to the job: fixed-size records in a shared file.

The job can look at them between two launches, without waiting for a slow sensor call to return.
"""

import os
import struct
from collections.abc import Iterable

from wattsweep.samples import channels
from wattsweep.sensors.base import Reading

_RECORD = struct.Struct("qdd")  # channel, time in seconds, value

Columns = dict[str, tuple[list[float], list[float]]]


class Writer:
    """Of a polled value that stands still, the first and last poll are kept: nothing is lost."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._values: dict[str, float] = {}
        self._repeats: dict[str, Reading] = {}

    def add(self, readings: Iterable[Reading]) -> None:
        news = []
        for reading in readings:
            channel = reading.channel
            if self._values.get(channel) == reading.value and channel not in channels.SAMPLED:
                self._repeats[channel] = reading
                continue
            if channel in self._repeats:
                news.append(self._repeats.pop(channel))
            news.append(reading)
            self._values[channel] = reading.value
        self._write(news)

    def cut(self) -> int:
        """End a stretch, so that the next stands on its own. Returns the bytes written so far."""
        self._write(self._repeats.values())
        self._values, self._repeats = {}, {}
        return os.fstat(self._descriptor).st_size

    def _write(self, readings: Iterable[Reading]) -> None:
        records = (_RECORD.pack(channels.ALL.index(c), t, value) for c, t, value in readings)
        if data := b"".join(records):
            os.write(self._descriptor, data)


def read(descriptor: int, first_byte: int, end_byte: int | None = None) -> Columns:
    size = (os.fstat(descriptor).st_size if end_byte is None else end_byte) - first_byte
    data = os.pread(descriptor, size - size % _RECORD.size, first_byte)
    columns: Columns = {channel: ([], []) for channel in channels.ALL}
    by_index = list(columns.values())
    for index, time_s, value in _RECORD.iter_unpack(data):
        times_s, values = by_index[index]
        times_s.append(time_s)
        values.append(value)
    return {channel: column for channel, column in columns.items() if column[0]}

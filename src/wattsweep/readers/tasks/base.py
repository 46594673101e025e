"""The tasks of one file, whatever its format."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wattsweep.readers.tables.timestamps import TimeBase
from wattsweep.samples.task_traces import Tasks

Coded = tuple[NDArray[np.intp], Sequence[str]]  # each task's index into the texts, and the texts


@dataclass(frozen=True)
class TaskList:
    """The tasks of each device, and what is known of their times."""

    devices: dict[str, Tasks]  # the one key is "" if the file names no device
    time_base: TimeBase  # what time 0 of the tasks stands for
    has_own_start: bool = False  # whether the times count from a moment that no log knows
    has_unit: bool = True  # False if the times are only assumed to be seconds
    has_own_numbers: bool = False  # whether its devices are numbered unlike any power log's
    counts_from_boot: bool = False  # whether time 0 is when the machine booted

    @classmethod
    def of(
        cls,
        tasks: Tasks,
        devices: Coded | None,
        time_base: TimeBase,
        *,
        has_own_start: bool = False,
    ) -> "TaskList":
        """Return the tasks split by device. `devices` may repeat a name, or be None for no name."""
        codes, texts = devices or (np.zeros(len(tasks), np.intp), [""])
        merged, names = pd.factorize(np.array(texts, object))
        codes = merged[codes]
        by_device = {names[code]: tasks.where(codes == code) for code in np.unique(codes)}
        return cls(devices=by_device, time_base=time_base, has_own_start=has_own_start)

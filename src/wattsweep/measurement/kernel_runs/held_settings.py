"""Holding a GPU at the clocks and power limit that a configuration asks for."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import IO

from wattsweep.analysis.energy import conditions
from wattsweep.axes import POWER_LIMIT
from wattsweep.errors import WattsweepError
from wattsweep.measurement.kernel_runs.device import OpenDevice
from wattsweep.sensors.base import Target
from wattsweep.sensors.controls import slurm

_TRIAL_S = 0.4  # the length of the load under which a setting is tried


@contextmanager
def hold(opened: OpenDevice, control: str, settings: Mapping[str, int]) -> Iterator[None]:
    """Keep the GPU at `settings` during the block, by the `clock_control` named `control`.

    A separate process sets them, and restores them when its stdin closes, however this process
    ends. It shares the GPU's lock, so that no other job starts before everything is restored.
    """
    if not settings:
        yield
        return
    with tempfile.TemporaryFile() as stderr_file, _holder(opened, control, settings, stderr_file):
        yield


def try_setting(opened: OpenDevice, control: str, axis: str, value: int) -> dict[str, float]:
    """Hold one setting under a short load, and return what each axis was observed at.

    Raises WattsweepError if the GPU does not follow: SLURM and some drivers accept settings that
    they do not apply.
    """
    with tempfile.TemporaryFile() as stderr_file:
        with _holder(opened, control, {axis: value}, stderr_file):
            observed = _observe_under_load(opened)
        messages = _text_of(stderr_file)
    seen = observed[axis]
    # The power limit can lower a clock. That is no error here, and is flagged in each such run.
    if (seen > value or axis == POWER_LIMIT) and conditions.misses_setting(seen, value):
        remedy = "Leave that axis at default on this GPU."
        if control == "slurm":
            remedy = slurm.remedy(messages, opened.device.vendor)
        raise WattsweepError(
            f"clock_control {control} accepted {axis} {value}, but the GPU stayed at {seen:g}. "
            + remedy
        )
    return observed


def try_settings(
    opened: OpenDevice, control: str, needed: Sequence[Mapping[str, str]]
) -> list[str]:
    """Try the settings of several runs, and return notes for the user. Raises if one cannot be had.

    Each axis is set once to its lowest value, which is the likeliest to differ from the default.
    """
    trials = {
        axis: try_setting(opened, control, axis, min(int(s[axis]) for s in needed if axis in s))
        for axis in sorted({axis for settings in needed for axis in settings})
    }
    if control != "slurm":
        return []
    if not all(needed):
        slurm.ensure_default_clocks()
    elif not slurm.reset_clocks():
        return [slurm.CANNOT_RESET]
    _refuse_raised_clocks(opened, needed, trials)
    return []


def _refuse_raised_clocks(
    opened: OpenDevice,
    needed: Sequence[Mapping[str, str]],
    trials: Mapping[str, Mapping[str, float]],
) -> None:
    """Raise if a clock that runs leave at `default` is higher under SLURM's step than without it.

    Its effect would be credited to the other clock. `trials` has what each axis's trial observed.
    """
    pairs = {
        (axis, raised)
        for settings in needed
        for raised in slurm.raised_clocks(settings, opened.device.vendor)
        for axis in settings
    }
    at_default = _observe_under_load(opened) if pairs else {}
    for axis, raised in sorted(pairs):
        held_mhz, default_mhz = trials[axis][raised], at_default[raised]
        if held_mhz > default_mhz and conditions.misses_setting(held_mhz, default_mhz):
            raise WattsweepError(
                f"SLURM sets both clocks at once, so setting {axis} also moves {raised} from its "
                f"default of {default_mhz:g} to {held_mhz:g}. Give {raised} a value as well, such "
                "as `max`."
            )


def _observe_under_load(opened: OpenDevice) -> dict[str, float]:
    readings, (start_s, end_s) = opened.load_briefly(_TRIAL_S)
    return conditions.observed(readings, opened.sampler.sensor, (start_s + end_s) / 2, end_s)


@contextmanager
def _holder(
    opened: OpenDevice, control: str, settings: Mapping[str, int], stderr_file: IO[bytes]
) -> Iterator[None]:
    """Run the process that holds `settings` for the length of the block."""
    command = (
        slurm.holding_step(settings, opened.device.vendor)
        if control == "slurm"
        else _guardian_command(opened, control, settings)
    )

    def failure() -> WattsweepError:
        message = _text_of(stderr_file)
        if control == "slurm" or not message:
            message = (
                f"clock_control {control} failed ({message or f'status {holder.returncode}'}). "
                "Check the GPU with `wattsweep doctor`."
            )
        return WattsweepError(message)

    holder = subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stderr_file,
        pass_fds=[opened.lock],
        start_new_session=True,
    )
    try:
        with holder:
            assert holder.stdout
            if is_ready := any(line.rstrip().endswith(b"ready") for line in holder.stdout):
                yield
    except Exception as error:
        if holder.returncode:  # a GPU that is left changed matters more than the block's error
            raise failure() from error
        raise
    finally:
        if slurm.failed_to_reset(_text_of(stderr_file)):
            slurm.reset_clocks()  # so that the GPU's next user does not get a low clock
    if holder.returncode or not is_ready:
        raise failure()


def _text_of(stderr_file: IO[bytes]) -> str:
    stderr_file.seek(0)
    return stderr_file.read().decode(errors="replace").strip()


def _guardian_command(opened: OpenDevice, control: str, settings: Mapping[str, int]) -> list[str]:
    request = {
        "control": control,
        "card": opened.sampler.sensor.device_uuid,
        "target": asdict(Target.of(opened.device)),
        "settings": settings,
    }
    return [sys.executable, "-P", "-m", "wattsweep.sensors.controls.guardian", json.dumps(request)]

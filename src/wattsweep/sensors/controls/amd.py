"""Clocks and the power cap of an AMD card."""

from contextlib import suppress
from typing import Any

from wattsweep.axes import CLOCK, MEMORY_CLOCK, POWER_LIMIT
from wattsweep.errors import WattsweepError
from wattsweep.sensors.amd_cards import Card
from wattsweep.sensors.base import Target
from wattsweep.sensors.controls.base import NEEDS_ROOT, Control

_DOMAINS = {CLOCK: "sclk", MEMORY_CLOCK: "mclk"}
_NO_PERMISSION = 10


class AmdControl(Control):
    """A card with fixed levels is held on one. Any other gets a ceiling, which a load reaches."""

    name = "amdsmi"
    serves = "amd"

    def __init__(self, target: Target) -> None:
        self._card = Card.find(target)
        self._supported = self._card.supported()
        self._limit_w = self._card.power_cap_w()
        self._was_automatic = self._is_automatic()

    @property
    def earlier_limit_w(self) -> float | None:
        return self._limit_w

    def change(self, axis: str, value: int) -> None:
        if axis == POWER_LIMIT:
            if self._limit_w is None:
                raise WattsweepError(f"this die has no power cap. Leave {axis} at default.")
            self._call(axis, "set_power_cap", 0, value * 10**6)
            return
        if not self._was_automatic:
            raise WattsweepError(
                "the card's performance level is not `auto`, and could not be restored. If nobody "
                f"needs that, run `{' '.join(self.undo_command(self._card.address, axis, None))}`."
            )
        try:
            self._change_clock(axis, value)
        except WattsweepError:
            with suppress(WattsweepError):  # the level turns manual before the clock is set
                self.restore(axis)
            raise

    def restore(self, axis: str) -> None:
        if axis == POWER_LIMIT:
            self._call(axis, "set_power_cap", 0, round((self._limit_w or 0) * 1e6))
        elif not self._is_automatic():
            self._call(axis, "set_gpu_perf_level", self._card.smi.AmdSmiDevPerfLevel.AUTO)

    @staticmethod
    def undo_command(card: str, axis: str, earlier_limit_w: float | None) -> list[str]:
        cap = ["--power-cap", f"{earlier_limit_w or 0:.0f}"]
        option = cap if axis == POWER_LIMIT else ["--perf-level", "AUTO"]
        return ["amd-smi", "set", "--gpu", card, *option]

    def _change_clock(self, axis: str, clock_mhz: int) -> None:
        if axis in self._supported and clock_mhz in self._supported[axis].levels:
            with suppress(WattsweepError):  # an MI300 lists levels, and takes only a ceiling
                bit = self._card.levels_mhz(axis).index(clock_mhz)
                self._call(axis, "set_clk_freq", _DOMAINS[axis], 1 << bit)
                return
        self._call(axis, "set_gpu_clk_limit", _DOMAINS[axis], "max", clock_mhz)

    def _is_automatic(self) -> bool:
        return str(self._card.ask("get_gpu_perf_level")).endswith("_AUTO")

    def _call(self, axis: str, function: str, *arguments: Any) -> None:
        smi = self._card.smi
        try:
            getattr(smi, f"amdsmi_{function}")(self._card.handle, *arguments)
        except (smi.AmdSmiException, AttributeError) as error:
            is_forbidden = getattr(error, "err_code", None) == _NO_PERMISSION
            remedy = NEEDS_ROOT if is_forbidden else "Update ROCm, or leave that axis at default."
            cause = " ".join(str(error).split())
            raise WattsweepError(f"amdsmi cannot set {axis}: {cause}. {remedy}") from error

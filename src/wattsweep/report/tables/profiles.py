"""The tables and sentences of a profile's answer."""

import math
import re
import shlex
from collections.abc import Sequence

from wattsweep.analysis.flags import Flag
from wattsweep.analysis.profiles.bounded import Bounded
from wattsweep.analysis.profiles.breakdown import Breakdown, KernelRow, Subtotal, summed
from wattsweep.analysis.profiles.kind_energies import EnergyMethod
from wattsweep.errors import one_line, shortened
from wattsweep.report import formatting
from wattsweep.report.grid import Grid

_AMOUNTS = ["energy", "interval", "of energy", "of time", "power"]
_KEY = (
    "A replay launches a kernel again and again to measure its power, and an estimate takes the "
    "power of others. ! marks a row with flags, which the table of all kernels gives."
)
_NAME_IN_TEXT = 60
_GENERIC, _ARCHITECTURE = re.compile("elementwise|multi_tensor"), re.compile(r"(?<![^_])sm\d+_")
_SHORTEST_FUNCTION = 13  # the characters that stay of a generic function's name
_LONGEST_SUFFIX = len("> #99")


def fitted(name: str, width: int) -> str:
    """Return a name of at most `width` characters, with the parts that tell the most.

    Of PyTorch's generic kernels those are the template arguments, and of others the function.
    """
    name = one_line(name)
    name = name if len(name) <= width else _ARCHITECTURE.sub("", name)
    function, bracket, arguments = name.partition("<")
    least = _SHORTEST_FUNCTION if _GENERIC.search(function) else width - len("<...>")
    room = max(width - len(bracket + arguments), least)
    if bracket and len(function) > room:
        function = function[: room - 3] + "..."
    name = function + bracket + arguments
    if not bracket or len(name) <= width:
        return shortened(name, width)
    end = "..." + name[name.rfind(">") :][:_LONGEST_SUFFIX]
    return name[: width - len(end)] + end


def command_text(breakdown: Breakdown) -> str:
    """Return the profiled command as it would be typed."""
    return one_line(shlex.join(breakdown.profile.command))


def total_text(breakdown: Breakdown) -> str:
    """Return the window's energy, duration and mean power, and the GPU."""
    energy_j, duration_s = breakdown.measured_energy_j, breakdown.duration_s
    how = "estimated" if breakdown.profile.sensor.estimated else "measured"
    return (
        f"{formatting.lone_amount(energy_j, 'J')} {how} in {plain(duration_s, 's')} "
        f"({plain(energy_j / duration_s, 'W')}) on {one_line(breakdown.profile.device)}"
    )


def plain(value: float, unit: str) -> str:
    """Return a value to three significant digits."""
    return formatting.amount(value, math.nan, unit) if value else f"0 {unit}"


def interval(energy_j: Bounded) -> str:
    """Return an interval relative to its value: `±9%`, or `-80/+50%` if it is lopsided."""
    if not energy_j.value:
        return ""
    down, up = (round(100 * abs(end / energy_j.value - 1)) for end in (energy_j.low, energy_j.high))
    return f"±{up}%" if down == up else f"-{down}/+{up}%"


def method_text(part: Subtotal) -> str:
    """Return `replay`, `estimate`, or how much of the energy is an estimate."""
    is_mixed = 0 < part.estimated_share < 1 - 1e-9
    if is_mixed:
        return f"{min(math.ceil(100 * part.estimated_share), 99)}% est."
    is_estimate = isinstance(part, KernelRow) and part.method is not EnergyMethod.REPLAY
    return "estimate" if is_estimate or part.estimated_share else "replay"


def _amounts(breakdown: Breakdown, part: Subtotal) -> list[str]:
    return [
        plain(part.energy_j.value, "J"),
        interval(part.energy_j),
        formatting.share(part.energy_j.value / breakdown.measured_energy_j),
        formatting.share(part.own_time_s / breakdown.duration_s),
        f"{part.power_w:.0f} W" if part.power_w else "",
    ]


def answer_text(breakdown: Breakdown) -> str:
    """Return the costliest class and kernel, and the shares that are idle and unexplained."""
    sentences = []
    for what, part in (("class", breakdown.classes[0]), ("kernel", breakdown.kernels[0])):
        method = method_text(part)
        sentences.append(
            f"The costliest {what} is {fitted(part.name, _NAME_IN_TEXT)}, with "
            f"{formatting.share(part.energy_j.value / breakdown.measured_energy_j)} of the energy"
            f"{'' if method == 'replay' else f' ({method})'} in "
            f"{formatting.share(part.own_time_s / breakdown.duration_s)} of the time."
        )
    return " ".join([*sentences, balance_text(breakdown)])


def balance_text(breakdown: Breakdown) -> str:
    """Return the shares of the energy that are idle and unexplained."""
    idle = formatting.share(breakdown.idle_energy_j.value / breakdown.measured_energy_j)
    if (share := breakdown.unexplained_share) is None:
        return f"Idle takes {idle}, and the rest is split by time."
    return f"Idle takes {idle}, and {formatting.share(share)} is unexplained."


def ranked_parts(breakdown: Breakdown, most_rows: int) -> Sequence[Subtotal]:
    """Return the costliest kernels, and the sum of the rest if that is more than one."""
    if len(rest := breakdown.kernels[most_rows:]) > 1:
        return [*breakdown.kernels[:most_rows], summed(f"{len(rest)} others", rest)]
    return breakdown.kernels


def idle_part(breakdown: Breakdown) -> Subtotal:
    """Return the time in which nothing ran, as a row beside the kernels'."""
    idle_s = breakdown.idle_time_s
    estimated_j = breakdown.idle_energy_j.value if Flag.IDLE_ASSUMED in breakdown.flags else 0
    return Subtotal("idle", 0, idle_s, idle_s, breakdown.idle_energy_j, estimated_j)


def ranking_grid(breakdown: Breakdown, most_rows: int, name_width: int) -> Grid:
    """Return the costliest kernels, the rest in one row, idle and the remainder."""
    rows = []
    for part in ranked_parts(breakdown, most_rows):
        mark = "!" if isinstance(part, KernelRow) and part.flags else ""
        name = fitted(part.name, name_width)
        rows.append([name, *_amounts(breakdown, part), method_text(part) + mark])
    idle = idle_part(breakdown)
    rows.append([idle.name, *_amounts(breakdown, idle), "estimate" if idle.estimated_j else ""])
    if (remainder_j := breakdown.unexplained_energy_j) is not None:
        share = formatting.share(remainder_j / breakdown.measured_energy_j)
        remainder_j = round(remainder_j, 9)  # what is less is rounding error
        rows.append(["unexplained", plain(remainder_j, "J"), "", share, "", "", ""])
    header, notes = ["kernel", *_AMOUNTS, "method"], [_KEY, *power_notes(breakdown, most_rows)]
    return Grid("Where the energy went", header, rows, {"kernel", "method"}, notes, ["power"])


def power_notes(breakdown: Breakdown, most_rows: int) -> list[str]:
    """Return a sentence on the power limit if a row of the ranking draws more than it."""
    limit_w = breakdown.profile.sensor.power_limit_w
    if limit_w and any((row.power_w or 0) > limit_w for row in ranked_parts(breakdown, most_rows)):
        return [
            f"A short kernel can draw more than the power limit of {limit_w:.0f} W, which caps "
            "only the mean over time."
        ]
    return []


def full_grids(breakdown: Breakdown) -> dict[str, Grid]:
    """Return the tables of all classes, ranges and kernels, by a name for each."""

    def cells(part: Subtotal) -> list[str]:
        return [one_line(part.name), f"{part.launches:,}", *_amounts(breakdown, part)]

    def totals(title: str, column: str, parts: Sequence[Subtotal], *notes: str) -> Grid:
        rows = [[*cells(part), method_text(part)] for part in parts]
        header = [column, "launches", *_AMOUNTS, "method"]
        return Grid(title, header, rows, {column, "method"}, notes)

    texts = ["class", "method", "flags"]
    rows = [
        [
            *cells(row),
            plain(row.energy_j.value / row.launches, "J"),
            row.kernel_class,
            _full_method_text(row),
            ", ".join(row.flags),
        ]
        for row in breakdown.kernels
    ]
    header = ["kernel", "launches", *_AMOUNTS, "per launch", *texts]
    nested = "A range holds the ranges within it, so the shares can sum to more than 100%."
    return {
        "classes": totals(
            "By class", "class", breakdown.classes, "A kernel's name tells its class."
        ),
        "ranges": totals("By NVTX range", "range", breakdown.ranges, nested),
        "kernels": Grid("All kernels and copies", header, rows, {"kernel", *texts}),
    }


def _full_method_text(row: KernelRow) -> str:
    """Return a row's method in words, with the reasons why launches were not replayed."""
    is_mixed = row.method is EnergyMethod.PARTLY_ESTIMATED
    reasons = f" ({', '.join(row.why_not_replayed)})" if row.why_not_replayed else ""
    return ((method_text(row) if is_mixed else row.method) + reasons).replace("_", " ")


def name_grid(breakdown: Breakdown) -> Grid:
    """Return each row's short name beside its demangled one."""
    rows = [[one_line(row.name), one_line(row.full_name)] for row in breakdown.kernels]
    return Grid("Full names", ["kernel", "full name"], rows, {"kernel", "full name"})

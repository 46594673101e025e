"""The names of methods, and which readings each energy method may use, best first."""

from wattsweep.samples import channels

ENERGY_METHODS = {
    "auto": channels.POWER,
    "counter": (channels.ENERGY,),
    "trapezoid": (channels.POWER_AVERAGE, channels.POWER_LOGGED, channels.POWER_ESTIMATED),
}

SOLVERS = ("ols", "bounded")
OVERLAPS = ("auto", "add", "share")

ESTIMATED = "estimated"

SOURCE_NAMES = {
    channels.POWER_BUFFER: "sample_buffer",
    channels.ENERGY: "energy_counter",
    channels.POWER_INSTANT: "power_instant",
    channels.POWER_LOGGED: "power_logged",
    channels.POWER_AVERAGE: "power_average",
    channels.POWER_ESTIMATED: ESTIMATED,
}
"""The `source` column."""

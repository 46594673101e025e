"""The names of methods, and which readings each energy method may use, best first."""

from wattsweep.samples import channels

ENERGY_METHODS = {
    "auto": channels.POWER,
    "counter": (channels.ENERGY,),
    "trapezoid": (channels.POWER_AVERAGE, channels.POWER_LOGGED, channels.POWER_ESTIMATED),
}

SOLVERS = ("ols", "bounded")
OVERLAPS = ("auto", "add", "share")

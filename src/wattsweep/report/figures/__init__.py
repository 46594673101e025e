"""Draws the report's figures with Matplotlib.

- `experiment` chooses an experiment's figures, and saves any figure.
- `ratio_maps` draws the change in energy with each value of an axis.
- `over_size` draws energy, time, power and bandwidth over size.
- `over_block_size` draws power, energy, time, occupancy and bandwidth over block size.
- `over_settings` draws energy, power and temperature over a clock or the power limit.
- `pareto_fronts` draws energy against time and against peak power.
- `roofline` draws the measured rates below the device's peaks.
- `power_over_time` draws the power readings of each run.
- `searches` draws the front of time and energy that a search saw, and its progress.
- `tasks` draws the figures of a traced program.
- `profiles` draws the energy of the kernels in one profile or two.
- `across_campaigns` draws the least energy in each of several campaigns.
- `error_bars` gives the bars of means, which end at zero.
- `layout` describes a figure, and gives each swept axis its colours, line styles or panels.
- `theme` holds the shared style and colours.
"""

"""Builds the report's tables as `Grid`s of text, which every output can show.

- `answers` says what to choose and what matters most in a campaign.
- `equivalents` lists the choices that make no difference.
- `comparisons` lists the tests of an experiment, of its rounds and of the axes.
- `provenance` gives the sensors' calibrations and the sittings.
- `flagged` lists the flags of runs, traces and tests, with cause and remedy.
- `ranking` orders an experiment's configurations by energy.
- `best_settings` gives the best clocks and power limits, and the fitted power models.
- `tradeoffs` gives the best configuration for each objective, and the Pareto fronts.
- `performance` gives rates, shares of the peak rates and occupancy.
- `searches` gives the winners of searches, and the parameters and failures of each.
- `profiles` gives the energy of a profile's kernels, classes and ranges.
- `profile_changes` gives the kernels of two profiles side by side.
- `tasks` gives the power and energy of each type of task in a trace.
"""

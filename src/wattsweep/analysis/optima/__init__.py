"""The best configurations. Each module asks a different question of the same runs.

- `tradeoffs` ranks one experiment's configurations of a kernel at one size, by energy, time and
  other objectives, with ties and Pareto fronts (tradeoffs.csv).
- `choices` picks the one configuration with the least energy for each problem, across all
  experiments and rival kernels (choices.csv). It ranks them with `tradeoffs`.
- `best_settings` picks the best clocks and power limit for each configuration, with all other axes
  held equal (optima.csv and power_model.csv).
- `factors` ranks axes instead of configurations, by how much each matters for energy (factors.csv).
- `effects` tests each value of an axis against its reference, with all else equal (effects.csv).
- `savings` tests what one configuration saves against another. It has no table of its own, and
  gives the columns from `saving` on to choices, optima and factors.
- `power_model` fits power to the clock. No optimum is taken from it.
- `user_table` applies `tradeoffs` and `power_model` to a user's own table, for `wattsweep best`.
"""

"""Turns runs into verdicts: a configuration is lower, higher or equivalent to its baseline.

- `decision` holds every rule that decides a verdict or a tie.
- `pairs` keeps the one verdict of each pair, which every table asks for.
- `pair_tests` pairs the runs of two configurations, and chooses their test.
- `comparison` tests configurations against their baselines, for comparisons.csv.
- `regressions` decides whether a change has passed a threshold, after one look or round by round.
- `statistics` has the tests and intervals themselves.
- `summary` aggregates repeats into summary.csv.
- `drift` tests whether whole rounds differ, for drift.csv.
- `points` numbers each configuration at each size, and brings sittings to one level.
- `user_table` compares the rows of a user's own table, for `wattsweep compare`.
- `pooling` finds the columns of such a table that must not be pooled over.
"""

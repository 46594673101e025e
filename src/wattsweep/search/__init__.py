"""Finding the best of a kernel's many variants. docs/search.md explains the method.

What a search measures only chooses its finalists. It never enters a verdict.

- `space` lists or samples the combinations that meet the constraints.
- `tuning` is the course of a search, from the first variant to its result.
- `compilers` compiles the next variants, several at once.
- `trying` checks and times a variant, and finds the power of those that could win.
- `benches` makes a compiled or a Python variant ready to be launched.
- `agreement` checks variants against one another where there is no reference.
- `segments` takes times from milliseconds, and powers from interleaved segments.
- `logbook` keeps the trials, across kills and from search to search.
- `standings` ranks them.
- `progress` notes how far a search is, for the terminal.
- `strategy` chooses which points to try next, with surrogate models.
- `strategy_process` runs it beside the process that measures.
- `surrogates` predicts, with a Gaussian process and with trees, how good a point may be.
- `candidates` holds the points that may still be tried, and shortlists some for the model.
- `features` turns points into the numbers that the model learns from.
- `simulation` runs the strategy on a recorded space.
"""

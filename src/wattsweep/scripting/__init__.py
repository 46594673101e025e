"""The parts of the Python API that need both measuring and reports.

- `comparing` is `wattsweep.compare`, which gives functions the pipeline's paired verdicts.
- `comparison` is its result, with the table that a terminal and a notebook show.
- `loading` is `wattsweep.load`, which gives a campaign or a pack as DataFrames.
"""

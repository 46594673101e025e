"""Measuring users' own code. docs/python-api.md is the reference.

- `measure` is `wattsweep.measure`, the energy of one call of a Python function.
- `autotuning` is `wattsweep.do_bench`, for Triton's autotuner.
- `functions` makes the runs of Python functions, for those two and `wattsweep.compare`.
- `options` checks their arguments, and `result` summarises a function's runs.
- `station` keeps the sampler, the calibration and the warm-up from call to call.
- `graphs` captures a function's calls in a CUDA graph.
- `trace` is `wattsweep.trace`, which records a Python program's tasks and the power meanwhile.
- `command` is `wattsweep exec`, the energy of a whole program.
"""

"""Finding this machine's devices, and locking them.

- `discovery` asks each framework for its devices, and chooses the one to measure on.
- `cards` lists the GPUs of one model, over which rounds can be spread.
- `in_use` finds the GPU and the stream that a user's own code works on.
- `calibration_cache` keeps the sensors' calibrations between processes.
- `lock` allows one measurement per device at a time.
- `this_machine` describes this machine for `wattsweep model`.
"""

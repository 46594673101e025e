"""Running a study's kernels on a device.

- `device` opens a device for measuring: it starts the sampler and takes the lock.
- `workload` compiles a kernel, fills its inputs, launches it and checks its output.
- `python_workload` does the same for a Python callable.
- `precompiling` compiles all of a job's variants in parallel, before its first run.
- `guard_bands` puts a user's arrays between known values, to catch a write out of bounds.
- `fingerprints` condenses a variant's outputs, by which it is compared with the others.
- `runner` makes the runs of one configuration and returns their samples.
- `held_settings` holds a GPU at the clocks and power limit of a configuration.
- `occupancy` launches a kernel for the profiler, and computes its theoretical occupancy.
- `nsight` runs Nsight Compute and parses its output.
"""

"""Splits the energy of a profiled program among its kernels. docs/profile.md explains how.

- `breakdown` gives the answer: rows of kernels, classes and ranges, idle and the remainder.
- `changes` tells which kernels differ between two profiles.
- `kind_energies` gives each kind of kernel its energy, from its replay or as an estimate.
- `replays` finds the power of a replay, and notices one that did other work than the program.
- `idle` finds the idle power at any time of a profile.
- `bounded` is a value with its interval.
- `kernel_names` demangles and shortens the names of kernels.
- `kernel_classes` tells a kernel's class, such as GEMM, from its name.
"""

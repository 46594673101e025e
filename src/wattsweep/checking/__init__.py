"""`wattsweep check`: the study's own kernels in the working tree against a git revision.

- `revision` copies that revision out of git, and has Python import from the copy.
- `earlier` reads the study's kernels from that copy.
- `cases` pairs each configuration and size with its counterpart at the revision.
- `leaks` notices if the revision's side has used the working tree's files after all.
- `sides` makes the runs of the working tree or of the revision, in a new process.
- `rounds` interleaves those runs until each case is decided, or the budget ends.
"""

"""`wattsweep profile`: observing an unmodified CUDA program. docs/profile.md explains the method.

It ends in a `samples.profile_record.Profile`. `analysis.profiles` turns that into joules.

A signature is a kernel's symbol with its grid and block. A kind is the launches of one signature
that take about equally long. A wish is a request to the library to replay one kind.

- `observing` runs the program once or twice under the sampler, and assembles the profile.
- `injection` finds CUPTI, and builds the library in `library/` that CUDA loads into the program.
- `exchange` is the folder through which that library and wattsweep talk.
- `timeline` picks the window, and sorts its launches into kinds.
- `replays` chooses the kinds to replay, watches over their replays, and collects them.
"""

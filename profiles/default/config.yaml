# Snakemake loads this by itself, and it overrides any --profile key by key.
# So an executor or default resources belong in a profile of their own.

# Kernel runs go one per GPU whatever this says.
cores: all
# Chooses the next job quickly, and needs no solver.
scheduler: greedy
# A killed pipeline resumes without ceremony. Sample files need no lock: none is ever overwritten.
nolock: true
rerun-incomplete: true

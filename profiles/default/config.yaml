# Snakemake loads this by itself, and it overrides any --profile key by key.
# So an executor or default resources belong in a profile of their own.

# Measuring jobs run one at a time whatever this says.
cores: all
# Keeps the shuffled order of a round, and is the fastest with many jobs.
scheduler: greedy
# A killed pipeline resumes without ceremony. Sample files need no lock: none is ever overwritten.
nolock: true
rerun-incomplete: true

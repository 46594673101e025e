# Snakemake loads this by itself, and it overrides any --profile key by key.
# So an executor or default resources belong in a profile of their own.

# Rounds run one per GPU whatever this says.
cores: all
# Takes rounds in order, and needs no solver.
scheduler: greedy
# A killed pipeline resumes without ceremony. Sample files need no lock: none is ever overwritten.
nolock: true
rerun-incomplete: true

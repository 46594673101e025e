# Zeiske (2022), section 5.3: launches that wait on events, and launches that are only queued.
#   snakemake --configfile workflow/studies/synchronisation.yaml
campaign: synchronisation
repeats: 5
experiments:
  synchronisation: &naive
    kernel: gemm_naive
    precision: f64
    sync: [event, none]
    size: [64, 128, 256, 512, 1024, 2048, 4096, 8192, 16K, 32K]
    baseline: {sync: event}
  frameworks_queued:  # of the same runs
    <<: *naive
    sync: none
    baseline: {framework: cuda}

# Zeiske (2022), section 5.2: the same naive GEMM in each framework. The largest size takes 26 GB.
#   snakemake --configfile workflow/studies/frameworks.yaml
campaign: frameworks
repeats: 5
experiments:
  frameworks:
    kernel: gemm_naive
    precision: f64
    sync: event
    size: [64, 128, 256, 512, 1024, 2048, 4096, 8192, 16K, 32K]
    baseline: {framework: cuda}  # on AMD, the first that is found

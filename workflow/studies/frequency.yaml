# Zeiske (2022), section 5.1: the library's GEMM over the core clock.
# It changes the card's clock, which needs root, and restores it afterwards: see docs/clocks.md.
#   snakemake --configfile workflow/studies/frequency.yaml
campaign: frequency
repeats: 5
clock_control: nvml  # or amdsmi with framework: hip, or slurm
warmup: run          # each clock has a temperature of its own
experiments:
  frequency:
    kernel: gemm_blas
    framework: cuda
    precision: f64
    clock_mhz: 13 steps
    input_sets: auto  # as in the thesis, launches stride over copies of the inputs
    size: [64, 128, 256, 512, 1024, 2048, 4096, 8192, 16K]
    baseline: {clock_mhz: max}

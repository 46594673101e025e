# Zeiske (2022), section 5.5: tiles in shared memory, against the naive kernel in CUDA.
#   snakemake --configfile workflow/studies/shared_memory.yaml
campaign: shared_memory
repeats: 5
experiments:
  shared_memory:
    kernel: [gemm_naive, gemm_shared]
    precision: f64
    sync: none
    size: [64, 128, 256, 512, 1024, 2048, 4096, 8192, 16K, 32K]
    baseline: {framework: cuda, kernel: gemm_naive}

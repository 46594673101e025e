# Zeiske (2022), section 5.4: double and single precision, against double precision in CUDA.
#   snakemake --configfile workflow/studies/precision.yaml
campaign: precision
repeats: 5
experiments:
  precision:
    kernel: gemm_naive
    precision: [f64, f32]
    sync: none
    size: [64, 128, 256, 512, 1024, 2048, 4096, 8192, 16K, 32K]
    baseline: {framework: cuda, precision: f64}

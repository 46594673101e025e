# A kernel of your own. Copy the four stencil files, and edit them.
#   snakemake --configfile workflow/examples/stencil.yaml
campaign: stencil

kernels:
  stencil:
    source: [stencil.cu, stencil.cl]    # beside this file; the .cu serves CUDA and HIP
    entry: jacobi
    parameters: {ROWS: [1, 4]}          # macros, each a further axis
    arguments:
      - const real before[n][n]         # n is the size, and real the precision
      - real after[n][n]
      - int n
    threads: [n, n / ROWS]              # rounded up to whole blocks
    reference: stencil.py:reference
    flops: 4 * (n - 2)^2
    bytes: (n^2 + (n - 2)^2) * real_bytes

experiments:
  stencil:
    kernel: stencil
    precision: f32
    sync: none
    block_size: [16x16, 128x2]
    size: 4096
    baseline: {ROWS: 1}

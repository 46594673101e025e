# block_size.yaml at a sixteenth of its size and with three repeats, which takes a few minutes.
#   snakemake --configfile workflow/studies/block_size_quick.yaml
campaign: block_size
repeats: 3
experiments:
  block_size:
    kernel: [bitonic_sort, vector_add]
    framework: cuda
    precision: u32
    sync: none
    block_size: [1, 64, 128, 256, 512, 1024]
    per_thread: 1           # of vector_add: a thread per element, as in the paper
    size: 32M
    baseline: {block_size: 128}

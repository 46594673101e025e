# Ikram et al. (2022): their tables 3 and 4 and figures 4 to 13, on your card.
#   snakemake --configfile workflow/studies/block_size.yaml
# A block size of 1 sorts for minutes at this size. block_size_quick.yaml is the same study, smaller.
campaign: block_size
repeats: 10
timeout_s: 1800  # one sort of 512M elements with blocks of one thread takes minutes
experiments:
  block_size:
    kernel: [bitonic_sort, vector_add]
    framework: cuda
    precision: u32
    sync: none
    block_size: [1, 64, 128, 256, 512, 1024]
    per_thread: 1           # of vector_add: a thread per element, as in the paper
    size: 512M
    baseline: {block_size: 128}

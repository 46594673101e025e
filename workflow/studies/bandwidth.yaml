# NHR@FAU's exercise on GPUs, tasks 5 and 6: the bandwidth of memory and of the link to the host.
#   snakemake --configfile workflow/studies/bandwidth.yaml
campaign: bandwidth
experiments:
  memory:
    kernel: [stream_increment, vector_add]
    sync: none
    block_size: [32, 64, 128, 256, 512, 1024]
    size: [64K, 1M, 16M, 128M]
    baseline: {block_size: 256}
  copy:                     # what the memory gives at best; sizes are in bytes
    kernel: device_copy
    size: [512K, 8M, 128M, 1G]
  block_shapes:
    kernel: row_scale
    sync: none
    block_size: [256x1, 128x2, 32x8, 16x16, 4x64, 1x256]
    size: 8192
    baseline: {block_size: 256x1}
  link:
    kernel: transfer
    size: [4K, 64K, 1M, 16M, 256M]
    baseline: {host_memory: pinned}
  link_by_kernel:           # needs CUDA or HIP
    kernel: host_increment
    sync: none
    block_size: [32, 128, 256, 1024]
    size: [64K, 1M, 16M]
    baseline: {block_size: 256}

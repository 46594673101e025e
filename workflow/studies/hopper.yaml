# The campaign in results/published/: every study but `frequency`, cut down to 14 minutes
# on an H100. It needs CUDA, OpenCL, HIP and 20 GB on the card.
#   snakemake --configfile workflow/studies/hopper.yaml
# To run it in parts, add `--config repeats=1 occupancy=false`, and raise the number: only the new
# rounds are measured. Leave both out of the last part, since the profiler raises the card's power.
campaign: hopper
repeats: 5
experiments:
  frameworks: &gemm
    kernel: gemm_naive
    framework: [cuda, opencl, hip]
    precision: f64
    sync: event
    size: [64, 128, 256, 512, 1024, 2048, 4096]
    baseline: {framework: cuda}
  synchronisation:
    <<: *gemm
    sync: [event, none]
    baseline: {sync: event}
  precision: &queued
    <<: *gemm
    kernel: [gemm_naive, gemm_shared]
    precision: [f64, f32]
    sync: none
    baseline: {precision: f64}
  shared_memory:
    <<: *queued
    baseline: {kernel: gemm_naive}
  frameworks_queued:
    <<: *queued
    baseline: {framework: cuda}
  largest:                  # the thesis's largest size, once
    kernel: gemm_shared
    framework: cuda
    precision: f32
    sync: none
    size: 32K
    repeats: 1
  block_size:
    kernel: [bitonic_sort, vector_add]
    framework: cuda
    precision: u32
    sync: none
    block_size: [1, 64, 128, 256, 512, 1024]
    per_thread: 1
    size: 16M
    baseline: {block_size: 128}
  memory: &stream
    kernel: stream_increment
    framework: cuda
    sync: none
    block_size: [32, 128, 256, 1024]
    size: [16M, 128M]
    occupancy: false
    baseline: {block_size: 256}
  block_shapes:
    <<: *stream
    kernel: row_scale
    block_size: [256x1, 16x16, 1x256]
    size: 8192
    baseline: {block_size: 256x1}
  link:                     # sizes are in bytes
    kernel: transfer
    framework: cuda
    size: [1M, 256M]
    baseline: {host_memory: pinned}
  link_by_kernel:
    <<: *stream
    kernel: host_increment
    block_size: [32, 256]
    size: 16M
traces:
  cholesky:
    source: cholesky.py
    parameters: {duration_s: 10, alone_s: 1.5, tiles: 10, pool: 600}

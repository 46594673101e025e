# The default study. In wattsweep's repository, docs/configuration.md is the reference,
# docs/glossary.md defines the terms, and docs/tutorial.md shows how to measure your own kernel.

campaign: local           # results go to results/<campaign>/; one device model per campaign
device: auto              # gpu, cpu, or auto: the CPU only on a machine without a GPU
repeats: 5                # rounds; each runs every configuration once, in fresh processes
anchor: false             # true: measure the baseline again, to compare later additions with it
control: false            # true: run a baseline twice in each round, to show the noise floor
occupancy: auto           # true: find each configuration's occupancy; auto: if block_size is swept
gpus: 1                   # how many of this machine's GPUs measure in parallel, or all
timeout_s: 600            # seconds beyond max_duration_s after which a run counts as hung

# Changing one of these five measures everything anew, beside the old samples.
seed: 1                   # seeds the kernels' inputs and the order within a round
warmup: sitting           # bring the card to a steady temperature: once per `sitting` (one
                          # invocation), before each `run` (some seconds each), or `none`
min_duration_s: 0.3       # a run launches its kernel for at least this many seconds
max_duration_s: 2         # and for at most this many; a kernel at the power limit takes them all
stop_precision: 0.01      # a run ends once its energy per launch is steady to this fraction

# Changing one of these five only repeats the analysis.
energy_method: auto       # auto: the sensor's best reading; or counter, or trapezoid
significance_level: 0.05  # for verdicts, after Holm's correction; 0.05 gives 95% intervals
equivalence_margin: 0.01  # a difference shown to be within this fraction is `equivalent`
max_power_w:              # such as 300: also report the best whose peak power stays under that
max_slowdown:             # such as 5%: also the best that is at most that much behind the fastest

clock_control: none       # nvml, amdsmi or slurm let wattsweep set clocks and power limits

kernels: {}               # your own .cu, .cl or .py files: see workflow/examples/stencil.yaml
traces: {}                # programs whose tasks are traced: see workflow/studies/cholesky.yaml

# A list on any axis is swept; a single value is a list of one.
experiments:
  frameworks:                          # any name
    kernel: [gemm_naive, gemm_shared]  # also gemm_blas, bitonic_sort, vector_add, row_scale,
                                       # stream_increment, host_increment, transfer, device_copy
    framework: auto                    # cuda, hip, opencl, or auto: all that serve the device
    precision: [f64, f32]              # gemm_blas also has tf32, f16 and bf16
    sync: [event, none]                # event: each launch waits on the one before; none: just
                                       # queued; graph: replayed from CUDA graphs
    block_size: [256]                  # threads per block, or a shape such as 128x2; a GEMM tile
                                       # is the square root
    clock_mhz: [default]               # these three need a clock_control. Also a number, min, max,
    memory_clock_mhz: [default]        # or `5 steps` across what the card supports
    power_limit_w: [default]
    input: [random]                    # random, zeros, or a .npy or .npz file
    input_sets: [1]                    # copies of the inputs to cycle through; auto: a cold cache
    size: [auto]                       # matrix side, elements, or a copy's bytes. auto: the
                                       # kernel's own sizes. [auto, 4096] adds one.
    baseline: {framework: cuda}        # each configuration is compared with its CUDA counterpart
    search:                            # energy, time or edp: find the best variant, and give runs
                                       # only to the finalists. See workflow/examples/sgemm.yaml.
    budget:                            # of a search: a time such as 5min, or a number of variants

# The default study. docs/configuration.md is the reference.

campaign: local           # results go to results/<campaign>/; one device model per campaign
device: auto              # gpu, cpu, or auto: the CPU only on a machine without a GPU
repeats: 5                # rounds; each runs every configuration once, in its own process

# Changing one of these three measures everything anew, beside the old samples.
seed: 1                   # of the kernels' inputs and of the order within a round
warmup_s: 0.2             # seconds of launches before each run
duration_s: 0.4           # seconds that a run aims for; sets the number of launches

# Changing these two measures nothing.
energy_method: auto       # auto: the device's best reading; counter; or trapezoid, as in the papers
significance_level: 0.05  # for verdicts, after Holm's correction; 0.05 gives 95% intervals

clock_control: none       # clocks are left as they are

# A list on any axis is swept; a single value is a list of one.
experiments:
  frameworks:                          # any name
    kernel: [gemm_naive, gemm_shared]
    framework: auto                    # cuda, opencl, or auto: all that serve the device
    precision: [f64, f32]
    sync: [event, none]                # event: each launch waits on the one before; none: just queued
    block_size: [256]                  # threads per block; a GEMM tile is its square root
    clock_mhz: [default]
    size: [auto]                       # matrix side; auto is 64 to 2048 on a GPU and 64 to 256 on
                                       # a CPU, in powers of two. [auto, 4096] adds one.
    baseline: {framework: cuda}        # each configuration is compared with its twin that has this

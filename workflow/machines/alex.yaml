# A node of Alex at NHR@FAU, with the figures of that centre's exercise on GPUs.
name: Alex
cpu:
  count: 2
  cores: 64                    # of each
  instructions_per_cycle: 2    # that are floating-point
  flops_per_lane: 2            # 2 with fused multiply-add
  lanes_f64: 4                 # of one instruction
  lanes_f32: 8                 # optional
  clock_ghz: 2
gpu:                           # A100
  count: 8
  cores: 108                   # multiprocessors, or compute units
  lanes_f64: 32
  lanes_f32: 64
  clock_ghz: 1.41
  memory_gb_per_s: 2039        # these two are for Little's law, and optional
  memory_latency_cycles: 670
link:                          # between the host and the GPUs
  count: 2
  gb_per_s: 25                 # of each, in one direction

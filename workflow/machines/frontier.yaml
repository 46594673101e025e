# A node of Frontier, with the figures of NHR@FAU's exercise on GPUs. alex.yaml explains the keys.
name: Frontier
cpu:
  cores: 64
  instructions_per_cycle: 2
  lanes_f64: 4
  lanes_f32: 8
  clock_ghz: 2
gpu:                           # each die of four MI250X
  count: 8
  cores: 110
  lanes_f64: 64
  lanes_f32: 64
  clock_ghz: 1.7
link:
  count: 8
  gb_per_s: 36

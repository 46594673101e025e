# Power and energy per task of a tiled Cholesky factorisation, after Risse (2024). Each repeat takes
# half a minute, and on a GPU 20 GB. It needs CuPy there, and SciPy on the CPU.
#   snakemake --configfile workflow/studies/cholesky.yaml
campaign: cholesky
repeats: 5
traces:
  cholesky:
    source: cholesky.py
    parameters:
      duration_s: 10    # of factorisations
      alone_s: 1.5      # of each type of task by itself, before them; 0 for none
      tiles: 10         # along the side of the largest matrix
      pool: 600         # tiles in memory; a smaller pool mixes the types more, and tells them less
      # tile: 2048      # a tile's side; 192 on the CPU
    solver: ols         # or bounded
    groups: {}          # types that count as one, such as {update: [syrk, gemm]}; or auto

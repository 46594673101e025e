"""The job `plot` leaves empty files."""

import sys


def save_figure(plot, folder):
    (folder / plot.filename).touch()


if sys.orig_argv[3:5] == ["wattsweep.pipeline", "plot"]:
    from wattsweep.report import figures

    figures.save_figure = save_figure

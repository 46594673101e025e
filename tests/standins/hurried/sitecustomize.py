"""Spares a test's processes what it does not look at. Most of their time goes to starting."""

import gc
import os
import pkgutil
import sys


def save_figure(plot, folder):
    (folder / plot.filename).touch()
    (folder / plot.pdf_name).touch()


def without_slurm(*arguments, plain=pkgutil.iter_modules):
    """Snakemake loads every executor that it finds, and SLURM's loads pandas."""
    return (module for module in plain(*arguments) if "plugin_slurm" not in module.name)


if __name__ == "sitecustomize":
    gc.set_threshold(100_000)
    if "--profile" in sys.orig_argv:
        os.environ["TEST_USES_SLURM"] = "1"
    if "TEST_USES_SLURM" not in os.environ:
        pkgutil.iter_modules = without_slurm
    if sys.orig_argv[3:5] == ["wattsweep.pipeline", "plot"] and "TEST_DRAWS" not in os.environ:
        from wattsweep.report.figures import experiment

        experiment.save_figure = save_figure

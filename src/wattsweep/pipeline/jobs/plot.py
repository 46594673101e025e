"""The `plot` job: draws every figure of the report."""

import gc
from functools import partial
from pathlib import Path

from wattsweep import files
from wattsweep.pipeline.jobs import parallel_map
from wattsweep.pipeline.report_inputs import contents
from wattsweep.study.saved_plan import SavedPlan


def plot(saved_plan: SavedPlan, folder: Path, cores: int = 1) -> None:
    """Draw the figures of the tables in `folder`, into its figures/."""
    from wattsweep.report.figures.experiment import plots, save_figure
    from wattsweep.report.figures.ratio_maps import map_plot
    from wattsweep.report.figures.searches import search_plots
    from wattsweep.report.figures.tasks import task_plots

    report = contents(saved_plan, folder)
    by_axis = report.answers.effects_by_axis() if report.answers else []
    wanted = [map_plot(effects, saved_plan.device.name) for effects in by_axis]
    wanted += [plot for results in report.experiments for plot in plots(results)]
    wanted += [plot for results in report.programs for plot in task_plots(results)]
    wanted += [plot for results in report.searches for plot in search_plots(results)]
    gc.freeze()  # so that freeing each figure does not scan all the libraries' objects
    with files.writing(folder / "figures"):
        (folder / "figures").mkdir(parents=True, exist_ok=True)
        parallel_map(partial(save_figure, folder=folder / "figures"), wanted, cores)

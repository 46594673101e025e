"""The `report_searches` job: all that follows `integrate`, for a study of searches alone.

Their few runs take less time to analyse than the libraries take to import, so one process does it.
"""

from pathlib import Path

from wattsweep import files
from wattsweep.pipeline.jobs import aggregate, compare, plot, render
from wattsweep.pipeline.report_inputs import summary_text
from wattsweep.pipeline.sitting import Sitting
from wattsweep.samples import paths
from wattsweep.study.saved_plan import SavedPlan


def report_searches(sitting: Sitting, saved_plan: SavedPlan, folder: Path, cores: int = 1) -> None:
    """Write the tables, figures and page into `folder`, and keep the terminal's text for later."""
    aggregate.aggregate(saved_plan, folder)
    compare.compare(saved_plan, folder)
    plot.plot(saved_plan, folder, cores)
    render.render(saved_plan, folder)
    files.replace(sitting.folder / paths.ANSWER, summary_text(saved_plan, folder))

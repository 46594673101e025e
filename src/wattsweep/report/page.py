"""Renders report.html, a single file with its figures, downloads, style and script embedded."""

from pathlib import Path

from wattsweep import __version__
from wattsweep.axes import label, short_size
from wattsweep.report import formatting, opening, remarks, search_sentences, sections
from wattsweep.report.contents import Contents
from wattsweep.report.downloads import Download
from wattsweep.report.figures.experiment import plots
from wattsweep.report.figures.layout import Plot
from wattsweep.report.figures.ratio_maps import map_plot
from wattsweep.report.figures.searches import search_plots
from wattsweep.report.figures.tasks import task_plots
from wattsweep.report.opening import ratio_maps
from wattsweep.report.opening.doubts import grave_doubts
from wattsweep.report.page_assets import sorting_script, template
from wattsweep.report.results import distinct_runs
from wattsweep.report.tables import provenance, ranking
from wattsweep.report.tables.answers import MOST_STATEMENTS
from wattsweep.report.tables.best_settings import model_text


def render_page(contents: Contents, figures: Path) -> str:
    """Return the page's HTML. `figures` is the folder into which its figures have been drawn."""
    experiments, runs = contents.experiments, distinct_runs(contents.experiments)
    traced = contents.programs_with_traces
    sources = [*runs["source"], *(name for program in traced for name in program.fits["source"])]

    def files_of(plot: Plot) -> list[Download]:
        names = {"PNG": plot.filename, "PDF": plot.pdf_name}
        return [Download(text, name, (figures / name).read_bytes()) for text, name in names.items()]

    return template("report.html.j2").render(
        vars(contents),
        contents=contents,
        opening=opening.of(contents),
        grave_doubts=list(grave_doubts(contents)),
        most_statements=MOST_STATEMENTS,
        ratio_maps=ratio_maps,
        sections=sections,
        first=(experiments or traced)[0],
        run_count=len(runs),
        trace_count=sum(len(program.fits) for program in traced),
        sources=formatting.flag_list(sources) or "none",
        provenance=provenance,
        plots=plots,
        map_plot=map_plot,
        task_plots=task_plots,
        search_plots=search_plots,
        files_of=files_of,
        search_sentences=search_sentences,
        version=__version__,
        script=sorting_script(),
        formatting=formatting,
        ranking=ranking,
        remarks=remarks,
        model_text=model_text,
        label=label,
        short_size=short_size,
    )

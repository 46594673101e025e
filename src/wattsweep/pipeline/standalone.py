"""Reports made without Snakemake or a config: of a pack or a profile, alone or side by side."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from wattsweep import files
from wattsweep.analysis.profiles.breakdown import Breakdown, break_down_file
from wattsweep.analysis.profiles.changes import kernel_changes
from wattsweep.errors import Unwritable, WattsweepError, printable
from wattsweep.pipeline import report_inputs
from wattsweep.pipeline.jobs import aggregate, attribute, compare, integrate, plot, render
from wattsweep.report import profile_pages, side_by_side
from wattsweep.report.side_by_side import Column
from wattsweep.report.terminal import summary
from wattsweep.report.terminal.profiles import print_changes, print_profile, print_profile_tables
from wattsweep.samples import paths
from wattsweep.samples.paths import definition_in
from wattsweep.samples.result_tables import read_results, write_results
from wattsweep.study import packs
from wattsweep.study.saved_plan import SavedPlan

_MOST_CORES = 4
_OUTPUTS = ("*.csv", "attribution/*", "figures/*", "tables/*", "t4/*", "winners/*")


def report_alone(source: Path, folder: Path, *, tables: bool = False) -> None:
    """Write the report of one pack or campaign into `folder`, and print its answers or tables."""
    with _analysed(source, folder) as saved_plan:
        if tables:
            report_inputs.print_rankings(saved_plan, folder)
        else:
            print(report_inputs.summary_text(saved_plan, folder))


def report_together(sources: Sequence[Path], folder: Path, *, tables: bool = False) -> None:
    """Write a page of several packs or campaigns side by side, and each one's own report."""
    _refuse_campaign(folder)
    columns, contents = [], []
    for source, name in zip(sources, _distinct_names(sources), strict=True):
        with _analysed(source, folder / name) as saved_plan:
            contents.append(report_inputs.contents(saved_plan, folder / name))
            if not (found := contents[-1].experiments):
                raise WattsweepError(
                    f"{source} holds only traces, and this page ranks kernels. Hold its traces "
                    "against others with `wattsweep validate`."
                )
            hashes = {
                (entry.configuration.kernel, entry.configuration.input): definition_in(own)
                for own, entry in saved_plan.configurations.items()
            }
            columns.append(
                Column(
                    name=name,
                    first=found[0],
                    summary=read_results(folder / name / "summary.csv"),
                    definitions=hashes,
                    notice=contents[-1].missing_runs.notice,
                )
            )
    table = pd.concat([column.summary.assign(campaign=column.name) for column in columns])
    write_results(folder / "side_by_side.csv", table[["campaign", *table.columns.drop("campaign")]])
    files.replace(folder / "report.html", side_by_side.render_page(columns))
    if tables:
        side_by_side.print_leaders(columns)
    else:
        print(summary.of_campaigns(columns, contents))


def report_profile(source: Path, folder: Path, *, tables: bool = False) -> None:
    """Write the page and the table of a profile into `folder`, and print its answer."""
    breakdown = break_down_file(source)
    _write_profile_report(source, breakdown, folder)
    if tables:
        print_profile_tables(breakdown)
    else:
        print_profile(breakdown)


def report_two_profiles(sources: Sequence[Path], folder: Path, *, tables: bool = False) -> None:
    """Write a page of two profiles side by side and each one's own, and print what changed."""
    _refuse_campaign(folder)
    sides = [(printable(str(source)), break_down_file(source)) for source in sources]
    links = []
    for source, name, (_, breakdown) in zip(sources, _distinct_names(sources), sides, strict=True):
        _write_profile_report(source, breakdown, folder / name)
        links.append(f"./{quote(os.fsencode(name))}/report.html")
    changes = kernel_changes(*(breakdown for _, breakdown in sides))
    _write_records(folder / "changes.csv", [change.record() for change in changes])
    files.replace(folder / "report.html", profile_pages.render_changes(sides, links, changes))
    print_changes(sides, changes, all_rows=tables)


def _write_profile_report(source: Path, breakdown: Breakdown, folder: Path) -> None:
    _refuse_campaign(folder)
    _write_records(folder / "kernels.csv", breakdown.record()["kernels"])
    page = profile_pages.render_profile(printable(source.name), breakdown)
    files.replace(folder / "report.html", page)


def _write_records(path: Path, records: Sequence[dict[str, object]]) -> None:
    """Write JSON objects as the rows of a CSV file, with a list's items joined by semicolons."""
    table = pd.DataFrame(records).map(lambda c: ";".join(c) if isinstance(c, list) else c)
    write_results(path, table.map(lambda c: printable(c) if isinstance(c, str) else c))


def source_name(source: Path) -> str:
    """Return the name of a pack, profile or campaign, made safe for a folder beside report.html."""
    name = source.resolve().name if source.is_dir() else source.stem
    return re.sub(r"^\.|\.(?=html$|csv$)", "_", name)


def _distinct_names(sources: Sequence[Path]) -> list[str]:
    names = list(map(source_name, sources))
    if len({name.casefold() for name in names}) == len(names):
        return names
    return [f"{number}-{name}" for number, name in enumerate(names, start=1)]


def _refuse_campaign(folder: Path) -> None:
    if any(folder.glob(paths.SAMPLE_FILES)):
        raise WattsweepError(
            f"{folder} is a campaign, whose own report would be replaced. Name another folder "
            "with --output."
        )


@contextmanager
def _replacing_last_report(folder: Path) -> Iterator[None]:
    """Delete the files that the last report wrote here, and note those that the block writes."""

    def stamps() -> set[tuple[str, int]]:
        paths = (path for pattern in _OUTPUTS for path in folder.glob(pattern) if path.is_file())
        return {(str(path.relative_to(folder)), path.stat().st_mtime_ns) for path in paths}

    record = folder / ".written"
    earlier = files.read_text(record).splitlines() if record.is_file() else []
    with files.writing(folder):
        for name in dict(stamps()).keys() & set(earlier):
            (folder / name).unlink()
    others = stamps()
    yield
    files.replace(record, "".join(f"{name}\n" for name, _ in sorted(stamps() - others)))


def write_tables(saved_plan: SavedPlan, folder: Path) -> None:
    """Write all tables that are made from runs."""
    for stage in (integrate.write_run_tables, aggregate.aggregate, compare.compare):
        stage(saved_plan, folder)


def _write_report(saved_plan: SavedPlan, folder: Path) -> None:
    """Run the analysis jobs in the order that the workflow's rules give them."""
    if saved_plan.experiments:
        write_tables(saved_plan, folder)
    if saved_plan.traces:
        attribute.attribute(saved_plan, folder)
    plot.plot(saved_plan, folder, min(len(os.sched_getaffinity(0)), _MOST_CORES))
    render.render(saved_plan, folder)


@contextmanager
def _analysed(source: Path, folder: Path) -> Iterator[SavedPlan]:
    """Write a source's report, and yield its plan while its samples are still extracted."""
    _refuse_campaign(folder)
    with opened(source, folder) as saved_plan:
        with _replacing_last_report(folder):
            _write_report(saved_plan, folder)
        yield saved_plan


@contextmanager
def opened(source: Path, folder: Path) -> Iterator[SavedPlan]:
    """Yield the plan of a campaign, or of a pack that is extracted within `folder` meanwhile."""
    with files.writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(dir=folder, prefix=".samples-")
    with scratch as root:
        try:
            is_pack = not source.is_dir()
            yield packs.extract(source, Path(root)) if is_pack else packs.latest_saved_plan(source)
        except Unwritable:
            raise
        except WattsweepError as error:
            raise WattsweepError(str(error).replace(f"{root}/", f"{source}: ")) from error

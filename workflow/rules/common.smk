import os
import shlex
import sys
from contextlib import contextmanager
from functools import cache

from wattsweep.pipeline import interruption, snakemake_internals

INVOCATION = snakemake_internals.Invocation(workflow)
IS_MAIN = INVOCATION.is_main
if IS_MAIN:
    interruption.handle()  # before the slow imports

from wattsweep.errors import WattsweepError
from wattsweep.pipeline import job_command, progress, turns
from wattsweep.pipeline.console import failures, notices, results
from wattsweep.pipeline.job_command import JOB
from wattsweep.pipeline.schedule import Schedule
from wattsweep.pipeline.sitting import Sitting, begin_sitting
from wattsweep.samples import paths
from wattsweep.samples.campaign_tables import search_outputs, tables_of
from wattsweep.study.config import traced_programs


@contextmanager
def errors_as_messages():
    """Show a WattsweepError without a traceback, and exit with status 2."""
    try:
        yield
    except WattsweepError as error:
        progress.STDERR.close()
        failures.show_error(error)
        sys.exit(2)


MESSAGES = snakemake_internals.MessageFilter(INVOCATION)
if IS_MAIN:
    MESSAGES.say, MESSAGES.on_error = progress.STDERR.say, failures.show_error
    MESSAGES.install(logger)

# No `configfile:` directive, which would merge a user's experiments into the default ones.
with errors_as_messages():
    SITTING = (
        begin_sitting(INVOCATION.configfiles, INVOCATION.config, sys.argv[1:])
        if IS_MAIN
        else Sitting.inherited()
    )
    SCHEDULE = Schedule(SITTING, lambda: INVOCATION.allocations)
    if IS_MAIN:
        notices.recall_cpu_campaign(SCHEDULE)
snakemake_internals.quote_interpreter()
INVOCATION.share_set_resources("measure_round", "kernel_run")

RESULTS = SITTING.campaign.root
LOGS = SITTING.folder
GPU = int(SITTING.study.device != "cpu")  # how many GPUs a job asks a cluster for
# Where a job prints. This machine's go through a file, so that they do not garble the progress bar.
TO_USER = f">>{shlex.quote(str(LOGS / progress.JOBS_OUTPUT))}" if IS_MAIN else ">&2"

# How many jobs may measure at once on this machine, under every profile and any --cores. It is
# lowered to the number of GPUs once the probe has found them.
INVOCATION.limit_resource("card", 1000 if SITTING.study.gpus == "all" else SITTING.study.gpus)


resource_scopes:
    card="local",


wildcard_constraints:
    digest="[0-9a-f]+",
    kernel=r"\w+",
    framework=r"\w+",
    precision=r"\w+",
    sync=r"\w+",
    block_size=r"\w+",
    clock_mhz=r"\w+",
    others="[^/]+",
    part=r"\d+",
    program=r"\w+",
    repeat=r"\d+",
    search="[0-9a-f]+",


def is_measuring():
    """Return whether the targets ask for measuring, and not only for a report."""
    targets = INVOCATION.targets
    return IS_MAIN and (not targets or bool(targets & {"all", "measure", "searched", "measured"}))


def wants_report():
    targets = INVOCATION.targets
    return not (INVOCATION.is_touching or INVOCATION.until) and (
        not targets or bool(targets & {"all", "report"})
    )


def analysis_stamp(wildcards):
    """Return the file whose name changes whenever the analysis has to run again."""
    if is_measuring():
        after_measuring(wildcards)
    return str(current_stamp())


def current_stamp():
    with errors_as_messages():
        return RESULTS / ".analysis" / SCHEDULE.analysis_digest


def result_tables(job):
    """Return the paths of a job's tables by name, marking those for `snakemake --report`."""

    def output(table):
        path = RESULTS / table.filename
        if table.in_snakemake_report:
            return report(path, category="Tables", labels={"file": table.filename})
        return path

    return {table.name: output(table) for table in tables_of(job)}


def outputs_of_searches(job):
    """Return the tables and the folder that a job also writes if the study has a search."""
    if not any(experiment.search for experiment in SITTING.study.experiments.values()):
        return []
    *names, folder = search_outputs(job)
    marked = [report(RESULTS / name, category="Tables", labels={"file": name}) for name in names]
    return [*marked, directory(RESULTS / folder)]


def tables(wildcards):
    stages = [rules.integrate]
    stages += [rules.aggregate, rules.compare] if SITTING.study.experiments else []
    stages += [rules.attribute] if SITTING.study.traces else []
    return [path for stage in stages for path in stage.output]


def report_files(wildcards):
    return [analysis_stamp(wildcards), *tables(wildcards), *rules.plot.output, *rules.render.output]


def open_sitting():
    MESSAGES.are_jobs_running = True
    with errors_as_messages():
        SITTING.freeze_sources()
        if is_measuring() and INVOCATION.allocations:
            used = (os.getcwd(), sys.executable, INVOCATION.snakefile, *INVOCATION.configfiles)
            job_command.refuse_unquotable(*used)
            notices.warn_of_short_job_age(INVOCATION.status_command)
        if is_measuring() and SCHEDULE.needs_device:
            turns.take_campaign(SITTING)
            notices.set_aside_invalid(SCHEDULE)
    uses_device = bool(INVOCATION.targets & {"probe"}) or (is_measuring() and SCHEDULE.needs_device)
    progress.follow(LOGS, is_measuring=uses_device, is_verbose=INVOCATION.is_verbose)


def close_sitting():
    progress.STDERR.close()
    notices.show_edited_sources(SITTING)
    failures.show_skipped_variants(SITTING)
    stamp = current_stamp() if wants_report() else None
    results.show_results(SITTING, RESULTS / "report.html", stamp)
    if failed := failures.show_failed_measurements(SITTING):
        sys.exit(f"\nFailures: {failed}. Run again to measure only what is missing.")


def recall_results():
    """End a run that has no job, for which Snakemake calls no handler."""
    progress.STDERR.say("Nothing to be done.")
    if wants_report():
        results.show_earlier_results(RESULTS / "report.html", current_stamp())


MESSAGES.on_nothing_to_do = recall_results


def explain_errors():
    if interruption.has_happened():
        sys.exit(interruption.STATUS)
    progress.STDERR.close()
    failures.show_skipped_variants(SITTING)
    failures.show_failed_stages(SITTING, bool(INVOCATION.allocations), MESSAGES.failed_jobs)
    failures.show_failed_measurements(SITTING)

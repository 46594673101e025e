import sys

from snakemake_interface_executor_plugins.settings import ExecMode

from wattsweep.errors import WattsweepError
from wattsweep.pipeline import console
from wattsweep.pipeline.schedule import Schedule, begin_sitting
from wattsweep.pipeline.sitting import Sitting


def refuse(error):
    print(f"error: {error}", file=sys.stderr)
    sys.exit(2)


def open_sitting():
    """No `configfile:` directive, which would merge a user's experiments into the default ones."""
    try:
        if workflow.exec_mode != ExecMode.DEFAULT:  # a Snakemake started for one job
            return Sitting.inherited()
        settings = workflow.config_settings
        sitting = begin_sitting(settings.configfiles, settings.config)
        console.recall_cpu_campaign(sitting)
        return sitting
    except WattsweepError as error:
        refuse(error)


SITTING = open_sitting()
SCHEDULE = Schedule(SITTING)
RESULTS = SITTING.campaign.root
LOGS = SITTING.folder
# Jobs run in the interpreter that runs Snakemake; a rule's `conda:` names a recipe for one.
JOB = [sys.executable, "-P", "-m", "wattsweep.pipeline"]

# Declared here, so that they hold under every profile and any --cores. `gpu` lets one job at a
# time have the device, and `host` keeps analysis from running beside it.
workflow.register_resource("gpu", 1)
workflow.register_resource("host", 1)


resource_scopes:
    gpu="local",
    host="local",


wildcard_constraints:
    digest="[0-9a-f]+",
    framework=r"\w+",
    key="[^/]+",
    repeat=r"\d+",


def after_measuring(wildcards):
    """The only link from measuring to analysis: a wait, never an edge of the graph.

    Snakemake deletes the outputs of failed and forced jobs, so sample files are nobody's output.
    """
    if SCHEDULE.needs_device():
        checkpoints.probe.get()
        if SCHEDULE.pending_jobs() or SCHEDULE.pending_profiles():
            checkpoints.measured.get()
    return []


def report_after_measuring(wildcards):
    return after_measuring(wildcards) + report_files(wildcards)


def report_as_it_stands(wildcards):
    measuring_too = {"all", "measure"} & set(workflow.dag_settings.targets)
    return (report_after_measuring if measuring_too else report_files)(wildcards)


def report_files(wildcards):
    stages = (rules.integrate, rules.aggregate, rules.compare, rules.plot, rules.render)
    return [analysis_stamp(wildcards), *(path for s in stages for path in s.output)]


def pending_statuses(wildcards):
    (pattern,) = rules.measure_configuration.output
    return [pattern.format(key=k, repeat=r) for k, r in SCHEDULE.pending_jobs()]


def pending_profiles(wildcards):
    return expand(rules.profile.output.status, framework=SCHEDULE.pending_profiles())


def after_all_rounds(wildcards):
    return -sys.maxsize


def place_in_round(wildcards):
    return -SCHEDULE.position(wildcards.key, int(wildcards.repeat))


def existing_samples(wildcards):
    return SCHEDULE.existing_samples()


def analysis_stamp(wildcards):
    return str(RESULTS / ".analysis" / SCHEDULE.analysis_digest())


def calm_console():
    if not (workflow.output_settings.verbose or workflow.output_settings.printshellcmds):
        console.hide_routine_messages(logger)


def close_sitting():
    console.show_results(SITTING, RESULTS / "report.html")
    if failed := console.show_failed_measurements(SITTING):
        sys.exit(f"\nMeasuring jobs that failed: {failed}. Run again to measure only those.")


def explain_errors():
    console.show_failed_stages(SITTING)
    console.show_failed_measurements(SITTING)

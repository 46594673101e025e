"""All that wattsweep uses of Snakemake and its plugins beyond the language of Snakefiles.

None of it is documented as stable, so pyproject.toml admits only the minor releases that the tests
have run with. Before raising a bound, read this file against the new release, and run the tests.
"""

import io
import itertools
import logging
import re
import shlex
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stderr
from dataclasses import dataclass
from pathlib import Path
from subprocess import CalledProcessError
from typing import Any

_BANNER_EVENTS = {"workflow_started", "resources_info"}
_BANNER_LINES = (
    "Assuming unrestricted",
    "Building DAG",
    "Using shell",
    "Conda environments: ignored",
    "Group jobs: inactive",
    "Complete log(s)",
    "Elapsed time",
)
# These are what a dry run is for, so they are hidden only while jobs run.
_ROUTINE_EVENTS = {"job_info", "job_started", "job_finished", "progress", "group_info", "shellcmd"}
_ROUTINE_LINES = (
    "No SLURM account given",
    "No account was given",
    "Unable to guess SLURM",
    "Cleaning up SLURM log",
    "Select jobs",
    "DAG of jobs will",
    "Touching output",
    "Updating checkpoint",
    "Removing output files of failed job",
    "Shutting down",
    "Exiting because a job",
    "Job rate limit",
)
_AFTER_FAILED_JOBS = "At least one job did not complete"
_GROUP_FAILURE = "its allocation was refused, failed or was ended."
_NOTHING_TO_DO = "Nothing to be done"
_PROFILE_NOTICE = "for setting default command line arguments."


class Invocation:
    """How Snakemake was started, read from the `workflow` object of a Snakefile.

    The executor is chosen only after the Snakefile is read, so what depends on it can be asked for
    only in input functions and handlers.
    """

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow

    @property
    def is_main(self) -> bool:
        """Whether the user started it. Others are started inside a cluster's allocations."""
        return bool(self._workflow.is_main_process)

    @property
    def configfiles(self) -> list[Path]:
        return list(self._workflow.config_settings.configfiles)

    @property
    def config(self) -> Mapping[str, Any]:
        """The values of `--config`."""
        return dict(self._workflow.config_settings.config)

    @property
    def snakefile(self) -> str:
        return str(self._workflow.main_snakefile)

    @property
    def targets(self) -> set[str]:
        return set(self._workflow.dag_settings.targets)

    @property
    def until(self) -> set[str]:
        """The rules and files of `--until`."""
        return set(self._workflow.dag_settings.until)

    @property
    def is_touching(self) -> bool:
        """Whether it only marks outputs as up to date, for `--touch`."""
        return bool(self._workflow.touch)

    @property
    def is_dry_run(self) -> bool:
        return bool(self._workflow.dryrun)

    @property
    def is_preview(self) -> bool:
        """Whether it runs no job, as with `--dry-run` and `--dag`."""
        return self.is_dry_run or self._workflow.executor_plugin is None

    @property
    def allocations(self) -> int:
        """How many jobs it may have in a cluster's queue, or 0 if it runs them itself."""
        # A dry run replaces the executor, and only `use_threads` still shows that it was remote.
        would_submit = self.is_dry_run and self._workflow.execution_settings.use_threads
        is_submitting = self._workflow.non_local_exec or would_submit
        return int(self._workflow.nodes or 0) if is_submitting else 0

    @property
    def status_command(self) -> str | None:
        """The command with which the SLURM executor asks after its jobs."""
        return getattr(self._workflow.executor_settings, "status_command", None)

    @property
    def default_runtime_min(self) -> int | None:
        """The `runtime` in the profile's `default-resources`, if it is a plain number."""
        runtime = (self._workflow.resource_settings.default_resources or {}).get("runtime")
        return runtime.value if runtime and not runtime.is_evaluable() else None

    @property
    def is_verbose(self) -> bool:
        settings = self._workflow.output_settings
        return bool(settings.verbose or settings.printshellcmds)

    def limit_resource(self, name: str, most: int) -> None:
        """Limit a resource as `--resources` would, which reaches no allocation's Snakemake."""
        self._workflow.register_resource(name, most)

    def share_set_resources(self, *rules: str) -> None:
        """Give each of a group's rules what `set-resources` gives any, but for `runtime`.

        Snakemake refuses a group whose jobs differ in a partition or the like, and it adds up
        their runtimes. Call this before any rule is defined.
        """
        from snakemake.resources import Resources

        settings = self._workflow.resource_settings
        given = {
            rule: Resources.from_mapping(settings.overwrite_resources.get(rule, {})).copy()
            for rule in rules
        }
        shared = {key: own[key] for own in given.values() for key in own if key != "runtime"}
        for own, key in itertools.product(given.values(), shared):
            own[key] = shared[key]
        if shared:
            settings.overwrite_resources = {**settings.overwrite_resources, **given}


@dataclass(frozen=True)
class FailedJob:
    """What Snakemake knows of a job that failed."""

    name: str  # of its rule, or of its group
    logs: list[Path]  # its own if it is no group, and then any of SLURM's
    message: str  # from a cluster's executor, if any
    error: BaseException | None  # what it raised on this machine


class MessageFilter(logging.Filter):
    """Keeps Snakemake's banner, its lines per job and its tracebacks off the terminal.

    They stay in its log file. `--quiet` would hide errors too, and in both places.
    """

    def __init__(self, invocation: Invocation | None = None) -> None:
        super().__init__()
        self._invocation = invocation
        self.failed_jobs: list[FailedJob] = []
        self.say: Callable[[str], object] | None = None  # takes the other messages while jobs run
        self.on_error: Callable[[BaseException], object] | None = None
        self.on_nothing_to_do: Callable[[], object] | None = None
        self.are_jobs_running = False

    def install(self, logger: logging.Logger) -> None:
        logging.raiseExceptions = False  # a full disk would give a traceback for each message
        for handler in logger.handlers:
            if getattr(handler, "stream", None) in (sys.stdout, sys.stderr):
                handler.addFilter(self)

    def filter(self, record: logging.LogRecord) -> bool:
        event, text = str(getattr(record, "event", "")), record.getMessage()
        error, facts = sys.exception(), vars(record)
        if event == "job_error":
            logs = [Path(log) for log in facts["log"]]
            job = FailedJob(facts["rule_name"], logs, facts["rule_msg"] or "", error)
            self.failed_jobs.append(job)
        elif event == "group_error":  # Snakemake drops what the executor says of a group
            logs = [Path(log) for log in facts["aux_logs"]]
            self.failed_jobs.append(FailedJob(facts["groupid"], logs, _GROUP_FAILURE, None))
        if text.startswith(_NOTHING_TO_DO) and self.on_nothing_to_do and not self._is_dry_run:
            self.on_nothing_to_do()
            return False
        if self._invocation and self._invocation.is_verbose:
            return True
        if event in _BANNER_EVENTS or text.startswith(_BANNER_LINES):
            return False
        if event == "run_info":
            return self._is_dry_run
        if event == "error" and error and self.on_error:
            # A job's error is followed by its `job_error`, and is explained after the last job.
            if not (_is_from_job(error) or str(error).startswith(_AFTER_FAILED_JOBS)):
                self.on_error(error)
            return False
        if not self.are_jobs_running:
            return True
        if event in _ROUTINE_EVENTS or text.startswith(_ROUTINE_LINES):
            return False
        if self.say and record.msg and event not in ("job_error", "group_error"):
            self.say(text)
        return not self.say

    @property
    def _is_dry_run(self) -> bool:
        return bool(self._invocation and self._invocation.is_dry_run)


def _is_from_job(error: BaseException) -> bool:
    """Return whether an error is a rule's failed command, and not one such as conda or sinfo."""
    return type(error).__name__ == "RuleException" and exit_status_in(error) is not None


def exit_status_in(error: BaseException | None) -> int | None:
    """Return the exit status, or minus the signal, of the job that raised a `FailedJob.error`."""
    cause = error and error.__context__
    return cause.returncode if isinstance(cause, CalledProcessError) else None


def unknown_target_in(error: BaseException) -> str | None:
    """Return the target for which Snakemake has no rule, if that is the error."""
    found = re.match(r"No rule to produce (.*) \(if you use", str(error))
    return found[1] if found else None


def is_snakemakes(error: BaseException) -> bool:
    """Return whether Snakemake raised an error on purpose, so that its message says enough."""
    return type(error).__module__.startswith("snakemake")


def hide_routine_messages(logger: logging.Logger) -> None:
    """Keep Snakemake's banner and its lines per job off the terminal, though not its errors."""
    messages = MessageFilter()
    messages.are_jobs_running = True
    messages.install(logger)


def command(snakefile: Path) -> list[str]:
    """Return the command that starts Snakemake without the lines that no Snakefile can hide."""
    code = f"from {__name__} import main; main()"
    return [sys.executable, "-P", "-c", code, "snakemake", "--snakefile", str(snakefile)]


def main() -> None:
    """Run Snakemake, without its notice of the profile and its pages of usage for a bad option."""
    from snakemake import cli

    def parse_quietly(arguments: Any, parse: Any = cli.parse_args) -> Any:
        try:
            with redirect_stderr(io.StringIO()) as said:
                return parse(arguments)
        finally:
            before, _, refusal = said.getvalue().partition("snakemake: error: ")
            if refusal:
                before = f"error: {refusal.strip()}. `snakemake --help` lists the options."
            for line in before.splitlines():
                if not line.endswith(_PROFILE_NOTICE):
                    print(line, file=sys.stderr)

    del sys.argv[0]  # -c
    cli.parse_args = parse_quietly
    cli.main()


def quote_interpreter() -> None:
    """Patch the SLURM executors to quote Python's path, if it holds spaces or the like."""
    if shlex.quote(sys.executable) == sys.executable:
        return
    from snakemake_executor_plugin_slurm import Executor
    from snakemake_executor_plugin_slurm_jobstep import Executor as StepExecutor

    for executor in (Executor, StepExecutor):
        executor.get_python_executable = _quoting(executor.get_python_executable)


def _quoting(method: Any) -> Any:
    def quoted(self: object) -> Any:
        path = method(self)
        return shlex.quote(path) if path == sys.executable else path

    return quoted

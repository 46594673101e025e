"""All that wattsweep uses of Snakemake and its plugins beyond the language of Snakefiles.

None of it is documented as stable, so pyproject.toml admits only the minor releases that the tests
have run with. Before raising a bound, read this file against the new release, and run the tests.
"""

import itertools
import logging
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_ROUTINE_EVENTS = {"job_info", "job_started", "job_finished", "progress", "group_info"}
_ROUTINE_LINES = (
    "No SLURM account given",
    "No account was given",
    "Unable to guess SLURM",
    "Provided resources",
    "Select jobs",
    "DAG of jobs will",
    "Touching output",
    "Updating checkpoint",
)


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


def hide_routine_messages(logger: logging.Logger) -> None:
    """Keep Snakemake's dozen lines per job off the terminal, though not out of its log file.

    `--quiet` would hide errors too.
    """

    def is_worth_showing(record: logging.LogRecord) -> bool:
        routine = str(getattr(record, "event", "")) in _ROUTINE_EVENTS
        return not (routine or str(record.msg).startswith(_ROUTINE_LINES))

    for handler in logger.handlers:
        if getattr(handler, "stream", None) in (sys.stdout, sys.stderr):
            handler.addFilter(is_worth_showing)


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

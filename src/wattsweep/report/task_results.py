"""One traced program's results, as the page and the terminal take them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace

import pandas as pd

from wattsweep.analysis import flags
from wattsweep.errors import listed
from wattsweep.report import formatting
from wattsweep.report.grid import Grid
from wattsweep.report.tables.tasks import device_grid, prediction_grid, task_grid, watts


@dataclass(frozen=True)
class TaskResults:
    """A traced program's rows of each table in attribution/. `fits` has a row per trace."""

    name: str
    level: float  # of significance
    summary: pd.DataFrame
    tasks: pd.DataFrame
    fits: pd.DataFrame
    validation: pd.DataFrame
    intervals: pd.DataFrame
    missing: pd.DataFrame
    other_tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """Its rows of each table in attribution/ that has no field above, by name."""

    @classmethod
    def of(cls, program: str, level: float, tables: Mapping[str, pd.DataFrame]) -> "TaskResults":
        """Return a program's rows of the campaign's tables, which are given by name."""
        rows = {name: table[table["program"] == program] for name, table in tables.items()}
        named = {f.name: rows.pop(f.name) for f in fields(cls) if f.type is pd.DataFrame}
        return cls(name=program, level=level, other_tables=rows, **named)

    @property
    def estimated(self) -> bool:
        return len(self.fits) > 0 and flags.Flag.ESTIMATED in flags.split(self.fits["flags"])

    @property
    def device(self) -> str:
        return str(self.fits["device"].iloc[0])

    @property
    def flag_cells(self) -> list[str]:
        """The flags of each trace, with those of its tasks run alone, as CSV cells."""
        groups = self.tasks.groupby("repeat") if len(self.tasks) else ()
        return [flags.join([*rows["flags"], *rows["alone_flags"]]) for _, rows in groups]

    @property
    def notices(self) -> Iterator[str]:
        """A sentence for each reason why traces are missing."""
        for reason, rows in self.missing.groupby("reason") if len(self.missing) else ():
            yield f"{self.name} lacks the trace of repeat {listed(rows['repeat'], 8)}. {reason}"

    def summary_grid(self) -> Grid:
        """Return the table of each type of task, over all traces. It needs at least one trace."""
        count, common = len(self.fits), flags.join(self.fits["flags"])
        over = f"over {count} traces" if count > 1 else "within the one trace"
        idle = watts(self.fits["idle_power_w"].mean(), float("nan"))
        notes = [
            "Power is the whole device's while such a task runs; ± is its "
            f"{formatting.confidence(self.level)} interval {over}. Counts and energies are per "
            f"trace. Idle: {idle}."
        ]
        if common:
            notes.append(f"Flags of the traces: {formatting.flag_list([common])}.")
        if len(others := self.validation.query("solution != run")):
            notes.append(
                f"One trace's solution predicts another with R² of {others['r2'].min():.3f} to "
                f"{others['r2'].max():.3f}, and a mean MAPE of {others['mape_pct'].mean():.1f}%."
            )
        tasks = {row["task"]: row for row in self.summary.to_dict("records")}
        return task_grid(f"{self.name}: tasks on {self.device}", tasks, common, notes)

    def detail_grids(self) -> Iterator[Grid]:
        """Yield how well the traces predict each other, if there are several, and each fit."""
        if len(self.fits) > 1:
            rows = self.validation.to_dict("records")
            yield prediction_grid("One trace's solution on another", rows)
        for fit in self.fits.to_dict("records"):
            tasks = self.tasks[self.tasks["repeat"] == fit["repeat"]].to_dict("records")
            device = fit | {"tasks": {row["task"]: row for row in tasks}}
            grid = device_grid(f"Trace r{fit['repeat']}", device, self.level)
            made = f"Made in {fit['sitting']} on {fit['device_uuid']}: {fit['provenance']}."
            yield replace(grid, notes=[*grid.notes, made])

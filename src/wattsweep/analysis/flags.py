"""The flags that mark a result as unreliable, each with its cause and remedy.

A cell of a `flags` column holds any number of them, separated by semicolons. docs/method.md gives
the condition that sets each.
"""

from collections.abc import Iterable
from enum import StrEnum


class Flag(StrEnum):
    """A reason to distrust a run, a comparison, a busy period, a task's power or a profile."""

    ESTIMATED = "estimated"
    NO_READING = "no_reading"
    TOO_FEW_SAMPLES = "too_few_samples"
    LAGGING_READING = "lagging_reading"
    IMPLAUSIBLE_READING = "implausible_reading"
    SENSORS_DISAGREE = "sensors_disagree"
    COUNTER_FROZEN = "counter_frozen"
    NOT_SETTLED = "not_settled"
    OTHER_PROCESS = "other_process"
    SHARED_SENSOR = "shared_sensor"
    LAUNCH_BOUND = "launch_bound"
    NEARLY_IDLE = "nearly_idle"
    PYTHON_LOOP = "python_loop"
    POWER_CAPPED = "power_capped"
    THERMALLY_THROTTLED = "thermally_throttled"
    SETTING_MISSED = "setting_missed"
    UNCHECKED = "unchecked"
    VALUES_LOST = "values_lost"
    OUTPUTS_DIFFER = "outputs_differ"
    UNFILLED_CONSTANT = "unfilled_constant"
    TOO_FEW_REPEATS = "too_few_repeats"
    MISSING_VALUES = "missing_values"
    NO_VARIANCE = "no_variance"
    NOT_INTERLEAVED = "not_interleaved"
    PARTLY_PAIRED = "partly_paired"
    MIXED_SOURCES = "mixed_sources"
    NOT_ACTIVE = "not_active"
    OPEN_ENDED = "open_ended"
    HAS_PAUSES = "has_pauses"
    LIGHT_LOAD = "light_load"
    RARE_TASK = "rare_task"
    SHORT_TASK = "short_task"
    COLLINEAR = "collinear"
    IMPRECISE = "imprecise"
    AT_BOUND = "at_bound"
    BELOW_IDLE = "below_idle"
    IMPOSSIBLE_POWER = "impossible_power"
    STEADY_MIX = "steady_mix"
    POOR_FIT = "poor_fit"
    NO_RISE = "no_rise"
    PARTLY_LOGGED = "partly_logged"
    UNKNOWN_TASKS = "unknown_tasks"
    OTHER_MODEL = "other_model"
    SPLIT_BY_TIME = "split_by_time"
    UNEXPLAINED = "unexplained"
    SHORT_WINDOW = "short_window"
    MOSTLY_IDLE = "mostly_idle"
    IDLE_ASSUMED = "idle_assumed"
    LOWER_CLOCK = "lower_clock"
    REPLAY_DISTURBED = "replay_disturbed"
    REPLAY_DIFFERS = "replay_differs"
    REPLAY_IDLE = "replay_idle"
    REPLAY_UNSEEN = "replay_unseen"

    def when(self, condition: object) -> tuple["Flag", ...]:
        """Return this flag in a tuple if the condition holds, and else an empty tuple."""
        return (self,) if condition else ()


UNTESTED = {Flag.TOO_FEW_REPEATS, Flag.NO_VARIANCE, Flag.NOT_INTERLEAVED}
"""The flags of a comparison that had no valid test, and so is always inconclusive."""

INSEPARABLE = {Flag.RARE_TASK, Flag.COLLINEAR}
"""The flags of a type of task whose power cannot be told apart, which grouping would fix."""

EXPLANATIONS: dict[str, tuple[str, str]] = {
    Flag.ESTIMATED: (
        "No sensor was read: power and energy are estimated from CPU load. Time is measured.",
        "Before quoting joules or watts, run on a GPU or get access to RAPL (`wattsweep doctor` "
        "says how).",
    ),
    Flag.NO_READING: (
        "The readings that energy_method allows were absent or stood still during the run.",
        "Use energy_method: auto, or raise min_duration_s. In a log, check that the run's times "
        "are on the log's clock.",
    ),
    Flag.TOO_FEW_SAMPLES: (
        "The sensor updated too seldom to tell the run from what surrounds it, or its readings "
        "have a gap.",
        "Raise min_duration_s; outside the pipeline, make the load longer or pause around it.",
    ),
    Flag.LAGGING_READING: (
        "The reading is a moving mean that still held power from outside the run.",
        "Use energy_method: auto or log power.draw.instant, or make the load 20 times longer than "
        "that mean.",
    ),
    Flag.IMPLAUSIBLE_READING: (
        "The sensor gave values that the device cannot have drawn, and they were left out. The "
        "readings around them, or another of the sensor's readings, stand in.",
        "A few do little harm. If there are many, update the driver or, in a log, check the units "
        "of power and of its limit.",
    ),
    Flag.SENSORS_DISAGREE: (
        "The energy counter and the integrated power differ by more than their timing explains.",
        "Raise min_duration_s. If the flag stays, one of the two is faulty: check both against an "
        "external meter, and choose one with energy_method.",
    ),
    Flag.COUNTER_FROZEN: (
        "The energy counter stood still for several of its periods, so nothing checked the power "
        "reading. The counter is not used, except in a trace of tasks that has no other reading.",
        "Update the driver. Some cards and virtual machines have no working counter.",
    ),
    Flag.NOT_SETTLED: (
        "Energy per launch still drifted or scattered when the run reached its time limit.",
        "Raise max_duration_s or stop_precision, and keep the host quiet. The interval over "
        "repeats still holds the scatter, but not a drift that all runs share.",
    ),
    Flag.OTHER_PROCESS: (
        "Another process had the GPU open. Whatever power it drew is in the result.",
        "End it (`nvidia-smi` lists it), or ask the scheduler for the card alone. In a campaign, "
        "delete those samples and run again.",
    ),
    Flag.SHARED_SENSOR: (
        "The sensor covers more than the device: all slices of a split card, both dies of an "
        "MI250, the CPU of a GH200 or an MI300A, or CPUs that the job was not given.",
        "Measure on a whole card or node, or keep the rest idle and use energy above idle.",
    ),
    Flag.LAUNCH_BOUND: (
        "Launches were so short that the host and the driver may have set the pace, and not the "
        "kernel.",
        "Judge kernels at larger sizes, or launch them with sync: graph, or in Python with "
        "graph=True.",
    ),
    Flag.NEARLY_IDLE: (
        "The GPU drew little more than idle power, so this is mostly the energy of waiting.",
        "Check that the function's work is on this GPU, and that the host does not hold it up.",
    ),
    Flag.PYTHON_LOOP: (
        "No C compiler worked, so Python made the launches. Short kernels then show its cost.",
        "Install gcc or clang, or set CC. Then delete those samples and run again.",
    ),
    Flag.POWER_CAPPED: (
        "The card held its clock down to stay under its power limit, so the result holds for "
        "that limit and that cooling.",
        "Report the limit and the observed clock with it. In a sweep, raise max_duration_s for a "
        "longer mean. Among lighter tasks, a heavy one can draw more than the limit.",
    ),
    Flag.THERMALLY_THROTTLED: (
        "The card slowed down because it was too hot.",
        "Check its cooling, then measure again in a new campaign.",
    ),
    Flag.SETTING_MISSED: (
        "A clock or the power limit was more than 1% off the value asked for, or could not be "
        "read. The power limit, heat or a light load can hold a clock down.",
        "Quote the observed_ columns, and not the request. A lower clock may be easier to hold.",
    ),
    Flag.UNCHECKED: (
        "The kernel has no reference, so nothing shows that it computed what it should.",
        "Give it a `reference`; a Python workload returns a check beside its function.",
    ),
    Flag.VALUES_LOST: (
        "Launched again and again on its own output, the kernel drove its values to zero, infinity "
        "or NaN, which draw less power than real data.",
        "Let it write to another array than it reads, or choose values that it keeps bounded.",
    ),
    Flag.OUTPUTS_DIFFER: (
        "The kernel has no reference, and this variant's output is not the one that most of its "
        "variants give.",
        "Correct it, or leave it out with `constraints`. If it is right, raise the kernel's "
        "`tolerance` or give it a `reference`.",
    ),
    Flag.UNFILLED_CONSTANT: (
        "The kernel reads a __constant__ variable that nothing fills. Computing on its zeros "
        "draws less power than real data.",
        "Declare it under the kernel's `constants`, or give it an initialiser.",
    ),
    Flag.TOO_FEW_REPEATS: (
        "One side has fewer than two runs, so there is no test.",
        "Raise repeats, or finish the campaign.",
    ),
    Flag.MISSING_VALUES: (
        "Some runs have no value for this metric and were left out.",
        "See those runs' own flags.",
    ),
    Flag.NO_VARIANCE: (
        "The values, or the ratios of paired ones, vary by no more than rounding error, so there "
        "is no scatter to test against.",
        "Record more digits or longer runs, and check that no value was computed from another.",
    ),
    Flag.NOT_INTERLEAVED: (
        "Fewer than two runs share a round, a card and a sitting with the baseline, so drift "
        "cannot be told from a difference.",
        "Set `anchor: true` and run again. `wattsweep compare --unpaired` judges without rounds, "
        "and is open to drift.",
    ),
    Flag.PARTLY_PAIRED: (
        "Only the runs that share a round, a card and a sitting with the baseline count towards "
        "the verdict. The others were measured apart, as after an interruption. With two or three "
        "pairs, even a large effect can stay inconclusive.",
        "Set `anchor: true` and run again, to pair the other rounds.",
    ),
    Flag.MIXED_SOURCES: (
        "The runs' energy came from different readings.",
        "Choose one with energy_method or, for tasks, with --reading.",
    ),
    Flag.NOT_ACTIVE: (
        "Neither the performance state nor a rise in power sets a busy period apart.",
        "Start the log before the program, and stop it after. Without --active, all of it counts.",
    ),
    Flag.OPEN_ENDED: (
        "The device was busy at the log's first or last reading, so the run may have been longer.",
        "Start the log a few seconds earlier, and stop it later.",
    ),
    Flag.HAS_PAUSES: (
        "The device fell idle within the period, and that time and its energy are counted.",
        "For a row per period, pass --split with the shortest pause that separates two periods.",
    ),
    Flag.LIGHT_LOAD: (
        "Outside the period, the device drew clearly more than at rest, but too little to count "
        "as busy. That energy is left out.",
        "To count it, give --active-by a power just above the resting one, in watts.",
    ),
    Flag.SHORT_TASK: (
        "Tasks of this type last under 0.1 ms and have gaps between them, so the cost of timing "
        "them may be in their time and energy.",
        "Put a loop of them into one task, or take their times from a profiler.",
    ),
    Flag.RARE_TASK: (
        "This type took too little of the time, or too few of the sensor's intervals, for its "
        "power to be told from noise.",
        "Trace for longer, or merge it with others: --group auto, or `groups` in the config.",
    ),
    Flag.COLLINEAR: (
        "This type's time rose and fell with that of others, so only their joint power is known.",
        "Let the mix of tasks change over a tenth of a second or more, or merge those types: "
        "--group auto, or `groups` in the config.",
    ),
    Flag.IMPRECISE: (
        "The interval of this type's power is wider than ±10%.",
        "Trace for longer, with a mix of tasks that changes more.",
    ),
    Flag.AT_BOUND: (
        "The bounded solver held this type at idle power, or at its ceiling. The value is the "
        "bound, and not an estimate.",
        "Try the `ols` solver, and merge this type with others if its interval is wide there.",
    ),
    Flag.BELOW_IDLE: (
        "This type came out clearly below idle power, which no task can be.",
        "Look for work that was not traced. Else merge it with others, or use the bounded solver.",
    ),
    Flag.IMPOSSIBLE_POWER: (
        "Least squares gave this type more power than the device can draw, or more energy than "
        "was measured, so it has none here.",
        "Check that the tasks' times cover their work on the device, and not only its launch. "
        "Else merge it with others.",
    ),
    Flag.STEADY_MIX: (
        "The mix of tasks changes too little between the sensor's updates, as in a steady loop, "
        "so least squares cannot split the energy. It is split by time instead, as if all types "
        "drew the same power. Real kernels differ by a factor of two or more.",
        "Run each type alone, or let the mix change over a tenth of a second or more. Where types "
        "come in fixed sets, --group auto may separate the sets.",
    ),
    Flag.POOR_FIT: (
        "The tasks explain under 90% of how power varied, or a common type came out with a power "
        "that it cannot have, so the powers may be further off than their intervals say.",
        "Check that tasks and log share a time base (--origin auto searches), and that all work "
        "is traced. A power limit, or tasks that slow each other, also worsen the fit.",
    ),
    Flag.NO_RISE: (
        "No type of task draws more than the idle device, so the readings may be from another "
        "device.",
        "Check which device ran the tasks, and name it with --device or `device=`.",
    ),
    Flag.PARTLY_LOGGED: (
        "The readings cover only part of the tasks' time. Energies are extended to the rest.",
        "Log from before the first task until after the last, and check --origin.",
    ),
    Flag.UNKNOWN_TASKS: (
        "The run has types of task that the solution lacks. The sensor's intervals that hold them "
        "were left out.",
        "Take the solution from a run that has them all, or merge types with --group.",
    ),
    Flag.OTHER_MODEL: (
        "The solution comes from another model of device than the run that it predicts.",
        "Compare runs of one model, unless that difference is the question.",
    ),
    Flag.SPLIT_BY_TIME: (
        "No kernel has a usable replay, so the energy is split by time. That is as if all drew "
        "the same power, and real kernels differ by a factor of two or more.",
        "Profile with replays. The notes, and each row's why_not_replayed, say what prevented "
        "them.",
    ),
    Flag.UNEXPLAINED: (
        "Kernels and idle miss the measured energy by more than 5%. The rows are not scaled, and "
        "their intervals are widened to hold the remainder.",
        "Look for large estimates among the rows, for a power limit, and for other work on the "
        "GPU.",
    ),
    Flag.SHORT_WINDOW: (
        "The window is too short for the sensor, so its energy is uncertain.",
        "Profile a second or more of GPU work.",
    ),
    Flag.MOSTLY_IDLE: (
        "The GPU waited for more than half of the window. Faster kernels would save little.",
        "Leave start-up out of the window, or look at what the host does between launches.",
    ),
    Flag.IDLE_ASSUMED: (
        "No rest was measured, so the least settled power stands for idle power.",
        "Profile with replays, between which the GPU rests.",
    ),
    Flag.LOWER_CLOCK: (
        "The program ran at a lower clock than its replays, so their power above idle was reduced "
        "by the square of the clocks' ratio.",
        "That is an approximation, and the intervals still hold the replays' own power.",
    ),
    Flag.REPLAY_DISTURBED: (
        "Other work ran during a kernel's replay, so its energy is an estimate.",
        "Profile again, with the program's other threads and processes quiet if that is possible.",
    ),
    Flag.REPLAY_DIFFERS: (
        "A replay's duration was far from the program's, so the energy is an estimate. The kernel"
        " may do other work when it is launched again.",
        "Measure that kernel with fresh inputs for each launch, as with `wattsweep.measure`.",
    ),
    Flag.REPLAY_IDLE: (
        "A large kernel drew about idle power when replayed, so its energy is an estimate. It may"
        " have found its work done, or only waited.",
        "Measure that kernel with fresh inputs for each launch, as with `wattsweep.measure`.",
    ),
    Flag.REPLAY_UNSEEN: (
        "The sensor gave too few readings of a replay, so the energy is an estimate.",
        "Check with `wattsweep doctor` that it has a reading that is faster than a one-second "
        "mean.",
    ),
}
"""The cause and the remedy of each flag, as users read them."""


def split(cells: Iterable[str]) -> set[str]:
    """Return the set of names in these semicolon-separated cells."""
    return {name for cell in cells for name in cell.split(";") if name}


def join(cells: Iterable[str]) -> str:
    """Return one cell with every name in these cells, once each and sorted."""
    return ";".join(sorted(split(cells)))


def explained(cells: Iterable[str]) -> dict[str, str]:
    """Return the cause and remedy of each known flag in these cells, in order of name."""
    return {
        name: " ".join(EXPLANATIONS[name]) for name in sorted(split(cells) & EXPLANATIONS.keys())
    }

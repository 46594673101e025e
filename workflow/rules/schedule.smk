# The functions by which the measuring rules find their jobs, their order and their resources.

from wattsweep.pipeline import estimates, kernel_jobs


@cache
def once(step):
    """Run a step only once, although Snakemake calls input functions again and again."""
    step(SCHEDULE)


def hand_out_jobs(schedule):
    notices.announce(schedule)
    if schedule.searches:
        SITTING.save_plan(schedule.probed_plan)
    kernel_jobs.write_parts(LOGS, schedule.parts.values())


def limit_cards(schedule):
    INVOCATION.limit_resource("card", all_cards(None))


def all_cards(wildcards):
    probed = SITTING.probed()
    return len(probed.usable_cards()) if probed else 1


def after_probe():
    """Wait for the probe. A preview runs none, and shows the jobs on the campaign's device."""
    if INVOCATION.is_preview:
        once(notices.preview)
    if not (INVOCATION.is_preview and SCHEDULE.knows_device):
        checkpoints.probe.get()
        once(limit_cards)


def search_jobs(wildcards):
    if not IS_MAIN:
        return []
    with errors_as_messages():
        after_probe()
        return [LOGS / f"search-{name}.done" for name in SCHEDULE.searches]


def after_searches():
    """Wait for the probe and for the searches, after which all runs are known."""
    after_probe()
    if SCHEDULE.searches:
        checkpoints.searched.get()
    if not INVOCATION.is_preview:
        once(hand_out_jobs)


def after_measuring(wildcards):
    """Wait for the probe and for all measuring, without adding an edge to the graph.

    Snakemake deletes the outputs of failed and forced jobs, so no rule has sample files as output.
    """
    with errors_as_messages():
        if SCHEDULE.needs_device:
            if INVOCATION.until & {"search", "kernel_run", "measure_round"}:
                raise WattsweepError(
                    "--until cannot stop at jobs that exist only after the probe. Use the target "
                    "`measure` instead."
                )
            after_searches()
            checkpoints.measured.get()
    return []


@cache
def part_named(name):
    """Return a part of a round. The Snakemake inside its allocation reads it from its file."""
    if IS_MAIN:
        return SCHEDULE.parts[name]
    if not INVOCATION.allocations:
        turns.take_part(SITTING, name)
    return kernel_jobs.read_part(LOGS / name)


def part_of(wildcards):
    return part_named(kernel_jobs.PART_NAME.format(**wildcards))


def jobs_of_part(wildcards):
    part = part_of(wildcards)
    return [f"{LOGS}/{part.name}/{job.name}.done" for job in part.jobs]


def job_before(wildcards):
    """Return the output of the job that has the GPU before this one.

    A Snakemake that only shows or submits the jobs needs no order. The one that runs them then has
    a single job ready per GPU, and so does not weigh thousands while one measures.
    """
    if INVOCATION.is_preview or INVOCATION.allocations:
        return []
    part = part_of(wildcards)
    if name := part.job_before.get(kernel_jobs.JOB_NAME.format(**wildcards)):
        return f"{LOGS}/{part.name}/{name}.done"
    return f"{LOGS}/{part.after}.done" if part.after else []


def allocation(wildcards):
    return kernel_jobs.PART_NAME.format(**wildcards) if INVOCATION.allocations else None


def energy_jobs(wildcards):
    """Return the outputs of the jobs that measure energy: the parts of rounds, and the traces."""
    if not IS_MAIN:
        return []
    after_searches()
    traces = [LOGS / "trace" / f"{name}-r{repeat}.status" for name, repeat in SCHEDULE.traces]
    return [*(LOGS / f"{name}.done" for name in SCHEDULE.parts), *traces]


def measuring_jobs(wildcards):
    with errors_as_messages():
        outputs = energy_jobs(wildcards)
        return outputs + [LOGS / "occupancy" / f"{one}.status" for one in sorted(SCHEDULE.profiles)]


def rounds_in_order(wildcards):
    return -2 * int(wildcards.repeat)


def after_its_round(wildcards):
    return rounds_in_order(wildcards) - 1


def device_job(wildcards, resources):
    return job_command.device_job(resources)


def within_limit(minutes):
    """Return the minutes, capped at the default `runtime` of the Snakemake profile."""
    return min(minutes, INVOCATION.default_runtime_min or minutes)


def timeout_limit_min(wildcards):
    """Return the time limit of a job whose whole work is bounded by `timeout_s`."""
    return within_limit(estimates.limit_min(SITTING.study.timeout_s))


def search_limit_min(wildcards, attempt):
    if not IS_MAIN:
        return 1
    minutes = estimates.search_limit_min(SCHEDULE.searches[wildcards.search], SITTING.study)
    return within_limit(attempt * minutes)


def part_limit_min(wildcards, attempt):
    if not (IS_MAIN and INVOCATION.allocations):
        return 1
    return within_limit(attempt * SCHEDULE.estimates.round_limit_min(part_of(wildcards).runs))


def profile_limit_min(wildcards):
    if not IS_MAIN:
        return 1
    cases = SCHEDULE.profiles[wildcards.framework]
    return within_limit(SCHEDULE.estimates.profile_limit_min(cases))

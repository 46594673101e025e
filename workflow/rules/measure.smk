# Finds the device and refuses what it cannot run. It goes first in any sitting that measures.
checkpoint probe:
    output:
        touch(LOGS / "probed"),
    log:
        LOGS / "probe.log",
    conda:
        "../../envs/cuda.yaml"
    resources:
        gpu=1,
        host=1,
    params:
        job=JOB,
    shell:
        "{params.job:q} probe >&2 2>{log:q}"


# One process per configuration and repeat, which walks the missing sizes and writes their sample
# files itself. A failure goes into the status, so the other jobs and the report still run.
rule measure_configuration:
    output:
        status=LOGS / "round{repeat}" / "{key}.status",
    log:
        LOGS / "round{repeat}" / "{key}.log",
    priority: place_in_round
    conda:
        "../../envs/cuda.yaml"
    resources:
        gpu=1,
        host=1,
    params:
        job=JOB,
    shell:
        "status=0; "
        "{params.job:q} measure {wildcards.key:q} {wildcards.repeat} >&2 2>{log:q} || status=$?; "
        "echo $status >{output.status:q}"


# Occupancy, in a job of its own: a profiler changes both time and power.
rule profile:
    output:
        status=LOGS / "occupancy" / "{framework}.status",
    log:
        LOGS / "occupancy" / "{framework}.log",
    priority: after_all_rounds
    conda:
        "../../envs/cuda.yaml"
    resources:
        gpu=1,
        host=1,
    params:
        job=JOB,
    shell:
        "status=0; "
        "{params.job:q} profile {wildcards.framework} >&2 2>{log:q} || status=$?; "
        "echo $status >{output.status:q}"


checkpoint measured:
    input:
        pending_statuses,
        pending_profiles,
    output:
        touch(LOGS / "measured"),
    localrule: True

# Finds the device and refuses what it cannot run. It goes first in any sitting that measures.
checkpoint probe:
    output:
        SITTING.probe_file,
    log:
        LOGS / "probe.log",
    conda:
        "../../envs/cuda.yaml"
    resources:
        card=1,
        gpu=GPU,
        runtime=timeout_limit_min,
    params:
        job=device_job,
    shell:
        "exec {params.job:q} probe >&2 2>{log:q}"


# A round's configurations in order, on one card. Their processes write the sample files, and a
# failure goes into the round's record, so that the rest and the report still run.
rule measure_round:
    input:
        probed=SITTING.probe_file,
    output:
        done=touch(LOGS / "round{repeat}.done"),
    log:
        LOGS / "round{repeat}.log",
    priority: earlier_first
    conda:
        "../../envs/cuda.yaml"
    resources:
        card=1,
        gpu=GPU,
        runtime=round_limit_min,
    params:
        job=device_job,
    shell:
        "exec {params.job:q} measure_round {wildcards.repeat} >&2 2>{log:q}"


# Occupancy, in a job of its own: a profiler changes both time and power. It waits for all else,
# since the card's power can stay raised.
rule profile:
    input:
        probed=SITTING.probe_file,
        measured=energy_jobs,
    output:
        status=LOGS / "occupancy" / "{framework}.status",
    log:
        LOGS / "occupancy" / "{framework}.log",
    conda:
        "../../envs/cuda.yaml"
    resources:
        card=all_cards,
        gpu=GPU,
        runtime=profile_limit_min,
    params:
        job=device_job,
    shell:
        "status=0; "
        "{params.job:q} profile {wildcards.framework} >&2 2>{log:q} || status=$?; "
        "echo $status >{output.status:q}"


checkpoint measured:
    input:
        pending_rounds,
        pending_profiles,
        pending_traces,
    output:
        touch(LOGS / "measured"),
    localrule: True

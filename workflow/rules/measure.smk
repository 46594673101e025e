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
        to_user=TO_USER,
    shell:
        "exec {params.job:q} probe {params.to_user} 2>{log:q}"


# Looks for a kernel's best variants, with all cores to compile on. Like a sample file, its result
# and its journal are no outputs, so that Snakemake never deletes them.
rule search:
    input:
        probed=SITTING.probe_file,
    output:
        touch(LOGS / "search-{search}.done"),
    log:
        LOGS / "search-{search}.log",
    conda:
        "../../envs/cuda.yaml"
    resources:
        card=all_cards,
        gpu=GPU,
        runtime=search_limit_min,
    params:
        job=device_job,
        to_user=TO_USER,
    shell:
        "exec {params.job:q} search {wildcards.search} {params.to_user} 2>{log:q}"


# Marks the end of searching. Only after it is it known which variants get runs.
checkpoint searched:
    input:
        search_jobs,
    output:
        touch(LOGS / "searched"),
    localrule: True


# Measures one way of running a kernel in one round: all its variants, at all sizes that lack a
# sample. It writes the sample files itself, and a failed run goes into its round's record, so that
# the rest and the report still run.
rule kernel_run:
    input:
        probed=SITTING.probe_file,
        turn=job_before,
    output:
        done=touch(
            LOGS
            / "round{repeat}-{part}"
            / "{kernel}-{framework}-{precision}-{sync}-{block_size}-{clock_mhz}-{others}.done"
        ),
    log:
        LOGS
        / "round{repeat}-{part}"
        / "{kernel}-{framework}-{precision}-{sync}-{block_size}-{clock_mhz}-{others}.log",
    priority: rounds_in_order
    group:
        allocation
    conda:
        "../../envs/cuda.yaml"
    resources:
        card=1,
        gpu=GPU,
        runtime=0,
    params:
        job=device_job,
        to_user=TO_USER,
    shell:
        "exec {params.job:q} kernel_run {output.done:q} {params.to_user} 2>{log:q}"


# Gathers the jobs of a round, or of a part of one, that must share a GPU. On a cluster it makes
# them one allocation, and has its time limit.
rule measure_round:
    input:
        jobs_of_part,
    output:
        touch(LOGS / "round{repeat}-{part}.done"),
    priority: rounds_in_order
    group:
        allocation
    resources:
        runtime=part_limit_min,


# Measures occupancy in a job of its own, since a profiler changes both time and power. It waits
# for all other measuring, since the GPU's power can stay raised afterwards.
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
        to_user=TO_USER,
    shell:
        "status=0; "
        "{params.job:q} profile {wildcards.framework} {params.to_user} 2>{log:q} || status=$?; "
        "echo $status >{output.status:q}"


# Marks the end of measuring. Only after it does the Snakefile look at which samples exist.
checkpoint measured:
    input:
        measuring_jobs,
    output:
        touch(LOGS / paths.MEASURED),
    localrule: True

# Traces one repeat of one program. Like a kernel run, it writes its file itself, and a failure is
# only noted, so that the rest and the report still run.
rule trace:
    input:
        probed=SITTING.probe_file,
    output:
        status=LOGS / "trace" / "{program}-r{repeat}.status",
    log:
        LOGS / "trace" / "{program}-r{repeat}.log",
    priority: after_its_round
    conda:
        "../../envs/cuda.yaml"
    resources:
        card=all_cards,
        gpu=GPU,
        runtime=timeout_limit_min,
    params:
        job=device_job,
        to_user=TO_USER,
    shell:
        "status=0; "
        "{params.job:q} trace {wildcards.program} {wildcards.repeat} {params.to_user} 2>{log:q} || status=$?; "
        "echo $status >{output.status:q}"


rule attribute:
    input:
        plan=rules.integrate.output.plan,
    output:
        **{name: RESULTS / path for name, path in traced_programs.TABLES.items()},
    log:
        LOGS / "attribute.log",
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    params:
        job=JOB,
        folder=subpath(input.plan, parent=True),
    shell:
        "{params.job:q} attribute {input.plan:q} {params.folder:q} 2>{log:q}"

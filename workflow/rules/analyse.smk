# An empty file named for all that the analysis depends on. Unlike `params`, it still triggers a
# rerun when the results have moved or .snakemake/ is lost.
rule stamp:
    output:
        RESULTS / ".analysis" / "{digest}",
    log:
        LOGS / "stamp-{digest}.log",
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    params:
        folder=subpath(output[0], parent=True),
    shell:
        "(rm -f {params.folder:q}/* && touch {output:q}) 2>{log:q}"


rule integrate:
    input:
        stamp=analysis_stamp,
        samples=existing_samples,
    output:
        runs=RESULTS / "runs.csv",
    log:
        LOGS / "integrate.log",
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    resources:
        host=1,
    params:
        job=JOB,
    shell:
        "{params.job:q} integrate {output.runs:q} 2>{log:q}"


rule aggregate:
    input:
        runs=rules.integrate.output.runs,
    output:
        summary=RESULTS / "summary.csv",
        optima=RESULTS / "optima.csv",
        models=RESULTS / "power_model.csv",
        tradeoffs=RESULTS / "tradeoffs.csv",
    log:
        LOGS / "aggregate.log",
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    resources:
        host=1,
    params:
        job=JOB,
    shell:
        "{params.job:q} aggregate {input.runs:q} {output:q} 2>{log:q}"


rule compare:
    input:
        runs=rules.integrate.output.runs,
    output:
        comparisons=RESULTS / "comparisons.csv",
        control=RESULTS / "control.csv",
        drift=RESULTS / "drift.csv",
    log:
        LOGS / "compare.log",
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    resources:
        host=1,
    params:
        job=JOB,
    shell:
        "{params.job:q} compare {input.runs:q} {output:q} 2>{log:q}"

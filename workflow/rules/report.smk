rule plot:
    input:
        runs=rules.integrate.output.runs,
        means=rules.aggregate.output,
        tests=rules.compare.output,
    output:
        figures=directory(RESULTS / "figures"),
    log:
        LOGS / "plot.log",
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    resources:
        host=1,
    params:
        job=JOB,
    shell:
        "{params.job:q} plot {output.figures:q} 2>{log:q}"


rule render:
    input:
        runs=rules.integrate.output.runs,
        means=rules.aggregate.output,
        tests=rules.compare.output,
        figures=rules.plot.output.figures,
    output:
        report=RESULTS / "report.html",
    log:
        LOGS / "render.log",
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    resources:
        host=1,
    params:
        job=JOB,
    shell:
        "{params.job:q} render {input.figures:q} {output.report:q} 2>{log:q}"

# Draws every figure, as PNG and as PDF.
rule plot:
    input:
        plan=rules.integrate.output.plan,
        tables=tables,
    output:
        figures=report(
            directory(RESULTS / "figures"),
            patterns=["{name}.png"],
            category="Figures",
            labels={"figure": "{name}"},
        ),
    log:
        LOGS / "plot.log",
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    threads: 8
    params:
        job=JOB,
        folder=subpath(input.plan, parent=True),
    shell:
        "{params.job:q} plot {input.plan:q} {params.folder:q} {threads} 2>{log:q}"


# Writes report.html and the LaTeX tables.
rule render:
    input:
        plan=rules.integrate.output.plan,
        tables=tables,
        figures=rules.plot.output.figures,
    output:
        report=report(RESULTS / "report.html", category="Answers", labels={"file": "report.html"}),
        latex=directory(RESULTS / "tables"),
    log:
        LOGS / "render.log",
    localrule: True
    conda:
        "../../envs/cpu.yaml"
    params:
        job=JOB,
        folder=subpath(input.plan, parent=True),
    shell:
        "{params.job:q} render {input.plan:q} {params.folder:q} 2>{log:q}"

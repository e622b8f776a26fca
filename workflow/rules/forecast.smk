rule collect:
    input:
        suite=plan.recipe("suite"),
        recipe=plan.recipe("measurements/{sample}/{statistic}"),
        measurements=plan.measurements,
        check=rules.check.output,
    output:
        f"{RESULTS}/summaries/{{sample}}/{{statistic}}.h5",
    log:
        f"{LOGS}/collect/{{sample}}/{{statistic}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(plan.aggregation_cost),
        runtime=minutes(plan.aggregation_cost),
    params:
        job=command,
    shell:
        "{params.job} collect -- {output:q} {input.suite:q} {input.recipe:q}"
        " {input.measurements:q} &>{log:q}"


rule adopt:
    """Summaries measured elsewhere."""
    input:
        plan.recipe("summaries/{name}"),
        lambda wildcards: plan.config.summaries[wildcards.name].path,
    output:
        f"{RESULTS}/summaries/{{name}}.h5",
    log:
        f"{LOGS}/adopt/{{name}}.log",
    wildcard_constraints:
        name=one_of(plan.config.summaries),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        job=command,
    shell:
        "{params.job} adopt -- {output:q} {input:q} &>{log:q}"


rule derivatives:
    """The covariance, every kind of derivative, and the paper's diagnostics."""
    input:
        f"{RESULTS}/summaries/{{summaries}}.h5",
    output:
        f"{RESULTS}/derivatives/{{summaries}}.h5",
    log:
        f"{LOGS}/derivatives/{{summaries}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        job=command,
    shell:
        "{params.job} derivatives -- {output:q} {input:q} &>{log:q}"


rule forecast:
    """Select points, forecast, and draw the figures."""
    input:
        plan.recipe("forecasts/{forecast}"),
        plan.summaries,
    output:
        directory(f"{RESULTS}/forecasts/{{forecast}}"),
    log:
        f"{LOGS}/forecast/{{forecast}}.log",
    benchmark:
        f"{BENCHMARKS}/forecast/{{forecast}}.tsv"
    wildcard_constraints:
        forecast=one_of(plan.config.analyses),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(plan.aggregation_cost),
        runtime=minutes(plan.aggregation_cost),
    params:
        job=command,
    shell:
        "{params.job} forecast -- {output:q} {input:q} &>{log:q}"


rule report:
    input:
        plan.recipe("report"),
        plan.forecasts,
    output:
        page=report(f"{RESULTS}/report.html", caption="../report/forecast.rst"),
        numbers=f"{RESULTS}/forecast.json",
    log:
        f"{LOGS}/report.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        job=command,
    shell:
        "{params.job} report -- {output.page:q} {input:q} &>{log:q}"


rule appendices:
    input:
        plan.recipe("report"),
        plan.forecast_recipes,
        plan.robustness_summaries,
    output:
        directory(f"{RESULTS}/robustness"),
    log:
        f"{LOGS}/robustness.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(plan.aggregation_cost),
        runtime=minutes(plan.aggregation_cost),
    params:
        job=command,
    shell:
        "{params.job} robustness -- {output:q} {input:q} &>{log:q}"


rule robustness:
    """The report, and the paper's appendices: sub-samples, step size and polynomial order."""
    input:
        rules.all.input,
        rules.appendices.output,

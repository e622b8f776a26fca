rule collect:
    input:
        suite=plan.recipe("suite"),
        recipes=plan.measurement_recipes,
        measurements=plan.measurements,
        check=rules.check.output,
    output:
        f"{RESULTS}/summaries/{{sample}}/{{statistic}}.h5",
    log:
        f"{LOGS}/collect/{{sample}}/{{statistic}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(plan.gathering_cost),
        runtime=minutes(plan.gathering_cost),
    params:
        job=command,
    shell:
        "{params.job} collect -- {output:q} {input.suite:q} {input.recipes:q}"
        " {input.measurements:q} &>{log:q}"


rule import_summaries:
    """Summaries measured elsewhere. The recipe changes with any of their files."""
    input:
        plan.recipe("summaries/{name}"),
    output:
        f"{RESULTS}/summaries/{{name}}.h5",
    log:
        f"{LOGS}/import_summaries/{{name}}.log",
    wildcard_constraints:
        name=one_of(plan.config.summaries),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(plan.import_cost),
        runtime=minutes(plan.import_cost),
    params:
        job=command,
    shell:
        "{params.job} import_summaries -- {output:q} {input:q} &>{log:q}"


rule derivatives:
    """The covariance, every kind of derivative, and the paper's diagnostics."""
    input:
        plan.recipe("derivatives"),
        f"{RESULTS}/summaries/{{summaries}}.h5",
    output:
        f"{RESULTS}/derivatives/{{summaries}}.h5",
    log:
        f"{LOGS}/derivatives/{{summaries}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(plan.derivatives_cost),
        runtime=minutes(plan.derivatives_cost),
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
        mem_mb=memory(plan.forecast_cost),
        runtime=minutes(plan.forecast_cost),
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
        comparisons=directory(f"{RESULTS}/comparisons"),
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
        plan.recipe("robustness"),
        plan.forecast_recipes,
        plan.robustness_summaries,
    output:
        directory(f"{RESULTS}/robustness"),
    log:
        f"{LOGS}/robustness.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(plan.robustness_cost),
        runtime=minutes(plan.robustness_cost),
    params:
        job=command,
    shell:
        "{params.job} robustness -- {output:q} {input:q} &>{log:q}"


rule robustness:
    """The report, and the paper's appendices: sub-samples, step size and polynomial order."""
    input:
        rules.all.input,
        rules.appendices.output,

rule collect:
    input:
        recipe=recipe("summaries/{sample}/{statistic}"),
        measurements=jobs.measurements,
        check=rules.check.output,
    output:
        f"{RESULTS}/summaries/{{sample}}/{{statistic}}.h5",
    log:
        f"{LOGS}/collect/{{sample}}/{{statistic}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(jobs.gathering_cost),
        runtime=minutes(jobs.gathering_cost),
    params:
        job=command,
    shell:
        "{params.job} collect_summaries -- {output:q} {input.recipe:q} {input.measurements:q}"
        " &>{log:q}"


rule import_summaries:
    """Summaries measured elsewhere. The recipe changes with any of their files."""
    input:
        recipe("summaries/{name}"),
        jobs.measured_files,
    output:
        f"{RESULTS}/summaries/{{name}}.h5",
    log:
        f"{LOGS}/import_summaries/{{name}}.log",
    wildcard_constraints:
        name=one_of(jobs.config.summaries),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(jobs.import_cost),
        runtime=minutes(jobs.import_cost),
    params:
        job=command,
    shell:
        "{params.job} import_summaries -- {output:q} {input:q} &>{log:q}"


rule forecast:
    """Select points, forecast, and draw the figures."""
    input:
        recipe("forecasts/{forecast}"),
        rules.paper_estimate.output,
        jobs.summaries,
    output:
        f"{RESULTS}/forecasts/{{forecast}}/forecast.json",
    log:
        f"{LOGS}/forecast/{{forecast}}.log",
    benchmark:
        f"{BENCHMARKS}/forecast/{{forecast}}.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(jobs.forecast_cost),
        runtime=minutes(jobs.forecast_cost),
    params:
        job=command,
    shell:
        "{params.job} forecast -- {output:q} {input:q} &>{log:q}"


rule report:
    input:
        recipe("report"),
        jobs.forecasts,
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
        recipe=recipe("robustness"),
        summaries=jobs.robustness_summaries,
        report=rules.report.output.page,  # whose job removes the old appendices
    output:
        f"{RESULTS}/robustness/robustness.html",
    log:
        f"{LOGS}/robustness.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(jobs.robustness_cost),
        runtime=minutes(jobs.robustness_cost),
    params:
        job=command,
    shell:
        "{params.job} robustness -- {output:q} {input.recipe:q} {input.summaries:q} &>{log:q}"


rule robustness:
    """The report, and the paper's appendices: sub-samples, step size and polynomial order."""
    input:
        rules.all.input,
        rules.appendices.output,


rule unknown_target:
    """Snakemake takes a path that exists as finished if no rule makes it, however stale it is."""
    input:
        refuse_target,
    output:
        "{target}",
    log:
        "{target}.log",
    wildcard_constraints:
        target=unknown_targets(RESULTS),

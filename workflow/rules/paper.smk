# The method of Dhawalikar et al., a step to a rule.


rule derivatives:
    """One statistic's covariance and every kind of derivative, whatever the forecasts' settings."""
    input:
        recipe("derivatives/{summaries}"),
        f"{RESULTS}/summaries/{{summaries}}.h5",
    output:
        f"{RESULTS}/derivatives/{{summaries}}.h5",
    log:
        f"{LOGS}/derivatives/{{summaries}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(jobs.derivatives_cost),
        runtime=minutes(jobs.derivatives_cost),
    params:
        job=command,
    shell:
        "{params.job} derivatives -- {output:q} {input:q} &>{log:q}"


rule paper_diagnostics:
    """The accuracy, information and stability of a forecast's derivatives."""
    input:
        recipe("paper/{forecast}/diagnostics"),
        jobs.summaries,
    output:
        f"{RESULTS}/paper/{{forecast}}/diagnostics.json",
    log:
        f"{LOGS}/paper_diagnostics/{{forecast}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(jobs.forecast_cost),
        runtime=minutes(jobs.forecast_cost),
    params:
        job=command,
    shell:
        "{params.job} paper_diagnostics -- {output:q} {input:q} &>{log:q}"


rule paper_selection:
    """The cuts and the points, or why no point is valid."""
    input:
        recipe("paper/{forecast}/selection"),
        rules.paper_diagnostics.output,
        jobs.summaries,
    output:
        f"{RESULTS}/paper/{{forecast}}/selection.json",
    log:
        f"{LOGS}/paper_selection/{{forecast}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(jobs.forecast_cost),
        runtime=minutes(jobs.forecast_cost),
    params:
        job=command,
    shell:
        "{params.job} paper_selection -- {output:q} {input:q} &>{log:q}"


rule paper_estimate:
    """The Fisher matrix of those points, and its KL test."""
    input:
        recipe("paper/{forecast}/estimate"),
        rules.paper_diagnostics.output,
        rules.paper_selection.output,
        jobs.summaries,
    output:
        f"{RESULTS}/paper/{{forecast}}/estimate.json",
    log:
        f"{LOGS}/paper_estimate/{{forecast}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(jobs.forecast_cost),
        runtime=minutes(jobs.forecast_cost),
    params:
        job=command,
    shell:
        "{params.job} paper_estimate -- {output:q} {input:q} &>{log:q}"

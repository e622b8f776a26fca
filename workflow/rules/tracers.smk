rule tracers:
    """Read each catalogue of a batch once, for all the samples that `samples` names by digest."""
    input:
        recipe=recipe(f"tracers/{BATCH}/{{samples}}"),
        boxes=boxes_to_read,
    output:
        f"{RESULTS}/tracers/{BATCH}/{{samples}}/{DONE}",
    log:
        f"{LOGS}/tracers/{BATCH}/{{samples}}.log",
    benchmark:
        f"{BENCHMARKS}/tracers/{BATCH}/{{samples}}.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(jobs.reading_cost),
        runtime=minutes(jobs.reading_cost),
    params:
        job=command,
    shell:
        "{params.job} tracers -- {output:q} {input.recipe:q} &>{log:q}"


rule check:
    """Refuse copies and unmatched seeds, as early as can be."""
    input:
        recipe("checks/{sample}"),
        jobs.all_tracers,
    output:
        f"{RESULTS}/checks/{{sample}}.json",
    log:
        f"{LOGS}/check/{{sample}}.log",
    priority: 2
    localrule: True
    conda:
        ENVIRONMENT
    params:
        job=command,
    shell:
        "{params.job} check -- {output:q} {input:q} &>{log:q}"

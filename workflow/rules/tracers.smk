rule tracers:
    """Read each catalogue of a batch once, for all the samples that `samples` names by digest."""
    input:
        recipe=jobs.recipe("catalogs/{cosmology}"),
        files=catalog_files,
        now=if_outdated(f"tracers/{BATCH}/{{samples}}"),
    output:
        directory(f"{RESULTS}/tracers/{BATCH}/{{samples}}"),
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
        catalogs=untracked(jobs.catalogs),
        samples=untracked(jobs.samples_text),
        note=untracked(jobs.files_read),
    shell:
        "{params.job} tracers --seeds {wildcards.seeds} --samples {params.samples:q}"
        " --note {params.note:q} -- {output:q} {input.recipe:q} {params.catalogs:q} &>{log:q}"


rule check:
    """Refuse copies and unmatched seeds, as early as can be."""
    input:
        jobs.recipe("suite"),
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
        sample=jobs.sample_folder,
    shell:
        "{params.job} check --sample {params.sample:q} -- {output:q} {input:q} &>{log:q}"

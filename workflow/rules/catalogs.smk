from stablefisher.pipeline.jobs.jobs import step_jobs


rule recipe:
    """Store one part of the config under its digest, in place of its earlier form."""
    output:
        f"{RESULTS}/recipes/{{recipe}}/{{digest}}.json",
    log:
        f"{LOGS}/recipe/{{recipe}}/{{digest}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        text=untracked(jobs.recipe_text),
        replaced=untracked(jobs.replaced_recipes),
    shell:
        """
        exec 2>{log:q}
        partial={output:q}.partial
        trap 'rm -f -- "$partial"' EXIT
        printf '%s\\n' {params.text:q} >"$partial"
        rm -f -- {params.replaced:q}
        mv -- "$partial" {output:q}
        """


rule fetch:
    """Download the missing catalogues. They are no output, so Snakemake never deletes them."""
    log:
        f"{LOGS}/fetch.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        job=command,
        downloads=jobs.fetch_text,
    shell:
        "printf %s {params.downloads:q} | {params.job} fetch 2>&1 | tee {log:q}"


rule power:
    input:
        jobs.recipe("catalogs/{cosmology}"),
    output:
        f"{RESULTS}/power/{{cosmology}}.h5",
    log:
        f"{LOGS}/power/{{cosmology}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        job=command,
    shell:
        "{params.job} power -- {output:q} {input:q} &>{log:q}"


rule simulate:
    input:
        jobs.recipe("catalogs/{cosmology}"),
        rules.power.output,
    output:
        directory(f"{RESULTS}/catalogs/{{cosmology}}/{{batch}}"),
    log:
        f"{LOGS}/simulate/{{cosmology}}/{{batch}}.log",
    benchmark:
        f"{BENCHMARKS}/simulate/{{cosmology}}/{{batch}}.tsv"
    wildcard_constraints:
        batch=ranges.BATCH_PATTERN,
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(jobs.simulation_cost),
        runtime=minutes(jobs.simulation_cost),
    params:
        job=command,
    shell:
        "{params.job} simulate -- {output:q} {input:q} &>{log:q}"


for of_step in step_jobs(getattr(jobs.config.catalogs, "command", None), RESULTS, LAUNCHER):

    rule:
        """One step of the user's own programs, for one box."""
        name:
            f"run_{of_step.step.name}"
        input:
            *map(jobs.recipe, of_step.recipes),
            *of_step.after,
        output:
            temp(directory(of_step.folder)) if of_step.temporary else directory(of_step.folder),
        log:
            f"{LOGS}/steps/{of_step.step.name}/{{cosmology}}/{{seed}}.log",
        benchmark:
            f"{BENCHMARKS}/steps/{of_step.step.name}/{{cosmology}}/{{seed}}.tsv"
        wildcard_constraints:
            seed=r"\d+",
        priority: len(of_step.recipes) - 1  # so that temporary snapshots don't pile up
        conda:
            ENVIRONMENT
        threads: of_step.step.ranks * of_step.step.threads
        resources:
            **of_step.resources,
        params:
            job=untracked(lambda wildcards: job_command(CONDA)),
            options=untracked(of_step.options),
        shell:
            "{params.job} step --seed {wildcards.seed} {params.options:q} --log {log:q}"
            " -- {output:q} {input[0]:q} &>{log:q}"

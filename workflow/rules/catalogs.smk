from stablefisher.pipeline.jobs.jobs import step_options, step_resources

STEPS = jobs.config.catalogs.command.steps if getattr(jobs.config.catalogs, "command", None) else ()


rule fetch:
    """Download the missing catalogues. They are no output, so Snakemake never deletes them."""
    input:
        recipe("fetch"),
    log:
        f"{LOGS}/fetch.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        job=command,
    shell:
        "{params.job} fetch -- {log:q} {input:q} 2>&1 | tee {log:q}"


rule simulate:
    input:
        recipe_of_boxes,
    output:
        directory(f"{RESULTS}/catalogs/{{batch}}"),
    log:
        f"{LOGS}/simulate/{{batch}}.log",
    benchmark:
        f"{BENCHMARKS}/simulate/{{batch}}.tsv"
    wildcard_constraints:
        batch=BOXES,
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(jobs.simulation_cost),
        runtime=minutes(jobs.simulation_cost),
    params:
        job=command,
    shell:
        "{params.job} simulate -- {output:q} {input:q} &>{log:q}"


for index, step in enumerate(STEPS):

    rule:
        """One step of the user's own programs, for one box.

        Snakemake removes a rule's output before its job and after a failure. So the output is only a
        receipt, and the job itself puts the step's folder in place.
        """
        name:
            f"run_{step.name}"
        input:
            recipe=recipe(f"steps/{step.name}/{{cosmology}}"),
            before=step_before(index),
        output:
            temp(f"{RESULTS}/boxes/{{cosmology}}/{{seed}}/{step.name}.done"),
        log:
            f"{LOGS}/steps/{step.name}/{{cosmology}}/{{seed}}.log",
        benchmark:
            f"{BENCHMARKS}/steps/{step.name}/{{cosmology}}/{{seed}}.tsv"
        wildcard_constraints:
            seed=r"\d+",
        priority: index  # so that snapshots that aren't kept don't pile up
        retries: step.retries
        conda:
            ENVIRONMENT
        threads: step.ranks * step.threads
        resources:
            **step_resources(step, LAUNCHER),
        params:
            job=f"{job_command(CONDA)} step {step_options(STEPS, index, LAUNCHER)}",
        shell:
            "{params.job} --log {log:q} -- {output:q} {input.recipe:q} &>{log:q}"


rule boxes:
    """Stands for a batch of the user's own boxes, so that what reads them has one steady input."""
    input:
        last_receipts,
    output:
        f"{RESULTS}/recipes/boxes/{{batch}}.ready",
    log:
        f"{LOGS}/boxes/{{batch}}.log",
    wildcard_constraints:
        batch=BOXES,
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "touch {output:q} 2>{log:q}"

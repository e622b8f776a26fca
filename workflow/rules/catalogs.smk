from stablefisher.pipeline.jobs.jobs import step_options, step_resources

STEPS = jobs.config.catalogs.command.steps if getattr(jobs.config.catalogs, "command", None) else ()
# No rule makes a batch of boxes that is finished, so nothing can have Snakemake remove or redo it.
DUE_BATCH = "[^/]+/[^/]+" if IN_A_JOB else one_of(outdated.boxes.batches)


rule recipe:
    """Store one part of the config under its digest, in place of its earlier form."""
    input:
        if_outdated("recipes/{recipe}/{digest}.json"),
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
        recipe=of_its_cosmology(lambda name: jobs.recipe_file(f"catalogs/{name}").path),
        power=of_its_cosmology(lambda name: f"{RESULTS}/power/{name}.h5"),
        now=NOW,
    output:
        directory(f"{RESULTS}/catalogs/{{batch}}"),
    log:
        f"{LOGS}/simulate/{{batch}}.log",
    benchmark:
        f"{BENCHMARKS}/simulate/{{batch}}.tsv"
    wildcard_constraints:
        batch=DUE_BATCH,
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(jobs.simulation_cost),
        runtime=minutes(jobs.simulation_cost),
    params:
        job=command,
    shell:
        "{params.job} simulate -- {output:q} {input.recipe:q} {input.power:q} &>{log:q}"


for index, step in enumerate(STEPS):

    rule:
        """One step of the user's own programs, for one box.

        Snakemake removes a rule's output before its job and after a failure. So the output is only a
        receipt, and the job itself puts the step's folder in place.
        """
        name:
            f"run_{step.name}"
        input:
            recipe=step_recipe(step),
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
        NOW,
        lambda wildcards: [] if IN_A_JOB else outdated.boxes.commands.receipts(wildcards.batch),
    output:
        f"{RESULTS}/recipes/boxes/{{batch}}.ready",
    log:
        f"{LOGS}/recipe/boxes/{{batch}}.log",
    wildcard_constraints:
        batch=DUE_BATCH,
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "touch {output:q} 2>{log:q}"

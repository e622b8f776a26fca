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
        text=untracked(plan.recipe_text),
        replaced=untracked(plan.replaced_recipes),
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
        downloads=plan.fetch_text,
    shell:
        "printf %s {params.downloads:q} | {params.job} fetch 2>&1 | tee {log:q}"


rule power:
    input:
        plan.recipe("catalogs/{cosmology}"),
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
        plan.recipe("catalogs/{cosmology}"),
        rules.power.output,
    output:
        directory(f"{RESULTS}/catalogs/{BATCH}"),
    log:
        f"{LOGS}/simulate/{BATCH}.log",
    benchmark:
        f"{BENCHMARKS}/simulate/{BATCH}.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(plan.simulation_cost),
        runtime=minutes(plan.simulation_cost),
    params:
        job=command,
    shell:
        "{params.job} simulate --seeds {wildcards.seeds} -- {output:q} {input:q} &>{log:q}"

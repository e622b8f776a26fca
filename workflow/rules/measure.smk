PIECE = f"{MEASUREMENT}/draws{{draws}}_subboxes{{subboxes}}"
VOLUMES = directory(f"{RESULTS}/volumes/{PIECE}")


rule tessellate:
    """Cell volumes of some sub-samples, in some sub-boxes, of some simulations."""
    input:
        recipe(f"volumes/{PIECE}"),
        jobs.tracers,
    output:
        VOLUMES if jobs.config.jobs.keep_volumes else temp(VOLUMES),
    log:
        f"{LOGS}/tessellate/{PIECE}.log",
    benchmark:
        f"{BENCHMARKS}/tessellate/{PIECE}.tsv"
    conda:
        ENVIRONMENT
    threads: ranks
    resources:
        mpi=if_launched(lambda wildcards: LAUNCHER),
        tasks=if_launched(ranks),
        cpus_per_task=if_launched(lambda wildcards: 1),
        mem_mb_per_cpu=memory(jobs.tessellation_cost),
        mem_mb=lambda wildcards, threads, attempt: threads
        * jobs.tessellation_cost(wildcards).mem_mb(attempt),
        runtime=minutes(jobs.tessellation_cost),
    params:
        job=command,
        ranks=granted_ranks,
    shell:
        "{params.job} tessellate --ranks {params.ranks} --draws {wildcards.draws}"
        " --subboxes {wildcards.subboxes} -- {output:q} {input:q} &>{log:q}"


rule vvf:
    input:
        recipe(f"measurements/{MEASUREMENT}"),
        jobs.tracers,
        jobs.volumes,
    output:
        f"{RESULTS}/measurements/{MEASUREMENT}/{DONE}",
    log:
        f"{LOGS}/vvf/{MEASUREMENT}.log",
    wildcard_constraints:
        statistic=statistics(volumes=True),
    priority: 1  # so that temporary volumes don't pile up
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(jobs.measurement_cost),
        runtime=minutes(jobs.measurement_cost),
    params:
        job=command,
    shell:
        "{params.job} vvf -- {output:q} {input:q} &>{log:q}"


rule measure:
    """Any statistic but the VVF."""
    input:
        recipe(f"measurements/{MEASUREMENT}"),
        jobs.tracers,
    output:
        f"{RESULTS}/measurements/{MEASUREMENT}/{DONE}",
    log:
        f"{LOGS}/measure/{MEASUREMENT}.log",
    benchmark:
        f"{BENCHMARKS}/measure/{MEASUREMENT}.tsv"
    wildcard_constraints:
        statistic=statistics(volumes=False),
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(jobs.measurement_cost),
        runtime=minutes(jobs.measurement_cost),
    params:
        job=command,
    shell:
        "{params.job} measure -- {output:q} {input:q} &>{log:q}"


rule measure_files:
    """A user's function of a batch of files. The recipe changes with any of them."""
    input:
        recipe("measured_files/{batch}"),
    output:
        f"{RESULTS}/measured_files/{{batch}}.h5",
    log:
        f"{LOGS}/measure_files/{{batch}}.log",
    benchmark:
        f"{BENCHMARKS}/measure_files/{{batch}}.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory(jobs.file_batch_cost),
        runtime=minutes(jobs.file_batch_cost),
    params:
        job=command,
    shell:
        "{params.job} measure_files -- {output:q} {input:q} &>{log:q}"

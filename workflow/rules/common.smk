import atexit
import os
import re
import secrets
import sys
from functools import cache

from stablefisher.errors import refusing
from stablefisher.pipeline.config.load import check_syntax
from stablefisher.pipeline.config.model import NAME
from stablefisher.pipeline.jobs.boxes import DECISION, MOST_BOXES, BoxOptions
from stablefisher.pipeline.jobs.job_recipes import RUN, JobRecipes, submitted_recipes
from stablefisher.pipeline.jobs.jobs import MORE, WorkflowJobs, job_command, unknown_targets
from stablefisher.pipeline.jobs.ownership import DONE, check_folder
from stablefisher.text import ranges

# A cluster job reads these files again, to run the one job that it was sent for.
IN_A_JOB = workflow.remote_exec

with refusing():
    for path in workflow.configfiles:
        check_syntax(path)
    jobs = WorkflowJobs(
        {key: value for key, value in config.items() if key != DECISION},
        source=", ".join(dict.fromkeys(map(str, workflow.configfiles))) or "config",
        check_catalogs=not IN_A_JOB,
    )
    if not IN_A_JOB:
        check_folder(jobs.folder)
        os.environ[RUN] = secrets.token_hex(4)

RESULTS = jobs.folder
LOGS = f"{RESULTS}/logs"
BENCHMARKS = f"{RESULTS}/benchmarks"
BATCH = "{cosmology}/{seeds}"
BOXES = f"[^/]+/{ranges.BATCH_PATTERN}"  # a batch, with any further redshift
MEASUREMENT = f"{{sample}}/{{statistic}}/{BATCH}"
ENVIRONMENT = "../../envs/stablefisher.yaml"

CONDA = any(method.name == "CONDA" for method in workflow.deployment_settings.deployment_method)
# The profile's `launcher` becomes the `mpi` resource of just those jobs that have several ranks.
LAUNCHER = getattr(
    (workflow.resource_settings.default_resources or {}).get("launcher"), "raw", None
)

# No rule makes this file, and Snakemake does not apply a rule whose input can't be made. So a
# finished batch of boxes is no job's output, and nothing has Snakemake remove or redo it.
FINISHED = "these-boxes-are-finished"


@cache
def recipes():
    """Every job's recipe. Input functions ask, since --forcerun is not known before they run."""
    with refusing():
        options = BoxOptions(
            decision=workflow.config_settings.config.get(DECISION),
            force_all=workflow.dag_settings.forceall,
            forced=tuple(map(str, workflow.dag_settings.forcerun)),
            most_boxes=int(os.environ[MOST_BOXES]) if MOST_BOXES in os.environ else None,
            dry_run=workflow.output_settings.dryrun,
        )
        found = JobRecipes(jobs, options)
        found.check()
        found.write()
        if not options.dry_run:
            found.prepare()
        elif words := found.in_words():  # last, where a long list of jobs doesn't hide it
            atexit.register(print, words, file=sys.stderr)
    return found


def recipe(pattern):
    """An input function for the recipe of the job whose name the wildcards complete."""

    def file(wildcards):
        job = pattern.format_map(wildcards)
        if IN_A_JOB:
            return submitted_recipes(RESULTS)[job]
        with refusing():
            path = recipes().file(job)
        return path if job in recipes().changed else ancient(path)

    return file


def recipe_of_boxes(wildcards):
    if not IN_A_JOB and wildcards.batch not in recipes().boxes.batches:
        return FINISHED
    return recipe("catalogs/{batch}")(wildcards)


def step_before(index):
    """An input function for the receipt of the step before, if that must run too."""

    def receipts(wildcards):
        if IN_A_JOB:
            return []
        with refusing():
            box = wildcards.cosmology, int(wildcards.seed)
            return recipes().boxes.commands.receipts_before(box, index)

    return receipts


def last_receipts(wildcards):
    if IN_A_JOB or wildcards.batch not in recipes().boxes.batches:
        return FINISHED
    return recipes().boxes.commands.receipts(wildcards.batch)


def boxes_to_read(wildcards):
    # Not refused while loading, or `fetch` could never run.
    if not IN_A_JOB and jobs.downloads:
        missing = "".join(f"\n  - {path}" for path in list(jobs.downloads)[:20])
        sys.exit(f"Error: run the `fetch` target to download the missing catalogues:{missing}")
    return jobs.boxes(wildcards)


def refuse_target(wildcards):
    sys.exit(f"Error: {wildcards.target}: ask for a file, by a path that starts with {RESULTS}/")


def granted_ranks(wildcards, threads, resources):
    return resources.get("tasks", threads)


def command(wildcards, threads, resources):
    """The program of a job, with a launcher if it has several ranks."""
    return job_command(CONDA, granted_ranks(wildcards, threads, resources), resources.get("mpi"))


def memory(cost):
    return lambda wildcards, attempt: cost(wildcards).mem_mb(attempt)


def minutes(cost):
    return lambda wildcards, attempt: cost(wildcards).minutes(attempt)


def ranks(wildcards):
    return jobs.tessellation_cost(wildcards).ranks


def if_launched(value):
    """A resource of the tessellations that the profile's launcher starts."""
    return lambda wildcards: value(wildcards) if LAUNCHER and ranks(wildcards) > 1 else None


def one_of(names, suffix=""):
    return f"(?:{'|'.join(map(re.escape, names)) or '(?!)'}){suffix}"


def statistics(volumes):
    """The statistics that do, or don't, need cell volumes."""
    names = [s for s in jobs.config.statistics if (s in jobs.volume_statistics) == volumes]
    return one_of(names, f"(?:{MORE})?")


wildcard_constraints:
    cosmology=one_of(jobs.suite.cosmologies),
    forecast=one_of(jobs.config.analyses),
    sample=one_of(jobs.samples),
    samples="[0-9a-f+]+",
    statistic=f"{NAME}(?:{MORE})?",
    seeds=ranges.PATTERN,
    draws=ranges.PATTERN,
    subboxes=ranges.PATTERN,

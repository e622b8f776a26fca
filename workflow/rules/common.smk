import re
import sys

from stablefisher.errors import refusing
from stablefisher.pipeline.config.model import NAME
from stablefisher.pipeline.config.syntax import check_syntax
from stablefisher.pipeline.jobs.command_line import DECISION, CommandLine
from stablefisher.pipeline.jobs.jobs import MORE, WorkflowJobs, job_command
from stablefisher.pipeline.jobs.start import NOW, start
from stablefisher.report import console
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
    call = None if IN_A_JOB else CommandLine.of_this_process(workflow.output_settings.dryrun)
    outdated = None if IN_A_JOB else start(jobs, call)

RESULTS = jobs.folder
LOGS = f"{RESULTS}/logs"
BENCHMARKS = f"{RESULTS}/benchmarks"
BATCH = "{cosmology}/{seeds}"
MEASUREMENT = f"{{sample}}/{{statistic}}/{BATCH}"
ENVIRONMENT = "../../envs/stablefisher.yaml"

CONDA = any(method.name == "CONDA" for method in workflow.deployment_settings.deployment_method)
# The profile's `launcher` becomes the `mpi` resource of just those jobs that have several ranks.
LAUNCHER = getattr(
    (workflow.resource_settings.default_resources or {}).get("launcher"), "raw", None
)


def one_of(names, suffix=""):
    return f"(?:{'|'.join(map(re.escape, names)) or '(?!)'}){suffix}"


def statistics(volumes):
    """The statistics that do, or don't, need cell volumes."""
    names = [s for s in jobs.config.statistics if (s in jobs.volume_statistics) == volumes]
    return one_of(names, f"(?:{MORE})?")


def if_outdated(pattern):
    """An input that has a job rerun if its output is out of date in a way that dates don't show."""

    def now(wildcards):
        path = f"{RESULTS}/{pattern.format_map(wildcards)}"
        return NOW if not IN_A_JOB and path in outdated.paths else ancient(NOW)

    return now


PLANNED = set()


def guard(output):
    """Stop the run if a user's file has got in the way of a job, whose outputs Snakemake clears.

    Snakemake asks for the parameters of every job as it plans, and again when one is about to start.
    """
    if tuple(output) not in PLANNED:
        PLANNED.add(tuple(output))
        return
    foreign = [file for path in output for file in jobs.results.foreign(path)]
    if foreign:
        logger.error(f"Error: {foreign[0]}: the workflow did not write this, and won't remove it")
        sys.exit(1)


# Snakemake reruns a job when a parameter changes, unless its function takes `threads`. Moving the
# installation or changing the number of ranks changes no result.
def command(wildcards, output, threads, resources):
    guard(output)
    return job_command(CONDA, resources.get("tasks", threads), resources.get("mpi"))


def untracked(function):
    return lambda wildcards, threads: function(wildcards)


def memory(cost):
    return lambda wildcards, attempt: cost(wildcards).mem_mb(attempt)


def minutes(cost):
    return lambda wildcards, attempt: cost(wildcards).minutes(attempt)


def ranks(wildcards):
    return jobs.tessellation_cost(wildcards).ranks


def if_launched(value):
    """A resource of the tessellations that the profile's launcher starts."""
    return lambda wildcards: value(wildcards) if LAUNCHER and ranks(wildcards) > 1 else None


def of_its_cosmology(pattern):
    """An input function for the wildcard `batch`, which is `<cosmology>/<seeds>`."""
    return lambda wildcards: pattern(wildcards.batch.partition("/")[0])


def step_recipe(step):
    """A job takes the recipe that the run stored, whatever has been edited since."""

    def path(wildcards):
        file = jobs.recipe_file(f"steps/{step.name}/{wildcards.cosmology}")
        return str(file.stored[0]) if IN_A_JOB else file.path

    return path


def step_before(index):
    def receipts(wildcards):
        if IN_A_JOB:
            return []
        with refusing():
            box = wildcards.cosmology, int(wildcards.seed)
            return outdated.boxes.commands.receipts_before(box, index)

    return receipts


def catalog_files(wildcards):
    # Not refused while loading, or `fetch` could never run.
    if not IN_A_JOB and jobs.downloads:
        missing = "".join(f"\n  - {path}" for path in list(jobs.downloads)[:20])
        sys.exit(f"Error: run the `fetch` target to download the missing catalogues:{missing}")
    return jobs.catalog_files(wildcards)


def print_progress_only():
    if not (workflow.output_settings.verbose or workflow.output_settings.printshellcmds):
        console.hide_file_lists()


def print_forecast():
    if not IN_A_JOB and call.asks_for_the_report:
        console.end_on_the_forecasts(RESULTS)


wildcard_constraints:
    cosmology=one_of(jobs.suite.cosmologies),
    sample=one_of(jobs.samples),
    statistic=f"{NAME}(?:{MORE})?",
    seeds=ranges.PATTERN,
    draws=ranges.PATTERN,
    subboxes=ranges.PATTERN,

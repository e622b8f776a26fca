import re
import sys

from stablefisher.text import ranges
from stablefisher.pipeline.config.model import NAME
from stablefisher.pipeline.config.syntax import check_syntax
from stablefisher.errors import refusing
from stablefisher.pipeline.jobs.hooks import Hooks
from stablefisher.pipeline.jobs.jobs import MORE, WorkflowJobs, job_command
from stablefisher.report import console

with refusing():
    for path in workflow.configfiles:
        check_syntax(path)
    jobs = WorkflowJobs(
        config,
        source=", ".join(dict.fromkeys(map(str, workflow.configfiles))) or "config",
        check_catalogs=not workflow.remote_exec,
    )
Hooks(workflow, jobs).attach()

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


# Snakemake reruns a job when a parameter changes, unless its function takes `threads`. Moving the
# installation or changing the number of ranks changes no result.
def command(wildcards, threads, resources):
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


def catalog_files(wildcards):
    # Not refused while loading, or `fetch` could never run.
    if not workflow.remote_exec and jobs.downloads:
        missing = "".join(f"\n  - {path}" for path in list(jobs.downloads)[:20])
        sys.exit(f"Error: run the `fetch` target to download the missing catalogues:{missing}")
    return jobs.catalog_files(wildcards)


def print_progress_only():
    if not (workflow.output_settings.verbose or workflow.output_settings.printshellcmds):
        console.hide_file_lists()


def print_forecast():
    if any(job.rule.name == "report" for job in workflow.dag.jobs):
        console.end_on_the_forecasts(RESULTS)


wildcard_constraints:
    cosmology=one_of(jobs.suite.cosmologies),
    sample=one_of(jobs.samples),
    statistic=f"{NAME}(?:{MORE})?",
    seeds=ranges.PATTERN,
    draws=ranges.PATTERN,
    subboxes=ranges.PATTERN,

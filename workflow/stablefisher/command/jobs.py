"""What Snakemake needs to know to make a rule of each step."""

from collections.abc import Iterator
from dataclasses import dataclass

from stablefisher.command.folder import BOXES
from stablefisher.command.settings import CommandSettings, Step


@dataclass(frozen=True)
class StepJobs:
    """The jobs of one step. Its paths have the wildcards `cosmology` and `seed`."""

    step: Step
    folder: str
    temporary: bool
    recipes: list[str]  # its own, then those of the steps before it
    after: list[str]  # the folder of the step before it, if there is one
    launcher: str
    resources: dict[str, int | str]

    def options(self, _wildcards: object) -> list[str]:
        """The options of the job's command that change no result."""
        ranks, threads = self.step.ranks, self.step.threads
        return [f"--ranks={ranks}", f"--threads={threads}", f"--launcher={self.launcher}"]


def step_jobs(
    settings: CommandSettings | None, results: str, launcher: str | None
) -> Iterator[StepJobs]:
    """The jobs of each step in turn.

    Args:
        settings: The config's `catalogs.command`, if it has one.
        results: The results folder.
        launcher: The MPI launcher of the cluster's profile, or None on this computer.
    """
    steps = settings.steps if settings else ()
    folders = [f"{results}/{BOXES}/{{cosmology}}/{{seed}}/{step.name}" for step in steps]
    for index, step in enumerate(steps):
        # A rule's threads won't do for SLURM: Snakemake caps them at the submitting node's cores.
        resources = step.resources | {"cpus_per_task": step.ranks * step.threads}
        if launcher and step.ranks > 1:
            resources |= {"mpi": launcher, "tasks": step.ranks, "cpus_per_task": step.threads}
        yield StepJobs(
            step=step,
            folder=folders[index],
            temporary=not step.keep and step is not steps[-1],
            recipes=[f"steps/{earlier.name}/{{cosmology}}" for earlier in steps[index::-1]],
            after=[folders[index - 1]] if index > 0 else [],
            launcher=step.launcher or launcher or "mpiexec",
            resources=resources,
        )

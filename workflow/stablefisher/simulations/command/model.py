"""The block of the config that describes the user's own programs."""

from pathlib import PurePosixPath
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, PositiveInt, field_validator, model_validator

from stablefisher.settings import Settings

RECORD = "stablefisher-step.json"  # in each step's folder
POWER = "linear-power.txt"
_FROM_RANKS = ("mpi", "tasks", "tasks_per_node", "cpus_per_task")


def _within_the_folder(name: str) -> str:
    path = PurePosixPath(name)
    if path.is_absolute() or not path.parts or {"..", "~"} & set(path.parts):
        raise ValueError("must be a name within the step's own folder")
    if "{" in name:
        raise ValueError("takes no braces: each run has a folder of its own, so one name will do")
    if str(path) in (RECORD, POWER):
        raise ValueError("is the name of a file that the workflow writes")
    return str(path)


FileName = Annotated[str, AfterValidator(_within_the_folder)]


class Step(Settings):
    """One program of the chain. For each box it runs as one job, in an empty folder of its own."""

    name: str = Field(default="simulate", pattern=r"^[A-Za-z][A-Za-z0-9_]*$", max_length=40)
    """The name of the step, which also names its folders, its logs and its rule, `run_<name>`."""

    run: str = Field(min_length=1)
    """The command that bash runs for each box. A box's values are filled in where you write them in
    double braces, as in `{{ seed }}`."""

    output: FileName
    """The name of the file that the command leaves in its folder. It is the next step's input or,
    for the last step, the halo catalogue."""

    templates: dict[FileName, str] = Field(default_factory=dict)
    """The parameter files that are written into the step's folder before it runs: the path of each
    one's template, by the name that it gets there."""

    depends_on: tuple[str, ...] = ()
    """The paths of other files that the step uses, such as a script. When one changes, the
    step's finished boxes are out of date."""

    keep: bool = False
    """Whether to keep the step's folder once the next step has finished. The last step's folder is
    always kept."""

    ranks: PositiveInt = 1
    """The number of MPI ranks that `{{ mpi }}` starts in the command."""

    threads: PositiveInt = 1
    """The number of cores that each rank of the step gets."""

    launcher: str | None = None
    """The program with which `{{ mpi }}` starts the ranks. The default is the cluster profile's, or
    else `mpiexec`."""

    resources: dict[str, int | str] = Field(default_factory=dict)
    """Snakemake's resources for the job, such as `mem_mb`, `runtime` and `slurm_partition`. With
    `nodes`, each node gets the same number of ranks."""

    retries: int = Field(default=0, ge=0)
    """How often a failed job of the step is run again, with the same resources and in a new folder.
    A profile's `retries` does not apply to your steps."""

    @field_validator("resources")
    @classmethod
    def _no_tasks(cls, resources: dict[str, int | str]) -> dict[str, int | str]:
        given = [name for name in _FROM_RANKS if name in resources]
        if given:
            raise ValueError(f"{given[0]} follows from the step's ranks, threads and launcher")
        return resources

    @model_validator(mode="after")
    def _output_is_new(self) -> Self:
        if self.output in self.templates:
            raise ValueError(f"{self.output} is both a template and the output")
        return self

    @model_validator(mode="after")
    def _nodes_share_the_ranks(self) -> Self:
        nodes = self.resources.get("nodes", 1)
        if not isinstance(nodes, int) or nodes < 1 or self.ranks % nodes:
            raise ValueError(f"{self.ranks} ranks can't be shared evenly among {nodes} nodes")
        return self


class CommandSettings(Settings):
    """Your own programs, which make each box. The keys of a single step may stand here directly."""

    steps: tuple[Step, ...] = Field(min_length=1)
    """The programs that make a box, in their order, such as a simulation and then a halo finder."""

    outside_spectrum: tuple[str, ...] = ()
    """The parameters that leave the linear power spectrum unchanged, such as `fNL`."""

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, given: Any) -> Any:
        if isinstance(given, str):
            given = {"run": given}
        if isinstance(given, list):
            return {"steps": given}
        if isinstance(given, dict) and "run" in given and "steps" not in given:
            shared = {key: given[key] for key in cls.model_fields if key in given}
            return shared | {"steps": [{k: v for k, v in given.items() if k not in shared}]}
        return given

    @field_validator("steps")
    @classmethod
    def _distinct_names(cls, steps: tuple[Step, ...]) -> tuple[Step, ...]:
        if len({step.name.lower() for step in steps}) < len(steps):
            raise ValueError("give each step a name of its own")
        return steps


class Spectrum(Settings):
    """The linear power spectrum that a step is given."""

    values: dict[str, float]
    k_range: tuple[float, float]  # h/Mpc


class StepCommand(Settings):
    """What one step does for the boxes of one cosmology.

    It holds only the values that the step uses, so that no other change reruns a simulation.
    """

    cosmology: str
    step: str
    run: str
    output: str
    templates: dict[str, str]  # the text of each, by its name in the step's folder
    depends_on: dict[str, str]  # a digest of each file
    values: dict[str, Any]
    spectrum: Spectrum | None
    input: str | None  # the output of the step before, from this step's folder

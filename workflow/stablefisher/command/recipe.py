"""What one step does for the boxes of one cosmology, and the values that it is given."""

import sys
from pathlib import Path
from typing import Any

from stablefisher.command.settings import POWER
from stablefisher.command.templates import ShellWords, fill_command, fill_file
from stablefisher.errors import concerning
from stablefisher.settings import Settings
from stablefisher.stages.recipes import Recipe

FROM_SPECTRUM = ("power", "spectrum", "sigma8")


class Spectrum(Settings):
    """The linear power spectrum that a step is given."""

    values: dict[str, float]
    k_range: tuple[float, float]  # h/Mpc


class StepRecipe(Recipe):
    """It holds only the values that the step uses, so that no other change reruns a simulation."""

    cosmology: str
    step: str
    run: str
    output: str
    templates: dict[str, str]  # the text of each, by its name in the step's folder
    depends_on: dict[str, str]  # a digest of each file
    values: dict[str, Any]
    spectrum: Spectrum | None
    input: str | None  # the output of the step before, from this step's folder

    def steps(self) -> tuple[str, ...]:
        return ("command", "spectrum") if self.spectrum else ("command",)

    def filled(self, values: dict[str, Any]) -> tuple[dict[str, str], str, dict[str, str]]:
        """The text of each parameter file, the command, and its environment variables.

        Args:
            values: What is known only to the job: see `job_values` and `spectrum_values`.
        """
        values = values | self.values
        files = {}
        for name, template in self.templates.items():
            with concerning(f"the template of {name}"):
                files[name] = fill_file(template, values)
        with concerning("run"):
            return files, *fill_command(self.run, values)


def job_values(seed: int, folder: Path, ranks: int, threads: int, launcher: str) -> dict[str, Any]:
    """The values that are in no recipe: the seed, and where and on how many cores a step runs."""
    return {
        "seed": seed,
        "folder": str(folder.absolute()),
        "project": str(Path.cwd()),
        "python": sys.executable,
        "ranks": ranks,
        "threads": threads,
        "mpi": ShellWords(f"{launcher} -n {ranks}" if ranks > 1 else ""),
    }


def spectrum_values(rows: list[list[float]], sigma8: float) -> dict[str, Any]:
    """The values that describe a linear power spectrum, whose `rows` are k and P(k)."""
    return dict(zip(FROM_SPECTRUM, (POWER, rows, sigma8), strict=True))

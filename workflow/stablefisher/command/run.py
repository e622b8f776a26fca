"""Running one step for one box."""

import os
import shlex
import signal
import subprocess
from pathlib import Path
from typing import Any

from stablefisher.catalogs.files import catalog_files
from stablefisher.command.folder import step_folder
from stablefisher.command.recipe import Spectrum, StepRecipe, job_values, spectrum_values
from stablefisher.command.settings import POWER
from stablefisher.errors import InputError, concerning

_THREAD_POOLS = ("OMP", "OPENBLAS", "MKL", "NUMBA")


def run_step(
    recipe: StepRecipe, seed: int, output: Path, ranks: int, threads: int, launcher: str, log: str
) -> None:
    """Fill in the step's templates, run its command, and put its folder in place.

    Args:
        recipe: The step, for the box's cosmology.
        seed: The box's seed.
        output: The step's folder, which must not exist yet.
        ranks: How many MPI ranks `{{ mpi }}` starts.
        threads: The cores of each rank.
        launcher: What `{{ mpi }}` starts them with.
        log: The file that this process prints to, to be named in errors.
    """
    with (
        concerning(f"{recipe.cosmology} seed {seed}, step {recipe.step} (log: {log})"),
        step_folder(output) as folder,
    ):
        if recipe.input and not is_there(folder / recipe.input):
            before = output.with_name(Path(recipe.input).parts[1])
            raise InputError(
                f"its input {os.path.normpath(folder / recipe.input)} is gone; delete {before} "
                "to have it made again"
            )
        values = job_values(seed, folder, ranks, threads, launcher)
        if recipe.spectrum:
            values |= _write_spectrum(recipe.spectrum, folder / POWER)
        files, command, variables = recipe.filled(values)
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
        variables |= {f"{pool}_NUM_THREADS": str(threads) for pool in _THREAD_POOLS}

        status = _run(command, variables, folder)
        if status or not is_there(folder / recipe.output):
            cause = _ending(status) if status else f"ended without writing {recipe.output}"
            raise InputError(
                f"the command {cause}. Its files are in {folder} until the step runs again"
            )


def is_there(output: Path) -> bool:
    """Whether a step's output exists. A catalogue in chunks may be named without their numbers."""
    return output.exists() or bool(catalog_files(output))


def _run(command: str, variables: dict[str, str], folder: Path) -> int:
    """Print the command in a form that can be pasted into bash, run it, and return its status."""
    exported = " ".join(f"{name}={shlex.quote(text)}" for name, text in variables.items())
    print(f"cd {shlex.quote(str(folder))}", f"export {exported}", command, sep="\n", flush=True)
    return subprocess.run(
        ["bash", "-euo", "pipefail", "-c", command],
        cwd=folder,
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
    ).returncode


def _ending(status: int) -> str:
    if status < 0:
        return f"was ended by a signal ({signal.strsignal(-status)})"
    return f"failed with status {status}"


def _write_spectrum(spectrum: Spectrum, path: Path) -> dict[str, Any]:
    """Write the table of k and P(k), and return the values that describe it."""
    import numpy as np

    from stablefisher.simulate.cosmology import Cosmology
    from stablefisher.simulate.power import WAVENUMBERS, linear_power

    k = np.geomspace(*spectrum.k_range, len(WAVENUMBERS))
    power = linear_power(Cosmology.from_values(spectrum.values), k)
    rows = np.column_stack([k, power.power])
    np.savetxt(path, rows, fmt="%.10e")
    return spectrum_values(rows.tolist(), power.sigma8())

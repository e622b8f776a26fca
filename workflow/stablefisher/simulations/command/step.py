"""Running one step for one box, in a folder of its own.

The files of other people's programs can't carry our stamp, so a file that does lists them.
"""

import os
import secrets
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from stablefisher.catalogs.files import catalog_files
from stablefisher.errors import InputError, concerning
from stablefisher.simulations.command.model import POWER, RECORD, Spectrum, StepCommand
from stablefisher.simulations.command.templates import ShellWords, fill_command, fill_file
from stablefisher.storage import read_json, write_json, writing

_THREAD_POOLS = ("OMP", "OPENBLAS", "MKL", "NUMBA")

FROM_SPECTRUM = ("power", "spectrum", "sigma8")

BOXES = "boxes"  # holds <cosmology>/<seed>/<step>, in the results folder


def run_step(
    step: StepCommand, seed: int, output: Path, ranks: int, threads: int, launcher: str, log: str
) -> None:
    """Fill in the step's templates, run its command, and put its folder in place.

    Args:
        step: The step, for the box's cosmology.
        seed: The box's seed.
        output: The step's folder, which must not exist yet.
        ranks: How many MPI ranks `{{ mpi }}` starts.
        threads: The cores of each rank.
        launcher: What `{{ mpi }}` starts them with.
        log: The file that this process prints to, to be named in errors.
    """
    with (
        concerning(f"{step.cosmology} seed {seed}, step {step.step} (log: {log})"),
        step_folder(output) as folder,
    ):
        if step.input and not is_there(folder / step.input):
            before = output.with_name(Path(step.input).parts[1])
            raise InputError(
                f"its input {os.path.normpath(folder / step.input)} is gone; delete {before} "
                "to have it made again"
            )
        values = job_values(seed, folder, ranks, threads, launcher)
        if step.spectrum:
            values |= _write_spectrum(step.spectrum, folder / POWER)
        files, command, variables = fill_step(step, values)
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
        variables |= {f"{pool}_NUM_THREADS": str(threads) for pool in _THREAD_POOLS}

        status = _run(command, variables, folder)
        if status or not is_there(folder / step.output):
            cause = _ending(status) if status else f"ended without writing {step.output}"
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

    from stablefisher.simulations.builtin.cosmology import Cosmology
    from stablefisher.simulations.builtin.power import WAVENUMBERS, linear_power

    k = np.geomspace(*spectrum.k_range, len(WAVENUMBERS))
    power = linear_power(Cosmology.from_values(spectrum.values), k)
    rows = np.column_stack([k, power.power])
    np.savetxt(path, rows, fmt="%.10e")
    return spectrum_values(rows.tolist(), power.sigma8())


def fill_step(
    step: StepCommand, values: dict[str, Any]
) -> tuple[dict[str, str], str, dict[str, str]]:
    """The text of each parameter file, the command, and its environment variables.

    Args:
        step: The step, for the box's cosmology.
        values: What is known only to the job: see `job_values` and `spectrum_values`.
    """
    values = values | step.values
    files = {}
    for name, template in step.templates.items():
        with concerning(f"the template of {name}"):
            files[name] = fill_file(template, values)
    with concerning("run"):
        command, variables = fill_command(step.run, values)
    return files, command, variables


def job_values(seed: int, folder: Path, ranks: int, threads: int, launcher: str) -> dict[str, Any]:
    """What only the job knows: the seed, and where and on how many cores a step runs."""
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


@contextmanager
def step_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder beside `path`, which is renamed to `path` on success.

    After a failure it stays until the next attempt, since it may show what went wrong. Each attempt
    has another name, so that a program that outlived a killed job can't write into the next one.
    """
    for leftover in path.parent.glob(f".{path.name}.{'?' * 8}.partial"):
        shutil.rmtree(leftover, ignore_errors=True)
    scratch = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    with writing(path):
        scratch.mkdir(parents=True)
        yield scratch
        write_json(scratch / RECORD, "step", {"box": _box(path), "files": _sizes(scratch)})
        scratch.rename(path)


def written_by_step(folder: Path) -> set[Path]:
    """The files in a step's folder that the step left there, and that still have their size."""
    with suppress(OSError, ValueError, AttributeError, KeyError):
        record = read_json(folder / RECORD, "step")
        if record["box"] == _box(folder):  # anywhere else, the folder is a user's copy
            unchanged = record["files"].items() & _sizes(folder).items()
            return {folder / RECORD, *(folder / name for name, _ in unchanged)}
    return set()


def _box(folder: Path) -> str:
    return "/".join(folder.parts[-3:])


def _sizes(folder: Path) -> dict[str, int]:
    """The size of every file and link under a folder. A link is not followed."""
    sizes = {}
    for top, subfolders, files in os.walk(folder):
        for name in (*subfolders, *files):
            path = Path(top, name)
            if path.is_symlink() or not path.is_dir():
                sizes[path.relative_to(folder).as_posix()] = path.lstat().st_size
    return sizes

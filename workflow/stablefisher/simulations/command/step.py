"""Running one step for one box, in a folder of its own.

Its parameter files and its command are Jinja templates, which are filled in with the box's values.
"""

import math
import os
import secrets
import shlex
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined, Template, TemplateError, TemplateSyntaxError, meta

from stablefisher.catalogs.files import catalog_files
from stablefisher.errors import InputError, concerning
from stablefisher.simulations.command.folders import (
    box_name,
    links_into,
    new_attempt,
    put_in_place,
    read_record,
    remove_step_files,
    users_files,
)
from stablefisher.simulations.command.model import POWER, Spectrum, StepCommand
from stablefisher.storage import file_digest

_THREAD_POOLS = ("OMP", "OPENBLAS", "MKL", "NUMBA")

FROM_SPECTRUM = ("power", "spectrum", "sigma8")

_FUNCTIONS = {name: getattr(math, name) for name in ("sqrt", "exp", "log", "log10", "pi")}


@dataclass(frozen=True)
class Cores:
    """What a step runs on. No result depends on it."""

    ranks: int
    threads: int  # of each rank
    launcher: str

    @property
    def mpi(self) -> str:
        """What `{{ mpi }}` stands for.

        >>> Cores(4, 2, "srun -K").mpi, Cores(4, 2, "mpiexec").mpi
        ('srun -K -n 4 --cpus-per-task=2', 'mpiexec -n 4')
        """
        if self.ranks == 1:
            return ""
        command = f"{self.launcher} -n {self.ranks}"
        # srun does not take the cores of a rank from sbatch, and would crowd its threads onto one.
        if self.threads > 1 and "srun" in (Path(word).name for word in self.launcher.split()):
            command += f" --cpus-per-task={self.threads}"
        return command


def run_step(step: StepCommand, output: Path, cores: Cores, keep_input: bool) -> None:
    """Fill in the step's templates, run its command, and put its folder in place.

    Args:
        step: The step, for the box's cosmology.
        output: The step's folder, `<cosmology>/<seed>/<step>`. It is replaced only on success.
        cores: What the command runs on.
        keep_input: Whether the folder of the step before stays once this one has finished.
    """
    yours = users_files(output)
    if yours:
        raise InputError(f"{yours[0]}: the workflow did not write this, and won't replace it")
    before = output.with_name(Path(step.input).parts[1]) if step.input else None
    made_by, runs = _history(before)
    states = _check_dependencies(step)

    with new_attempt(output) as folder:
        _run_in(folder, step, int(output.parent.name), cores)
        # What may be a mixture of two versions is kept, but its record says so.
        edited = [path for path, state in states.items() if _state(path) != state]
        recipe = step.model_dump(mode="json")
        recipe["depends_on"] |= dict.fromkeys(edited, "edited while the step ran")
        runs[step.step] = secrets.token_hex(4)
        put_in_place(folder, output, [*made_by, recipe], runs)
    if edited:
        raise InputError(f"{edited[0]} was edited while the step ran; start the workflow again")
    if before and not keep_input:
        if users_files(before):
            print(f"Keeping {before}, since it holds files of yours.")
        elif links_into(output, before):
            print(f"Keeping {before}, since {output} has a link to it.")
        else:
            remove_step_files(before, box_name(before))


def _history(before: Path | None) -> tuple[list[dict[str, Any]], dict[str, str]]:
    """The recipes and the runs that made the folder of the step before."""
    if before is None:
        return [], {}
    record = read_record(before)
    if record is None:
        raise InputError(f"its input {before} is gone; start the workflow again")
    return record.made_by, record.runs


def _check_dependencies(step: StepCommand) -> dict[str, object]:
    """Refuse files that are not those of the recipe. Returns the present state of each."""
    states = {path: _state(path) for path in step.depends_on}
    for path, digest in step.depends_on.items():
        if states[path] is None or file_digest(Path(path).expanduser()) != digest:
            raise InputError(f"{path} was edited while the workflow ran; start the workflow again")
    return states


def _state(path: str) -> object:
    """This changes with an edit, even one that is undone. It is None if the file is gone."""
    try:
        status = Path(path).expanduser().stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def _run_in(folder: Path, step: StepCommand, seed: int, cores: Cores) -> None:
    values = job_values(seed, folder, cores)
    if step.spectrum:
        values |= _write_spectrum(step.spectrum, folder / POWER)
    files, command, variables = fill_step(step, values)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    variables |= {f"{pool}_NUM_THREADS": str(cores.threads) for pool in _THREAD_POOLS}

    # The command is printed in a form that can be pasted into bash.
    exported = " ".join(f"{name}={shlex.quote(text)}" for name, text in variables.items())
    print(f"cd {shlex.quote(str(folder))}", f"export {exported}", command, sep="\n", flush=True)
    bash, environment = ["bash", "-euo", "pipefail", "-c", command], os.environ | variables
    status = subprocess.run(bash, cwd=folder, env=environment, stdin=subprocess.DEVNULL).returncode
    if status < 0:
        cause = f"was ended by a signal ({signal.strsignal(-status)})"
    elif status:
        cause = f"failed with status {status}"
    elif not is_there(folder / step.output):
        cause = f"ended without writing {step.output}"
    else:
        return
    raise InputError(f"the command {cause}. Its files are in {folder} until the step succeeds")


def is_there(output: Path) -> bool:
    """Whether a step's output exists. A catalogue in chunks may be named without their numbers."""
    return output.exists() or bool(catalog_files(output))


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


def job_values(seed: int, folder: Path, cores: Cores) -> dict[str, Any]:
    """What only the job knows: the seed, and where and on how many cores a step runs."""
    return {
        "seed": seed,
        "folder": str(folder.absolute()),
        "project": str(Path.cwd()),
        "python": sys.executable,
        "ranks": cores.ranks,
        "threads": cores.threads,
        "mpi": ShellWords(cores.mpi),
    }


def spectrum_values(rows: list[list[float]], sigma8: float) -> dict[str, Any]:
    """The values that describe a linear power spectrum, whose `rows` are k and P(k)."""
    return dict(zip(FROM_SPECTRUM, (POWER, rows, sigma8), strict=True))


class ShellWords(str):
    """Text that the user wrote for the shell, such as a launcher with its options."""


@cache
def names_in(template: str) -> frozenset[str]:
    """The values that a template asks for.

    >>> sorted(names_in("{{ 1 - Om }} {{ log10(As) }} ${HOME}"))
    ['As', 'Om']
    """
    with _template_errors():
        return frozenset(meta.find_undeclared_variables(_environment(_as_text).parse(template)))


def fill_file(template: str, values: Mapping[str, Any]) -> str:
    """The text of a parameter file.

    >>> fill_file("OmegaLambda {{ 1 - Om }}", {"Om": 0.3138})
    'OmegaLambda 0.6862'
    """
    with _template_errors():
        return _compiled(template).render(values)


@cache
def _compiled(template: str) -> Template:
    return _environment(_as_text).from_string(template)


def fill_command(template: str, values: Mapping[str, Any]) -> tuple[str, dict[str, str]]:
    """A command for bash, and the environment variables that it needs.

    A value with spaces or shell characters goes into a variable, whose content bash never runs.
    Quoting it in place would fail wherever the user has put quotes of their own around it, whereas
    `${NAME+"$NAME"}` is one word both inside and outside double quotes.
    """
    variables: dict[str, str] = {}

    def as_word(value: Any) -> str:
        text = _as_text(value)
        if isinstance(value, ShellWords) or shlex.quote(text) == text:
            return text
        name = f"STABLEFISHER_{len(variables) + 1}"
        variables[name] = text
        return f'${{{name}+"${name}"}}'

    with _template_errors():
        return _environment(as_word).from_string(template).render(values), variables


def _as_text(value: Any) -> str:
    """Fifteen digits hide the rounding of a sum such as 0.3138 + 0.01569."""
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _require(condition: bool, message: str) -> ShellWords:
    """Lets a template refuse values that its program can't run. It stands for no text."""
    if not condition:
        raise InputError(message)
    return ShellWords("")


def _environment(finalize: Callable[[Any], str]) -> Environment:
    environment = Environment(
        undefined=StrictUndefined,
        finalize=finalize,
        keep_trailing_newline=True,
        comment_start_string="{##",  # since `${#name}` is bash
        comment_end_string="##}",
    )
    environment.globals.update(_FUNCTIONS, require=_require)
    return environment


@contextmanager
def _template_errors() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except TemplateSyntaxError as error:
        raise InputError(f"line {error.lineno}: {error.message}") from error
    except (TemplateError, ArithmeticError, TypeError, ValueError) as error:
        raise InputError(f"cannot be filled in: {error}") from error

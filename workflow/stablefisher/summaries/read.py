"""Summaries from a file: the project's own, or a user's table or arrays."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from stablefisher.errors import InputError
from stablefisher.summaries.hdf5 import read_hdf5
from stablefisher.summaries.model import Parameter, Summaries
from stablefisher.summaries.npz import read_npz
from stablefisher.summaries.table import REQUIRED, summaries_from_table
from stablefisher.tables import read_table


def read_summaries(
    path: str | Path,
    *,
    fiducial_values: Mapping[str, float] | None = None,
    steps: Mapping[str, float] | None = None,
    labels: Mapping[str, str] | None = None,
    volume: float | None = None,
) -> Summaries:
    """Read our HDF5 file (.h5, .hdf5), the array layout (.npz), or else the table layout.

    The keywords add what the file doesn't say. They may name parameters that it doesn't have.

    Args:
        fiducial_values: by parameter, for plots and relative errors.
        steps: each parameter's Δ, which must be one of its offsets; by default the middle one.
        labels: by parameter, in LaTeX.
        volume: of one realization, in (Mpc/h)³.
    """
    path = Path(path)
    try:
        summaries = _read(path)
        parameters = {
            name: Parameter(
                step=_step(summaries, name, (steps or {}).get(name)),
                fiducial=_agreed(
                    f"the fiducial {name}", known.fiducial, (fiducial_values or {}).get(name)
                ),
                label=(labels or {}).get(name, known.label),
            )
            for name, known in summaries.parameters.items()
        }
        volume = _agreed("the volume", summaries.volume, volume)
        return replace(summaries, parameters=parameters, volume=volume)
    except InputError as error:
        if str(error).startswith(str(path)):
            raise
        raise InputError(f"{path}: {error}") from error


def _read(path: Path) -> Summaries:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.suffix.lower() in (".h5", ".hdf5"):
        try:
            return read_hdf5(path)
        except (KeyError, OSError) as error:
            raise InputError(f"the file is damaged ({error})") from error
    if path.suffix.lower() == ".npz":
        summaries = read_npz(path)
    else:
        summaries = summaries_from_table(read_table(path, REQUIRED))
    return replace(summaries, provenance={"source": path.name})


def _agreed(what: str, stored: float | None, given: float | None) -> float | None:
    if stored is not None and given is not None and not math.isclose(stored, given, rel_tol=1e-5):
        raise InputError(f"{what} is {stored:g} in the file, but was given as {given:g}")
    return given if stored is None else stored


def _step(summaries: Summaries, name: str, given: float | None) -> float | None:
    if given is None or name not in summaries.variations:
        return given or summaries.parameters[name].step
    offsets = summaries.variations[name]
    for offset in offsets:
        if offset and math.isclose(abs(offset), given, rel_tol=1e-3):
            return abs(offset)
    listed = ", ".join(f"{offset:g}" for offset in offsets)
    raise InputError(f"the step of {name}, {given:g}, is not one of its offsets ({listed})")

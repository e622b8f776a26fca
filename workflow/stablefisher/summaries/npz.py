"""The array layout for summaries measured elsewhere. docs/own-summaries.md describes it."""

import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablefisher.arrays import Floats
from stablefisher.errors import InputError
from stablefisher.summaries.matching import Rows, match_seeds, seed_label
from stablefisher.summaries.model import Summaries
from stablefisher.summaries.settings import LAYOUTS

Arrays = dict[str, NDArray[Any]]


def read_npz(path: Path) -> Summaries:
    # Each array is taken out as it is used, so that what is left over can be refused.
    arrays = _load(path)
    found = ", ".join(arrays)
    if "fiducial" not in arrays:
        raise InputError(f"there is no array named fiducial, only {found}. {LAYOUTS}")
    fiducial = _take_numbers(arrays, "fiducial", ("realizations", "points"))
    # Row numbers don't show that a fiducial row and a varied row share their initial conditions.
    named_seeds = "seeds" in arrays
    rows = Rows(_take_seeds(arrays, "seeds", len(fiducial)), fiducial)

    varied: dict[str, dict[float, Rows] | Floats] = {}
    for key in list(arrays):
        name, _, kind = key.rpartition("_")
        if name in varied and kind in ("offsets", "derivative"):
            raise InputError(f"{name} has both variations and a mean derivative; keep one")
        if name and kind == "derivative":
            varied[name] = _take_numbers(arrays, key, ("points",))
        elif name and kind == "offsets":
            if named_seeds != (f"{name}_seeds" in arrays):
                raise InputError(f"give both seeds and {name}_seeds, or neither")
            varied[name] = _take_variations(arrays, name)

    coordinates = volume = None
    if "coordinates" in arrays:
        coordinates = _take_numbers(arrays, "coordinates", ("points",))
    if "volume" in arrays:
        volume = float(_take_numbers(arrays, "volume", ()))
    if arrays:
        raise InputError(
            f"the array {next(iter(arrays))} has no place in the layout: a parameter P has P and "
            "P_offsets (and P_seeds), or P_derivative; the rest are fiducial, seeds, coordinates "
            "and volume"
        )
    return replace(match_seeds(rows, varied, coordinates, lend_fiducial=named_seeds), volume=volume)


def _load(path: Path) -> Arrays:
    try:
        with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as file:
            return {key: np.asarray(file[key]) for key in file.files}
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot be read as plain arrays from numpy.savez ({error})") from error


def _take_numbers(arrays: Arrays, key: str, axes: tuple[str, ...]) -> Floats:
    if key not in arrays:
        raise InputError(f"the array {key} is missing")
    values = arrays.pop(key)
    if values.dtype.kind not in "fiu":
        raise InputError(f"{key} holds {values.dtype.name}, not real numbers")
    if values.ndim != len(axes) or not values.size:
        needed = f"({', '.join(axes)})" if axes else "one number"
        raise InputError(f"{key} has shape {values.shape}, but must be {needed}")
    if not np.isfinite(values).all():
        first = tuple(np.argwhere(~np.isfinite(values))[0].tolist())
        raise InputError(f"{key}{list(first) or ''} is {values[first]}")
    return values.astype(np.float64)


def _take_seeds(arrays: Arrays, key: str, rows: int) -> list[str]:
    seeds = arrays.pop(key, np.arange(rows))
    if seeds.shape != (rows,):
        raise InputError(f"{key} has shape {seeds.shape}, but there are {rows} realizations")
    if seeds.dtype.kind == "f" and (abs(seeds) > 2.0 ** (np.finfo(seeds.dtype).nmant + 1)).any():
        raise InputError(f"{key} are too long for {seeds.dtype} to hold: save them as integers")
    texts = seeds.astype(str) if seeds.dtype.kind == "S" else seeds
    return [seed_label(str(seed).strip()) for seed in texts.tolist()]


def _take_variations(arrays: Arrays, name: str) -> dict[float, Rows]:
    offsets = _take_numbers(arrays, f"{name}_offsets", ("offsets",)).tolist()
    values = _take_numbers(arrays, name, ("offsets", "realizations", "points"))
    if len(values) != len(offsets):
        raise InputError(
            f"{name} has shape {values.shape}, but its first axis must run over the "
            f"{len(offsets)} offsets in {name}_offsets"
        )
    if len(set(offsets)) < len(offsets):
        raise InputError(f"{name}_offsets holds an offset twice")
    seeds = _take_seeds(arrays, f"{name}_seeds", values.shape[1])
    return {offset: Rows(seeds, rows) for offset, rows in zip(offsets, values, strict=True)}

"""The array layout for summaries measured elsewhere. docs/summaries.md describes it."""

import math
import zipfile
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablefisher.arrays import Floats
from stablefisher.errors import InputError
from stablefisher.suite.arrays import as_typed
from stablefisher.suite.external import (
    check_axes,
    check_no_parameter,
    parameter_columns,
    stated_parameters,
    unknown_parameter,
)
from stablefisher.suite.model import (
    Rows,
    Suite,
    by_cosmology,
    matched,
    offsets_from,
    seed_label,
    suite_of,
)
from stablefisher.suite.source import LAYOUTS, Column, SummariesSource

Arrays = dict[str, NDArray[Any]]


def read_npz(path: Path, source: SummariesSource) -> Suite:
    """Read arrays by parameter and offset, or arrays with a row for each run.

    Args:
        path: The file.
        source: Says which arrays are parameters, and may say which hold the statistic.
    """
    # Each array is taken out as it is used, so that what is left over can be refused.
    arrays = _load(path)
    found = ", ".join(arrays)
    volume = float(_take_numbers(arrays, "volume", ())) if "volume" in arrays else None
    by_offset = any(key.endswith(("_offsets", "_derivative")) for key in arrays)
    if "fiducial" not in arrays and not by_offset:
        if "seeds" not in arrays:
            raise InputError(f"there is no array named fiducial, only {found}. {LAYOUTS}")
        return _from_runs(arrays, source, volume)
    if source.x is not None or source.y:
        raise InputError("`x` and `y` are for files that hold several columns or statistics")
    # Row numbers don't show that a fiducial row and a varied row share their initial conditions.
    named_seeds = any(key.rpartition("_")[2] == "seeds" for key in arrays)
    fiducial = _take_fiducial(arrays)
    lacks_seeds = len(fiducial) > 0 and "seeds" not in arrays
    rows, tables = [Rows({}, _take_seeds(arrays, "seeds", len(fiducial)))], [fiducial]

    names, derivatives = [], {}
    for key in list(arrays):
        name, _, kind = key.rpartition("_")
        if not name or kind not in ("offsets", "derivative"):
            continue
        if name in names:
            raise InputError(f"{name} has both variations and a mean derivative; keep one")
        names.append(name)
        if kind == "derivative":
            derivatives[name] = _take_numbers(arrays, key, ("points",))
        elif named_seeds and (lacks_seeds or f"{name}_seeds" not in arrays):
            raise InputError(f"give both seeds and {name}_seeds, or neither")
        else:
            own, values = _take_variations(arrays, name, fiducial.shape[1])
            rows += own
            tables += list(values)

    coordinates = _take_coordinates(arrays, "coordinates") if "coordinates" in arrays else None
    if arrays:
        raise InputError(
            f"the array {next(iter(arrays))} has no place in the layout: a parameter P has P and "
            "P_offsets (and P_seeds), or P_derivative; the rest are fiducial, seeds, coordinates "
            "and volume"
        )
    check_axes(rows, rows[0].seeds if named_seeds else (), source)
    return suite_of(
        rows,
        np.concatenate(tables),
        stated_parameters(source, names),
        coordinates=coordinates,
        seeds_known=named_seeds,
        mean_derivatives=derivatives,
        volume=volume,
    )


def _take_fiducial(arrays: Arrays) -> Floats:
    """(realizations, points). A file may have none, or the one run as a plain vector."""
    if "fiducial" in arrays:
        arrays["fiducial"] = np.atleast_2d(arrays["fiducial"])
        return _take_numbers(arrays, "fiducial", ("realizations", "points"))
    slopes = (key for key in arrays if key.endswith("_derivative") or f"{key}_offsets" in arrays)
    points = max((np.atleast_1d(arrays[key]).shape[-1] for key in slopes), default=0)
    return np.empty((0, points))


def _from_runs(arrays: Arrays, source: SummariesSource, volume: float | None) -> Suite:
    runs = len(np.atleast_1d(arrays["seeds"]))
    seeds = _take_seeds(arrays, "seeds", runs)
    _split_parameters(arrays)
    known = parameter_columns(list(arrays), source.fiducial)
    columns = {name: _take_rows(arrays, key, runs, single=True) for name, key in known.items()}

    statistics = list(map(str, source.y)) or _only_statistic(arrays, runs)
    blocks = {key: _take_rows(arrays, key, runs) for key in statistics}
    values = np.hstack(list(blocks.values()))
    curves = tuple(key for key, block in blocks.items() for _ in block.T)
    for key, other in arrays.items():
        if other.shape == (runs,) and other.dtype.kind in "fiu" and (other != other[0]).any():
            raise unknown_parameter(key)
    if not known:
        raise InputError(f"no array is a parameter with a fiducial value. {LAYOUTS}")

    fiducial = [source.fiducial[name] for name in known]
    offsets = offsets_from(np.column_stack(list(columns.values())), fiducial)
    moves = matched(offsets, stated_parameters(source, known).values()).T
    parameters = stated_parameters(source, compress(known, map(np.any, moves)))
    rows, order = by_cosmology(offsets, list(known), seeds)
    coordinates = _run_coordinates(arrays, statistics, source.x)
    provenance = {"unvaried": [name for name in known if name not in parameters]}
    if arrays:
        provenance["notes"] = [f"These arrays are not used: {', '.join(arrays):.300}."]
    suite = suite_of(
        rows,
        values[order],
        parameters,
        coordinates=coordinates,
        volume=volume,
        curve_names=curves if len(blocks) > 1 else None,
        provenance=provenance,
    )
    check_no_parameter(suite)
    return suite


def _split_parameters(arrays: Arrays) -> None:
    """Make one array for each parameter from `parameters`, if the file has that instead."""
    table = arrays.pop("parameters", None)
    if table is None:
        return
    if table.dtype.names:
        arrays |= {name: table[name] for name in table.dtype.names}
        return
    names = arrays.pop("parameter_names", np.empty(0))
    if table.ndim != 2 or names.shape != table.shape[1:]:
        raise InputError("parameters must be (runs, parameters), with parameter_names to name them")
    arrays |= dict(zip(names.astype(str).tolist(), table.T, strict=True))


def _only_statistic(arrays: Arrays, runs: int) -> list[str]:
    found = [key for key, values in arrays.items() if values.ndim > 1 and len(values) == runs]
    if "values" not in arrays and len(found) != 1:
        raise InputError(
            "name the array of the statistic, of shape (runs, points), with `y` (or --y); "
            f"there are {', '.join(found) or 'none'}"
        )
    return ["values"] if "values" in arrays else found


def _take_rows(arrays: Arrays, key: str, runs: int, single: bool = False) -> Floats:
    """An array with a row for each run; `single` is for a parameter, with one number in each."""
    if key in arrays and single:
        arrays[key] = np.asarray(as_typed(arrays[key]))
    if key in arrays and not single and arrays[key].ndim:
        arrays[key] = arrays[key].reshape(len(arrays[key]), math.prod(arrays[key].shape[1:]))
    values = _take_numbers(arrays, key, ("runs",) if single else ("runs", "points"))
    if len(values) != runs:
        raise InputError(f"{key} has {len(values)} rows, but there are {runs} seeds")
    return values


def _run_coordinates(
    arrays: Arrays, statistics: list[str], x: tuple[Column, ...] | None
) -> Floats | None:
    if x == ("none",):
        return None
    if x:
        each = [_take_coordinates(arrays, str(key)) for key in x]
        if len({len(own) for own in each}) > 1:
            raise InputError(f"the arrays {', '.join(map(str, x))} must be equally long")
        return np.column_stack(each) if len(each) > 1 else each[0]
    own = [f"{key}_coordinates" for key in statistics]
    if arrays.keys() >= set(own):
        each = [_take_coordinates(arrays, key) for key in own]
        if len({one.shape[1:] for one in each}) > 1:
            raise InputError(
                f"{', '.join(own)} differ in their numbers of coordinates, so they are not curves "
                "of one statistic: give the file once for each, with a `y` (or --y) of its own"
            )
        return np.concatenate(each)
    return _take_coordinates(arrays, "coordinates") if "coordinates" in arrays else None


def _take_coordinates(arrays: Arrays, key: str) -> Floats:
    several = key in arrays and arrays[key].ndim > 1
    return _take_numbers(arrays, key, ("points", "coordinates") if several else ("points",))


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
    return [seed_label(seed) for seed in texts.tolist()]


def _take_variations(arrays: Arrays, name: str, points: int) -> tuple[list[Rows], Floats]:
    offsets = _take_numbers(arrays, f"{name}_offsets", ("offsets",)).tolist()
    values = _take_numbers(arrays, name, ("offsets", "realizations", "points"))
    if len(values) != len(offsets):
        raise InputError(
            f"{name} has shape {values.shape}, but its first axis must run over the "
            f"{len(offsets)} offsets in {name}_offsets"
        )
    if len(set(offsets)) < len(offsets):
        raise InputError(f"{name}_offsets holds an offset twice")
    if values.shape[2] != points:
        raise InputError(f"{name} has {values.shape[2]} points, but the other arrays have {points}")
    seeds = _take_seeds(arrays, f"{name}_seeds", values.shape[1])
    return [Rows({name: offset}, seeds, axis=name) for offset in offsets], values

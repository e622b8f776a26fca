"""Suites from the arrays and covariance matrices that users give, in Python or in an .npz file.

docs/summaries.md describes the layouts of that file.
"""

import math
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from itertools import compress
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stablefisher.arrays import SAME_OFFSET, Floats, as_columns, has_several
from stablefisher.errors import InputError, concerning
from stablefisher.suite.external import (
    check_axes,
    check_no_parameter,
    parameter_columns,
    stated_parameters,
    unknown_parameter,
)
from stablefisher.suite.model import (
    EXACT,
    Parameter,
    Rows,
    Suite,
    by_cosmology,
    check_coordinates,
    matched,
    offsets_from,
    seed_label,
    suite_of,
    tolerance,
)
from stablefisher.suite.source import LAYOUTS, Column, SummariesSource

Variations = Mapping[str, Mapping[float, ArrayLike]]
MAX_SIZE = 5_000
_SPARE_ROWS = 500  # beyond the matrix's rank
_ROUNDING = 1e-3  # of a correlation, as a text file with four digits leaves it
Arrays = dict[str, NDArray[Any]]


def from_offsets(
    fiducial: ArrayLike | None,
    variations: Variations | None,
    steps: Mapping[str, float] | None,
    fiducial_seeds: ArrayLike | None = None,
    variation_seeds: ArrayLike | None = None,
) -> Suite:
    """Runs at offsets along the axes, with the arguments of `stablefisher.forecast`."""
    steps = {} if steps is None else steps
    if not isinstance(variations, Mapping) or not isinstance(steps, Mapping):
        raise InputError("variations and steps must be mappings with the parameters' names as keys")
    axes = {}
    for name, variation in variations.items():
        with concerning(f"parameter {name}"):
            axes[name] = _axis(variation, steps.get(name))
    if not axes:
        raise InputError("no parameter is varied")
    sizes = {name: axis[min(axis)].shape[1] for name, axis in axes.items()}
    points = max(sizes.values())
    centre = np.empty((0, points)) if fiducial is None else table(fiducial, "fiducial")
    for name, size in sizes.items():
        if size != centre.shape[1]:
            raise InputError(
                f"parameter {name}: has {size} points, but the fiducial has {centre.shape[1]}"
            )
    longest = max(len(values) for axis in axes.values() for values in axis.values())
    seeds = _labels(variation_seeds, longest, "variation_seeds")
    rows, tables = [Rows({}, _labels(fiducial_seeds, len(centre), "fiducial_seeds"))], [centre]
    for name, axis in axes.items():
        for offset, values in axis.items():
            rows.append(Rows({name: offset}, seeds[: len(values)], axis=name))
            tables.append(values)
    parameters = {name: Parameter(float(steps[name]) if name in steps else None) for name in axes}
    # The two arrays of seeds only say which rows are of one box.
    return suite_of(rows, np.concatenate(tables), parameters, seeds_known=False)


def _axis(variation: Mapping[float, ArrayLike], step: float | None) -> dict[float, Floats]:
    """One parameter's (realizations, points) values, by rising offset."""
    if not isinstance(variation, Mapping) or len(variation) < 2:
        raise InputError("needs a mapping from two or more offsets to (realizations, points)")
    try:
        offsets = np.array([float(offset) for offset in variation])
        step = None if step is None else float(step)
    except (TypeError, ValueError):
        raise InputError("its step and offsets must be numbers") from None
    if step is not None and not 0 < step < np.inf:
        raise InputError(f"its step must be positive and finite, not {step:g}")
    rounding = 2 * tolerance(step, None)
    if not np.isfinite(offsets).all() or np.diff(np.sort(offsets)).min() <= rounding:
        raise InputError(f"its offsets {offsets.tolist()} must be finite and distinct")
    listed = ", ".join(f"{offset:g}" for offset in np.sort(offsets))
    if step and (abs(offsets[:, None] / step - [-1, 0, 1]) < SAME_OFFSET).sum() < 2:
        raise InputError(f"needs two of the offsets {-step:g}, 0 and {step:g}, but has {listed}")
    if not step and not offsets.min() <= 0 <= offsets.max():
        raise InputError(f"needs offset 0, or offsets on both sides of it, but has {listed}")
    tables = [table(v, f"offset {x:g}") for x, v in zip(offsets, variation.values(), strict=True)]
    if len({values.shape for values in tables}) > 1:
        shapes = ", ".join(f"{v.shape} at {x:g}" for x, v in zip(offsets, tables, strict=True))
        raise InputError(f"its offsets must have the same realizations and points: {shapes}")
    return {float(offsets[k]): tables[k] for k in np.argsort(offsets)}


def with_baseline(suite: Suite, baseline: Suite) -> Suite:
    """The suite as a sub-sampled one, whose values without sub-sampling are the `baseline`'s."""
    if list(baseline.parameters) != list(suite.parameters):
        raise InputError("its parameters must be those of variations, in their order")
    if not np.array_equal(baseline.offsets, suite.offsets):
        raise InputError("it must have the offsets and realizations of fiducial and variations")
    return replace(suite, subsamples=1, other_subsamples={0: baseline.values})


def from_runs(
    values: ArrayLike,
    parameters: Mapping[str, ArrayLike],
    fiducial: Mapping[str, float],
    seeds: ArrayLike,
    steps: Mapping[str, float] | None = None,
) -> Suite:
    """Runs at any parameter values, with the arguments of `stablefisher.forecast_runs`."""
    vectors = table(values, "values")
    if not isinstance(parameters, Mapping) or not isinstance(fiducial, Mapping) or not parameters:
        raise InputError("parameters and fiducial must be mappings with the parameters' names")
    centre = {name: _number(value, f"the fiducial {name}") for name, value in fiducial.items()}
    for name, given in parameters.items():
        if name not in centre:
            raise InputError(f"parameter {name} has no fiducial value")
        if np.shape(given) != (len(vectors),):
            raise InputError(
                f"{name} needs a value for each of {len(vectors)} runs, not {np.shape(given)}"
            )
    steps = steps or {}
    if not isinstance(steps, Mapping) or not set(steps) <= set(parameters):
        raise InputError("steps must be a mapping with some of the parameters' names as keys")
    sizes = {name: _number(step, f"the step of {name}") for name, step in steps.items()}
    if min(sizes.values(), default=1) <= 0:
        raise InputError("every step must be positive")

    columns = [table(as_typed(given), name).ravel() for name, given in parameters.items()]
    offsets = offsets_from(np.column_stack(columns), [centre[name] for name in parameters])
    rows, order = by_cosmology(offsets, list(parameters), _labels(seeds, len(vectors), "seeds"))
    described = {name: Parameter(sizes.get(name), centre[name]) for name in parameters}
    constants = {name: value for name, value in centre.items() if name not in parameters}
    return suite_of(rows, vectors[order], described, constants=constants)


def as_typed(values: ArrayLike) -> ArrayLike:
    """Numbers in single precision as the decimals that they stand for.

    >>> as_typed(np.float32([0.3138])).tolist()
    [0.3138]
    """
    array = np.asarray(values)
    return array.astype(str).astype(float) if array.dtype == np.float32 else values


def statistics_of(
    suite: Suite, coordinates: ArrayLike | None, blocks: Mapping[str, int] | None
) -> dict[str, Suite]:
    """The statistics that a vector joins, by name. Without `blocks` it is one with no name."""
    x = _coordinates(coordinates, suite.n_points)
    sizes = {"": suite.n_points} if blocks is None else blocks
    if not isinstance(sizes, Mapping) or not all(isinstance(n, Integral) for n in sizes.values()):
        raise InputError("blocks must map each statistic's name to its whole number of points")
    if sum(sizes.values()) != suite.n_points or min(sizes.values()) < 1:
        raise InputError(
            f"blocks must share out the {suite.n_points} points, but are {dict(sizes)}"
        )
    parts, start = {}, 0
    for name, size in sizes.items():
        own = slice(start, start + size)
        if has_several(x[own]) and np.isnan(as_columns(x[own])).any():
            raise InputError(
                "every point of one statistic needs as many coordinates as the others; one that "
                "has fewer scales may repeat its last"
            )
        parts[name] = replace(
            suite,
            values=suite.values[:, own],
            other_subsamples={n: values[:, own] for n, values in suite.other_subsamples.items()},
            coordinates=None if np.isnan(x[own]).all() else x[own],
        )
        start += size
    return parts


def _coordinates(coordinates: ArrayLike | None, size: int) -> Floats:
    """(size,) or (size, n) the user's coordinates, or NaN if there are none."""
    if coordinates is None:
        return np.full(size, np.nan)
    try:
        values = np.asarray(coordinates, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError("coordinates must be numbers") from None
    if values.size == size:
        values = values.ravel()
    if values.shape[:1] != (size,) or np.isinf(values).any():
        raise InputError(
            f"coordinates needs one finite value for each of the {size} points, or one row of them"
        )
    check_coordinates(values, size)
    return values


def _labels(seeds: ArrayLike | None, rows: int, what: str) -> list[str]:
    """Without any seeds, each row is a seed of its own."""
    given = np.asarray(range(rows) if seeds is None else seeds)
    if given.shape != (rows,):
        raise InputError(f"{what} needs one label for each of {rows} rows, not {given.shape}")
    if given.dtype.kind == "f" and (abs(given) > 2.0 ** (np.finfo(given.dtype).nmant + 1)).any():
        raise InputError(f"{what} are too long for {given.dtype} to hold: give them as integers")
    texts = given.astype(str) if given.dtype.kind == "S" else given
    return list(map(seed_label, texts.tolist()))


def _number(value: float, what: str) -> float:
    return float(table(as_typed([value]), what).item(0))


def table(values: ArrayLike, what: str) -> Floats:
    """`values` as finite (realizations, points); a vector is one realization."""
    try:
        array = np.atleast_2d(np.asarray(values, dtype=np.float64))
    except (TypeError, ValueError):
        raise InputError(f"{what} is not a table of numbers") from None
    if array.ndim != 2 or array.size == 0:
        raise InputError(f"{what} must have shape (realizations, points), not {array.shape}")
    if np.ma.is_masked(values) or not np.isfinite(array).all():
        row, point = np.argwhere(~np.isfinite(array) | np.ma.getmask(values))[0]
        raise InputError(
            f"{what} has a NaN, infinite or masked value at realization {row}, point {point}"
        )
    return array


def matrix_suite(matrix: Floats, realizations: int | Literal["exact"]) -> Suite:
    """The suite for a sample covariance of so many realizations, or for one without noise.

    It has only fiducial rows. They are Gaussian ones, drawn so that their sample covariance is
    exactly the matrix. Gaussian realizations hold nothing beyond their sample covariance, so these
    rows serve as the user's own would to show what choosing a vector on half of them does.
    """
    count = EXACT if realizations == "exact" else realizations
    root = _root(matrix, most=count - 1)
    rows = min(count, len(root) + _SPARE_ROWS)
    draws = np.random.default_rng(0).normal(size=(rows, len(root)))
    white = np.linalg.qr(draws - draws.mean(axis=0)).Q * np.sqrt(rows - 1)
    fiducial = Rows({}, [str(row) for row in range(rows)])
    return suite_of(
        [fiducial],
        white @ root,
        {},
        volume_note="one realization of the given matrix",
        stands_for=count,
    )


def _root(matrix: Floats, most: int) -> Floats:
    """R (rank, D) with RᵀR = matrix, or an `InputError` if that is no covariance of such a rank."""
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"a covariance is a square matrix, but this has the shape {matrix.shape}")
    if len(matrix) > MAX_SIZE:
        raise InputError(f"the matrix has {len(matrix):,} rows; the limit is {MAX_SIZE:,}")
    if not np.isfinite(matrix).all() or (np.diag(matrix) < 0).any():
        raise InputError("the matrix has a negative variance, or a value that is not finite")
    scatter = np.sqrt(np.diag(matrix))
    units = np.where(scatter > 0, scatter, 1)
    correlation = matrix / np.outer(units, units)
    if abs(correlation - correlation.T).max() > _ROUNDING:
        raise InputError("the matrix is not symmetric, so it is no covariance")

    values, vectors = np.linalg.eigh(correlation)
    if values[0] < -_ROUNDING * np.sqrt(len(values)):
        raise InputError("the matrix gives a combination of the points a negative variance")
    # Rounding lifts the empty directions of a singular matrix about as far as it lowers others.
    kept = values > max(-3 * values[0], 1e-12)
    if kept.sum() > most:
        raise InputError(
            f"the matrix has rank {kept.sum()}, which needs more than {most + 1} realizations"
        )
    return (vectors[:, kept] * np.sqrt(values[kept])).T * scatter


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
    rows, tables = (
        [Rows({}, _labels(arrays.pop("seeds", None), len(fiducial), "seeds"))],
        [fiducial],
    )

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
    seeds = _labels(arrays.pop("seeds", None), runs, "seeds")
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
    seeds = _labels(arrays.pop(f"{name}_seeds", None), values.shape[1], f"{name}_seeds")
    return [Rows({name: offset}, seeds, axis=name) for offset in offsets], values

"""From the arrays that users pass to the public functions, checked, to `Runs`."""

from collections.abc import Collection, Hashable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from stablefisher.arrays import Floats
from stablefisher.errors import InputError, concerning
from stablefisher.fisher.align import Rows, align
from stablefisher.fisher.runs import SAME_OFFSET, Runs, numbered, table

Variations = Mapping[str, Mapping[float, ArrayLike]]

# Parameter values that differ by less than this share of the longest step are the same.
_SAME_VALUE = 2e-4


def from_offsets(
    fiducial: ArrayLike,
    variations: Variations,
    steps: Mapping[str, float],
    fiducial_seeds: ArrayLike | None = None,
    variation_seeds: ArrayLike | None = None,
) -> Runs:
    """Runs from offsets along the axes, with the arguments of `stablefisher.forecast`."""
    if not isinstance(variations, Mapping) or not isinstance(steps, Mapping):
        raise InputError("variations and steps must be mappings with the parameters' names as keys")
    values = table(fiducial, "fiducial")
    found = {}
    for name, variation in variations.items():
        with concerning(f"parameter {name}"):
            if name not in steps:
                raise InputError("has no entry in steps")
            found[name] = _axis(variation, steps[name], values.shape[1])
    if not found:
        raise InputError("no parameter is varied")
    longest = max(len(rows) for by_offset in found.values() for rows in by_offset.values())
    seeds = _labels(variation_seeds, longest, "variation_seeds")
    others = [
        Rows({name: offset}, seeds[: len(rows)], rows)
        for name, by_offset in found.items()
        for offset, rows in by_offset.items()
    ]
    centre = Rows({}, _labels(fiducial_seeds, len(values), "fiducial_seeds"), values)
    return align(centre, others, {name: float(steps[name]) for name in found})


def _labels(seeds: ArrayLike | None, rows: int, what: str) -> list[Hashable]:
    """Without any seeds, each row is a seed of its own."""
    if seeds is not None and np.shape(seeds) != (rows,):
        raise InputError(f"{what} needs one label for each of {rows} rows, not {np.shape(seeds)}")
    return list(range(rows) if seeds is None else np.asarray(seeds).tolist())


def _axis(variation: Mapping[float, ArrayLike], step: float, size: int) -> dict[float, Floats]:
    if not isinstance(variation, Mapping) or len(variation) < 2:
        raise InputError("needs a mapping from two or more offsets to (realizations, points)")
    try:
        step, offsets = float(step), np.array([float(offset) for offset in variation])
    except (TypeError, ValueError):
        raise InputError("its step and offsets must be numbers") from None
    if not 0 < step < np.inf:
        raise InputError(f"its step must be positive and finite, not {step:g}")
    if not np.isfinite(offsets).all() or np.diff(np.sort(offsets)).min() < 2 * SAME_OFFSET * step:
        raise InputError(f"its offsets {offsets.tolist()} must be finite and distinct")
    if (abs(offsets[:, None] / step - [-1, 0, 1]) < SAME_OFFSET).sum() < 2:
        listed = ", ".join(f"{offset:g}" for offset in np.sort(offsets))
        raise InputError(f"needs two of the offsets {-step:g}, 0 and {step:g}, but has {listed}")
    tables = [table(v, f"offset {x:g}") for x, v in zip(offsets, variation.values(), strict=True)]
    if len({values.shape for values in tables}) > 1:
        shapes = ", ".join(f"{v.shape} at {x:g}" for x, v in zip(offsets, tables, strict=True))
        raise InputError(f"its offsets must have the same realizations and points: {shapes}")
    if tables[0].shape[1] != size:
        raise InputError(f"has {tables[0].shape[1]} points, but the fiducial has {size}")
    offsets[abs(offsets) < SAME_OFFSET * step] = 0.0
    return dict(zip(offsets.tolist(), tables, strict=True))


def from_runs(
    values: ArrayLike,
    parameters: Mapping[str, ArrayLike],
    fiducial: Mapping[str, float],
    seeds: ArrayLike,
    steps: Mapping[str, float] | None = None,
) -> Runs:
    """Runs at any parameter values, with the arguments of `stablefisher.forecast_runs`."""
    vectors = table(values, "values")
    offsets = _offsets(parameters, fiducial, len(vectors))
    labels = np.array(_labels(seeds, len(vectors), "seeds"), dtype=object)
    cosmology = numbered(offsets)
    # By seed, so that no result depends on the order of the runs.
    names = labels.astype(str)
    order = np.lexsort((names, np.strings.str_len(names), cosmology))
    every = [
        Rows(dict(zip(parameters, offsets[k[0]], strict=True)), labels[k].tolist(), vectors[k])
        for k in np.split(order, np.flatnonzero(np.diff(cosmology[order])) + 1)
    ]
    every.sort(key=lambda rows: list(rows.offsets.values()))
    centre = [rows for rows in every if not rows.moved]
    if not centre:
        listed = ", ".join(f"{name} = {fiducial[name]:g}" for name in parameters)
        raise InputError(f"no run is at the fiducial values ({listed}), so there is no covariance")
    return align(centre[0], every, dict.fromkeys(parameters) | _steps(steps, parameters))


def _steps(steps: Mapping[str, float] | None, names: Collection[str]) -> dict[str, float]:
    steps = steps or {}
    if not isinstance(steps, Mapping) or not set(steps) <= set(names):
        raise InputError("steps must be a mapping with some of the parameters' names as keys")
    checked = {name: table([step], f"the step of {name}").item(0) for name, step in steps.items()}
    if min(checked.values(), default=1) <= 0:
        raise InputError("every step must be positive")
    return checked


def _offsets(parameters: Mapping[str, ArrayLike], fiducial: Mapping[str, float], n: int) -> Floats:
    """(runs, p) from the fiducial, with values that differ only by rounding made equal."""
    if not isinstance(parameters, Mapping) or not isinstance(fiducial, Mapping) or not parameters:
        raise InputError("parameters and fiducial must be mappings with the parameters' names")
    columns = []
    for name, given in parameters.items():
        if name not in fiducial:
            raise InputError(f"parameter {name} has no fiducial value")
        if np.shape(given) != (n,):
            raise InputError(f"{name} needs a value for each of {n} runs, not {np.shape(given)}")
        centre = table([fiducial[name]], f"the fiducial {name}").item()
        found, which = np.unique(np.append(table(given, name) - centre, 0.0), return_inverse=True)
        tolerance = max(_SAME_VALUE * abs(found).max(), 1e-6 * abs(centre))
        cluster = np.cumsum(np.diff(found, prepend=found[0]) > tolerance)
        merged = np.bincount(cluster, found) / np.bincount(cluster)
        merged[cluster[which[-1]]] = 0.0
        columns.append(merged[cluster[which[:-1]]])
    return np.column_stack(columns)

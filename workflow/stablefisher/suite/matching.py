"""From rows in any layout to a `Suite`. This is the one place that says when two seeds, or two
values of a parameter, are the same."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from stablefisher.arrays import SAME_OFFSET, Floats, Ints, grouped, ranks
from stablefisher.errors import InputError
from stablefisher.suite.model import Parameter, Suite
from stablefisher.text.delimited import whole_number

# So are those within this share of the fiducial value, which allows for single precision.
_SAME_VALUE = 1e-6
# Where no step is given, the longest offset is taken to be this many of them.
_STEPS_IN_REACH = 5


class Rows(NamedTuple):
    """What some successive rows of one cosmology are."""

    offsets: Mapping[str, float]  # from the fiducial; any that is not named is 0
    seeds: Sequence[str]  # the rows of one seed are parts of its box, in one order throughout
    axis: str = ""  # the parameter that they were given for; at offset 0 they are its baseline
    spare: bool = False  # at the fiducial values, but only as twins, and not for the covariance


def seed_label(seed: object) -> str:
    """One spelling for each seed, which a spreadsheet may have saved as 07, 7.0 or 7E+00.

    >>> [seed_label(seed) for seed in ("07", "7E+00", 7.0, "12345678901234567890123", "run-7")]
    ['7', '7', '7', '12345678901234567890123', 'run-7']
    """
    text = str(seed).strip()
    if text.isdecimal():
        return text.lstrip("0") or "0"
    number = whole_number(text)
    return text if number is None else str(number)


def tolerance(step: float | None, fiducial: float | None) -> float:
    """The difference up to which two values of a parameter are one, as after rounding."""
    return max(SAME_OFFSET * (step or 0), _SAME_VALUE * abs(fiducial or 0))


def offsets_from(values: Floats, fiducial: Sequence[float]) -> Floats:
    """(rows, parameters) values less the fiducial ones, without the subtraction's own rounding.

    >>> offsets_from(np.array([[0.32949]]), [0.3138]).item()
    0.01569
    """
    distinct, which = np.unique(values - np.array(fiducial), return_inverse=True)
    rounded = np.array([float(f"{offset:.10g}") for offset in distinct.tolist()])
    return rounded[which].reshape(values.shape)


def matched(offsets: Floats, parameters: Iterable[Parameter]) -> Floats:
    """(rows, parameters) offsets, with those that differ only by rounding made equal.

    An offset near 0 becomes 0. Cosmologies that agree in every parameter become the one of them
    that has the most rows. No offset moves by more than the tolerance, however dense the design.

    >>> matched(np.array([[0.01], [0.010001], [0.01], [1e-7]]), [Parameter(0.01)]).ravel()
    array([0.01, 0.01, 0.01, 0.  ])
    """
    if not offsets.size:
        return offsets
    reach = abs(offsets).max(axis=0)
    steps = zip(parameters, reach / _STEPS_IN_REACH, strict=True)
    near = np.array([tolerance(one.step or step, one.fiducial) or 1.0 for one, step in steps])
    offsets = np.where(abs(offsets) <= near, 0.0, offsets)
    cosmology = ranks(*offsets.T)
    _, first, counts = np.unique(cosmology, return_index=True, return_counts=True)
    distinct = offsets[first]
    return distinct[_leaders(distinct / near, counts)][cosmology]


def _leaders(points: Floats, counts: Ints) -> Ints:
    """For each point, the commonest that is within 1 of it along every axis."""
    from scipy.spatial import KDTree

    tree, leaders = KDTree(points), np.arange(len(points))
    nearest, _ = tree.query(points, k=[2], p=np.inf, distance_upper_bound=1)
    waiting = np.isfinite(nearest[:, 0])
    for point in sorted(np.flatnonzero(waiting), key=lambda point: -counts[point]):
        if waiting[point]:
            around = np.array(tree.query_ball_point(points[point], 1, p=np.inf))
            leaders[around[waiting[around]]] = point
            waiting[around] = False
    return leaders


def by_cosmology(
    offsets: Floats, names: Sequence[str], seeds: Sequence[str]
) -> tuple[list[Rows], Ints]:
    """Runs with (runs, parameters) offsets as `Rows`, and the order in which those have them."""
    groups = grouped(np.arange(len(offsets)), ranks(*offsets.T))
    rows = [
        Rows(dict(zip(names, offsets[own[0]].tolist(), strict=True)), [seeds[k] for k in own])
        for own in groups
    ]
    return rows, np.concatenate(groups)


def suite_of(
    rows: Sequence[Rows], values: Floats, parameters: Mapping[str, Parameter], **description: Any
) -> Suite:
    """The suite of some measured rows, with each parameter's step filled in.

    Args:
        rows: What the rows of `values` are, in their order.
        values: (rows, points).
        parameters: What is known of each parameter.
        description: Any other fields of the suite.
    """
    sizes = [len(some.seeds) for some in rows]
    stated = np.array([[some.offsets.get(name, 0.0) for name in parameters] for some in rows])
    offsets = matched(np.repeat(stated, sizes, axis=0), parameters.values())
    moved = offsets.any(axis=1)
    baselines = np.where(moved, "", np.repeat([some.axis for some in rows], sizes))
    spare = np.repeat([some.spare for some in rows], sizes)
    in_covariance = ~moved & ~spare & (baselines == "")

    with_steps = {
        name: replace(parameter, step=_step(offsets, column, parameter.step))
        for column, (name, parameter) in enumerate(parameters.items())
    }
    suite = Suite(
        parameters=with_steps,
        offsets=offsets,
        seeds=np.array([seed for some in rows for seed in some.seeds], dtype=str),
        places=np.array([place for some in rows for place in _places(some.seeds)], dtype=int),
        values=values,
        in_covariance=in_covariance,
        baselines=baselines,
        **description,
    )
    return _each_once(suite)


def _places(seeds: Sequence[str]) -> list[int]:
    """For each row, how many earlier rows have its seed."""
    seen: Counter[str] = Counter()
    places = []
    for seed in seeds:
        places.append(seen[seed])
        seen[seed] += 1
    return places


def _each_once(suite: Suite) -> Suite:
    """A run that is given twice counts once. Two different runs can't have one row."""
    keys = ranks(*suite.offsets.T, suite.baselines, suite.in_covariance, suite.realizations)
    _, first = np.unique(keys, return_index=True)
    if len(first) == len(keys):
        return suite
    for row in np.setdiff1d(np.arange(len(keys)), first):
        if not np.array_equal(suite.values[row], suite.values[first[keys[row]]]):
            raise InputError(
                f"seed {suite.seeds[row]} has two different runs at {suite.where(row)}, or at "
                "values that differ from those only by rounding. Remove one, or if the values are "
                "meant to differ, give the parameter a step as small as that difference"
            )
    return suite.only(np.sort(first))


def _step(offsets: Floats, column: int, given: float | None) -> float | None:
    """One parameter's Δ. A given one that is an offset but for rounding becomes that offset.

    Otherwise it is the middle size of the offsets: Δ among ±Δ/2, ±Δ and ±2Δ, or among ±Δ and ±2Δ.
    Those along the parameter's axis come first, and among them those on both sides.
    """
    own = offsets[:, column]
    alone = np.unique(own[(own != 0) & (np.count_nonzero(offsets, axis=1) == 1)])
    if given:
        return offset_at_step(alone.tolist(), given) or given
    ups, downs = alone[alone > 0], -alone[alone < 0][::-1]
    lowest, highest = (np.searchsorted(downs, ups * (1 + side * SAME_OFFSET)) for side in (-1, 1))
    for candidates in (ups[highest > lowest], alone, own[own != 0]):
        sizes = np.unique(abs(candidates))
        sizes = sizes[np.diff(sizes, prepend=0) > SAME_OFFSET * sizes]
        if len(sizes):
            return float(sizes[(len(sizes) - 1) // 2])
    return None


def offset_at_step(offsets: Iterable[float], step: float) -> float | None:
    """The size of the offset that is ±`step` but for rounding, if there is one."""
    nearest = min(map(abs, offsets), key=lambda size: abs(size - step), default=0.0)
    return nearest if abs(nearest - step) <= tolerance(step, None) else None

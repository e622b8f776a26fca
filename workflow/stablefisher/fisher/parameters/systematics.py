"""Known changes of the data vector: systematics, and the nuisance terms that leave one free.

A nuisance term is an amplitude, or a constant such as shot noise.
Each becomes a variation made of the fiducial realizations themselves, as they would be with the
term changed. An amplitude's derivative is then their mean, and the noise of that mean is measured
and taken out like any other derivative's.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from stablefisher.arrays import Bools, Floats, Ints, as_columns, curves_of
from stablefisher.errors import InputError, concerning
from stablefisher.fisher.option_types import by_full_name, check_statistics
from stablefisher.fisher.options import ForecastOptions, Term
from stablefisher.fisher.runs import CosmologyRuns, Runs, Variation
from stablefisher.fisher.screening import fingerprints
from stablefisher.text.plain import counted

# A row stands for a point if their coordinates differ by less than this share of the way to the
# next point, as a bin's centre and the mean of its modes do.
_SAME_BIN = 0.3
_MULTIPOLES = {"monopole": 0, "quadrupole": 2, "hexadecapole": 4}
_CHANGE_OF = ("", "d", "delta", "δ")  # what may come before a curve's name, in a column's
_AMPLITUDE_STEP = 0.1


def systematics(
    settings: ForecastOptions, coordinates: Floats, blocks: Mapping[str, Ints], inside: Bools
) -> dict[str, Floats]:
    """The change of the points `inside` the range, by name, from settings whose files are read."""
    whole, found = np.concatenate(list(blocks.values())), {}
    for name, given in settings.systematics.items():
        pieces = [("the data vector", whole, given)]
        if isinstance(given, dict):
            check_statistics(f"systematic {name}", given, blocks)
            pieces = [
                (statistic or "the statistic", blocks[statistic], values)
                for statistic, values in by_full_name(given, blocks).items()
            ]
        change = np.zeros(len(whole))
        for which, points, numbers in pieces:
            joint = points is whole and len(blocks) > 1
            with concerning(f"systematic {name}, for {which}"):
                values = _values(numbers, coordinates[points], inside[points], joint)
            if len(values) != len(points):
                raise InputError(
                    f"systematic {name} has {len(values):,} values, but {which} has "
                    f"{len(points):,} points. Give one for each point, inside the range or not, "
                    "or a table whose first column is the coordinate"
                )
            change[points] = values
        found[name] = change[inside]
    return found


def _values(given: Any, x: Floats, needed: Bools, joint: bool) -> Floats:
    """The value at each of the points `x`, from a list of them or from a table."""
    # A table for a whole joint vector can only list its points.
    x = x[:, :1] if joint else as_columns(x)
    if has_header(given):
        given = given[1:] if joint else in_curve_order(given, None, x.shape[1])
    values = np.array(given)
    if values.ndim != 2:
        return values
    if x.shape[1] > 1:
        return _looked_up(values, x, needed)
    return _from_table(values, x[:, 0], needed, joint)


def _looked_up(table: Floats, x: Floats, needed: Bools) -> Floats:
    """The value at each of the points `x` (points, n), from the table's row of its coordinates."""
    n, curves = x.shape[1], curves_of(x)
    if table.shape[1] != n + len(curves):
        raise InputError(
            f"the table has {counted(table.shape[1], 'column')}, but needs the {n} coordinates of "
            f"a point, and then {counted(len(curves), 'column')} of values, one for each curve"
        )
    # Each coordinate of a row must be nearer to the point's than to any other that it takes.
    reach = np.zeros_like(x)
    for axis, column in enumerate(x.T):
        distinct, places = np.unique(column, return_inverse=True)
        reach[:, axis] = _reach(distinct)[places]
    values = np.zeros(len(x))
    for number, curve in enumerate(curves):
        for point in curve[needed[curve]]:
            rows = np.flatnonzero((abs(table[:, :n] - x[point]) <= reach[point]).all(axis=1))
            if len(rows) != 1:
                at = ", ".join(f"{value:g}" for value in x[point])
                raise InputError(
                    f"the table has {counted(len(rows), 'row')} for the point at {at}, but needs "
                    "one. With several coordinates, nothing is interpolated"
                )
            values[point] = table[rows[0], n + number]
    return values


def _from_table(table: Floats, x: Floats, needed: Bools, joint: bool) -> Floats:
    """The value at each of the points `x`, from rows of a coordinate and its values."""
    curves = curves_of(x)
    widths = 2, len(curves) + 1
    if len(table) in widths and table.shape[1] > max(widths):
        table = table.T  # as numpy.savetxt writes [k, delta]
    at, *columns = table.T
    if len(columns) == 1 and len(at) == len(x) and (_same_bins(at, x, curves) or _counts(at)):
        return np.asarray(columns[0])
    if np.isnan(x).any():
        raise InputError(
            "a table needs the points' coordinates, but there are none; give one column, with a "
            "value for each point"
        )
    if joint:
        raise InputError(
            "the table's rows are not the points of the joint vector; say which statistic it "
            "changes, as in {feedback: {pk: feedback.txt}}"
        )
    given = [(at[rows], column[rows]) for column in columns for rows in curves_of(at)]
    if len(given) != len(curves) or (len(columns) > 1 and len(given) > len(columns)):
        raise InputError(
            f"the table holds {counted(len(given), 'curve')}, but the statistic has {len(curves)}. "
            "Give the coordinate in order in the first column, and then one column for each curve"
        )
    return np.concatenate(
        [_along(*one, x[own], needed[own]) for one, own in zip(given, curves, strict=True)]
    )


def _along(at: Floats, values: Floats, x: Floats, needed: Bools) -> Floats:
    """One curve's values at `x`, which are interpolated if the table has other bins."""
    if len(at) == len(x) and _same_bins(at, x, [np.arange(len(x))]):
        return values
    if _counts(at) and x.max() < 2:
        raise InputError("the first column counts the rows, but it must be the coordinate")
    order, reach = np.argsort(at), _reach(x)
    beyond = needed & ((x < at.min() - reach) | (x > at.max() + reach))
    if beyond.any():
        raise InputError(
            f"the table runs from {at.min():g} to {at.max():g}, and so doesn't reach the point at "
            f"{x[beyond][0]:g}. Check its units, extend it, or give the forecast a `range`"
        )
    return np.interp(x, at[order], values[order])


def _same_bins(at: Floats, x: Floats, curves: list[Ints]) -> bool:
    return all((abs(at[own] - x[own]) <= _reach(x[own])).all() for own in curves)


def _reach(x: Floats) -> Floats:
    """How far a row's coordinate may be from each point of one curve, and still stand for it."""
    if len(x) < 2:
        return 0.01 * abs(x)
    gaps = abs(np.diff(x))
    return np.asarray(_SAME_BIN * np.minimum(np.append(gaps, gaps[-1]), np.append(gaps[0], gaps)))


def _counts(column: Floats) -> bool:
    """Whether a column only numbers the rows, from 0 or from 1."""
    return len(column) > 2 and column[0] in (0, 1) and bool((np.diff(column) == 1).all())


class _Name(NamedTuple):
    """A name such as P2, in its parts."""

    symbol: str
    order: int | None


def has_header(given: Any) -> bool:
    """Whether a systematic is a table whose first row names its columns."""
    if not isinstance(given, tuple) or not given:
        return False
    return isinstance(given[0], tuple) and isinstance(given[0][0], str)


def in_curve_order(
    table: Sequence[Sequence[Any]], curves: Sequence[str] | None, coordinates: int = 1
) -> tuple[Any, ...]:
    """A table's rows without their header, and with the columns in the order of the curves.

    That many `coordinates` stay first. `curves` is None if the statistic's curves have no names.

    >>> in_curve_order([("k", "dP2", "dP0"), (0.1, 2.0, 5.0)], ["P0", "P2"])
    ((0.1, 5.0, 2.0),)
    """
    header, *rows = table
    coordinate, columns = header[0], header[coordinates:]
    if coordinates > 1 and not columns:
        return tuple(rows)  # it is too narrow, which the reader of its rows tells
    if curves is None:
        _check_order(columns)
        return tuple(rows)
    if any(_stands_for(coordinate, curve) for curve in curves):
        raise InputError(f"the first column must be the coordinate, but it is {coordinate}")
    places = _places(columns, curves)
    return tuple((*row[:coordinates], *(row[coordinates + k] for k in places)) for row in rows)


def _places(columns: Sequence[str], curves: Sequence[str]) -> list[int]:
    """The index of each curve's column."""
    matches = [
        [k for k, column in enumerate(columns) if _stands_for(column, curve)] for curve in curves
    ]
    if len(columns) == 1:
        # A lone column is the change of the whole statistic, unless its name says otherwise.
        lone = _parsed(columns[0])
        names_a_part = len(curves) > 1 and any(matches)
        names_another = any(_other_multipole(lone, _parsed(curve)) for curve in curves)
        if not names_a_part and not names_another:
            return [0]
    places = [found[0] for found in matches if len(found) == 1]
    if len(places) == len(curves) and sorted(places) == list(range(len(columns))):
        return places

    faults = []
    unused = [name for k, name in enumerate(columns) if not any(k in found for found in matches)]
    if unused:
        faults.append(f"Nothing uses {', '.join(unused)}.")
    missing = [curve for curve, found in zip(curves, matches, strict=True) if not found]
    if missing:
        faults.append(f"No column is for {', '.join(missing)}.")
    faults.append(
        "Give one column for each curve, under the curve's name, and no other. A curve that "
        "doesn't change takes a column of zeros"
    )
    raise InputError(
        f"the table's columns are {', '.join(columns)}, but the statistic's curves are "
        f"{', '.join(curves)}. {' '.join(faults)}"
    )


def _check_order(columns: Sequence[str]) -> None:
    """Curves without names take the columns in order, unless the header casts doubt on that."""
    names = [_parsed(column) for column in columns]
    orders = [name.order for name in names if name.order is not None]
    alike = len({name.symbol for name in names}) == 1 and len(orders) == len(names)
    if len(columns) > 1 and not (alike and all(a < b for a, b in pairwise(orders))):
        raise InputError(
            f"the table's columns are {', '.join(columns)}, but the statistic's curves have no "
            "names to match them with. Keep one column for each curve, in the statistic's order. "
            "Then number them in that order, as in `k dP0 dP2`, or take the header out"
        )


def _stands_for(column: str, curve: str) -> bool:
    """Whether a column is named after a curve.

    >>> [_stands_for("dP_2", curve) for curve in ("P2", "P ell=2", "quadrupole", "P0", "xi2")]
    [True, True, True, False, False]
    """
    ours, theirs = _parsed(column), _parsed(curve)
    return ours.order == theirs.order and _same_symbol(ours, theirs)


def _other_multipole(column: _Name, curve: _Name) -> bool:
    numbered = column.order is not None and curve.order is not None
    return numbered and column.order != curve.order and _same_symbol(column, curve)


def _same_symbol(column: _Name, curve: _Name) -> bool:
    if column.order is not None and (not curve.symbol or column.symbol in _CHANGE_OF):
        return True  # one of them gives only the order of the multipole
    return any(column.symbol == start + curve.symbol for start in _CHANGE_OF)


def _parsed(name: str) -> _Name:
    """Without case, punctuation, and what follows a bracket, such as an argument or a unit."""
    letters = re.sub(r"[\W_]", "", re.split(r"[(\[]", name.lower())[0])
    for word, order in _MULTIPOLES.items():
        letters = letters.replace(word, str(order))
    numbered = re.fullmatch(r"(\D*?)(?:ell)?(\d{1,9})", letters)
    return _Name(numbered[1], int(numbered[2])) if numbered else _Name(letters, None)


def affected(term: Term, coordinates: Floats, blocks: Mapping[str, Ints]) -> Bools:
    """(D,) the points that a term changes: all of its statistics', or their first curves."""
    points = np.zeros(len(coordinates), dtype=bool)
    for block in (blocks[name] for name in term.statistics):
        first = block[curves_of(coordinates[block])[0]]
        points[first if term.kind == "shot_noise" else block] = True
    return points


def with_terms(runs: Runs, terms: Mapping[str, tuple[Term, Bools]]) -> Runs:
    """The runs with a variation for each of the terms, which changes those points."""
    if not terms:
        return runs
    for name in terms:
        if name in runs.parameters:
            raise InputError(f"{name} is the name of a nuisance term, and of a varied parameter")
    seeds, variations = _seeds(runs)[runs.fiducial_seeds], []
    realizations = len(runs.seeds) + np.arange(len(seeds))
    for name, (term, points) in terms.items():
        values, rows = runs.fiducial, realizations
        if term.kind == "amplitude":
            step, changed = _AMPLITUDE_STEP, values * (1 + _AMPLITUDE_STEP * points)
        else:
            # A constant has no noise, so it needs no more seeds than the other derivatives have.
            some = seeds < max(len(runs.labels), 2, np.sort(seeds)[:2].max() + 1)
            step = float(f"{values[:, points].std(axis=0).max(initial=0) or 1:.0e}")
            values, rows = values[some], rows[some]
            changed = values + step * points
        pair = (
            CosmologyRuns(np.zeros(1), rows, values),
            CosmologyRuns(np.array([step]), rows, changed),
        )
        variations.append(Variation((name,), np.array([step]), pair))
    return replace(
        runs,
        variations=(*runs.variations, *variations),
        seeds=np.concatenate([runs.seeds, seeds]),
        labels=(*runs.labels, *[None] * int(seeds.max() + 1 - len(runs.labels))),
        parameters=(*runs.parameters, *terms),
    )


def _seeds(runs: Runs) -> Ints:
    """The variations' seed for each fiducial box: its own where its rows show it, else any other.

    The mean shares noise with the derivatives of the same seeds, which counts only within a seed.
    To join boxes that share no noise does no harm.
    """
    box_of = dict(zip(fingerprints(runs.fiducial), runs.fiducial_seeds.tolist(), strict=True))
    seeds, taken = np.full(runs.fiducial_seeds.max() + 1, -1), set()
    centres = [c for v in runs.variations for c in v.cosmologies if not c.offsets.any()]
    for centre in sorted(centres, key=lambda c: c.borrowed):
        own = runs.seeds[centre.realizations].tolist()
        for mark, seed in zip(fingerprints(centre.values), own, strict=True):
            if mark in box_of and seeds[box_of[mark]] < 0 and seed not in taken:
                seeds[box_of[mark]] = seed
                taken.add(seed)
    spare = np.setdiff1d(np.arange(len(seeds) + len(runs.labels)), seeds)
    seeds[seeds < 0] = spare[: (seeds < 0).sum()]
    return seeds

"""From the rows of a user's file to seed-matched summaries, whichever layout they came in."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from math import isclose
from statistics import median_low
from typing import NamedTuple

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.errors import InputError
from stablefisher.statistics.axis import Axis
from stablefisher.suite.model import Displaced, Parameter, Summaries
from stablefisher.suite.run_tables import Offsets, check_no_parameter
from stablefisher.text.delimited import whole_number

# This many measured values are in the order of their seeds once in 200 million times.
_SEEDS_TO_TELL = 12


class Rows(NamedTuple):
    """The realizations of one cosmology. Rows that share a seed are sub-boxes of one box."""

    seeds: Sequence[str]
    values: Floats


def seed_label(text: str) -> str:
    """One spelling for each seed, which a spreadsheet may have saved as 07, 7.0 or 7E+00.

    >>> [seed_label(text) for text in ("07", "7E+00", "12345678901234567890123", "run-7")]
    ['7', '7', '12345678901234567890123', 'run-7']
    """
    if text.isdecimal():
        return text.lstrip("0") or "0"
    number = whole_number(text)
    return text if number is None else str(number)


def match_seeds(
    fiducial: Rows,
    varied: Mapping[str, Mapping[float, Rows] | Floats],
    coordinates: Floats | None,
    lend_fiducial: bool = True,
    names: Sequence[str] | None = None,
    displaced: Mapping[Offsets, Rows] | None = None,
) -> Summaries:
    """Line up each parameter's rows by seed. `varied` holds rows by offset, or a mean derivative.

    With `lend_fiducial`, a parameter with no rows at offset 0 takes the fiducial rows of its seeds.
    `names` are those of the points, for errors. `displaced` holds the rows of any other
    cosmologies, whose seeds need not match.
    """
    fiducial = _sorted(fiducial)
    _check_no_identifier(fiducial, names)
    variations, seeds, derivatives, parameters = {}, {}, {}, {}
    for name, given in varied.items():
        if isinstance(given, np.ndarray):
            derivatives[name], parameters[name] = given, Parameter()
            continue
        rows = {offset: _sorted(given[offset]) for offset in sorted(given)}
        seeds[name] = _common_seeds(name, rows)
        _check_offsets(name, rows)
        if 0.0 not in rows and lend_fiducial:
            rows |= _fiducial_rows(fiducial, seeds[name])
        if 0.0 not in rows and not min(rows) < 0 < max(rows):
            raise InputError(
                f"{name} is varied on one side only, so it needs the fiducial values of the same "
                f"seeds ({_some(seeds[name])}): give them at offset 0"
            )
        variations[name] = {offset: rows[offset].values for offset in sorted(rows)}
        parameters[name] = Parameter(step=_middle_step(rows))
    elsewhere = [
        Displaced(dict(at), *_sorted(rows)) for at, rows in sorted((displaced or {}).items())
    ]
    for runs in elsewhere:
        parameters |= {name: Parameter() for name in runs.offsets if name not in parameters}
    return Summaries(
        displaced=tuple(elsewhere),
        fiducial=fiducial.values,
        variations=variations,
        parameters=parameters,
        fiducial_seeds=fiducial.seeds,
        variation_seeds=seeds,
        mean_derivatives=derivatives,
        coordinates=coordinates,
        x_axis=Axis("point") if coordinates is None else Axis("coordinate", _is_wide(coordinates)),
        y_axis=Axis("statistic", _is_wide(fiducial.values.mean(axis=0))),
    )


def match_runs(
    cosmologies: Mapping[Offsets, Rows],
    fiducial_values: Mapping[str, float],
    coordinates: Floats | None,
    names: Sequence[str] | None = None,
) -> Summaries:
    """The summaries of runs at any parameter values. Those at the fiducial give the covariance.

    Args:
        cosmologies: The rows at each cosmology.
        fiducial_values: Of the parameters that the file has a column for.
        coordinates: Of the points, if they have any.
        names: Of the points, for errors.
    """
    displaced = dict(cosmologies)
    fiducial = displaced.pop((), None)
    if fiducial is None:
        busiest = dict(max(cosmologies, key=lambda offsets: len(cosmologies[offsets].seeds)))
        most = {name: value + busiest.get(name, 0) for name, value in fiducial_values.items()}
        raise InputError(
            f"no run is at the fiducial values ({_values(fiducial_values)}), so there is no "
            f"covariance; the most runs are at {_values(most)}"
        )
    points = names or [f"point {index}" for index in range(fiducial.values.shape[1])]
    check_no_parameter(points, [rows.values for rows in (fiducial, *displaced.values())])
    summaries = match_seeds(fiducial, {}, coordinates, names=names, displaced=displaced)
    unvaried = [name for name in fiducial_values if name not in summaries.parameters]
    return replace(summaries, provenance={"unvaried": unvaried})


def _values(values: Mapping[str, float]) -> str:
    return ", ".join(f"{name} = {value:.8g}" for name, value in values.items())


def _sorted(rows: Rows) -> Rows:
    """By seed, with 9 before 10, so that no result depends on the order of the file's rows."""
    order = sorted(range(len(rows.seeds)), key=lambda k: (len(rows.seeds[k]), rows.seeds[k]))
    return Rows(tuple(rows.seeds[k] for k in order), _take(rows.values, order))


def _take(values: Floats, rows: list[int]) -> Floats:
    """Those rows, without a copy if they are the first ones in order."""
    return values[: len(rows)] if rows == list(range(len(rows))) else values[rows]


def _check_no_identifier(fiducial: Rows, names: Sequence[str] | None) -> None:
    """Refuse a column of whole numbers that numbers the simulations, whatever it is called.

    Measured counts scatter. They don't rise with the seed, nor fill a range with no repeat.
    """
    one_each = list({seed: row for row, seed in enumerate(fiducial.seeds)}.values())
    if len(one_each) < _SEEDS_TO_TELL:
        return
    some = fiducial.values[one_each[:_SEEDS_TO_TELL]]
    for column in np.flatnonzero((some == np.rint(some)).all(axis=0)).tolist():
        values = fiducial.values[one_each, column]
        moves, gaps = np.diff(values), np.diff(np.sort(values))
        dense = gaps.min() > 0 and np.mean(gaps == gaps.min()) > 0.9
        if dense or (moves > 0).all() or (moves < 0).all():
            which = repr(names[column]) if names else f"{column} (counting from 0)"
            raise InputError(
                f"the column {which} numbers the simulations, and is no point: remove it"
            )


def _common_seeds(name: str, rows: Mapping[float, Rows]) -> Sequence[str]:
    counts = {offset: Counter(found.seeds) for offset, found in rows.items()}
    fullest = max(counts, key=lambda offset: counts[offset].total())
    for offset, count in counts.items():
        missing = counts[fullest] - count
        if missing:
            raise InputError(
                f"{name} is not seed-matched: offset {offset:g} lacks rows that offset "
                f"{fullest:g} has, for seed {_some(missing)}"
            )
    return rows[fullest].seeds


def _check_offsets(name: str, rows: Mapping[float, Rows]) -> None:
    offsets = [offset for offset in rows if offset]
    if not offsets:
        raise InputError(f"{name} has no offset but 0")
    # No design puts all its steps this close together on one side; values round a fiducial do.
    if len(offsets) > 1 and np.ptp(offsets) < 0.45 * np.abs(offsets).min():
        raise InputError(
            f"the offsets of {name} ({', '.join(f'{offset:g}' for offset in offsets)}) look like "
            "the parameter's values: subtract its fiducial value from them"
        )


def _fiducial_rows(fiducial: Rows, seeds: Sequence[str]) -> dict[float, Rows]:
    wanted = set(seeds)
    rows = [k for k, seed in enumerate(fiducial.seeds) if seed in wanted]
    if [fiducial.seeds[k] for k in rows] != list(seeds):
        return {}
    return {0.0: Rows(seeds, _take(fiducial.values, rows))}


def _middle_step(offsets: Iterable[float]) -> float:
    """Δ among ±Δ/2, ±Δ, ±2Δ, or among ±Δ, ±2Δ. Offsets on both sides come first."""
    found = set(offsets) - {0.0}
    paired = {up for up in found for down in found if up > 0 and isclose(up, -down, rel_tol=1e-3)}
    return median_low(paired or {abs(offset) for offset in found})


def _is_wide(values: Floats) -> bool:
    """Whether values are better drawn on a logarithmic axis."""
    return bool(values.min() > 0 and values.max() > 4 * np.median(values))


def _some(seeds: Iterable[str], most: int = 5) -> str:
    distinct = list(dict.fromkeys(seeds))
    more = f" and {len(distinct) - most} more" if len(distinct) > most else ""
    return ", ".join(distinct[:most]) + more

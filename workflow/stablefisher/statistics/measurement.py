"""What is measured of one box, and its file: a statistic of each random sub-sample of the tracers
(the paper's section 2.3), and of a fiducial box in every tiling, which gives more covariance.

A *tiling* is one whole set of n³ sub-boxes. With s shifts a side there are s³ tilings, whose
origins lie a share 1/s of a sub-box apart, in C order. The first is the aligned one.

Shifted sub-boxes are further realizations. The way in which a statistic follows the density of
the sub-boxes gives the super-sample covariance, and a whole box is halved for that alone.
"""

import hashlib
import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stablefisher.arrays import Bools, Floats
from stablefisher.catalogs.catalog import Catalog, subbox_index, wrap
from stablefisher.catalogs.ranking import row_hashes
from stablefisher.errors import InputError
from stablefisher.statistics.statistic import Statistic
from stablefisher.storage import create_hdf5, open_hdf5

FULL = 0  # the draw that holds every tracer; the random ones count from 1
ROBUSTNESS_SUBSAMPLES = (5, 10, 20, 30)  # the paper's Appendix B

HALVES = 2  # the sub-boxes a side of a box that is otherwise measured whole
# By the most sub-boxes in all fiducial boxes, the shifts a side that are worth their cost. Two
# shifts give about 2.4 times the realizations, and three 2.9 times.
_SHIFTS = {120: 3, 250: 2}
# Fiducial boxes beyond this many are neither shifted nor halved.
ENOUGH_BOXES = 100

# (subboxes³, points) of a statistic, in that many sub-boxes a side of the tracers.
Measure = Callable[[Statistic, Catalog, int], Floats]

# Haloes follow the matter most closely if each weighs its mass plus a few times the lightest
# (Hamaus et al. 2010, arXiv:1004.5377). This is that constant, in units of the median mass.
_LIGHT_HALOES = 1.5


def draw_members(
    positions: Floats,
    draws: Sequence[int],
    fraction: float,
    seed: int,
    simulation: str = "",
    by_position: bool = False,
) -> Bools:
    """Which of the (n, 3) tracers are in each draw: (draws, n), with floor(fraction · n) in each.

    A draw depends on the seed, the simulation's name and the draw's index alone: not on the order
    of the rows, nor on which other draws are asked for. With `by_position`, a tracer's lot follows
    from its position, so that two samples of one box draw the tracers that they share alike.
    """
    count = len(positions)
    # In floating point 0.7 × 90 is just under 63.
    size = math.floor(Fraction(str(fraction)) * count)
    members = np.ones((len(draws), count), dtype=bool)
    if set(draws) == {FULL}:
        return members
    if size < 1:
        raise InputError(f"a fraction {fraction:g} of {count} tracers is an empty sub-sample")

    order = np.arange(count) if by_position else np.lexsort(positions.T)
    for row, draw in zip(members, draws, strict=True):
        if draw != FULL:
            key = hashlib.sha256(f"{seed}/{draw}/{simulation}".encode()).digest()
            if by_position:
                lots = row_hashes(positions.T, np.uint64(int.from_bytes(key[:8])))
            else:  # numpy promises a bit generator's raw stream across releases, but not shuffles
                lots = np.random.PCG64(int.from_bytes(key)).random_raw(count)
            row[order[np.argpartition(lots, size - 1)[size:]]] = False
    return members


class Tiled(NamedTuple):
    """One box's sub-boxes, tiling by tiling."""

    values: Floats  # (tilings, subboxes³, points)
    densities: Floats  # (tilings, subboxes³)
    shot_noise: float  # the variance that those would have if the tracers were not clustered


def shifts_needed(subboxes: int, fiducial_boxes: int) -> int:
    """The shifts a side that suit so many boxes.

    >>> [shifts_needed(3, boxes) for boxes in (1, 4, 9, 10)], shifts_needed(1, 20)
    ([3, 3, 2, 1], 1)
    """
    rows = fiducial_boxes * subboxes**3
    worthwhile = [shifts for most, shifts in _SHIFTS.items() if rows <= most and subboxes > 1]
    return max(worthwhile, default=1)


def in_tilings(
    statistic: Statistic, tracers: Catalog, measure: Measure, aligned: Floats, shifts: int
) -> Tiled:
    """In every tiling, given the values (subboxes³, points) in the `aligned` one."""
    subboxes = round(np.cbrt(len(aligned)))
    values: list[Floats] = []
    densities = []
    for moved in translated(tracers, subboxes, shifts):
        values.append(measure(statistic, moved, subboxes) if values else aligned)
        densities.append(overdensities(moved, subboxes))
    return Tiled(np.array(values), np.array(densities), shot_noise(tracers, subboxes))


def in_halves(statistic: Statistic, tracers: Catalog, measure: Measure) -> Tiled | None:
    """In the halves of a whole box, or None if it can't be measured there.

    Points that need the whole box, such as the lowest wavenumbers, are 0.
    """
    narrower = statistic.for_cube(tracers.box_size / HALVES)
    try:
        values = measure(narrower, tracers, HALVES)
    except InputError:
        return None
    names, kept = statistic.point_names(), narrower.point_names()
    if names and kept:
        measured, values = values, np.zeros((len(values), len(names)))
        values[:, np.isin(names, kept)] = measured
    return Tiled(values[None], overdensities(tracers, HALVES)[None], shot_noise(tracers, HALVES))


def translated(tracers: Catalog, subboxes: int, shifts: int) -> Iterator[Catalog]:
    """The tracers, moved so that the aligned sub-boxes hold those of each tiling in turn."""
    stride = tracers.box_size / (subboxes * shifts)
    for origin in np.ndindex(shifts, shifts, shifts):
        positions = wrap(tracers.positions - stride * np.array(origin), tracers.box_size)
        yield replace(tracers, positions=positions)


def overdensities(tracers: Catalog, subboxes: int) -> Floats:
    """(subboxes³,) the tracers' overdensity in each sub-box, weighted to follow the matter's."""
    home = subbox_index(tracers.positions, tracers.box_size, subboxes)
    sums = np.bincount(home, _weights(tracers), minlength=subboxes**3)
    return np.asarray(sums / sums.mean() - 1)


def shot_noise(tracers: Catalog, subboxes: int) -> float:
    """(n³ − 1)·Σw²/(Σw)², the variance of those overdensities for tracers at random places."""
    weights = _weights(tracers)
    return float((subboxes**3 - 1) * ((weights / weights.sum()) ** 2).sum())


def _weights(tracers: Catalog) -> Floats:
    if not tracers.mass_column:
        return np.ones(len(tracers))
    return np.asarray(tracers.masses + _LIGHT_HALOES * np.median(tracers.masses))


def write_measurement(
    path: str | Path,
    draws: Sequence[int],
    values: Floats,
    coordinates: Floats | None,
    provenance: Mapping[str, Any],
    tiled: Tiled | None = None,
) -> None:
    """Store the (draws, sub-boxes, points) `values`, with the full sample's and the draws' mean."""
    random = np.array(draws) != FULL
    with create_hdf5(path, "measurement") as file:
        file.attrs["provenance"] = json.dumps(provenance)
        file["draws"], file["values"] = draws, values
        if coordinates is not None:
            file["coordinates"] = coordinates
        if not random.all():
            file["full"] = values[draws.index(FULL)]
        if random.any():
            file["subsampled"] = values[random].mean(axis=0)
        if tiled:
            file["tiled/values"], file["tiled/densities"], file["tiled/shot_noise"] = tiled


def read_tiled(path: str | Path) -> Tiled | None:
    """The statistic in every tiling of a fiducial box, if the file has that."""
    with open_hdf5(path, "measurement") as file:
        if "tiled" not in file:
            return None
        shot_noise = file["tiled/shot_noise"][()] if "tiled/shot_noise" in file else np.inf
        return Tiled(file["tiled/values"][:], file["tiled/densities"][:], float(shot_noise))


def read_draws(path: str | Path) -> dict[int, Floats]:
    """Each draw's (sub-boxes, points) values."""
    with open_hdf5(path, "measurement") as file:
        return dict(zip(file["draws"][:].tolist(), file["values"][:], strict=True))


def read_provenance(path: str | Path) -> dict[str, Any]:
    """What a measurement, or a stored tracer sample, was made from."""
    with open_hdf5(path) as file:
        return dict(json.loads(file.attrs["provenance"]))


def mean_of_first(draws: Mapping[int, Floats], count: int) -> Floats:
    """The mean of the first `count` random draws; for 0, the full sample."""
    return np.mean([draws[draw] for draw in range(1, count + 1) or [FULL]], axis=0)

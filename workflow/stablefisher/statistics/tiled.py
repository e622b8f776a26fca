"""A statistic of a fiducial box in every tiling, which gives more of its covariance.

A *tiling* is one whole set of n³ sub-boxes. With s shifts a side there are s³ tilings, whose
origins lie a share 1/s of a sub-box apart, in C order. The first is the aligned one.

Shifted sub-boxes are further realizations. The way in which a statistic follows the density of
the sub-boxes gives the super-sample covariance, and a whole box is halved for that alone.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.catalogs.catalog import Catalog, subbox_index, wrap
from stablefisher.errors import InputError
from stablefisher.statistics.statistic import Statistic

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

"""A periodic box cut into sub-boxes at several origins, and the mean density of each sub-box.

A *tiling* is one whole set of n³ sub-boxes. With s shifts a side there are s³ tilings, whose
origins lie a share 1/s of a sub-box apart, in C order. The first is the aligned one.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.catalogs.catalog import Catalog
from stablefisher.catalogs.geometry import subbox_index, wrap

# Haloes follow the matter most closely if each weighs its mass plus a few times the lightest
# (Hamaus et al. 2010, arXiv:1004.5377). This is that constant, in units of the median mass.
_LIGHT_HALOES = 1.5


def translated(tracers: Catalog, subboxes: int, shifts: int) -> Iterator[Catalog]:
    """The tracers, moved so that the aligned sub-boxes hold those of each tiling in turn."""
    stride = tracers.box_size / (subboxes * shifts)
    for origin in np.ndindex(shifts, shifts, shifts):
        positions = wrap(tracers.positions - stride * np.array(origin), tracers.box_size)
        yield replace(tracers, positions=positions)


def overdensities(tracers: Catalog, subboxes: int) -> Floats:
    """(subboxes³,) the tracers' overdensity in each sub-box, weighted to follow the matter's."""
    weights = np.ones(len(tracers))
    if tracers.mass_column:
        weights = tracers.masses + _LIGHT_HALOES * np.median(tracers.masses)
    home = subbox_index(tracers.positions, tracers.box_size, subboxes)
    sums = np.bincount(home, weights, minlength=subboxes**3)
    return np.asarray(sums / sums.mean() - 1)

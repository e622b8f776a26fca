"""Turning a box so that its line of sight is the z axis, and turning its sub-boxes back.

Every statistic, a user's too, can then be measured along x and y as it is along z.
"""

from dataclasses import replace

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.catalogs.catalog import Catalog

# The old axes that become x, y and z. The order is cyclic, which keeps the box right-handed.
_AXES = {"x": "yzx", "y": "zxy"}
_VECTORS = ("v", "j")  # the columns of velocities and angular momenta


def turned(tracers: Catalog, sight: str) -> Catalog:
    """The tracers, with the axis `sight` as their z axis."""
    names = {
        vector + old: vector + new
        for vector in _VECTORS
        for old, new in zip(_AXES[sight], "xyz", strict=True)
    }
    return replace(
        tracers,
        positions=np.ascontiguousarray(tracers.positions[:, _order(sight)]),
        columns={names.get(name, name): values for name, values in tracers.columns.items()},
        line_of_sight="z",
    )


def turned_back(values: Floats, sight: str, subboxes: int) -> Floats:
    """The (draws, subboxes³, points) values of a turned box, in the box's own order."""
    grid = values.reshape(len(values), subboxes, subboxes, subboxes, -1)
    return np.moveaxis(grid, [1, 2, 3], [1 + k for k in _order(sight)]).reshape(values.shape)


def _order(sight: str) -> list[int]:
    return ["xyz".index(axis) for axis in _AXES[sight]]

"""Haloes in a periodic box, with the same names and units whatever file they came from, and the
geometry of that box: its sub-boxes and its lines of sight."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.errors import InputError

# The old axes that become x, y and z. The order is cyclic, which keeps the box right-handed.
_AXES = {"x": [1, 2, 0], "y": [2, 0, 1]}
_VECTORS = ("v", "j")  # the columns of velocities and angular momenta


@dataclass(frozen=True)
class Catalog:
    """Haloes, or other tracers, in a periodic box.

    Lengths are in comoving Mpc/h, masses in Msun/h, and velocities are peculiar, in km/s. Index a
    catalogue by a column's name to get that column. What its file does not say is None.

    Examples:
        >>> haloes = Catalog(np.zeros((2, 3)), 100.0, {"m200b": np.array([1e13, 4e14])})
        >>> len(haloes.take(haloes["M200b"] > 1e14))
        1
    """

    positions: Floats
    """(n, 3), in Mpc/h, from 0 up to `box_size`."""
    box_size: float
    """The side of the box, in Mpc/h."""
    columns: dict[str, NDArray[Any]] = field(default_factory=dict)
    """The other columns, each (n,), by names in lower case such as `id`, `pid`, `m200b`, `mfof`,
    `vpeak`, `t_over_u` and `vx`."""
    source: str = "catalogue"
    """Where the catalogue came from, for error messages."""
    omega_m: float | None = None
    """The matter density Ωm of the simulation."""
    h: float | None = None
    """The Hubble constant of the simulation, in units of 100 km/s/Mpc."""
    redshift: float | None = None
    """The redshift of the snapshot."""
    particle_mass: float | None = None
    """The mass of one particle, in Msun/h."""
    checksum: str | None = None
    """In a tracer sample, a checksum of the whole catalogue that it was selected from."""
    selected_from: int | None = None
    """In a tracer sample, the number of haloes in the catalogue that it was selected from."""
    mass_column: str | None = None
    """In a tracer sample, the name of the column that `masses` gives."""
    line_of_sight: str | None = None
    """In a tracer sample in redshift space, the axis along which velocities have moved the
    tracers: `x`, `y` or `z`."""

    @property
    def masses(self) -> Floats:
        """(n,), the mass of each tracer of a sample, in Msun/h."""
        if self.mass_column is None:
            raise InputError("the tracers have no masses: name a mass column")
        return self[self.mass_column].astype(np.float64)

    def unit(self, units: str) -> float:
        """What lengths and masses are divided by to put them in `units`, such as Mpc or Msun/h."""
        if units.endswith("/h"):
            return 1.0
        if self.h is None:
            raise InputError(f"{units} needs h, which neither the file nor the settings give")
        return self.h

    def __len__(self) -> int:
        return len(self.positions)

    def __contains__(self, name: str) -> bool:
        return name.lower() in self.columns

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self:
            raise InputError(
                f"{self.source}: no column {name!r}; the columns are "
                + ", ".join([*self.columns] or ["only the positions"])
            )
        return self.columns[name.lower()]

    def take(self, rows: Ints | Bools) -> "Catalog":
        """The catalogue of only those rows, which are given as indices or as a mask."""
        columns = {name: values[rows] for name, values in self.columns.items()}
        return replace(self, positions=self.positions[rows], columns=columns)


def checked_positions(positions: ArrayLike, box_size: float) -> Floats:
    """The (n, 3) positions as floats, or an `InputError` if they or the box make no sense."""
    if not 1e-90 < float(box_size) < 1e90:
        raise InputError(f"the box size must be a positive, finite length, not {box_size}")
    try:
        positions = np.asarray(positions, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"positions must be an (n, 3) array of numbers ({error})") from error
    if positions.ndim != 2 or positions.shape[1] != 3 or len(positions) == 0:
        raise InputError(f"positions must have shape (n, 3) with n ≥ 1, not {positions.shape}")
    if not np.isfinite(positions).all():
        rows = np.flatnonzero(~np.isfinite(positions).all(axis=1))
        raise InputError(f"{len(rows)} positions are NaN or infinite, the first in row {rows[0]}")
    return positions


def wrap(positions: Floats, box_size: float) -> Floats:
    """Positions folded into [0, L).

    >>> wrap(np.array([10.0, -1e-20, 12.5]), 10.0).tolist()
    [0.0, 0.0, 2.5]
    """
    wrapped = np.mod(positions, box_size)
    # A tiny negative number rounds to L itself.
    wrapped[wrapped >= box_size] = 0.0
    return wrapped


def subbox_index(positions: Floats, box_size: float, subboxes: int) -> Ints:
    """The sub-box of each of (n, 3) positions in [0, L), in C order of (ix, iy, iz).

    >>> subbox_index(np.array([[1.0, 1.0, 6.0], [6.0, 1.0, 1.0]]), 10.0, 2).tolist()
    [1, 4]
    """
    cell = np.minimum((positions * subboxes / box_size).astype(np.int64), subboxes - 1)
    return (cell[:, 0] * subboxes + cell[:, 1]) * subboxes + cell[:, 2]


def subbox_positions(positions: Floats, box_size: float, subboxes: int) -> list[Floats]:
    """The positions in each sub-box, from its own corner, in C order of (ix, iy, iz).

    >>> subbox_positions(np.array([[1.0, 1.0, 6.0], [6.0, 1.0, -8.0]]), 10.0, 2)[4].tolist()
    [[1.0, 1.0, 2.0]]
    """
    if positions.min() < 0 or positions.max() >= box_size:
        positions = wrap(positions, box_size)
    if subboxes == 1:
        return [positions]
    side = box_size / subboxes
    index = subbox_index(positions, box_size, subboxes)
    order = np.argsort(index, kind="stable")
    groups = np.split(positions[order], np.searchsorted(index[order], range(1, subboxes**3)))
    corners = side * np.array(list(np.ndindex(subboxes, subboxes, subboxes)))
    return [np.clip(group - corner, 0, side) for group, corner in zip(groups, corners, strict=True)]


def turned(tracers: Catalog, sight: str) -> Catalog:
    """The tracers, with the axis `sight` as their z axis.

    Every statistic, a user's too, can then be measured along x and y as it is along z.
    """
    names = {
        vector + "xyz"[old]: vector + new
        for vector in _VECTORS
        for old, new in zip(_AXES[sight], "xyz", strict=True)
    }
    return replace(
        tracers,
        positions=np.ascontiguousarray(tracers.positions[:, _AXES[sight]]),
        columns={names.get(name, name): values for name, values in tracers.columns.items()},
        line_of_sight="z",
    )


def turned_back(values: Floats, sight: str, subboxes: int) -> Floats:
    """The (draws, subboxes³, points) values of a turned box, in the box's own order."""
    grid = values.reshape(len(values), subboxes, subboxes, subboxes, -1)
    return np.moveaxis(grid, [1, 2, 3], [1 + k for k in _AXES[sight]]).reshape(values.shape)

"""Haloes in a periodic box, with the same names and units whatever file they came from."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.errors import InputError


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

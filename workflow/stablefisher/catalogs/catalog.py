"""Haloes in a periodic box, with the same names and units whatever file they came from."""

from dataclasses import dataclass, field, replace
from typing import Any

from numpy.typing import NDArray

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.errors import InputError


@dataclass(frozen=True)
class Catalog:
    """Rows of haloes. Lengths are comoving Mpc/h, masses Msun/h, velocities peculiar km/s.

    Column names are lower case: `id`, `pid`, `m200b`, `mvir`, `mfof`, `vmax`, `vpeak`, `t_over_u`,
    `vx`, `vy`, `vz`, and so on. What the file doesn't say is None.
    """

    positions: Floats  # (n, 3), in [0, box_size)
    box_size: float
    columns: dict[str, NDArray[Any]] = field(default_factory=dict)
    source: str = "catalogue"
    omega_m: float | None = None
    h: float | None = None
    redshift: float | None = None
    particle_mass: float | None = None
    checksum: str | None = None  # of the whole catalogue that tracers were selected from
    selected_from: int | None = None  # the number of haloes in that catalogue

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
        """The catalogue of those rows."""
        columns = {name: values[rows] for name, values in self.columns.items()}
        return replace(self, positions=self.positions[rows], columns=columns)

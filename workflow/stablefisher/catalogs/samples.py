"""The config's description of a tracer sample: cuts on haloes, or an HOD."""

import math
from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from stablefisher.catalogs.catalog import Catalog
from stablefisher.settings import Settings

# Masses are whole numbers of particles, printed in a few digits. Without this slack, rounding
# would keep the haloes of exactly 40 particles in one variation and drop them in the next.
MASS_ROUNDING = 2e-3


class HODSettings(Settings):
    """The five-parameter halo occupation distribution of Zheng, Coil and Zehavi (2007).

    A halo of mass M has a central galaxy with probability
    N_cen = [1 + erf((log M − log_m_min)/sigma_log_m)]/2, and a Poisson number of satellites with
    mean N_cen ((M − M0)/M1)^alpha. Logarithms are to base 10, and masses are in Msun/h.
    """

    log_m_min: float = Field(ge=6, le=17)
    """log₁₀ of the halo mass, in Msun/h, at which half of the haloes have a central galaxy."""

    sigma_log_m: float = Field(gt=0, le=2)
    """The width, in log₁₀ of halo mass, over which the share of haloes with a central galaxy
    rises from 0 to 1. It divides the argument of the error function, with no factor of √2."""

    log_m0: float = Field(ge=0, le=17)
    """log₁₀ of the halo mass M0, in Msun/h, below which a halo has no satellite galaxies."""

    log_m1: float = Field(ge=6, le=20)
    """log₁₀ of the mass M1, in Msun/h, that sets the number of satellite galaxies: a halo of
    mass M0 + M1 has one on average, if it is sure to have a central galaxy."""

    alpha: float = Field(gt=0, le=3)
    """The power of (M − M0)/M1 that gives the mean number of satellite galaxies in a halo."""

    concentration: float = Field(default=7.0, ge=1, le=100)
    """The concentration of the NFW profile that satellite galaxies follow: a halo's radius over
    its scale radius. It is the same for every halo."""

    overdensity: float = Field(default=200.0, ge=50, le=10_000)
    """The mean density inside a halo's radius, in units of the mean matter density. It turns a
    halo's mass into the radius that bounds its satellites, and so sets their velocities too."""


class TracerSettings(Settings):
    """One tracer sample: the haloes that pass its cuts, or the galaxies of an HOD."""

    density: float | None = Field(default=None, gt=0)
    """The number density of the sample, in `density_units`. The sample is that many of the
    highest-ranked haloes. Without `density`, `count`, `min_mass` or `hod`, it is every halo that
    passes the cuts."""

    density_units: Literal["Mpc^-3", "(h/Mpc)^3"] = "Mpc^-3"
    """The unit of `density`. In the first, the number of tracers in a box changes with h."""

    count: PositiveInt | None = None
    """The number of the highest-ranked haloes to take from each box, in place of a `density`. They
    are the heaviest if `rank_by` is a mass."""

    rank_by: str = "vpeak"
    """The column by which haloes are ranked, highest first, to reach the `density` or `count`.
    With the built-in simulator, the default is `mfof`."""

    scatter: float | None = Field(default=None, gt=0, le=1)
    """The log-normal scatter, in dex, that is added to `rank_by` before the haloes are ranked, as
    in abundance matching. It needs a `density` or `count`."""

    min_mass: float | None = Field(default=None, gt=0)
    """The mass in Msun/h above which haloes are in the sample, in place of a `density`. Masses that
    are whole particles are spread over ±½ particle, so that the cut moves smoothly."""

    hod: HODSettings | None = None
    """The halo occupation distribution whose galaxies are the sample, in place of a `density`."""

    mass: str | None = "m200b"
    """The column that holds the haloes' masses, for the cuts, the HOD and the mass function. Set it
    to `null` if the catalogue has none. With the built-in simulator, the default is `mfof`."""

    min_particles: NonNegativeInt = 40
    """A halo that is lighter than this many particles is unresolved, and is left out. A value of 0
    turns the cut off. With the built-in simulator, the default is its own `min_particles`."""

    relaxed: tuple[float, float] | None = (0.5, 1.5)
    """The range of the virial ratio 2T/|U| in which haloes are kept, ends included. Set it to
    `null` to keep unrelaxed haloes too, which is the default with an `hod` or the built-in
    simulator."""

    hosts_only: bool = True
    """Whether to leave out subhaloes, and keep only the hosts, as the column `pid` or a flag such
    as `is_host` marks them."""

    max_unresolved: float = Field(default=0.01, ge=0, le=1)
    """The largest share of the haloes that a `density` would take, before the particle cut, that
    may be unresolved. A sample with more is incomplete, and is refused."""

    redshift: float | None = Field(default=None, ge=0)
    """The redshift of the snapshot that the sample is taken from. The default is the config's
    `redshift`."""

    redshift_space: Literal["x", "y", "z", "xyz"] | None = None
    """The line of sight along which velocities displace the tracers. With `xyz`, derivatives are
    averaged over all three, and the covariance is that of z alone. The default is real space."""

    keep: tuple[str, ...] = ()
    """The names of further columns to keep with the tracers, for your own statistics to use."""

    @property
    def is_drawn(self) -> bool:
        """Whether chance decides which tracers a box has."""
        return bool(self.scatter or self.hod)

    @property
    def is_ranked(self) -> bool:
        """Whether the sample is a number of the highest-ranked haloes."""
        return bool(self.density or self.count)

    @property
    def needs_h(self) -> bool:
        """Whether that number changes with h."""
        return bool(self.density) and self.density_units == "Mpc^-3"

    def size(self, box_size: float, h: float) -> int | None:
        """That number, in a box of that side in Mpc/h. It is None for a sample that isn't ranked.

        >>> TracerSettings(density=2e-4).size(200, 0.6736)
        5234
        >>> TracerSettings(density=2e-4, density_units="(h/Mpc)^3").size(200, 0.6736)
        1600
        """
        if not self.density:
            return self.count
        return tracer_count(self.density, box_size, h if self.needs_h else 1)

    @property
    def ordered_by(self) -> str | None:
        """The column that puts the tracers in order, highest first."""
        return self.rank_by if self.is_ranked else self.mass

    @property
    def kept(self) -> list[str]:
        """The columns that the tracers have."""
        names = [self.ordered_by, self.mass, *map(str.lower, self.keep)]
        return list(dict.fromkeys(filter(None, names)))

    @property
    def velocities(self) -> list[str]:
        """The columns of velocity that selecting the tracers needs."""
        every = ["vx", "vy", "vz"]
        names = [
            name for name in every if name in self.kept or name[1] in (self.redshift_space or "")
        ]
        return every if names and self.hod else names

    @property
    def columns(self) -> dict[str, str]:
        """The columns that a catalogue must have, each with what it is needed for."""
        purposes = dict.fromkeys(
            self.velocities, "for redshift space; `redshift_space: null` turns it off"
        )
        purposes |= dict.fromkeys(self.kept, "to keep with the tracers; remove it from `keep`")
        if self.mass:
            purposes[self.mass] = (
                "for the particle cut and mass function; set `mass` to another, or turn the cut "
                "off with `min_particles: 0`"
            )
        if self.is_ranked and self.rank_by:
            purposes[self.rank_by] = "to rank the haloes by; set `rank_by` to another"
        if self.hosts_only:
            purposes["pid"] = "to tell hosts from subhaloes; `hosts_only: false` keeps both"
        if self.relaxed:
            purposes["t_over_u"] = "(T/|U|) for the relaxation cut; `relaxed: null` turns it off"
        return purposes

    @property
    def amount(self) -> str:
        """The density or the count, in words."""
        if not self.density:
            return f"a count of {self.count:,}"
        return f"a density of {self.density:g} {'Mpc⁻³' if self.needs_h else '(h/Mpc)³'}"

    @property
    def description(self) -> str:
        """The sample in a few words, for the report."""
        which = "every halo"
        if self.is_ranked:
            which = f"{self.amount} by {self.rank_by}"
            if self.scatter:
                which += f" with {self.scatter:g} dex of scatter"
        elif self.min_mass:
            which = f"haloes with {self.mass} above {self.min_mass:g} Msun/h"
        elif self.hod:
            values = ", ".join(f"{key} = {value:g}" for key, value in self.hod)
            which = f"galaxies of the HOD with {values}"
        if self.redshift_space == "xyz":
            return f"{which}, in redshift space, with derivatives averaged over x, y and z"
        space = f"redshift space along {self.redshift_space}"
        return f"{which}, in {space if self.redshift_space else 'real space'}"

    def describe(self, tracers: Catalog) -> Catalog:
        """This sample's tracers, with what statistics need to know of how they were selected."""
        mass = self.mass if self.mass and self.mass in tracers else None
        return replace(tracers, mass_column=mass, line_of_sight=self.redshift_space)

    @field_validator("rank_by", "mass")
    @classmethod
    def _lower_case(cls, name: str | None) -> str | None:
        return name and name.lower()

    @model_validator(mode="before")
    @classmethod
    def _galaxies_in_every_host(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("hod"):
            return {"relaxed": None} | given
        return given

    @model_validator(mode="after")
    def _consistent_cuts(self) -> Self:
        if self.relaxed is not None and self.relaxed[0] >= self.relaxed[1]:
            raise ValueError("relaxed must be [lowest, highest]")
        if self.mass is None and self.min_particles:
            raise ValueError("the particle cut needs a mass column: set mass, or min_particles: 0")
        kinds = [key for key in ("density", "count", "min_mass", "hod") if getattr(self, key)]
        if len(kinds) > 1:
            raise ValueError(f"give {kinds[0]} or {kinds[1]}, not both")
        if self.mass is None and (self.min_mass or self.hod):
            raise ValueError(f"{kinds[0]} needs a mass column: set mass")
        if self.scatter and not self.is_ranked:
            raise ValueError("scatter is in the ranking of haloes, and so needs a density or count")
        return self


def tracer_count(density: float, box_size: float, h: float) -> int:
    """N = floor(n (L/h)³), with n in Mpc⁻³ and L in Mpc/h."""
    # Rounding must not turn a whole number into the one below.
    return math.floor(density * (box_size / h) ** 3 * (1 + 1e-12))


def density_of(count: int, box_size: float, h: float) -> float:
    """The density in Mpc⁻³, in few digits, at which a sample has exactly `count` tracers.

    >>> density_of(5234, 200, 0.6736)
    0.0002
    """
    exact = (count + 0.5) / (box_size / h) ** 3
    rounded = (float(f"{exact:.{digits}g}") for digits in range(3, 18))
    return next(density for density in rounded if tracer_count(density, box_size, h) == count)

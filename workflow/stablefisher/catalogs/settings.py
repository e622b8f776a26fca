"""How a catalogue is read, and which of its haloes are the tracers."""

from dataclasses import replace
from typing import Literal, Self

from pydantic import Field, NonNegativeInt, field_validator, model_validator

from stablefisher.catalogs.catalog import Catalog
from stablefisher.catalogs.formats.listing import FormatName
from stablefisher.catalogs.units import parse_unit
from stablefisher.settings import Settings


class ReadSettings(Settings):
    """What a catalogue's file doesn't say about itself."""

    format: FormatName | None = None
    """The file format. By default it is told from the file."""

    columns: dict[str, str | NonNegativeInt] = Field(default_factory=dict)
    """Our name for a column, then the file's name for it or its number from 0, as in
    `{m200b: Mass, x: 0}`. `position` and `velocity` name a column of 3-vectors. `is_host` or
    `is_subhalo` names a flag of 0 and 1, to take the place of `pid`."""

    units: dict[str, str] = Field(default_factory=dict)
    """The units that the file's columns are in, by our name for a column or for all of a kind
    (`position`, `velocity`, `mass`), as in `{position: kpc/h, mass: 1e10 Msun/h}`. By default
    they are those that the file states, or else Mpc/h, km/s and Msun/h."""

    objects: Literal["groups", "subhaloes"] = "groups"
    """Which table of a Gadget-4 or AREPO catalogue to read."""

    @field_validator("units")
    @classmethod
    def _known_units(cls, units: dict[str, str]) -> dict[str, str]:
        for text in units.values():
            parse_unit(text)
        return {name.lower(): text for name, text in units.items()}


class TracerSettings(Settings):
    """One tracer sample: the highest-ranked haloes among those that pass the cuts."""

    density: float | None = Field(default=None, gt=0)
    """Number density in Mpc⁻³ (no h). `null` takes every halo that passes the cuts."""

    rank_by: str = "vpeak"
    """The column whose highest values make the sample. Not used when `density` is `null`."""

    mass: str | None = "m200b"
    """The column of the particle cut and of the mass function. `null` if the file has none."""

    min_particles: NonNegativeInt = 40
    """A halo lighter than this many particles is unresolved, and left out. 0 turns the cut off."""

    relaxed: tuple[float, float] | None = (0.5, 1.5)
    """The range of 2T/|U| to keep, ends included. `null` turns the cut off."""

    hosts_only: bool = True
    """Leave out subhaloes: keep the hosts, as `pid` or a flag such as `is_host` marks them."""

    max_unresolved: float = Field(default=0.01, ge=0, le=1)
    """The largest share of the top-ranked haloes, before the particle cut, that may be
    unresolved. A sample with more is incomplete, and is refused."""

    redshift_space: Literal["x", "y", "z"] | None = None
    """The line of sight along which velocities displace the tracers. `null` is real space."""

    keep: tuple[str, ...] = ()
    """More columns to keep with the tracers, for your own statistics."""

    def describe(self, tracers: Catalog) -> Catalog:
        """This sample's tracers, with what statistics need to know of how they were selected."""
        mass = self.mass if self.mass and self.mass in tracers else None
        return replace(tracers, mass_column=mass, line_of_sight=self.redshift_space)

    @field_validator("rank_by", "mass")
    @classmethod
    def _lower_case(cls, name: str | None) -> str | None:
        return name and name.lower()

    @model_validator(mode="after")
    def _consistent_cuts(self) -> Self:
        if self.relaxed is not None and self.relaxed[0] >= self.relaxed[1]:
            raise ValueError("relaxed must be [lowest, highest]")
        if self.mass is None and self.min_particles:
            raise ValueError("the particle cut needs a mass column: set mass, or min_particles: 0")
        return self

"""The halo mass function (the paper's equation 4.1)."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import AfterValidator, PositiveFloat, model_validator

from stablefisher.arrays import Bools, Floats
from stablefisher.catalogs.catalog import Catalog, subbox_index
from stablefisher.catalogs.samples import TracerSettings
from stablefisher.catalogs.whole_particles import mass_ranges
from stablefisher.errors import InputError
from stablefisher.settings import ascending
from stablefisher.statistics.statistic import MAX_POINTS, Box, Columns, Record, Statistic
from stablefisher.text.labels import Axis


class MassFunction(Statistic):
    """The halo mass function of the tracer sample, dn/dlog₁₀M."""

    version: ClassVar[int] = 2
    diagonal: ClassVar[bool] = True

    kind: Literal["hmf"] = "hmf"
    """Which statistic this is. It is needed only if you give the statistic another name."""

    log_mass: Annotated[tuple[float, float], AfterValidator(ascending)] = (5.0, 17.0)
    """The lowest and highest log₁₀M of the bins. Forecasts use those bins that hold a tracer and
    lie wholly above the lightest tracer of every box."""

    bin_width: PositiveFloat = 0.1
    """The width of a bin in log₁₀M. The first bin starts at the lower limit of `log_mass`."""

    units: Literal["Msun", "Msun/h"] = "Msun"
    """The unit of mass. With `Msun`, volumes are in Mpc³, by each simulation's own h. With
    `Msun/h` they are in (Mpc/h)³."""

    plain_counts: bool = False
    """Whether to count each halo in the bin of its stated mass, as the paper does. By default,
    masses that are whole particles are spread over ±½ particle, without which errors can be far
    too small."""

    @property
    def bins(self) -> int:
        """Enough to cover the limits; a thousandth of a bin over is taken as rounding."""
        return max(1, math.ceil((self.log_mass[1] - self.log_mass[0]) / self.bin_width - 1e-3))

    @property
    def edges(self) -> Floats:
        """The edges of the bins, in log₁₀M."""
        return self.log_mass[0] + self.bin_width * np.arange(self.bins + 1.0)

    @model_validator(mode="after")
    def _few_enough_bins(self) -> Self:
        if self.bins > MAX_POINTS:
            raise ValueError(f"{self.bins} bins are over the limit of {MAX_POINTS}")
        return self

    def faults(self, sample: TracerSettings, box: Box) -> Iterator[str]:
        if not sample.mass:
            yield "tracers: the mass function needs a sample that has a `mass`"

    def responds_to(self, sample: TracerSettings, setting: str) -> bool:
        """A cut in mass moves only the sample's edge, and the usable bins lie above that."""
        sharp_edge = sample.rank_by == sample.mass and not sample.scatter
        return not (setting == "min_mass" or (setting in ("density", "count") and sharp_edge))

    def seconds(self, tracers: float, box: Box) -> float:
        return tracers / 2e6

    def measure(self, tracers: Catalog, subboxes: int) -> Floats:
        h = tracers.unit(self.units)
        return mass_function(
            tracers.positions / h,
            tracers.box_size / h,
            tracers.masses / h,
            self.edges,
            subboxes,
            not self.plain_counts,
            tracers.particle_mass / h if tracers.particle_mass else None,
        )

    def recorder(self, code: str | None) -> Callable[[Catalog], Record]:
        def record(tracers: Catalog) -> Record:
            edge = sample_edge(tracers.masses, not self.plain_counts, tracers.particle_mass)
            return {"complete_above": edge / tracers.unit(self.units)}

        return record

    def usable(self, occupied: Bools, records: Sequence[Record]) -> slice:
        """The occupied bins that lie wholly above the lightest tracer of every simulation.

        A sample that is cut in mass has an edge, which moves with the cosmology. The bin that holds
        it responds with a kink, and its finite differences would break degeneracies that are real.
        """
        edge = max(record["complete_above"] for record in records)
        used = np.flatnonzero(occupied & (10 ** self.edges[:-1] > edge))
        if not used.size:
            raise InputError(
                f"no bin within log_mass holds a tracer and lies wholly above {edge:.3g} "
                f"{self.units}, where the sample begins"
            )
        return slice(used[0], used[-1] + 1)

    def points(self) -> Floats:
        return np.round(self.edges[:-1] + self.bin_width / 2, 10)

    def bin_edges(self) -> Floats:
        return np.column_stack([self.edges[:-1], self.edges[1:]])

    def axes(self, name: str) -> tuple[Axis, Axis]:
        mass, volume = (
            (r"M_\odot", "Mpc$^{-3}$")
            if self.units == "Msun"
            else (r"h^{-1}M_\odot", "$h^3$ Mpc$^{-3}$")
        )
        density = rf"$\mathrm{{d}}n/\mathrm{{d}}\log_{{10}}M$ [{volume}]"
        return Axis(rf"$\log_{{10}}(M/{mass})$", small_scales="low"), Axis(density, log=True)

    def table(self, tracers: Catalog, values: Mapping[str, Floats]) -> tuple[str, Columns]:
        density, volume = values["full"], (tracers.box_size / tracers.unit(self.units)) ** 3
        columns = {
            "M": 10 ** self.points(),
            "count": np.round(density * volume * self.bin_width, 3),
            "dn/dlog10M": density,
            "dn/dlnM": density / math.log(10),
        }
        if "log_mass" not in self.model_fields_set and density.any():
            first, last = np.flatnonzero(density)[[0, -1]]
            columns = {name: column[first : last + 1] for name, column in columns.items()}
        per = "Mpc^-3" if self.units == "Msun" else "(h/Mpc)^3"
        return f"Mass function: M in {self.units}, densities in {per}", columns


def mass_function(
    positions: Floats,
    box_size: float,
    masses: Floats,
    log_edges: Floats,
    subboxes: int,
    spread: bool = True,
    particle_mass: float | None = None,
) -> Floats:
    """dn/dlog₁₀M in each sub-box: (subboxes³, bins), per unit of `box_size` cubed.

    Args:
        positions: (haloes, 3), within the box.
        box_size: the side of the box.
        masses: (haloes,).
        log_edges: log₁₀ of the bins' edges, in the units of the masses.
        subboxes: the number of sub-boxes on a side.
        spread: whether masses that are whole particles are spread over ±½ particle.
        particle_mass: in the units of the masses, if it is known.

    >>> mass_function(np.zeros((3, 3)), 2.0, np.array([2.0, 3.0, 20.0]), np.arange(3.0), 1)
    array([[0.25 , 0.125]])
    """
    home, masses = subbox_index(positions[masses > 0], box_size, subboxes), masses[masses > 0]
    edges, n = 10**log_edges, subboxes**3
    # The bin to infinity keeps a mass that equals the last edge out of the last bin.
    counts = np.histogram2d(home, masses, [np.arange(n + 1), np.append(edges, np.inf)])[0][:, :-1]
    if spread and len(masses):
        ranges = mass_ranges(masses, particle_mass)
        order = np.argsort(masses)
        first = np.append(np.searchsorted(masses[order], ranges.masses), len(masses))
        moved = np.zeros((n, len(edges)))  # haloes that go from above each edge to below it
        for index, (edge, start, stop) in enumerate(zip(edges, *ranges.near(edges), strict=True)):
            rows = order[first[start] : first[stop]]
            share = ranges.share_below(edge, np.searchsorted(ranges.masses, masses[rows]))
            stated_below = np.where(masses[rows] < edge, 1, 0)
            moved[:, index] = np.bincount(home[rows], share - stated_below, n)
        counts = (counts + np.diff(moved)).clip(min=0)
    return counts / np.diff(log_edges) / (box_size / subboxes) ** 3


def sample_edge(masses: Floats, spread: bool = True, particle_mass: float | None = None) -> float:
    """The mass above which bins are clear of a sample's cut. The arguments are as above.

    A cut at a number density takes only some of the haloes that have the lightest mass, so the
    edge lies at the top of their range.
    """
    if not spread or not (masses > 0).any():
        return float(masses.min())
    return float(mass_ranges(masses[masses > 0], particle_mass).upper[0])

"""The multipoles of the power spectrum and of the bispectrum, in bins of wavenumber."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator, model_validator

from stablefisher.arrays import Floats, Ints
from stablefisher.catalogs.catalog import Catalog, subbox_positions
from stablefisher.catalogs.samples import TracerSettings
from stablefisher.errors import InputError
from stablefisher.statistics.spectrum.bins import (
    MAX_HARMONIC,
    MAX_TRIANGLE_HARMONIC,
    ModeBins,
    check_reach,
    possible_triangles,
)
from stablefisher.statistics.statistic import MAX_POINTS, Box, Columns, Statistic
from stablefisher.text.labels import Axis

_USUAL_K_MAX = 0.5  # h/Mpc
_FEWEST_USUAL_BINS = 4
_MAX_PK_BINS = MAX_POINTS // 3
_MAX_BK_BINS = 40  # which make about 6,500 triangles
_K_AXIS = Axis("$k$ [$h$/Mpc]", small_scales="high")


class FourierStatistic(Statistic):
    """Multipoles in bins of wavenumber. Each subclass gives the fields their limits and words."""

    usual_bins: ClassVar[int]
    usual_orders: ClassVar[tuple[int, ...]]  # in redshift space
    max_harmonic: ClassVar[int]  # the highest wavenumber, in fundamentals

    multipoles: tuple[int, ...] | None = None
    k_max: PositiveFloat | None = None
    bins: int | None = None
    edges: tuple[NonNegativeFloat, ...] | None = None

    @field_validator("multipoles")
    @classmethod
    def _monopole_first(cls, orders: tuple[int, ...] | None) -> tuple[int, ...] | None:
        """A free shot-noise term is added to a statistic's first curve."""
        if orders is None:
            return None
        if 0 not in orders:
            raise ValueError("must include the monopole, 0")
        return tuple(sorted(set(orders)))

    @model_validator(mode="after")
    def _one_set_of_bins(self) -> Self:
        if self.edges and (self.k_max or self.bins):
            raise ValueError("give either edges, or k_max and bins")
        if any(low >= high for low, high in pairwise(self.edges or ())):
            raise ValueError("edges must increase")
        return self

    def for_sample(self, sample: TracerSettings, box: Box) -> Self:
        usual = self.usual_orders if sample.redshift_space else (0,)
        filled = self.model_copy(update={"multipoles": self.multipoles or usual})
        try:
            edges = self._edges(box.size / box.subboxes)
        except InputError:
            return filled  # `faults` tells why
        return filled.model_copy(update={"edges": edges, "k_max": None, "bins": None})

    def faults(self, sample: TracerSettings, box: Box) -> Iterator[str]:
        try:
            self._mode_bins(box.size / box.subboxes)
        except InputError as error:
            yield f"{'edges' if self.edges else 'k_max'}: {error}"

    def for_cube(self, side: float) -> Self:
        assert self.edges, "for_sample fills them in"
        for first in range(len(self.edges) - 1):
            narrower = self.model_copy(update={"edges": self.edges[first:]})
            with suppress(InputError):
                narrower._mode_bins(side)
                return narrower
        return self

    def measure(self, tracers: Catalog, subboxes: int) -> Floats:
        """The multipoles of each sub-box, from the tracers inside it alone.

        A sub-box is transformed at its own modes, to which a uniform density adds nothing, so no
        random points are needed. It has the variance of its own volume. As in a survey, the mean
        density is its own: with the whole box's, the power would follow the sub-box's share of the
        tracers, and since the shares add up to 1, sub-boxes would be far from independent.

        A sub-box isn't periodic, so pairs at separation r count with the weight Π(1 − |r_i|/side).
        That smooths the power over about 2π/side in k, and is not undone.
        """
        bins = self._mode_bins(tracers.box_size / subboxes)
        axis = "xyz".index(tracers.line_of_sight or "z")
        cubes = subbox_positions(tracers.positions, tracers.box_size, subboxes)
        return np.array([self._of_cube(inside, bins, axis).ravel() for inside in cubes])

    @abstractmethod
    def _of_cube(self, positions: Floats, bins: ModeBins, axis: int) -> Floats:
        """(orders, points of one curve), from the positions inside one cube."""

    @property
    def _orders(self) -> tuple[int, ...]:
        return self.multipoles or (0,)

    @property
    def _centres(self) -> Floats:
        assert self.edges, "for_sample fills them in"
        return np.round(np.add(self.edges[:-1], self.edges[1:]) / 2, 12)

    def _edges(self, side: float) -> tuple[float, ...]:
        """The edges in a cube of that side. Those chosen here lie between modes."""
        if self.edges:
            return self.edges
        fundamental = 2 * math.pi / side
        shells = math.floor((self.k_max or _USUAL_K_MAX) / fundamental - 0.5)
        if self.k_max is None:
            shells = min(max(shells, _FEWEST_USUAL_BINS), self.max_harmonic - 1)
        elif shells < 1:
            raise InputError(
                f"{self.k_max:g} h/Mpc leaves no bin in a cube of side {side:g} Mpc/h, where the "
                f"first one ends at {1.5 * fundamental:.4g} h/Mpc"
            )
        else:
            check_reach(self.k_max, side, self.max_harmonic)
        steps = np.linspace(0, shells, min(shells, self.bins or self.usual_bins) + 1).round()
        return tuple(((steps + 0.5) * fundamental).tolist())

    def _mode_bins(self, side: float) -> ModeBins:
        """The modes of a cube of that side, or an `InputError` if the bins don't suit it."""
        return ModeBins(side, self._edges(side), self.max_harmonic)

    def _reach(self, box: Box) -> float:
        """The highest wavenumber, in fundamentals."""
        side = box.size / box.subboxes
        return self._edges(side)[-1] * side / (2 * math.pi)


class PowerSpectrum(FourierStatistic):
    """The multipoles of the tracers' power spectrum in (Mpc/h)³, without the shot noise."""

    usual_bins: ClassVar[int] = 20
    usual_orders: ClassVar[tuple[int, ...]] = (0, 2, 4)
    max_harmonic: ClassVar[int] = MAX_HARMONIC

    kind: Literal["pk"] = "pk"
    """Which statistic this is. It is needed only if you give the statistic another name."""

    multipoles: tuple[Literal[0, 2, 4], ...] | None = None
    """The orders ℓ of the multipoles, which must include the monopole, 0. The default is 0, 2 and
    4 for a sample in redshift space, and 0 alone for one in real space."""

    k_max: PositiveFloat | None = None
    """The wavenumber, in h/Mpc, below which the bins end. It can be up to 512 times the
    fundamental, 2π over the side of a box or sub-box. The default is 0.5, or in a small box enough
    for four bins."""

    bins: int | None = Field(default=None, ge=1, le=_MAX_PK_BINS)
    """The number of bins of wavenumber, by default 20. Each one's width is a multiple of 2π over
    the side of a box or sub-box, so there are fewer if `k_max` leaves no room for so many."""

    edges: tuple[NonNegativeFloat, ...] | None = Field(
        default=None, min_length=2, max_length=_MAX_PK_BINS + 1
    )
    """Your own edges of the bins of wavenumber, in h/Mpc, in place of `k_max` and `bins`. A bin
    includes its lower edge, and must hold a Fourier mode of the box or sub-box."""

    def seconds(self, tracers: float, box: Box) -> float:
        each = 0.01 + self._reach(box) ** 3 / 4e6
        return tracers / 5e6 + box.subboxes**3 * each

    def megabytes(self, tracers: float, box: Box) -> float:
        return super().megabytes(tracers, box) + 55 * self._reach(box) ** 3 / 1e6

    def _of_cube(self, positions: Floats, bins: ModeBins, axis: int) -> Floats:
        from stablefisher.statistics.spectrum.multipoles import cube_power

        return cube_power(positions, bins, self._orders, axis)

    def points(self) -> Floats:
        return np.tile(self._centres, len(self._orders))

    def bin_edges(self) -> Floats:
        assert self.edges, "for_sample fills them in"
        return np.tile(list(pairwise(self.edges)), (len(self._orders), 1))

    def point_names(self) -> list[str]:
        return [f"P{order} k={k:.4g}" for order in self._orders for k in self._centres]

    def curve_names(self) -> list[str]:
        return [f"P{order}" for order in self._orders for _ in self._centres]

    def axes(self, name: str) -> tuple[Axis, Axis]:
        # The higher multipoles change sign.
        alone = len(self._orders) == 1
        symbol = "$P_0(k)$" if alone else r"$P_\ell(k)$"
        return _K_AXIS, Axis(f"{symbol} [(Mpc/$h$)$^3$]", log=alone)

    def table(self, tracers: Catalog, values: Mapping[str, Floats]) -> tuple[str, Columns]:
        orders = np.repeat(self._orders, len(self._centres)).astype(float)
        return "pk: k in h/Mpc, powers in (Mpc/h)^3", {"ell": orders, "k": self.points(), **values}

    def _mode_bins(self, side: float) -> ModeBins:
        bins = super()._mode_bins(side)
        first = bins.first_with_fewer_angles(len(self._orders))
        if first is not None:
            low, high = bins.edges[first : first + 2]
            raise InputError(
                f"the modes from k = {low:g} to {high:g} h/Mpc lie at too few angles to the line "
                f"of sight to tell {len(self._orders)} multipoles apart; make that bin wider"
            )
        return bins


class Bispectrum(FourierStatistic):
    """The multipoles of the tracers' bispectrum in (Mpc/h)⁶, without the shot noise."""

    usual_bins: ClassVar[int] = 8
    usual_orders: ClassVar[tuple[int, ...]] = (0, 2)
    max_harmonic: ClassVar[int] = MAX_TRIANGLE_HARMONIC

    kind: Literal["bk"] = "bk"
    """Which statistic this is. It is needed only if you give the statistic another name."""

    multipoles: tuple[Literal[0, 2], ...] | None = None
    """The orders ℓ of the multipoles, which must include the monopole, 0. The default is 0 and 2
    for a sample in redshift space, and 0 alone for one in real space."""

    k_max: PositiveFloat | None = None
    """As for `pk`, but up to 160 times the fundamental."""

    bins: int | None = Field(default=None, ge=1, le=_MAX_BK_BINS)
    """The number of bins of each side, as for `pk`. The default is 8, which makes about 100
    triangles; 26 make about 2,000."""

    edges: tuple[NonNegativeFloat, ...] | None = Field(
        default=None, min_length=2, max_length=_MAX_BK_BINS + 1
    )
    """Your own edges of the bins of each side, in h/Mpc, in place of `k_max` and `bins`."""

    def seconds(self, tracers: float, box: Box) -> float:
        edges = self._edges(box.size / box.subboxes)
        cells = (3 * self._reach(box)) ** 3
        per_cell = len(edges) * 6e-9 + len(possible_triangles(edges)) * 1.5e-10
        each = 0.01 + cells * (5e-8 + len(self._orders) * per_cell)
        return tracers / 5e6 + box.subboxes**3 * each

    def megabytes(self, tracers: float, box: Box) -> float:
        fields = len(self._orders) * len(self._edges(box.size / box.subboxes))
        return super().megabytes(tracers, box) + (500 + 25 * fields) * self._reach(box) ** 3 / 1e6

    def _of_cube(self, positions: Floats, bins: ModeBins, axis: int) -> Floats:
        from stablefisher.statistics.spectrum.multipoles import triangle_bins

        return triangle_bins(bins.side, tuple(bins.edges)).multipoles(positions, self._orders, axis)

    def points(self) -> Floats:
        return self._centres[self._sides]

    def bin_edges(self) -> Floats:
        assert self.edges, "for_sample fills them in"
        longest, _, shortest = self._sides.T
        return np.array(self.edges)[np.column_stack([shortest, longest + 1])]

    def point_names(self) -> list[str]:
        return [
            f"{curve} k={k1:.4g},{k2:.4g},{k3:.4g}"
            for curve, (k1, k2, k3) in zip(self.curve_names(), self.points(), strict=True)
        ]

    def curve_names(self) -> list[str]:
        return [f"B{order}" for order in self._order_of_points]

    def axes(self, name: str) -> tuple[Axis, Axis]:
        symbol = "$B_0$" if len(self._orders) == 1 else r"$B_\ell$"
        return _K_AXIS, Axis(f"{symbol} [(Mpc/$h$)$^6$]", log=True)

    def table(self, tracers: Catalog, values: Mapping[str, Floats]) -> tuple[str, Columns]:
        k1, k2, k3 = self.points().T
        columns = {"ell": self._order_of_points.astype(float), "k1": k1, "k2": k2, "k3": k3}
        return "bk: k in h/Mpc, values in (Mpc/h)^6", {**columns, **values}

    @property
    def _sides(self) -> Ints:
        """(points, 3), the bins of each point's sides, from the longest."""
        assert self.edges, "for_sample fills them in"
        return np.tile(possible_triangles(self.edges), (len(self._orders), 1))

    @property
    def _order_of_points(self) -> Ints:
        return np.repeat(self._orders, len(self._sides) // len(self._orders))

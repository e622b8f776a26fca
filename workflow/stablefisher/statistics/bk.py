"""The multipoles of the bispectrum."""

from collections.abc import Mapping
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from stablefisher.arrays import Floats, Ints
from stablefisher.catalogs.catalog import Catalog
from stablefisher.statistics.axis import Axis
from stablefisher.statistics.fourier import FourierStatistic
from stablefisher.statistics.spectrum.bins import (
    MAX_TRIANGLE_HARMONIC,
    ModeBins,
    check_triangle_limits,
    possible_triangles,
)
from stablefisher.statistics.statistic import Box, Columns

_MAX_BINS = 40  # which make about 6,500 triangles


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

    bins: int | None = Field(default=None, ge=1, le=_MAX_BINS)
    """The number of bins of each side, as for `pk`. The default is 8, which makes about 100
    triangles; 26 make about 2,000."""

    edges: tuple[NonNegativeFloat, ...] | None = Field(
        default=None, min_length=2, max_length=_MAX_BINS + 1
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

    def measure(self, tracers: Catalog, subboxes: int) -> Floats:
        from stablefisher.statistics.spectrum.bispectrum import subbox_bispectra

        bins, axis = self._mode_bins(tracers.box_size / subboxes), tracers.line_of_sight or "z"
        values = subbox_bispectra(
            tracers.positions, tracers.box_size, bins, self._orders, axis, subboxes
        )
        return values.reshape(subboxes**3, -1)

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
        return Axis("$k$ [$h$/Mpc]", small_scales="high"), Axis(
            f"{symbol} [(Mpc/$h$)$^6$]", log=True
        )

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

    def _mode_bins(self, side: float) -> ModeBins:
        bins = super()._mode_bins(side)
        check_triangle_limits(bins)
        return bins

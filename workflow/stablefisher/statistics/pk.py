"""The multipoles of the power spectrum."""

from collections.abc import Mapping
from itertools import pairwise
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from stablefisher.arrays import Floats
from stablefisher.catalogs.catalog import Catalog
from stablefisher.errors import InputError
from stablefisher.statistics.axis import Axis
from stablefisher.statistics.fourier import FourierStatistic
from stablefisher.statistics.spectrum.bins import MAX_HARMONIC, ModeBins
from stablefisher.statistics.statistic import MAX_POINTS, Box, Columns

_MAX_BINS = MAX_POINTS // 3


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

    bins: int | None = Field(default=None, ge=1, le=_MAX_BINS)
    """The number of bins of wavenumber, by default 20. Each one's width is a multiple of 2π over
    the side of a box or sub-box, so there are fewer if `k_max` leaves no room for so many."""

    edges: tuple[NonNegativeFloat, ...] | None = Field(
        default=None, min_length=2, max_length=_MAX_BINS + 1
    )
    """Your own edges of the bins of wavenumber, in h/Mpc, in place of `k_max` and `bins`. A bin
    includes its lower edge, and must hold a Fourier mode of the box or sub-box."""

    def seconds(self, tracers: float, box: Box) -> float:
        each = 0.01 + self._reach(box) ** 3 / 4e6
        return tracers / 5e6 + box.subboxes**3 * each

    def megabytes(self, tracers: float, box: Box) -> float:
        return super().megabytes(tracers, box) + 55 * self._reach(box) ** 3 / 1e6

    def measure(self, tracers: Catalog, subboxes: int) -> Floats:
        from stablefisher.statistics.spectrum.multipoles import subbox_multipoles

        bins, axis = self._mode_bins(tracers.box_size / subboxes), tracers.line_of_sight or "z"
        powers = subbox_multipoles(
            tracers.positions, tracers.box_size, bins, self._orders, axis, subboxes
        )
        return powers.reshape(subboxes**3, -1)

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
        power = Axis(f"{symbol} [(Mpc/$h$)$^3$]", log=alone)
        return Axis("$k$ [$h$/Mpc]", small_scales="high"), power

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

"""What the statistics that are multipoles in bins of wavenumber share."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import ClassVar, Self

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, field_validator, model_validator

from stablefisher.arrays import Floats
from stablefisher.catalogs.samples import TracerSettings
from stablefisher.errors import InputError
from stablefisher.statistics.spectrum.bins import ModeBins, check_reach
from stablefisher.statistics.statistic import Box, Statistic

_USUAL_K_MAX = 0.5  # h/Mpc
_FEWEST_USUAL_BINS = 4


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
        return ModeBins(side, self._edges(side))

    def _reach(self, box: Box) -> float:
        """The highest wavenumber, in fundamentals."""
        side = box.size / box.subboxes
        return self._edges(side)[-1] * side / (2 * math.pi)

"""The two-point correlation function."""

from collections.abc import Mapping
from typing import ClassVar, Literal

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.catalogs.catalog import Catalog
from stablefisher.statistics.axis import Axis
from stablefisher.statistics.radial import RadialStatistic
from stablefisher.statistics.statistic import Columns


class CorrelationFunction(RadialStatistic):
    """The two-point correlation function ξ(r), averaged over directions."""

    version: ClassVar[int] = 2

    kind: Literal["2pcf"] = "2pcf"
    """Which statistic this is. It is needed only if you give the statistic another name."""

    def measure(self, tracers: Catalog, subboxes: int) -> Floats:
        from stablefisher.statistics.clustering.pairs import correlation_function

        return correlation_function(*self._in_units(tracers), self._edges(), subboxes)

    def points(self) -> Floats:
        return np.sqrt(self._edges()[:-1] * self._edges()[1:])

    def bin_edges(self) -> Floats:
        return np.column_stack([self._edges()[:-1], self._edges()[1:]])

    def axes(self, name: str) -> tuple[Axis, Axis]:
        return self._distance_axis(), Axis(r"$\xi(r)$", log=True)

    def table(self, tracers: Catalog, values: Mapping[str, Floats]) -> tuple[str, Columns]:
        return f"2pcf: r in {self.units}", {"r": self.points(), **values}

    def _edges(self) -> Floats:
        return np.geomspace(*self.radii, self.bins + 1)

"""k-nearest-neighbour distributions (Banerjee and Abel 2021)."""

from collections.abc import Mapping
from typing import Literal, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from stablefisher.arrays import Floats
from stablefisher.catalogs.catalog import Catalog
from stablefisher.statistics.axis import Axis
from stablefisher.statistics.radial import RadialStatistic
from stablefisher.statistics.statistic import MAX_POINTS, Columns


class NearestNeighbours(RadialStatistic):
    """The distributions of the distance from a point in space to its k-th nearest tracer."""

    kind: Literal["knn"] = "knn"
    """Which statistic this is. It is needed only if you give the statistic another name."""

    neighbours: tuple[PositiveInt, ...] = Field(default=(1, 2, 4, 8), min_length=1)
    """The values of k. Each gives one curve: the share of space whose k-th nearest tracer is
    closer than r."""

    queries_per_side: int = Field(default=48, ge=2, le=512)
    """Space is sampled on a grid with this many points along a side of the whole box."""

    @model_validator(mode="after")
    def _few_enough_points(self) -> Self:
        points = self.bins * len(self.neighbours)
        if points > MAX_POINTS:
            raise ValueError(f"{points} points are over the limit of {MAX_POINTS}")
        return self

    def measure(self, tracers: Catalog, subboxes: int) -> Floats:
        from stablefisher.statistics.clustering.neighbours import knn_cdf

        radii, queries = self.points()[: self.bins], self.queries_per_side
        return knn_cdf(*self._in_units(tracers), radii, self.neighbours, subboxes, queries)

    def points(self) -> Floats:
        return np.tile(np.geomspace(*self.radii, self.bins), len(self.neighbours))

    def point_names(self) -> list[str]:
        return [f"k={k:.0f} r={r:.3g}" for k, r in zip(self._ranks(), self.points(), strict=True)]

    def axes(self, name: str) -> tuple[Axis, Axis]:
        return self._distance_axis(), Axis(r"$P(d_k \leq r)$")

    def table(self, tracers: Catalog, values: Mapping[str, Floats]) -> tuple[str, Columns]:
        return f"knn: r in {self.units}", {"k": self._ranks(), "r": self.points(), **values}

    def _ranks(self) -> Floats:
        return np.repeat(self.neighbours, self.bins).astype(float)

    def _reach(self, subboxes: int) -> float:
        """Every sub-box needs a query point whose sphere lies inside it."""
        if subboxes == 1:
            return 0.5
        depths = [0.0] * subboxes
        for query in range(self.queries_per_side):
            subbox, place = divmod((query + 0.5) * subboxes / self.queries_per_side, 1)
            depths[int(subbox)] = max(depths[int(subbox)], min(place, 1 - place))
        return min(depths)

"""The statistics that are functions of distance: the two-point correlation function, and the
k-nearest-neighbour distributions of Banerjee and Abel (2021)."""

from collections.abc import Iterator, Mapping
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, model_validator

from stablefisher.arrays import Floats
from stablefisher.catalogs.catalog import Catalog
from stablefisher.catalogs.samples import TracerSettings
from stablefisher.errors import InputError
from stablefisher.settings import ascending
from stablefisher.statistics.statistic import MAX_POINTS, MAX_SUBSAMPLES, Box, Columns, Statistic
from stablefisher.text.labels import Axis


class RadialStatistic(Statistic):
    """A statistic that is a function of distance."""

    subsamples: int = Field(default=10, ge=0, le=MAX_SUBSAMPLES)
    """The number of random sub-samples of the tracers that the statistic is averaged over. With 0
    it is measured once, on the full sample."""

    radii: Annotated[tuple[PositiveFloat, PositiveFloat], AfterValidator(ascending)] = (2.0, 25.0)
    """The smallest and the largest distance at which the statistic is measured, in `units`."""

    bins: int = Field(default=12, ge=1, le=MAX_POINTS)
    """The number of distances, which are evenly spaced in the logarithm."""

    units: Literal["Mpc", "Mpc/h"] = "Mpc"
    """The unit of the distances. Mpc, like the tracers' density, follows each simulation's h."""

    def faults(self, sample: TracerSettings, box: Box) -> Iterator[str]:
        unit = box.h if self.units == "Mpc" else 1
        if unit:
            try:
                self._check_fits(box.size / unit, box.subboxes)
            except InputError as error:
                yield str(error)

    def _check_fits(self, box_size: float, subboxes: int) -> None:
        side = box_size / subboxes
        largest, limit = self._distances()[-1], side * self._reach(subboxes)
        if largest > limit:
            raise InputError(
                f"radii: {largest:g} is too large for a {'sub-box' if subboxes > 1 else 'box'} "
                f"of side {side:.4g} {self.units}; keep them under {limit:.4g}"
            )

    def _distances(self) -> Floats:
        return np.geomspace(*self.radii, self.bins)

    def _reach(self, subboxes: int) -> float:
        """The largest radius that fits, as a share of a sub-box's side."""
        return 0.5

    def _in_units(self, tracers: Catalog, subboxes: int) -> tuple[Floats, float]:
        """The positions and the side of a box that the radii fit in."""
        h = tracers.unit(self.units)
        self._check_fits(tracers.box_size / h, subboxes)
        return tracers.positions / h, tracers.box_size / h

    def _distance_axis(self) -> Axis:
        return Axis(f"$r$ [{self.units}]", log=True, small_scales="low")


class CorrelationFunction(RadialStatistic):
    """The two-point correlation function ξ(r), averaged over directions."""

    version: ClassVar[int] = 2

    kind: Literal["2pcf"] = "2pcf"
    """Which statistic this is. It is needed only if you give the statistic another name."""

    def measure(self, tracers: Catalog, subboxes: int) -> Floats:
        from stablefisher.statistics.clustering import correlation_function

        return correlation_function(*self._in_units(tracers, subboxes), self._distances(), subboxes)

    def points(self) -> Floats:
        return np.sqrt(self._distances()[:-1] * self._distances()[1:])

    def bin_edges(self) -> Floats:
        return np.column_stack([self._distances()[:-1], self._distances()[1:]])

    def axes(self, name: str) -> tuple[Axis, Axis]:
        return self._distance_axis(), Axis(r"$\xi(r)$", log=True)

    def table(self, tracers: Catalog, values: Mapping[str, Floats]) -> tuple[str, Columns]:
        return f"2pcf: r in {self.units}", {"r": self.points(), **values}

    def _distances(self) -> Floats:
        """The edges of the bins."""
        return np.geomspace(*self.radii, self.bins + 1)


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
        from stablefisher.statistics.clustering import knn_cdf

        radii, queries = self._distances(), self.queries_per_side
        return knn_cdf(
            *self._in_units(tracers, subboxes), radii, self.neighbours, subboxes, queries
        )

    def points(self) -> Floats:
        return np.tile(self._distances(), len(self.neighbours))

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
        return min(depths) * (1 - 1e-9)  # a sphere that touches a face has no weight

"""What the statistics that are functions of distance share."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PositiveFloat

from stablefisher.arrays import Floats
from stablefisher.catalogs.catalog import Catalog
from stablefisher.catalogs.samples import TracerSettings
from stablefisher.settings import ascending
from stablefisher.statistics.axis import Axis
from stablefisher.statistics.statistic import MAX_POINTS, MAX_SUBSAMPLES, Box, Statistic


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
            side = box.size / unit / box.subboxes
            limit = side * self._reach(box.subboxes)
            if self.radii[1] > limit:
                yield (
                    f"radii: {self.radii[1]:g} is too large for a "
                    f"{'sub-box' if box.subboxes > 1 else 'box'} of side {side:.4g} "
                    f"{self.units}; keep them under {limit:.4g}"
                )

    def _reach(self, subboxes: int) -> float:
        """The largest radius that fits, as a share of a sub-box's side."""
        return 0.5

    def _in_units(self, tracers: Catalog) -> tuple[Floats, float]:
        """The positions and the side of the box."""
        h = tracers.unit(self.units)
        return tracers.positions / h, tracers.box_size / h

    def _distance_axis(self) -> Axis:
        return Axis(f"$r$ [{self.units}]", log=True, small_scales="low")

"""What the workflow asks of a summary statistic. Each statistic is one subclass.

Their files are imported for every dry run, so they import compiled code only where they use it.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field

from stablefisher.arrays import Bools, Floats
from stablefisher.catalogs.catalog import Catalog
from stablefisher.catalogs.samples import TracerSettings
from stablefisher.settings import Settings
from stablefisher.statistics.voronoi.volumes import Engine
from stablefisher.text.labels import Axis

MAX_SUBSAMPLES = 1000
MAX_POINTS = 1000  # of one built-in statistic, other than the bispectrum

Record = dict[str, Any]
Columns = dict[str, Floats]


class Box(NamedTuple):
    """The boxes that a statistic is to be measured in, as far as the config tells."""

    size: float
    """The side of the whole box, in Mpc/h."""
    subboxes: int
    """The number of sub-boxes along a side."""
    h: float | None
    """The largest h in the suite, at which a box is smallest in Mpc, or None if it is unknown."""


class Statistic(Settings):
    """A summary statistic. Its fields are its keys in the config.

    A subclass gives `kind` and `measure`. Every other method has a default.
    """

    version: ClassVar[int] = 1
    """Raise it with any change that gives other values, and stored ones are measured again."""

    diagonal: ClassVar[bool] = False
    """Whether the paper's estimate takes the covariance as diagonal."""

    subsamples: int = Field(default=0, ge=0, le=MAX_SUBSAMPLES)
    """The number of random sub-samples of the tracers that the statistic is averaged over. With 0
    it is measured once, on the full sample."""

    fraction: float = Field(default=0.7, gt=0, le=1)
    """The share of the tracers that each random sub-sample holds."""

    tracers: tuple[str, ...] | None = Field(default=None, min_length=1)
    """The names of the tracer samples to measure the statistic on. The default is all of them."""

    @classmethod
    def tag(cls) -> str:
        """The statistic's name in a config and on the command line."""
        return str(cls.model_fields["kind"].default)

    # Before any job runs

    def for_sample(self, sample: TracerSettings, box: Box) -> Self:
        """A copy in which the defaults that depend on the sample or on the box are filled in."""
        return self

    def faults(self, sample: TracerSettings, box: Box) -> Iterator[str]:
        """Why it can't be measured, each as `key: cause`, with one of the statistic's keys."""
        return iter(())

    def responds_to(self, sample: TracerSettings, setting: str) -> bool:
        """Whether its usable points change with that setting of the sample, such as `min_mass`."""
        return True

    def seconds(self, tracers: float, box: Box) -> float:
        """Roughly how long one measurement of that many tracers takes on one core."""
        return 0.1 + tracers / 100e3

    def megabytes(self, tracers: float, box: Box) -> float:
        """Roughly how much memory it takes."""
        return 200 + 300 * tracers / 1e6

    def code_digest(self) -> str | None:
        """A digest of any code and data outside stablefisher on which the values depend."""
        return None

    # Measuring

    @abstractmethod
    def measure(self, tracers: Catalog, subboxes: int) -> Floats:
        """The values in each sub-box, in C order of (ix, iy, iz): (subboxes³, points)."""

    def for_cube(self, side: float) -> Self:
        """A copy without the points that a cube of that side, in Mpc/h, is too small for."""
        return self

    def measure_draws(
        self, tracers: Catalog, members: Bools, subboxes: int, engine: Engine = "freud"
    ) -> Floats:
        """The values of the sub-samples that `members` marks: (draws, subboxes³, points)."""
        return np.array([self.measure(tracers.take(rows), subboxes) for rows in members])

    def recorder(self, code: str | None) -> Callable[[Catalog], Record]:
        """A function that gives what is stored beside each box's values, for `usable` to read.

        It is made before anything is measured, with the `code_digest` that the job was given.
        """
        return lambda tracers: {}

    # Gathering and showing

    def as_measured(self, records: Sequence[Record]) -> Self:
        """A copy that knows what only measuring could tell, from what `recorder` gave."""
        return self

    def usable(self, occupied: Bools, records: Sequence[Record]) -> slice:
        """The points that forecasts may use.

        Args:
            occupied: (points,), whether the point is other than 0 in any box of the suite.
            records: What `recorder` gave for each box.
        """
        return slice(None)

    def unscalable(self, tracers: float) -> Bools | None:
        """(points,) those whose variance would not fall as the volume grows to a survey's.

        `tracers` is the number that one measurement of one realization has.
        """
        return None

    def points(self) -> Floats | None:
        """Each point's coordinate, such as its wavenumber. Where they turn back, a curve starts.

        They are (points, n) if each point has several, such as the three sides of a triangle.
        """
        return None

    def bin_edges(self) -> Floats | None:
        """(points, 2), the lowest and highest scale of each bin. A `range` keeps whole bins."""
        return None

    def point_names(self) -> Sequence[str] | None:
        """A name for each point, if its coordinate does not say enough."""
        return None

    def curve_names(self) -> Sequence[str] | None:
        """For each point, the name of its curve, which heads that curve's column in a table."""
        return None

    def axes(self, name: str) -> tuple[Axis, Axis]:
        """The two axes of its figures. `name` is what the config calls it."""
        return Axis("point"), Axis(name)

    def table(self, tracers: Catalog, values: Mapping[str, Floats]) -> tuple[str, Columns]:
        """The title and the columns that `stablefisher measure` prints of these mean values."""
        x = self.points()
        if x is None:
            return self.tag(), {"point": np.arange(float(len(values["full"]))), **values}
        columns = {"x": x} if x.ndim == 1 else {f"x{k}": own for k, own in enumerate(x.T, 1)}
        return f"{self.tag()}: x is {self.axes('')[0].label}", {**columns, **values}

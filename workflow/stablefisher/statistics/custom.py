"""A user's own statistic: a function from one sub-box of tracers to a vector."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from stablefisher.arrays import Floats
from stablefisher.catalogs.catalog import Catalog
from stablefisher.catalogs.geometry import subbox_index
from stablefisher.statistics.axis import Axis
from stablefisher.statistics.code import CodeWatch, code_digest
from stablefisher.statistics.function import UserFunction
from stablefisher.statistics.function_keys import Coordinates, FunctionName, script_of
from stablefisher.statistics.statistic import Columns, Record, Statistic


@dataclass(frozen=True, kw_only=True)
class SubBox(Catalog):
    """The tracers of one sub-box, which your own statistic is given.

    It is a `Catalog` whose `positions` start at the sub-box's corner, and whose `box_size` is the
    side of the sub-box.

    Examples:
        >>> whole = Catalog(np.array([[1.0, 1.0, 1.0], [60.0, 70.0, 80.0]]), box_size=100.0)
        >>> *_, last = split(whole, 2)
        >>> last.origin, last.positions
        (array([50., 50., 50.]), array([[10., 20., 30.]]))
    """

    origin: Floats
    """(3,), the place of the sub-box's corner in the whole box, in Mpc/h."""
    periodic: bool
    """Whether the sub-box is periodic, which it is only when it is the whole box."""
    whole: Catalog
    """The same tracers throughout the periodic box."""


class OwnStatistic(Statistic):
    """A statistic of your own, which a Python function measures."""

    function: FunctionName
    """The function, as `file.py:name`. It takes one sub-box of tracers, and returns a vector."""

    options: dict[str, Any] = Field(default_factory=dict)
    """The keyword arguments that the function is called with."""

    depends_on: tuple[str, ...] = ()
    """The data files that the function reads. When one changes, the statistic is measured again."""

    coordinates: Coordinates | None = None
    """The coordinate of each point of the vector, such as its scale, or a list of several scales
    for each. With them a forecast knows which points are neighbours, and can take a `range`."""

    @model_validator(mode="after")
    def _fraction_of_subsamples(self) -> Self:
        given = self.model_fields_set
        if "fraction" in given and "subsamples" not in given:
            raise ValueError(
                "`fraction` is the size of a sub-sample, but your own statistic takes the full "
                "sample unless you give their number too, as in `subsamples: 10`"
            )
        return self

    @classmethod
    def tag(cls) -> str:
        return "function"

    @property
    def path(self) -> str:
        """The function's file."""
        return script_of(self.function)

    def code_digest(self) -> str:
        return code_digest(self.path, self.depends_on)

    def measure(self, tracers: Catalog, subboxes: int) -> Floats:
        return np.array([self._function.vector(box) for box in split(tracers, subboxes)])

    def recorder(self, code: str | None) -> Callable[[Catalog], Record]:
        watch = CodeWatch(self.path, self.depends_on, code)
        return lambda tracers: {"modules": watch.modules()}

    def points(self) -> Floats | None:
        return None if self.coordinates is None else np.array(self.coordinates)

    def axes(self, name: str) -> tuple[Axis, Axis]:
        return Axis("coordinate" if self.coordinates else "point"), Axis(name)

    def table(self, tracers: Catalog, values: Mapping[str, Floats]) -> tuple[str, Columns]:
        return "your statistic", super().table(tracers, values)[1]

    @cached_property
    def _function(self) -> UserFunction:
        return UserFunction(self.function, self.options, self.coordinates)


def split(tracers: Catalog, subboxes: int) -> Iterator[SubBox]:
    """The sub-boxes, in C order of (ix, iy, iz). Each has its own copy of its rows."""
    side = tracers.box_size / subboxes
    home = subbox_index(tracers.positions, tracers.box_size, subboxes)
    for index, corner in enumerate(np.ndindex(subboxes, subboxes, subboxes)):
        inside, origin = tracers.take(home == index), np.array(corner) * side
        positions = np.clip(inside.positions - origin, 0, np.nextafter(side, 0))
        fields: dict[str, Any] = vars(inside) | {"positions": positions, "box_size": side}
        yield SubBox(**fields, origin=origin, periodic=subboxes == 1, whole=tracers)

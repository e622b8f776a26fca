"""A user's own statistic: a function from one sub-box of tracers to a vector."""

import runpy
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, PrivateAttr, ValidationError, field_validator, model_validator

from stablefisher.arrays import MAX_COORDINATES, Floats
from stablefisher.catalogs.catalog import Catalog
from stablefisher.catalogs.geometry import subbox_index
from stablefisher.errors import InputError
from stablefisher.statistics.axis import Axis
from stablefisher.statistics.code import CodeWatch, code_digest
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

    function: str = Field(pattern=r"^.+\.py:\w+$")
    """The function, as `file.py:name`. It takes one sub-box of tracers, and returns a vector."""

    options: dict[str, Any] = Field(default_factory=dict)
    """The keyword arguments that the function is called with."""

    depends_on: tuple[str, ...] = ()
    """The data files that the function reads. When one changes, the statistic is measured again."""

    coordinates: tuple[float, ...] | tuple[tuple[float, ...], ...] | None = None
    """The coordinate of each point of the vector, such as its scale, or a list of several scales
    for each. With them a forecast knows which points are neighbours, and can take a `range`."""

    _length: int | None = PrivateAttr(default=None)

    @field_validator("coordinates", mode="wrap")
    @classmethod
    def _as_many_for_each_point(cls, given: Any, read: Callable[[Any], Any]) -> Any:
        try:
            coordinates = read(given)
        except ValidationError:
            raise ValueError("must be a list of numbers, or of lists of numbers") from None
        if coordinates is None:
            return None
        counts = {np.size(point) for point in coordinates}
        if len(counts) != 1 or not 1 <= max(counts) <= MAX_COORDINATES:
            raise ValueError(f"needs as many for every point, from 1 to {MAX_COORDINATES}")
        return coordinates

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
        return self.function.rpartition(":")[0]

    def code_digest(self) -> str:
        return code_digest(self.path, self.depends_on)

    def measure(self, tracers: Catalog, subboxes: int) -> Floats:
        return np.array([self._measure(box) for box in split(tracers, subboxes)])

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
    def _callable(self) -> Any:
        name = self.function.rpartition(":")[2]
        # As for a script, so that the file can import its neighbours.
        sys.path.append(str(Path(self.path).parent.resolve()))
        with self._blaming_the_function():
            function = runpy.run_path(self.path).get(name)
        if not callable(function):
            raise InputError(f"{self.path}: there is no function named {name}")
        return function

    def _measure(self, box: SubBox) -> Floats:
        function = self._callable
        with self._blaming_the_function():
            # A copy, in case the function hands back the same buffer every time.
            vector = np.array(function(box, **self.options), ndmin=1)
        fault = None
        if vector.ndim != 1 or not vector.size or vector.dtype.kind not in "biuf":
            fault = f"{vector.dtype} of shape {vector.shape}, not a vector of real numbers"
        elif self.coordinates and len(self.coordinates) != len(vector):
            fault = f"{len(vector)} points, but it has {len(self.coordinates)} coordinates"
        elif self._length not in (None, len(vector)):
            fault = f"{len(vector)} points after {self._length}; the length must be fixed"
        elif not np.isfinite(vector).all():
            fault = f"NaN or infinity at point {np.isfinite(vector).argmin()}"
        if fault:
            raise InputError(f"{self.function} returned {fault}")
        self._length = len(vector)
        return vector.astype(float)

    @contextmanager
    def _blaming_the_function(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == self.path]
            where = f" at line {lines[-1]}" if lines else ""
            raise InputError(
                f"{self.function} failed{where}: {type(error).__name__}: {error}"
            ) from error


def split(tracers: Catalog, subboxes: int) -> Iterator[SubBox]:
    """The sub-boxes, in C order of (ix, iy, iz). Each has its own copy of its rows."""
    side = tracers.box_size / subboxes
    home = subbox_index(tracers.positions, tracers.box_size, subboxes)
    for index, corner in enumerate(np.ndindex(subboxes, subboxes, subboxes)):
        inside, origin = tracers.take(home == index), np.array(corner) * side
        positions = np.clip(inside.positions - origin, 0, np.nextafter(side, 0))
        fields: dict[str, Any] = vars(inside) | {"positions": positions, "box_size": side}
        yield SubBox(**fields, origin=origin, periodic=subboxes == 1, whole=tracers)

"""A user's own statistic: a function from one sub-box of tracers to one curve or several."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from stablefisher.arrays import Floats, as_columns
from stablefisher.catalogs.catalog import Catalog, subbox_index
from stablefisher.errors import InputError, concerning
from stablefisher.settings import Coordinates, FunctionName, Settings, script_of
from stablefisher.statistics.function import CodeWatch, UserFunction, code_digest
from stablefisher.statistics.statistic import Columns, Record, Statistic
from stablefisher.text.labels import Axis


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


class CurveLayout(Settings):
    """The keys that a function may return beside its `values`, to describe its points."""

    coordinates: Coordinates | None = None  # of the points of one curve, or of all
    edges: tuple[float, ...] | None = None  # of the bins of one curve
    curves: tuple[str, ...] = ()  # their names
    x_label: str | None = None
    y_label: str | None = None

    def filled_in(self, count: int, length: int) -> Self:
        """For `count` curves of `length` points: with all their coordinates, and their names."""
        names, coordinates = self.curves, self.coordinates
        if count > 1 and not names:
            names = tuple(f"curve{number}" for number in range(count))
        if names and not len(names) == len(set(names)) == count:
            raise InputError(f"curves: give {count} different names, one for each row of values")
        if self.edges is not None:
            if len(self.edges) != length + 1 or min(np.diff(self.edges)) <= 0:
                raise InputError(f"edges: {length} points need {length + 1} increasing edges")
            centres = tuple(round((low + high) / 2, 12) for low, high in pairwise(self.edges))
            coordinates = coordinates or centres
        if coordinates and len(coordinates) == length:
            coordinates *= count
        if coordinates and len(coordinates) != count * length:
            raise InputError(f"{length} points, but it has {len(coordinates)} coordinates")
        return self.model_copy(update={"curves": names, "coordinates": coordinates})


class OwnStatistic(Statistic):
    """A statistic of your own, which a Python function measures."""

    function: FunctionName
    """The function, as `file.py:name`. It takes one sub-box of tracers, and returns a vector,
    several curves, or [a dictionary that describes them](../docs/own-statistic.md)."""

    options: dict[str, Any] = Field(default_factory=dict)
    """The keyword arguments that the function is called with."""

    depends_on: tuple[str, ...] = ()
    """The data files that the function reads. When one changes, the statistic is measured again."""

    coordinates: Coordinates | None = None
    """The coordinate of each point of the vector, such as its scale, or a list of several scales
    for each. With them a forecast knows which points are neighbours, and can take a `range`.
    Several curves may share one curve's. They outrank any that the function returns."""

    trial: bool = Field(default=True, exclude=True)
    """Whether the function is tried on random points before any job runs. Turn it off if it can
    run only in a job, or only on real tracers."""

    _layout: CurveLayout | None = None  # known once the function has been called
    _length: int = 0  # of one curve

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
        vectors = (self.curves(box).reshape(1, -1) for box in split(tracers, subboxes))
        return np.concatenate([self._function.checked(vector) for vector in vectors])

    def curves(self, box: SubBox) -> Floats:
        """(curves, points) the function's values. What it says of them must never change."""
        returned = self._function(box)
        keys = dict(returned) if isinstance(returned, dict) else {"values": returned}
        if "values" not in keys:
            raise InputError(f"{self.function} returned a dictionary without the key `values`")
        values = self._function.rows(keys.pop("values"))
        keys = {key: np.asarray(given, object).tolist() for key, given in keys.items()}
        if self.coordinates:
            keys["coordinates"] = self.coordinates
        with concerning(f"{self.function} returned"):
            layout = CurveLayout.checked(**keys).filled_in(*values.shape)
        self._adopt(layout, values.shape[1])
        return values

    def recorder(self, code: str | None) -> Callable[[Catalog], Record]:
        watch = CodeWatch(self.path, self.depends_on, code)
        return lambda tracers: {"modules": watch.modules()} | self.layout_record()

    def layout_record(self) -> Record:
        """What the function has said of its points, for `as_measured`."""
        return {"layout": self.layout.model_dump(), "curve_length": self._length}

    def as_measured(self, records: Sequence[Record]) -> Self:
        measured = self.model_copy()
        for record in records:
            if "layout" in record:
                measured._adopt(CurveLayout(**record["layout"]), record["curve_length"])
        return measured

    def _adopt(self, layout: CurveLayout, length: int) -> None:
        if self._layout is None:
            self._layout, self._length = layout, length
        if length != self._length:
            raise InputError(
                f"{self.function} returned {length} points after {self._length}; the length must "
                "be fixed"
            )
        if layout != self._layout:
            changed = [key for key, value in layout if value != getattr(self._layout, key)]
            raise InputError(f"{self.function} must return the same {changed[0]} for every box")

    @property
    def layout(self) -> CurveLayout:
        """What is known of its points so far."""
        return self._layout or CurveLayout(coordinates=self.coordinates)

    def points(self) -> Floats | None:
        return np.array(self.layout.coordinates) if self.layout.coordinates else None

    def bin_edges(self) -> Floats | None:
        edges, count = self.layout.edges, len(self.layout.curves) or 1
        return np.tile(list(pairwise(edges)), (count, 1)) if edges else None

    def curve_names(self) -> list[str] | None:
        return np.repeat(self.layout.curves, self._length).tolist() or None

    def point_names(self) -> list[str] | None:
        curves, x = self.curve_names(), self.points()
        if not curves:
            return None
        if x is None:
            return [f"{curve} {k % self._length}" for k, curve in enumerate(curves)]
        places = (",".join(f"{one:.4g}" for one in point) for point in as_columns(x))
        return [f"{curve} x={place}" for curve, place in zip(curves, places, strict=True)]

    def axes(self, name: str) -> tuple[Axis, Axis]:
        usual = "coordinate" if self.layout.coordinates else "point"
        return Axis(self.layout.x_label or usual), Axis(self.layout.y_label or name)

    def table(self, tracers: Catalog, values: Mapping[str, Floats]) -> tuple[str, Columns]:
        return "your statistic", super().table(tracers, values)[1]

    @cached_property
    def _function(self) -> UserFunction:
        return UserFunction(self.function, self.options, None)


def split(tracers: Catalog, subboxes: int) -> Iterator[SubBox]:
    """The sub-boxes, in C order of (ix, iy, iz). Each has its own copy of its rows."""
    side = tracers.box_size / subboxes
    home = subbox_index(tracers.positions, tracers.box_size, subboxes)
    for index, corner in enumerate(np.ndindex(subboxes, subboxes, subboxes)):
        inside, origin = tracers.take(home == index), np.array(corner) * side
        positions = np.clip(inside.positions - origin, 0, np.nextafter(side, 0))
        fields: dict[str, Any] = vars(inside) | {"positions": positions, "box_size": side}
        yield SubBox(**fields, origin=origin, periodic=subboxes == 1, whole=tracers)

"""A user's own function, of a sub-box of tracers or of a file: what it must return, and its code.

No result may outlive the code that gave it. The function's file, the modules beside it and its data
are known before it runs, and their digest is in the recipe. Any other module is found only once it
has been imported, and is listed in the measurement.
"""

import hashlib
import os
import runpy
import sys
import sysconfig
import tempfile
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from modulefinder import ModuleFinder
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from stablefisher.arrays import Floats, as_columns
from stablefisher.catalogs.catalog import Catalog, subbox_index
from stablefisher.errors import InputError, concerning
from stablefisher.settings import Coordinates, FunctionName, Settings, script_of
from stablefisher.statistics.statistic import Columns, Record, Statistic
from stablefisher.storage import file_digest
from stablefisher.text.labels import Axis

_LIBRARIES = Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1]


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
    def _function(self) -> "UserFunction":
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


class UserFunction:
    """The function `file.py:name`, which must return as many finite numbers every time."""

    def __init__(
        self, name: str, options: Mapping[str, Any], coordinates: Coordinates | None
    ) -> None:
        self._name, self._options, self._coordinates = name, options, coordinates
        self._length: int | None = None

    def __call__(self, argument: Any) -> Any:
        """What it returns, as it is."""
        function = self._callable
        with self._blaming_the_function():
            return function(argument, **self._options)

    def vectors(self, argument: Any) -> Floats:
        """(realizations, points) what it returns, which may also be a single vector."""
        return self.checked(self.rows(self(argument)))

    def rows(self, returned: Any) -> Floats:
        """(rows, points) a copy, in case the function hands back the same buffer every time."""
        with self._blaming_the_function():
            values = np.array(returned, ndmin=2)
        if values.ndim > 2 or not values.size or values.dtype.kind not in "biuf":
            raise InputError(
                f"{self._name} returned {values.dtype} of shape {np.shape(returned)}, not a "
                "vector, or rows, of real numbers"
            )
        return values.astype(float)

    def checked(self, rows: Floats) -> Floats:
        """The same (rows, points), if they are finite and as long as they should be."""
        fault, length = None, rows.shape[1]
        if self._coordinates and len(self._coordinates) != length:
            fault = f"{length} points, but it has {len(self._coordinates)} coordinates"
        elif self._length not in (None, length):
            fault = f"{length} points after {self._length}; the length must be fixed"
        elif not np.isfinite(rows).all():
            fault = f"NaN or infinity at point {np.isfinite(rows).argmin() % length}"
        if fault:
            raise InputError(f"{self._name} returned {fault}")
        self._length = length
        return rows

    @cached_property
    def _callable(self) -> Any:
        script, _, name = self._name.rpartition(":")
        # As for a script, so that the file can import its neighbours.
        sys.path.append(str(Path(script).parent.resolve()))
        with self._blaming_the_function():
            function = runpy.run_path(script).get(name)
        if not callable(function):
            raise InputError(f"{script}: there is no function named {name}")
        return function

    @contextmanager
    def _blaming_the_function(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == script_of(self._name)]
            where = f" at line {lines[-1]}" if lines else ""
            raise InputError(
                f"{self._name} failed{where}: {type(error).__name__}: {error}"
            ) from error


class _Neighbours(ModuleFinder):
    """The modules that a file imports from its own folder."""

    def __init__(self, script: str) -> None:
        super().__init__(path=[str(Path(script).parent)])
        try:
            self.run_script(script)
        except SyntaxError as error:
            where = f"{error.filename or script}, line {error.lineno}"
            raise InputError(f"{where}: {error.msg}") from error
        except ImportError as error:
            raise InputError(
                f"{script}: it is run as a script, so no relative import works"
            ) from error

    def find_module(self, name: str, path: Any, parent: Any = None) -> Any:
        try:
            return super().find_module(name, path, parent)
        except AttributeError as error:  # how the finder meets a folder without __init__.py
            raise ImportError(name) from error


def _known_files(script: str, data: Sequence[str]) -> list[str]:
    modules = [vars(module)["__file__"] for module in _Neighbours(script).modules.values()]
    return sorted(filter(None, [*modules, *data]))


def code_digest(script: str, data: Sequence[str]) -> str:
    """A digest of the function's file, the modules beside it that it imports, and its data."""
    digests = "".join(map(file_digest, _known_files(script, data)))
    return hashlib.sha256(bytes.fromhex(digests)).hexdigest()


@cache
def present_digest(path: str) -> str | None:
    """The digest that a module's file has now, or None if the file is gone."""
    with suppress(OSError):
        return file_digest(path)
    return None


def changed_modules(listed: Mapping[str, str]) -> list[str]:
    """Those of a measurement's modules that are no longer as they were."""
    return [path for path, digest in listed.items() if present_digest(path) != digest]


def _is_installed(path: Path) -> bool:
    in_library = any(map(path.is_relative_to, _LIBRARIES))
    return in_library or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


class CodeWatch:
    """Follows which of the user's code a job runs."""

    def __init__(self, script: str, data: Sequence[str], digest: str | None) -> None:
        """Start before the function is loaded. `digest` is the one that the recipe asks for."""
        self._script = script
        self._known = {Path(path).absolute(): _state(path) for path in _known_files(script, data)}
        self._directory = Path.cwd()
        self._seen = _imported_files()
        self._modules: dict[str, str] = {}
        # The clock of a shared file system may differ from this node's.
        with tempfile.TemporaryFile(dir=self._directory) as file:
            self._started = os.fstat(file.fileno()).st_ctime_ns
        if code_digest(script, data) != digest:
            raise self._edited()
        # Python trusts a cached module after an edit that keeps its size and its date's second.
        sys.dont_write_bytecode = True

    def modules(self) -> dict[str, str]:
        """The digests of the other modules so far. Refuses if any file has been touched."""
        for name in _imported_files() - self._seen:
            self._seen.add(name)
            with suppress(OSError):  # a module need not have the file that it names
                self._add(self._directory / name)
        if any(_state(path) != state for path, state in self._known.items()):
            raise self._edited()
        return dict(self._modules)

    def _add(self, path: Path) -> None:
        if _is_installed(path) or any(map(path.samefile, self._known)):
            return
        # If the working folder is copied, a module outside it may or may not come along.
        nearby = os.path.relpath(path, self._directory)
        names = {nearby} if path.is_relative_to(self._directory) else {nearby, str(path)}
        names = {n for n in names if Path(self._directory, n).resolve() == path.resolve()}
        self._modules |= dict.fromkeys(sorted(names) or [str(path)], file_digest(path))
        # The digest is that of the code that ran only if the file is older than this job.
        if path.stat().st_ctime_ns > self._started:
            raise self._edited()

    def _edited(self) -> InputError:
        return InputError(
            f"{self._script}: its code or data changed while the workflow ran; start the "
            "workflow again"
        )


def _imported_files() -> set[str]:
    files = (
        getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())
    )
    return {file for file in files if isinstance(file, str)}


def _state(path: str | Path) -> tuple[int, int, int]:
    """This changes with any edit, even one that is undone and given its old date."""
    stat = Path(path).stat()
    return stat.st_ino, stat.st_size, stat.st_ctime_ns

"""A user's own statistic: a function from one sub-box of tracers to a vector."""

import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.catalogs.catalog import Catalog
from stablefisher.errors import InputError
from stablefisher.geometry import subbox_index
from stablefisher.statistics.settings import FunctionSettings


@dataclass(frozen=True, kw_only=True)
class SubBox(Catalog):
    """The tracers of one sub-box. `positions` start at its corner, and `box_size` is its side."""

    origin: Floats  # (3,), the corner's place in the whole box
    periodic: bool  # only when it is the whole box
    whole: Catalog  # the same sub-sample throughout the periodic box


class CustomStatistic:
    """Calls the function that the settings name, and checks what comes back."""

    def __init__(self, settings: FunctionSettings) -> None:
        self._settings = settings
        self._length: int | None = None
        self._path, name = settings.path, settings.function.rpartition(":")[2]
        # As for a script, so that the file can import its neighbours.
        sys.path.append(str(Path(self._path).parent.resolve()))
        with self._blaming_the_function():
            self._function = runpy.run_path(self._path).get(name)
        if not callable(self._function):
            raise InputError(f"{self._path}: there is no function named {name}")

    def __call__(self, tracers: Catalog, subboxes: int) -> Floats:
        """(subboxes³, points)."""
        return np.array([self._measure(box) for box in split(tracers, subboxes)])

    def _measure(self, box: SubBox) -> Floats:
        assert self._function is not None
        with self._blaming_the_function():
            # A copy, in case the function hands back the same buffer every time.
            vector = np.array(self._function(box, **self._settings.options), ndmin=1)
        fault = None
        if vector.ndim != 1 or not vector.size or vector.dtype.kind not in "biuf":
            fault = f"{vector.dtype} of shape {vector.shape}, not a vector of real numbers"
        elif self._length not in (None, len(vector)):
            fault = f"{len(vector)} points after {self._length}; the length must be fixed"
        elif not np.isfinite(vector).all():
            fault = f"NaN or infinity at point {np.isfinite(vector).argmin()}"
        if fault:
            raise InputError(f"{self._settings.function} returned {fault}")
        self._length = len(vector)
        return vector.astype(float)

    @contextmanager
    def _blaming_the_function(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == self._path]
            where = f" at line {lines[-1]}" if lines else ""
            raise InputError(
                f"{self._settings.function} failed{where}: {type(error).__name__}: {error}"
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

"""A user's function, and the checks of what it returns."""

import runpy
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.errors import InputError
from stablefisher.statistics.function_keys import Coordinates, script_of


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

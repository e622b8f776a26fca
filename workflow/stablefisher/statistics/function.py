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

    def vector(self, argument: Any) -> Floats:
        """(points,) what it returns."""
        return self._checked(argument, "a vector", (1,))

    def vectors(self, argument: Any) -> Floats:
        """(realizations, points) what it returns, which may also be a single vector."""
        return np.atleast_2d(self._checked(argument, "a vector, or rows,", (1, 2)))

    def _checked(self, argument: Any, wanted: str, dimensions: tuple[int, ...]) -> Floats:
        function = self._callable
        with self._blaming_the_function():
            # A copy, in case the function hands back the same buffer every time.
            values = np.array(function(argument, **self._options), ndmin=1)
        fault, length = None, values.shape[-1]
        if values.ndim not in dimensions or not values.size or values.dtype.kind not in "biuf":
            fault = f"{values.dtype} of shape {values.shape}, not {wanted} of real numbers"
        elif self._coordinates and len(self._coordinates) != length:
            fault = f"{length} points, but it has {len(self._coordinates)} coordinates"
        elif self._length not in (None, length):
            fault = f"{length} points after {self._length}; the length must be fixed"
        elif not np.isfinite(values).all():
            fault = f"NaN or infinity at point {np.isfinite(values).argmin() % length}"
        if fault:
            raise InputError(f"{self._name} returned {fault}")
        self._length = length
        return values.astype(float)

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

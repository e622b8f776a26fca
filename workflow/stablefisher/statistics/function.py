"""A user's function: the checks of what it returns, and the files behind it.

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
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from modulefinder import ModuleFinder
from pathlib import Path
from typing import Any

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.errors import InputError
from stablefisher.settings import Coordinates, script_of
from stablefisher.storage import file_digest

_LIBRARIES = Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1]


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

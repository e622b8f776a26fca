"""The files behind a user's statistic, so that no result outlives the code that gave it.

The function's file, the modules beside it and its data are known before it runs, and their digest
is in the recipe. Any other module is found only as it is imported, and is listed in the
measurement.
"""

import hashlib
import os
import sys
import sysconfig
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from modulefinder import ModuleFinder
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stablefisher.errors import InputError

if TYPE_CHECKING:
    from stablefisher.statistics.custom import OwnStatistic

_LIBRARIES = Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1]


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


def _known_files(statistic: "OwnStatistic") -> list[str]:
    modules = [vars(module)["__file__"] for module in _Neighbours(statistic.path).modules.values()]
    return sorted(filter(None, [*modules, *statistic.depends_on]))


def _digest(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def code_digest(statistic: "OwnStatistic") -> str:
    """A digest of the function's file, the modules beside it that it imports, and its data."""
    digests = "".join(map(_digest, _known_files(statistic)))
    return hashlib.sha256(bytes.fromhex(digests)).hexdigest()


@cache
def present_digest(path: str) -> str | None:
    """The digest that a module's file has now, or None if the file is gone."""
    with suppress(OSError):
        return _digest(path)
    return None


def changed_modules(listed: Mapping[str, str]) -> list[str]:
    """Those of a measurement's modules that are no longer as they were."""
    return [path for path, digest in listed.items() if present_digest(path) != digest]


def _is_installed(path: Path) -> bool:
    in_library = any(map(path.is_relative_to, _LIBRARIES))
    return in_library or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


class CodeWatch:
    """Watches, for the rest of a job's life, which of the user's code it runs."""

    def __init__(self, statistic: "OwnStatistic", digest: str | None) -> None:
        """Start before the function is loaded. `digest` is the one that the recipe asks for."""
        self._function = statistic.function
        self._known = {Path(path).absolute(): _state(path) for path in _known_files(statistic)}
        self._directory = Path.cwd()
        self._modules: dict[str, str] = {}
        if code_digest(statistic) != digest:
            raise self._edited()
        # Python trusts a cached module after an edit that keeps its size and its date's second.
        sys.dont_write_bytecode = True
        sys.addaudithook(self._notice)

    def modules(self) -> dict[str, str]:
        """The digests of the other modules so far. Refuses if a known file has been touched."""
        if any(_state(path) != state for path, state in self._known.items()):
            raise self._edited()
        return dict(self._modules)

    def _notice(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec":
            self._add(getattr(arguments[0], "co_filename", ""))
        elif event == "import" and arguments[1]:  # a compiled extension
            self._add(arguments[1])

    def _add(self, name: str) -> None:
        path = Path(name).absolute()
        with suppress(OSError):  # code such as "<string>" has no file
            if _is_installed(path) or any(map(path.samefile, self._known)):
                return
            # If the working folder is copied, a module outside it may or may not come along.
            nearby = os.path.relpath(path, self._directory)
            names = {nearby} if path.is_relative_to(self._directory) else {nearby, str(path)}
            names = {n for n in names if Path(self._directory, n).resolve() == path.resolve()}
            for spelling in sorted(names) or [str(path)]:
                self._modules.setdefault(spelling, _digest(path))

    def _edited(self) -> InputError:
        return InputError(
            f"{self._function}: its code or data changed while the workflow ran; start the "
            "workflow again"
        )


def _state(path: str | Path) -> tuple[int, int, int]:
    """This changes with any edit, even one that is undone and given its old date."""
    stat = Path(path).stat()
    return stat.st_ino, stat.st_size, stat.st_ctime_ns

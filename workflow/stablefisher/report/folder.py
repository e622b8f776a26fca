"""A folder of results, which may be written again without harm to anything else in it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from stablefisher.errors import InputError
from stablefisher.storage import atomic, read_json


@contextmanager
def results_folder(folder: Path, kind: str) -> Iterator[Path]:
    """Yield an empty scratch folder, whose files appear in `folder` on success.

    One of them must be `KIND.json`, with their names under "files". That list is how a later run
    tells the files that it may replace from a user's.
    """
    if not folder.exists():
        with atomic(folder) as scratch:
            scratch.mkdir()
            yield scratch
        return

    if not folder.is_dir():
        raise InputError(f"{folder}: a file is in the way of this folder")
    index = folder / f"{kind}.json"
    ours = _listed(index, kind)
    with TemporaryDirectory(prefix=".", suffix=".partial", dir=folder) as name:
        yield Path(name)
        new = sorted(Path(name).iterdir(), key=lambda file: file.name == index.name)
        for file in new:
            if (folder / file.name).exists() and file.name not in ours:
                raise not_ours(folder / file.name)
        for old in folder.iterdir():
            if old.name in ours - {file.name for file in new}:
                old.unlink()
        for file in new:
            file.replace(folder / file.name)


def not_ours(path: Path) -> InputError:
    return InputError(
        f"{path}: stablefisher did not write this, and won't replace it; move it, or choose "
        "another output folder"
    )


def _listed(index: Path, kind: str) -> set[str]:
    with suppress(OSError, ValueError, AttributeError, KeyError):
        return {index.name, *read_json(index, kind)["files"]}
    return set()

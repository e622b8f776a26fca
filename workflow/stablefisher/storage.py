"""Stored files: each appears whole or not at all, and says which format it is in."""

import glob
import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stablefisher import __version__
from stablefisher.errors import InputError

if TYPE_CHECKING:
    import h5py  # imported on use, so that dry runs don't pay for it

FORMAT_VERSION = 1


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path, for a file or a folder, that is renamed to `path` on success."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    # What an earlier attempt left when it was killed.
    for leftover in path.parent.glob(f".{glob.escape(path.name)}.{'?' * 8}.partial"):
        shutil.rmtree(leftover, ignore_errors=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{path.name}.", suffix=".partial", dir=path.parent))
    try:
        yield scratch / path.name
        (scratch / path.name).replace(path)
    finally:
        shutil.rmtree(scratch)


def stamp(kind: str) -> dict[str, Any]:
    """What every stored file says about itself."""
    return {
        "format": f"stablefisher.{kind}",
        "format_version": FORMAT_VERSION,
        "stablefisher_version": __version__,
    }


def _check_stamp(path: str | Path, found: Any, kind: str) -> None:
    if found.get("format") != f"stablefisher.{kind}":
        raise InputError(f"{path}: not a stablefisher {kind} file")
    if found.get("format_version") != FORMAT_VERSION:
        raise InputError(
            f"{path}: format version {found.get('format_version')}, but this release reads "
            f"version {FORMAT_VERSION}; upgrade stablefisher"
        )


@contextmanager
def create_hdf5(path: str | Path, kind: str) -> Iterator["h5py.File"]:
    """Write an HDF5 file. It has one writer, so locking (which fails on NFS and Lustre) is off."""
    import h5py

    with atomic(path) as scratch, h5py.File(scratch, "w", locking=False, track_order=True) as file:
        file.attrs.update(stamp(kind))
        yield file


@contextmanager
def open_hdf5(path: str | Path, kind: str | None = None) -> Iterator["h5py.File"]:
    """Read an HDF5 file: one of ours if `kind` is given, else anyone's."""
    import h5py

    try:
        file = h5py.File(path, "r", locking=False)
    except OSError as error:
        raise InputError(f"{path}: cannot be read as HDF5 ({error})") from error
    with file:
        if kind is not None:
            _check_stamp(path, file.attrs, kind)
        yield file


def write_text(path: str | Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: str | Path, kind: str, content: dict[str, Any]) -> None:
    """Write strict JSON: NaN and infinity are refused."""
    write_text(path, json.dumps(stamp(kind) | content, indent=1, allow_nan=False) + "\n")


def read_json(path: str | Path, kind: str) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(Path(path).read_text(encoding="utf-8"))
    _check_stamp(path, content, kind)
    return content

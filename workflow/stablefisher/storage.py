"""Stored files: each appears whole or not at all, and says which format it is in."""

import errno
import glob
import hashlib
import io
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import TYPE_CHECKING, Any

from stablefisher import __version__
from stablefisher.errors import InputError

if TYPE_CHECKING:
    import h5py  # imported on use, so that dry runs don't pay for it

# The kinds of file whose format is past version 1. Each reader opens every earlier version too.
FORMAT_VERSIONS = {
    "step": 2,  # says what made the folder
    "logs": 2,  # may have no list
    "summaries": 4,  # may hold the redshift, and no fiducial rows
    "design": 2,  # may hold the number of repeats
    "forecast": 4,  # has the mean and slopes, and conditional errors as `fixed` gives them
    "measurement": 2,  # may hold the shot noise of its tilings
}

_NO_ROOM = {
    errno.ENOSPC: "the disk is full",
    errno.EDQUOT: "the disk quota is used up",
    errno.EFBIG: "it is over the limit on a file's size",
}


class NoRoomError(InputError, OSError):
    """A file could not be written for lack of space."""


@contextmanager
def writing(path: str | Path) -> Iterator[None]:
    """Name `path`, and the cause in plain words, if there is no room to write it."""
    try:
        yield
    except OSError as error:
        # The outermost path is the one that the user knows; those within it are scratch.
        cause = error.__cause__ if isinstance(error, NoRoomError) else error
        if not isinstance(cause, OSError) or cause.errno not in _NO_ROOM:
            raise
        raise NoRoomError(
            f"{path}: could not be written, because {_NO_ROOM[cause.errno]}; make room, and run "
            "the same command again"
        ) from cause


def check_room(folder: Path) -> None:
    """Raise `NoRoomError` if not even a small file can be written in a folder."""
    with writing(folder), TemporaryFile(dir=folder) as file:
        file.write(os.urandom(2**16))  # which no file system can compress


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path, for a file or a folder, that is renamed to `path` on success."""
    path = Path(path)
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        # What an earlier attempt left when it was killed.
        for leftover in path.parent.glob(f".{glob.escape(path.name)}.{'?' * 8}.partial"):
            shutil.rmtree(leftover, ignore_errors=True)
        with TemporaryDirectory(".partial", f".{path.name}.", path.parent) as scratch:
            yield Path(scratch, path.name)
            Path(scratch, path.name).replace(path)


def stamp(kind: str) -> dict[str, Any]:
    """What every stored file says about itself."""
    return {
        "format": f"stablefisher.{kind}",
        "format_version": FORMAT_VERSIONS.get(kind, 1),
        "stablefisher_version": __version__,
    }


def _check_stamp(path: str | Path, found: Any, kind: str) -> None:
    if found.get("format") != f"stablefisher.{kind}":
        raise InputError(f"{path}: not a stablefisher {kind} file")
    newest = stamp(kind)["format_version"]
    if found.get("format_version") not in range(1, newest + 1):
        raise InputError(
            f"{path}: format version {found.get('format_version')}, but this release reads "
            f"up to version {newest}; upgrade stablefisher"
        )


@contextmanager
def create_hdf5(path: str | Path, kind: str) -> Iterator["h5py.File"]:
    """Write an HDF5 file. It is built in memory, since HDF5 crashes after a write that fails."""
    import h5py

    image = io.BytesIO()
    with h5py.File(image, "w", track_order=True) as file:
        file.attrs.update(stamp(kind))
        yield file
    with atomic(path) as scratch:
        scratch.write_bytes(image.getbuffer())


@contextmanager
def open_hdf5(path: str | Path, kind: str | None = None) -> Iterator["h5py.File"]:
    """Read an HDF5 file: one of ours if `kind` is given, else anyone's.

    Locking is off, since it fails on NFS and Lustre and no file is changed once it is in place.
    """
    import h5py

    try:
        file = h5py.File(path, "r", locking=False)
    except OSError as error:
        raise InputError(f"{path}: cannot be read as HDF5 ({error})") from error
    with file:
        if kind is not None:
            _check_stamp(path, file.attrs, kind)
        yield file


def stored_kind(path: Path) -> str | None:
    """Which of our HDF5 or JSON files this is, in any format version; None for any other file."""
    with suppress(OSError, ValueError, AttributeError):
        if path.suffix == ".json":
            found = json.loads(path.read_bytes()).get("format")
        else:
            with open_hdf5(path) as file:
                found = file.attrs.get("format")
        if found.startswith("stablefisher."):
            return str(found.removeprefix("stablefisher."))
    return None


def file_digest(path: str | Path) -> str:
    """The SHA-256 of a file's content."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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

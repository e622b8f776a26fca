"""Which files on disk make up a catalogue, and opening those that may be gzipped."""

import gzip
import io
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from stablefisher.errors import InputError

# Only the halo finders' own names count as chunks: halos_z0.5.hdf5 is no part of halos_z0.0.hdf5.
_STEM = r"(?P<stem>.*(?:tab|groups)_\d+|halos_\d+(?=.*\.ascii))"
_SUFFIX = r"(?P<suffix>\.hdf5|\.ascii(?:\.gz)?|)"
_WHOLE = re.compile(_STEM + _SUFFIX)
_CHUNKS = [
    re.compile(rf"{_STEM}\.(?P<number>\d+){_SUFFIX}"),
    re.compile(r"(?P<stem>halo_info)_(?P<number>\d{3})(?P<suffix>\.asdf)"),
    re.compile(r"(?P<stem>.+)\.(?P<number>\d{4})(?P<suffix>\.z[\d.]+\.AHF_halos(?:\.gz)?)"),
]
_BASIC = re.compile(r"_basic(?=\.fits(\.gz)?$)")

GZIP_MAGIC = b"\x1f\x8b"


def catalog_files(path: str | Path) -> list[Path]:
    """The files of the catalogue named by `path`, in order; empty if there is none.

    A catalogue in chunks is named by any one of them (`fof_tab_004.0.hdf5`), by their name
    without the number (`fof_tab_004.hdf5`), or by a folder that holds no other catalogue's chunks.
    """
    path = Path(path)
    named = _chunk(path)
    if not named and path.is_file():
        extension = extension_of(path)
        return [path, extension] if extension and extension.is_file() else [path]
    if path.is_dir():
        return _chunks(path / "halo_info" if (path / "halo_info").is_dir() else path, None)
    named = named or _WHOLE.fullmatch(path.name)
    return _chunks(path.parent, _catalogue(named)) if named and path.parent.is_dir() else []


def extension_of(path: Path) -> Path | None:
    """The file in which Sahyadri's authors keep the columns that a `_basic` file lacks."""
    name = _BASIC.sub("_extended", path.name)
    return path.with_name(name) if name != path.name else None


def _chunk(file: Path) -> re.Match[str] | None:
    return next(filter(None, (pattern.fullmatch(file.name) for pattern in _CHUNKS)), None)


def _catalogue(match: re.Match[str]) -> str:
    """What the chunks of one catalogue have in common. AHF's names end with the redshift."""
    if ".AHF_halos" in match["suffix"]:
        return match["stem"] + match["suffix"]
    return match["stem"]


def _chunks(folder: Path, catalogue: str | None) -> list[Path]:
    matches = map(_chunk, folder.iterdir())
    chunks = [match for match in matches if match and catalogue in (None, _catalogue(match))]
    if len(set(map(_catalogue, chunks))) > 1:
        return []
    return [folder / match[0] for match in sorted(chunks, key=lambda match: int(match["number"]))]


def check_chunks(files: Sequence[Path], count: int | None) -> None:
    """Refuse `files` unless they are chunks 0 to `count` - 1; None if no header has the count."""
    chunks = [match for match in map(_chunk, files) if match]
    if not chunks:
        if count is not None and count > 1:
            raise InputError(
                f"{files[0]}: one of {count} files, and the others are missing; chunks are found "
                "by their original names, such as fof_subhalo_tab_004.0.hdf5"
            )
        return
    numbers = [int(match["number"]) for match in chunks]
    count = numbers[-1] + 1 if count is None else count
    missing = sorted(set(range(count)).difference(numbers))
    if missing:
        name, (start, stop) = chunks[0][0], chunks[0].span("number")
        digits = stop - start if name.endswith(".asdf") or ".AHF_halos" in name else 1
        names = [f"{name[:start]}{number:0{digits}}{name[stop:]}" for number in missing[:20]]
        if len(missing) > len(names):
            names.append("...")
        raise InputError(
            f"{files[0]}: the catalogue is in {count} files, with {len(missing)} missing: "
            + ", ".join(names)
        )
    if len(files) != count:
        raise InputError(
            f"{files[0]}: the catalogue is in {count} files, but {len(files)} have its name; "
            "are some left from another run?"
        )


@cache
def catalog_stats(path: str) -> dict[str, os.stat_result]:
    """The files of a catalogue, each looked up once however many rules ask."""
    return {str(file): file.stat() for file in catalog_files(Path(path).expanduser())}


@contextmanager
def open_bytes(path: Path) -> Iterator[tuple[BinaryIO, Callable[[], float]]]:
    """The file's contents, and a function that gives the share of it read so far."""
    size = path.stat().st_size
    with path.open("rb") as raw:
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(GZIP_MAGIC) else raw
        yield cast(BinaryIO, file), lambda: raw.tell() / size


@contextmanager
def open_lines(path: Path) -> Iterator[tuple[TextIO, Callable[[], float]]]:
    """The same, as text."""
    # A byte that isn't UTF-8 does no harm in a comment, and is refused in a number.
    with open_bytes(path) as (file, done):
        yield io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace"), done


def whole_lines(file: TextIO, size: int) -> Iterator[str]:
    """The rest of a file, in pieces of about `size` characters that each end with a line."""
    return iter(lambda: file.read(size) + file.readline(), "")

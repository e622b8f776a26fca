"""Which files on disk make up a catalogue."""

import re
from collections.abc import Sequence
from pathlib import Path

from stablefisher.errors import InputError

# Only the halo finders' own names count as chunks: halos_z0.5.hdf5 is no part of halos_z0.0.hdf5.
_STEM = r"(?P<stem>.*(?:tab|groups)_\d+|halos_\d+(?=.*\.ascii))"
_SUFFIX = r"(?P<suffix>\.hdf5|\.ascii(?:\.gz)?|)"
_CHUNK = re.compile(rf"{_STEM}\.(?P<number>\d+){_SUFFIX}")
_WHOLE = re.compile(_STEM + _SUFFIX)


def catalog_files(path: str | Path) -> list[Path]:
    """The files of the catalogue named by `path`, in order; empty if there is none.

    A catalogue in chunks is named by any one of them (`fof_tab_004.0.hdf5`), by their name
    without the number (`fof_tab_004.hdf5`), or by a folder that holds no other catalogue's chunks.
    """
    path = Path(path)
    named = _CHUNK.fullmatch(path.name)
    if not named and path.is_file():
        return [path]
    if path.is_dir():
        return _chunks(path, None)
    named = named or _WHOLE.fullmatch(path.name)
    return _chunks(path.parent, named["stem"]) if named and path.parent.is_dir() else []


def _chunks(folder: Path, stem: str | None) -> list[Path]:
    matches = [_CHUNK.fullmatch(file.name) for file in folder.iterdir()]
    chunks = [match for match in matches if match and stem in (None, match["stem"])]
    if len({match["stem"] for match in chunks}) > 1:
        return []
    return [folder / match[0] for match in sorted(chunks, key=lambda match: int(match["number"]))]


def check_chunks(files: Sequence[Path], count: int | None) -> None:
    """Refuse `files` unless they are chunks 0 to `count` - 1; None if no header has the count."""
    chunks = [match for file in files if (match := _CHUNK.fullmatch(file.name))]
    if not chunks:
        if count is not None and count > 1:
            raise InputError(
                f"{files[0]}: one of {count} files, and the others are missing; chunks are found "
                "by their original names, such as fof_subhalo_tab_004.0.hdf5"
            )
        return
    numbers = [int(match["number"]) for match in chunks]
    count = numbers[-1] + 1 if count is None else count
    if missing := sorted(set(range(count)).difference(numbers)):
        names = [f"{chunks[0]['stem']}.{number}{chunks[0]['suffix']}" for number in missing[:20]]
        raise InputError(
            f"{files[0]}: the catalogue is in {count} files, with {len(missing)} missing: "
            + ", ".join(names + ["..."] * (len(missing) > len(names)))
        )
    if len(files) != count:
        raise InputError(
            f"{files[0]}: the catalogue is in {count} files, but {len(files)} have its name; "
            "are some left from another run?"
        )

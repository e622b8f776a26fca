"""A step's folder, and which of its files the step wrote.

The files of other people's programs can't carry our stamp, so a file that does lists them.
"""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from stablefisher.command.settings import RECORD
from stablefisher.storage import read_json, write_json, writing

BOXES = "boxes"  # holds <cosmology>/<seed>/<step>, in the results folder


@contextmanager
def step_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder beside `path`, which is renamed to `path` on success.

    After a failure it stays until the next attempt, since it may show what went wrong. Each attempt
    has another name, so that a program that outlived a killed job can't write into the next one.
    """
    for leftover in path.parent.glob(f".{path.name}.{'?' * 8}.partial"):
        shutil.rmtree(leftover, ignore_errors=True)
    scratch = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    with writing(path):
        scratch.mkdir(parents=True)
        yield scratch
        write_json(scratch / RECORD, "step", {"box": _box(path), "files": _sizes(scratch)})
        scratch.rename(path)


def written_by_step(folder: Path) -> set[Path]:
    """The files in a step's folder that the step left there, and that still have their size."""
    with suppress(OSError, ValueError, AttributeError, KeyError):
        record = read_json(folder / RECORD, "step")
        if record["box"] == _box(folder):  # anywhere else, the folder is a user's copy
            unchanged = record["files"].items() & _sizes(folder).items()
            return {folder / RECORD, *(folder / name for name, _ in unchanged)}
    return set()


def _box(folder: Path) -> str:
    return "/".join(folder.parts[-3:])


def _sizes(folder: Path) -> dict[str, int]:
    """The size of every file and link under a folder. A link is not followed."""
    sizes = {}
    for top, subfolders, files in os.walk(folder):
        for name in (*subfolders, *files):
            path = Path(top, name)
            if path.is_symlink() or not path.is_dir():
                sizes[path.relative_to(folder).as_posix()] = path.lstat().st_size
    return sizes

"""A step's folder, and the record in it of what made it and which files that left.

The files of other people's programs can't carry our stamp, so the record lists them. Nothing that
it doesn't list is ever removed.
"""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from stablefisher.simulations.command.model import RECORD
from stablefisher.storage import read_json, write_json, writing

BOXES = "boxes"  # holds <cosmology>/<seed>/<step>, in the results folder
TIMESTAMP = ".snakemake_timestamp"  # Snakemake puts one in every folder that is a rule's output


class StepRecord(NamedTuple):
    """What a step's folder says of itself."""

    box: str  # <cosmology>/<seed>/<step>; anywhere else, the folder is a user's copy
    files: dict[str, int]  # the size of each file that the step left
    made_by: list[dict[str, Any]]  # the recipe of each step up to this one; none in format 1
    runs: dict[str, str]  # by step, a random name for the run of it that went into this folder
    declared_harmless: list[str]  # the edits that the user has accepted since

    def write(self, folder: Path) -> None:
        write_json(folder / RECORD, "step", self._asdict())


def read_record(folder: Path) -> StepRecord | None:
    """The record in a step's folder, if it has one that can be read."""
    try:
        stored = read_json(folder / RECORD, "step")
        return StepRecord(
            box=stored["box"],
            files=dict(stored["files"]),
            made_by=stored.get("made_by", []),
            runs=stored.get("runs", {}),
            declared_harmless=stored.get("declared_harmless", []),
        )
    except (OSError, ValueError, AttributeError, KeyError, TypeError):
        return None


def box_name(folder: Path) -> str:
    """How the record in a step's folder names its place."""
    return "/".join(folder.parts[-3:])


def users_files(folder: Path) -> list[Path]:
    """The files in a step's folder that the step did not leave there, or not with that size."""
    if folder.is_symlink() or folder.is_file():
        return [folder]
    ours = _written(folder, box_name(folder))
    return [folder / name for name in sorted(_sizes(folder)) if name not in ours]


def links_into(folder: Path, other: Path) -> bool:
    """Whether a link under a step's folder leads to another folder, or to something in that."""
    targets = (Path(os.path.realpath(folder / name)) for name in _sizes(folder))
    return any(target.is_relative_to(other.resolve()) for target in targets)


def remove_step_files(folder: Path, box: str) -> bool:
    """Remove what a step left in a folder. Returns whether the folder is then gone."""
    ours = _written(folder, box)
    if not ours or folder.is_symlink():
        return False
    subfolders = [Path(top) for top, _, _ in os.walk(folder)]
    for subfolder in subfolders:
        _make_writable(subfolder)
    # The record goes last, so that an interruption leaves no file unlisted.
    for name in sorted(ours, key=lambda name: name == RECORD):
        (folder / name).unlink(missing_ok=True)
    for subfolder in reversed(subfolders):
        with suppress(OSError):
            subfolder.rmdir()
    return not folder.exists()


@contextmanager
def new_attempt(path: Path) -> Iterator[Path]:
    """Yield an empty hidden folder beside `path`.

    After a failure it stays until some attempt succeeds, since it may hold restart files or show
    what went wrong. Each attempt has another name, so that a program that outlived a killed job
    can't write into the next one.
    """
    attempt = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    with writing(path):
        attempt.mkdir(parents=True)
        try:
            yield attempt
        except BaseException:
            if attempt.exists() and not read_record(attempt):
                with suppress(OSError):
                    _list_files(attempt, path, made_by=[], runs={})
            raise


def put_in_place(
    attempt: Path, path: Path, made_by: list[dict[str, Any]], runs: dict[str, str]
) -> None:
    """Give a finished attempt its record and its name. Only then do the earlier ones go."""
    _list_files(attempt, path, made_by, runs)
    predecessor = path.with_name(f"{path.name}.replaced-{secrets.token_hex(4)}")
    if os.path.lexists(path):
        path.rename(predecessor)
    attempt.rename(path)
    if os.path.lexists(predecessor) and not remove_step_files(predecessor, box_name(path)):
        print(f"Your files from {path} are now in {predecessor}.")
    for failed in path.parent.glob(f".{path.name}.{'?' * 8}.partial"):
        if not remove_step_files(failed, box_name(path)):
            print(f"Leaving {failed}, whose files may be yours. Delete it if they are not.")


def _list_files(
    attempt: Path, path: Path, made_by: list[dict[str, Any]], runs: dict[str, str]
) -> None:
    _make_writable(attempt)
    StepRecord(box_name(path), _sizes(attempt), made_by, runs, []).write(attempt)


def _written(folder: Path, box: str) -> set[str]:
    record = read_record(folder)
    if record is None or record.box != box:
        return set()
    unchanged = record.files.items() & _sizes(folder).items()
    return {RECORD, TIMESTAMP, *(name for name, _ in unchanged)}


def _make_writable(folder: Path) -> None:
    folder.chmod(folder.stat().st_mode | stat.S_IRWXU)


def _sizes(folder: Path) -> dict[str, int]:
    """The size of every file and link under a folder. A link is not followed."""
    sizes = {}
    for top, subfolders, files in os.walk(folder):
        for name in (*subfolders, *files):
            path = Path(top, name)
            if path.is_symlink() or not path.is_dir():
                sizes[path.relative_to(folder).as_posix()] = path.lstat().st_size
    return sizes

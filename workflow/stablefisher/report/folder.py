"""A folder of results, which may be written again without harm to anything else in it."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from stablefisher.errors import InputError
from stablefisher.storage import atomic, read_json, stored_kind, writing

# The workflow lists its logs here, which also marks a results folder as its own.
LOG_INDEX = "logs/.index.json"
GENERATOR = '<meta name="generator" content="stablefisher'
# How each of a report's two files begins.
REPORT_MARKS = {
    "report.html": GENERATOR.encode(),
    "forecast.json": b'"format": "stablefisher.forecast"',
}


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
    ours = listed_files(index, kind)
    with writing(folder), TemporaryDirectory(prefix=".", suffix=".partial", dir=folder) as name:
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


def check_replaceable(output: Path) -> None:
    """Refuse a folder in which a report would replace a user's file, or one of the workflow's."""
    place = output.resolve()
    for folder in (place, *place.parents):
        within = place.relative_to(folder).parts
        reserved = not within or within[0] in ("forecasts", "comparisons", "robustness")
        if reserved and made_by_workflow(folder):
            raise InputError(
                f"{output}: the workflow keeps its own results here; choose another output folder"
            )
    for name in REPORT_MARKS:
        if os.path.lexists(output / name) and not is_report(output / name):
            raise not_ours(output / name)


def not_ours(path: Path) -> InputError:
    return InputError(
        f"{path}: stablefisher did not write this, and won't replace it; move it, or choose "
        "another output folder"
    )


def is_report(path: Path) -> bool:
    """Whether stablefisher wrote this report.html or forecast.json."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return REPORT_MARKS[path.name] in file.read(200)


def made_by_workflow(folder: Path) -> bool:
    """Whether the workflow has run with this folder as its `output`."""
    marks = chain([folder / LOG_INDEX], folder.glob("recipes/**/????????.json"))
    if any(stored_kind(mark) in ("logs", "recipe") for mark in marks):
        return True
    # A folder may hold no more than the log of its downloads.
    with suppress(OSError), (folder / "logs/fetch.log").open("rb") as log:
        return bool(re.match(rb"https?://\S+ -> ", log.readline(4096)))
    return False


def listed_files(index: Path, kind: str) -> set[str]:
    """The files that an index names, and itself. There are none if it isn't one of that kind."""
    with suppress(OSError, ValueError, AttributeError, KeyError):
        return {index.name, *read_json(index, kind)["files"]}
    return set()

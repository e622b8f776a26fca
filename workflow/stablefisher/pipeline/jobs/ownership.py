"""Which files of a results folder the workflow wrote. It may remove or replace no others.

A file is the workflow's if it has both the name and the stamp that the workflow gives. Figures
can't carry a stamp, so they are listed in a file that does.
"""

import json
import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from stablefisher.errors import InputError, listing
from stablefisher.report.folder import LOG_INDEX, is_report, listed_files, made_by_workflow
from stablefisher.simulations.command.folders import TIMESTAMP
from stablefisher.storage import read_json, stamp, stored_kind, write_json, write_text, writing

DONE = "batch.done"  # the output of a job that writes a file for each seed, beside those files

_OF_A_SEED = re.compile(r"([^/]+@[0-9a-f]{8}/)?(\d+|identity|power)\.h5")
# Snakemake removes a forecast.json before its job, so this keeps a copy of its list of figures.
_FIGURES = ".figures.json"
# A folder that has files under these names, and that no run has marked, is someone else's.
_RESERVED = (
    *("logs", "benchmarks", "recipes", "tracers", "measurements", "forecasts", "comparisons"),
    *("robustness", "report.html", "forecast.json"),
)


def check_folder(folder: str) -> None:
    """Refuse a folder that is not the workflow's, and that has files where a run would write."""
    results = Path(folder)
    if not (results / LOG_INDEX).exists() and not made_by_workflow(results):
        refuse(file for name in _RESERVED for file in _files(results / name))


def mark_folder(results: Path) -> None:
    """Mark a folder as the workflow's. Several jobs may do so at once."""
    mark = results / LOG_INDEX
    if not mark.exists():
        with writing(mark):
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.write_text(json.dumps(stamp("logs")), encoding="utf-8")


def refuse(files: Iterable[Path], cause: str = "the workflow did not write this") -> None:
    """Stop, if there are any of these files of the user's."""
    faults = [f"{file}: {cause}" for file in files]
    if faults:
        raise InputError(
            "this run could remove or replace files of yours, so it has stopped. Move them, or "
            f"choose another `output`:\n{listing(faults)}"
        )


def foreign(output: Path) -> list[Path]:
    """The user's files at or under a rule's output, which Snakemake would remove."""
    if output.is_symlink():
        return [output]
    if output.is_dir():
        ours = {output / TIMESTAMP, *filter(stored_kind, _files_of_seeds(output))}
        return [file for file in _files(output) if file not in ours]
    return [output] if output.exists() and not _wrote(output) else []


def _wrote(file: Path) -> bool:
    if file.name == DONE:
        return bool(re.fullmatch(rb"[0-9a-f]*", file.read_bytes()))
    if file.name == "report.html":
        return is_report(file)
    if file.name == "robustness.html":
        return file.name in listed_files(file.with_suffix(".json"), "robustness")
    if file.name == "forecast.json" and file.parents[1].name == "forecasts":
        # Under any other name than its forecast's, the folder is a user's copy.
        with suppress(ValueError, AttributeError):
            content = read_json(file, "forecast")
            return "files" not in content or file.parent.name in content["forecasts"]
    return bool(stored_kind(file))


def clear_batch(folder: Path) -> None:
    """Remove the seeds' files that an earlier job left in a batch's folder, and no others."""
    files = _files_of_seeds(folder)
    refuse(file for file in files if file.is_symlink() or not stored_kind(file))
    for file in files:
        file.unlink()
    for sample in folder.glob("*@*"):
        with suppress(OSError):
            sample.rmdir()


def finish_batch(done: Path) -> None:
    """The text is new each time, since Snakemake passes over an input whose content is the same."""
    write_text(done, secrets.token_hex(8))


def note_figures(forecast: Path) -> None:
    """Copy the list of the files in a forecast's folder to where Snakemake won't remove it."""
    names = listed_files(forecast / "forecast.json", "forecast")
    if not names <= listed_files(forecast / _FIGURES, "figures"):
        write_json(forecast / _FIGURES, "figures", {"files": sorted(names)})


def listed_figures(folder: Path, kind: str) -> list[Path]:
    """What the workflow wrote in the folder of a forecast, the comparisons or the robustness."""
    names = listed_files(folder / f"{kind}.json", kind) | listed_files(folder / _FIGURES, "figures")
    # The lists come last, so that an interrupted removal leaves no file unlisted.
    return [folder / name for name in sorted(names, key=lambda name: name.endswith(".json"))]


def remove_figures(folder: Path, kind: str) -> None:
    """Remove those files, and the folder if it is then empty."""
    for file in listed_figures(folder, kind):
        file.unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()


def _files_of_seeds(folder: Path) -> list[Path]:
    return [f for f in _files(folder) if _OF_A_SEED.fullmatch(f.relative_to(folder).as_posix())]


def _files(path: Path) -> Iterator[Path]:
    """All but the folders. A link is not followed."""
    if path.is_dir() and not path.is_symlink():
        for entry in sorted(path.iterdir()):
            yield from _files(entry)
    elif os.path.lexists(path):
        yield path

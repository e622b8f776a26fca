"""Which files of a results folder the workflow wrote. It may remove or replace no others.

A file is the workflow's if it has both the name and the stamp that the workflow gives. Figures and
logs can't carry a stamp, so each is listed in a file that does.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from stablefisher.errors import InputError
from stablefisher.report.folder import LOG_INDEX, is_report, listed_files, made_by_workflow
from stablefisher.simulations.command.folders import TIMESTAMP
from stablefisher.storage import read_json, stored_kind, write_json

_IN_A_BATCH = re.compile(r"([^/]+@[0-9a-f]{8}/)?(\d+|identity)\.h5")
_JOB_LOG = re.compile(
    r"logs/(fetch|report|robustness)\.log|(logs|benchmarks)/(recipe|power|simulate|steps|tracers"
    r"|check|tessellate|vvf|measure|measure_files|collect|import_summaries|derivatives|forecast)"
    r"/.+\.(log|tsv)"
)
_REPORT = ("report.html", "forecast.json")


class ResultsFolder:
    """The folder that the config calls `output`."""

    def __init__(self, path: str) -> None:
        self.path = Path(path)

    def contents(self, output: str | Path) -> dict[Path, bool]:
        """Each file that stands at or under a job's output, and whether the workflow wrote it."""
        output = Path(output)
        files = list(_files(output))
        if not files or not self._claimed or output.is_symlink():
            return dict.fromkeys(files, False)
        if not output.is_dir():
            return {output: self._wrote_file(output)}
        listed = self._listed(output)

        def wrote(file: Path) -> bool:
            name = file.relative_to(output).as_posix()
            if name == TIMESTAMP:
                return True
            if listed is not None:
                return name in listed
            return bool(_IN_A_BATCH.fullmatch(name) and stored_kind(file))

        return {file: not file.is_symlink() and wrote(file) for file in files}

    def foreign(self, output: str | Path) -> list[Path]:
        """The files at or under a job's output that the workflow did not write."""
        return [file for file, ours in self.contents(output).items() if not ours]

    def is_impostor(self, conclusion: str) -> bool:
        """Whether something that Snakemake would take for a finished conclusion is none."""
        path = Path(conclusion)
        if path.is_dir():
            return not self._listed(path)
        return bool(self.foreign(path))

    def remove(self, output: str | Path) -> None:
        """Remove what the workflow wrote of a conclusion, and its folder if that is then empty."""
        contents = self.contents(output)
        ours = [file for file, wrote in contents.items() if wrote]
        if len(ours) < len(contents) and all(file.name == TIMESTAMP for file in ours):
            return  # a user's copy of a folder
        # The list of the files goes last, so that an interruption leaves none of them unlisted.
        for file in sorted(ours, key=lambda file: file.suffix == ".json"):
            file.unlink()
        with suppress(OSError):
            Path(output).rmdir()

    def foreign_logs(self) -> list[Path]:
        """The user's files that are named like a job's log or benchmark."""
        logs = self._logs()
        if self._claimed:
            # There is no list after a run that was killed, nor in a folder of release 0.1.0.
            listed = listed_files(self.path / LOG_INDEX, "logs")
            logs = logs - listed if listed else set()
        return [self.path / name for name in sorted(logs)]

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Mark the folder as the workflow's, and in the end list the logs that it has written."""
        write_json(self.path / LOG_INDEX, "logs", {})
        self._claimed = True
        try:
            yield
        finally:
            with suppress(OSError):
                write_json(self.path / LOG_INDEX, "logs", {"files": sorted(self._logs())})

    @cached_property
    def _claimed(self) -> bool:
        return made_by_workflow(self.path)

    def _logs(self) -> set[str]:
        names: set[str] = set()
        for top in ("logs", "benchmarks"):
            for folder, _, files in os.walk(self.path / top):
                prefix = self._name(Path(folder))
                names.update(f"{prefix}/{file}" for file in files)
        return set(filter(_JOB_LOG.fullmatch, names))

    def _name(self, path: Path) -> str:
        return path.relative_to(self.path).as_posix()

    def _wrote_file(self, file: Path) -> bool:
        if self._name(file) not in _REPORT:
            return bool(stored_kind(file))
        # `stablefisher forecast` writes the same two files, but keeps its figures elsewhere.
        records = _forecasts(self.path).values()
        return is_report(file) and all(record.get("folder") != "files" for record in records)

    def _listed(self, folder: Path) -> set[str] | None:
        """The files that a folder of figures lists as its own, or None for a batch's folder."""
        match folder.relative_to(self.path).parts:
            case ("comparisons" | "robustness" as kind,):
                return listed_files(folder / f"{kind}.json", kind)
            case ("forecasts", name):
                # Under any other name than its forecast's, the folder is a user's copy.
                original = name in _forecasts(folder)
                return listed_files(folder / "forecast.json", "forecast") if original else set()
        return None


def check_only_seeds(batch: Path) -> None:
    """Refuse a batch's folder that has any file but those named after its seeds."""
    for file in batch.iterdir():
        if file.name != TIMESTAMP and not _IN_A_BATCH.fullmatch(file.name):
            raise InputError(f"{file}: the workflow did not write this, and won't remove it")


def _files(path: Path) -> Iterator[Path]:
    """All but the folders. A link is not followed."""
    if path.is_dir() and not path.is_symlink():
        for entry in sorted(path.iterdir()):
            yield from _files(entry)
    elif os.path.lexists(path):
        yield path


def _forecasts(folder: Path) -> dict[str, dict[str, object]]:
    with suppress(OSError, ValueError, AttributeError, KeyError):
        return dict(read_json(folder / "forecast.json", "forecast")["forecasts"])
    return {}

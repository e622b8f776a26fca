"""Which files of a results folder the workflow wrote. It may remove or replace no others.

A file is the workflow's if it has both the name and the stamp that the workflow gives. Figures and
logs can't carry a stamp, so each is listed in a file that does.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from stablefisher.report.folder import LOG_INDEX, is_report, listed_files, made_by_workflow
from stablefisher.simulations.command.step import BOXES, written_by_step
from stablefisher.storage import read_json, stored_kind, write_json

_TIMESTAMP = ".snakemake_timestamp"  # Snakemake puts one in every folder that a job makes
_IN_A_BATCH = re.compile(r"([^/]+@[0-9a-f]{8}/)?(\d+|identity)\.h5")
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
        if output.relative_to(self.path).parts[0] == BOXES:
            written = written_by_step(output) | {output / _TIMESTAMP}
            return {file: file in written for file in files}
        listed = self._listed(output)

        def wrote(file: Path) -> bool:
            name = file.relative_to(output).as_posix()
            if name == _TIMESTAMP:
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
        ours = [file for file, wrote in self.contents(output).items() if wrote]
        if {file.name for file in ours} <= {_TIMESTAMP}:
            return
        # The list of the files goes last, so that an interruption leaves none of them unlisted.
        for file in sorted(ours, key=lambda file: file.suffix == ".json"):
            file.unlink()
        with suppress(OSError):
            Path(output).rmdir()

    def foreign_logs(self, logs: Iterable[str]) -> list[Path]:
        """Those of the coming jobs' logs and benchmarks whose place is taken."""
        return [
            log
            for log in map(Path, logs)
            if self._name(log) not in self._logs and os.path.lexists(log)
        ]

    def claim(self, logs: Iterable[str]) -> None:
        """Mark the folder as the workflow's, and list the logs that it is about to write."""
        names = self._logs | {self._name(Path(log)) for log in logs}
        write_json(self.path / LOG_INDEX, "logs", {"files": sorted(names)})
        self._claimed = True

    @cached_property
    def _claimed(self) -> bool:
        return made_by_workflow(self.path)

    @cached_property
    def _logs(self) -> set[str]:
        if not self._claimed:
            return set()
        listed = listed_files(self.path / LOG_INDEX, "logs")
        if listed:
            return listed
        # Release 0.1.0 kept no list, so every log in one of its folders counts as ours.
        found = [*self.path.glob("logs/**/*.log"), *self.path.glob("benchmarks/**/*.tsv")]
        return set(map(self._name, found))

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

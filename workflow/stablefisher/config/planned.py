"""The runs that `--until-converged` chose. They are stored with the results, and join the suite."""

from collections.abc import Iterator
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from stablefisher.config.design import Design, RunsAt
from stablefisher.config.runs import ListedRun
from stablefisher.errors import InputError
from stablefisher.settings import Settings
from stablefisher.storage import read_json, stamp, stored_kind, write_json


def design_file(folder: str) -> Path:
    """Where a results folder keeps its planned runs."""
    return Path(folder).expanduser() / "design.json"


class PlannedRuns(Settings):
    """The runs of each round, and the fiducial values of the parameters that they were for."""

    fiducial: dict[str, float] = {}  # noqa: RUF012
    rounds: tuple[tuple[RunsAt, ...], ...] = ()

    @classmethod
    def read(cls, path: Path) -> Self:
        """There are no rounds if the file is missing, or is a user's own."""
        if stored_kind(path) != "design":
            if path.is_file() and b'"stablefisher.design"' in path.read_bytes():
                raise InputError(f"{path}: it is damaged; restore it, or delete it")
            return cls()
        content = read_json(path, "design")
        try:
            return cls.model_validate({k: v for k, v in content.items() if k not in stamp("")})
        except ValidationError:
            raise InputError(f"{path}: it is damaged; restore it, or delete it") from None

    def write(self, path: Path) -> None:
        write_json(path, "design", self.model_dump(mode="json"))

    def with_round(self, design: Design, runs: tuple[RunsAt, ...]) -> "PlannedRuns":
        fiducial = {name: design.fiducial[name] for name in design.parameters}
        return PlannedRuns(fiducial=fiducial, rounds=(*self.rounds, runs))

    def changes(self, design: Design) -> Iterator[str]:
        """What has changed in the config, so that these runs no longer lie around its fiducial."""
        for name, value in self.fiducial.items():
            if name not in design.parameters:
                yield f"{name} is no longer varied"
            elif design.fiducial[name] != value:
                yield f"the fiducial {name} went from {value:g} to {design.fiducial[name]:g}"

    def boxes(self, design: Design) -> list[ListedRun]:
        """Those that lie within the ranges that the config allows today."""
        return [
            ListedRun("a planned run", runs.name or "", seed, runs.values)
            for one_round in self.rounds
            for runs in one_round
            if _is_allowed(design, runs)
            for seed in runs.seeds
        ]

    def count_left_out(self, design: Design) -> int:
        """The number of boxes that those ranges now leave out."""
        every = [runs for one_round in self.rounds for runs in one_round]
        return sum(len(runs.seeds) for runs in every if not _is_allowed(design, runs))


def _is_allowed(design: Design, runs: RunsAt) -> bool:
    return all(design.parameters[name].allows(value) for name, value in runs.values.items())

"""Runs that are given by their parameters' values: in the config, in a table, or by the loop."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import ValidationError

from stablefisher.errors import InputError
from stablefisher.pipeline.config.design import RunsAt, SuiteDesign
from stablefisher.settings import Settings
from stablefisher.storage import read_json, stamp, write_json
from stablefisher.suite.model import tolerance
from stablefisher.suite.run_tables import read_run_table
from stablefisher.text.delimited import Table, name_key, whole_number

DESIGN = "design.json"  # where a results folder keeps its planned runs

_LONGEST_NAME = 100


class ListedRun(NamedTuple):
    """One box, as the user wrote it down."""

    where: str  # the file and line, or the config's key
    cosmology: str  # the user's name for it, which may be empty
    seed: int
    values: dict[str, float]  # of the parameters that are stated; the others are fiducial
    path: str = ""
    in_folder: bool = False  # whether that names a whole hypercube, whose seeds number its runs


def listed_runs(design: SuiteDesign, faults: list[str]) -> Iterator[ListedRun]:
    """The boxes of the config's `runs`. Rows that can't be read are added to `faults`."""
    for index, entry in enumerate(design.runs):
        if isinstance(entry, RunsAt):
            for seed in entry.seeds:
                yield ListedRun(f"runs.{index}", entry.name or "", seed, entry.values)
        else:
            yield from table_runs(entry, design, faults)


def table_runs(path: str, design: SuiteDesign, faults: list[str]) -> list[ListedRun]:
    """The boxes of a sample sheet or of a table of runs. Bad rows are added to `faults`."""
    assert design.catalogs is not None
    with_paths = bool(design.catalogs.sheet)
    table = read_run_table(Path(path).expanduser(), design.run_columns, design.fiducial)
    parameters = _parameters_of(table, design, with_paths)
    by_value = any(name in design.parameters for name in parameters)
    if not by_value and path != design.catalogs.sheet:
        raise InputError(
            f"{table.path}: none of its columns ({', '.join(table.names)}) is a varied parameter "
            f"({', '.join(design.parameters)})"
        )
    blank = [""] * len(table.rows)
    names = table.column("cosmology") if "cosmology" in table or not by_value else blank
    paths = table.column("path") if with_paths else blank
    columns = {name: table.column(name) for name in parameters}

    runs = []
    for row, (line, text) in enumerate(zip(table.lines, table.column("seed"), strict=True)):
        where, seed = f"{table.path}, line {line}", whole_number(text)
        values = {name: table.number(own[row], line) for name, own in columns.items() if own[row]}
        empty = [name for name in parameters if name in design.parameters and name not in values]
        moved = differing(design, values, design.fiducial)
        if seed is None or not 0 <= seed < 2**63:
            faults.append(f"{where}: the seed {text!r} is not a whole number with all its digits")
        elif with_paths and not paths[row]:
            faults.append(f"{where}: there is no path")
        elif values and empty:
            faults.append(f"{where}: there is no value of {', '.join(empty)}")
        elif moved and not by_value:
            faults.append(f"{where}: {not_varied(design, moved[0], values[moved[0]])}")
        else:
            stated = values if by_value else {}
            in_folder = by_value and names[row] == design.run_columns.get("cosmology")
            runs.append(ListedRun(where, names[row], seed, stated, paths[row], in_folder))
    return runs


def _parameters_of(table: Table, design: SuiteDesign, with_paths: bool) -> list[str]:
    """The parameters that have a column. A column that nothing would use is refused."""
    ignored = {name_key(name) for name in design.ignore_columns}
    parameters = [n for n in design.fiducial if n in table and name_key(n) not in ignored]
    known = ["cosmology", "seed", "path"] if with_paths else ["cosmology", "seed"]
    known += design.fiducial
    settled = ignored | {name_key(name) for name in known}
    unused = [name for name in table.names if name_key(name) not in settled]
    if unused:
        raise InputError(
            f"{table.path}: nothing uses the column {', '.join(map(repr, unused))}; the known "
            f"columns are {', '.join(known)}. If it is one of those, say which with `run_columns`. "
            "If it is another "
            "parameter, give its value under `fiducial`. If it is only a remark, add "
            f"`ignore_columns: {json.dumps(unused, ensure_ascii=False)}` to the config"
        )
    return parameters


def not_varied(design: SuiteDesign, name: str, value: float) -> str:
    """The fault of a run that moves a parameter which the config holds fixed."""
    return (
        f"{name} is {value:g} here and {design.fiducial[name]:g} at the fiducial, but is not "
        "under `parameters`"
    )


def differing(
    design: SuiteDesign, stated: Mapping[str, float], values: Mapping[str, float], times: float = 1
) -> list[str]:
    """The parameters in which `stated`, completed by the fiducial, is not at `values`."""
    found = []
    for name, value in values.items():
        varied, fiducial = design.parameters.get(name), design.fiducial[name]
        rounding = tolerance(varied.step if varied else None, fiducial)
        if abs(stated.get(name, fiducial) - value) > times * rounding:
            found.append(name)
    return found


def offsets_from_fiducial(design: SuiteDesign, values: Mapping[str, float]) -> dict[str, float]:
    """In each parameter's own units, without those that are 0."""
    offsets = {name: values.get(name, centre) - centre for name, centre in design.fiducial.items()}
    return {name: float(f"{x:.10g}") for name, x in offsets.items() if x}


def folder_name(theirs: str, values: Mapping[str, float]) -> str:
    """A cosmology's name as the workflow uses it. One that has none is named by its values.

    >>> folder_name("run 7/a", {}), folder_name("", {"Om": 0.35, "w0": -1.1})
    ('run_7_a', 'Om_0.35_w0_-1.1')
    """
    name = theirs or "_".join(f"{name}_{value:.6g}" for name, value in values.items())
    return re.sub(r"^\W|[^\w.-]", "_", name)[:_LONGEST_NAME]


class PlannedRuns(Settings):
    """The runs that `--until-converged` chose in each round, and the fiducial that they were for.

    They are stored with the results, and join the suite.
    """

    fiducial: dict[str, float] = {}  # noqa: RUF012
    rounds: tuple[tuple[RunsAt, ...], ...] = ()
    repeats: int | None = None  # for a config that gives none

    @classmethod
    def read(cls, path: Path) -> Self:
        """There are no rounds if the file is missing, or is a user's own."""
        if not path.is_file() or b'"stablefisher.design"' not in path.read_bytes():
            return cls()
        with suppress(json.JSONDecodeError, UnicodeError, ValidationError):
            content = read_json(path, "design")
            return cls.model_validate({k: v for k, v in content.items() if k not in stamp("")})
        raise InputError(f"{path}: it is damaged; restore it, or delete it")

    def write(self, path: Path) -> None:
        write_json(path, "design", self.model_dump(mode="json"))

    def with_round(self, design: SuiteDesign, runs: tuple[RunsAt, ...]) -> "PlannedRuns":
        fiducial = {name: design.fiducial[name] for name in design.parameters}
        return self.model_copy(update={"fiducial": fiducial, "rounds": (*self.rounds, runs)})

    def changes(self, design: SuiteDesign) -> Iterator[str]:
        """What has changed in the config, so that these runs no longer lie around its fiducial."""
        for name, value in self.fiducial.items():
            if name not in design.parameters:
                yield f"{name} is no longer varied"
            elif design.fiducial[name] != value:
                yield f"the fiducial {name} went from {value:g} to {design.fiducial[name]:g}"

    def boxes(self, design: SuiteDesign) -> list[ListedRun]:
        """Those that lie within the ranges that the config allows today."""
        return [
            ListedRun("a planned run", runs.name or "", seed, runs.values)
            for one_round in self.rounds
            for runs in one_round
            if all(design.parameters[name].allows(x) for name, x in runs.values.items())
            for seed in runs.seeds
        ]

    def count_left_out(self, design: SuiteDesign) -> int:
        """The number of boxes that those ranges now leave out."""
        every = sum(len(runs.seeds) for one_round in self.rounds for runs in one_round)
        return every - len(self.boxes(design))

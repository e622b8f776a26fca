"""Summaries in a pattern of files: which simulation each file is of, and the suite they make."""

import glob
import math
import re
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Formatter
from typing import Any, NamedTuple

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.errors import InputError, concerning
from stablefisher.statistics.custom import UserFunction
from stablefisher.suite import quijote
from stablefisher.suite.columns import (
    Bins,
    FileColumns,
    coordinate_columns,
    find_bins,
    find_keys,
    same_in_most,
    sample_size,
)
from stablefisher.suite.external import check_axes, stated_parameters
from stablefisher.suite.model import Rows, Suite, suite_of, tolerance
from stablefisher.suite.numbers import (
    HDF5,
    NumberFile,
    Realization,
    load_numbers,
    read_realizations,
)
from stablefisher.suite.run_tables import Offsets, TableRuns, read_runs
from stablefisher.suite.source import FIDUCIAL, SummariesSource, cosmology_name
from stablefisher.text.delimited import name_key
from stablefisher.text.plain import abridged, counted
from stablefisher.text.ranges import format_ranges, parse_ranges

_FIELDS = {"cosmology": r"[^/]+?", "seed": r"[0-9]+", "subbox": r"[^/]+?"}
_NUMBERED = re.compile(r"_[mp][0-9.]+$")

# A simulation's own file, or a part of its cosmology's.
Stored = Path | Realization

# One cosmology's realizations, by seed and then by sub-box.
Boxes = dict[int, dict[str, Stored]]

# A cosmology's name on disk, and a seed.
Box = tuple[str, int]

# Each file of a pattern, with what its fields stand for.
_Matches = list[tuple[dict[str, str], Path]]


class BoxGroup(NamedTuple):
    """Boxes at the same parameter values. `axis` and `spare` are as for their `Rows`."""

    offsets: Offsets
    boxes: list[Box]
    axis: str = ""
    spare: bool = False


@dataclass(frozen=True)
class Simulations:
    """The files of a suite, under the names that its cosmologies have on disk."""

    boxes: dict[str, Boxes]  # all that were found
    groups: list[BoxGroup]  # those that are read, the fiducial ones first
    notes: list[str]  # sentences on what is used, and what is not
    source: SummariesSource  # with the `x` and `y` that are left to name columns

    @property
    def used(self) -> dict[str, list[int]]:
        """The seeds that are read, by cosmology."""
        used = defaultdict(set)
        for group in self.groups:
            for cosmology, seed in group.boxes:
                used[cosmology].add(seed)
        return {cosmology: sorted(seeds) for cosmology, seeds in used.items()}

    @property
    def files(self) -> list[Path]:
        """The files that are read."""
        paths = (
            path_of(stored)
            for cosmology, seeds in self.used.items()
            for seed in seeds
            for stored in self.boxes[cosmology][seed].values()
        )
        return list(dict.fromkeys(paths))


def path_of(stored: Stored) -> Path:
    return stored.path if isinstance(stored, Realization) else stored


def source_files(source: SummariesSource) -> list[Path]:
    """Every file that reading will open. Raises `InputError` if any is missing."""
    if source.is_pattern:
        return [*source.run_tables, *find_simulations(source).files]
    source.check_options()
    path = Path(source.path).expanduser()
    if not path.is_file():
        raise InputError(f"there is no file {source.path}")
    return [path]


def find_simulations(source: SummariesSource) -> Simulations:
    """Match the files on disk to the parameters' offsets, or say which are missing."""
    fiducial = source.names.get(FIDUCIAL, FIDUCIAL)
    with concerning(source.path):
        matches = [({"cosmology": fiducial} | own, path) for own, path in _matches(source.path)]
    table, remarks = read_runs(source, {fields["cosmology"] for fields, _ in matches})
    with concerning(source.path):
        if "{seed" in source.path:
            boxes = _by_seed(matches)
        else:
            boxes, source = _by_cosmology(matches, source, table, fiducial)
        runs = _with_seeds(table, boxes)
        groups, notes = _on_axes(source, boxes, runs)
        centre = BoxGroup((), [])
        if fiducial in boxes or (fiducial != FIDUCIAL and all(runs.values())):
            seeds = _seeds(source.fiducial_seeds, set(_boxes_of(boxes, fiducial)))
            centre.boxes.extend((fiducial, seed) for seed in seeds)
        simulations = Simulations(boxes, [centre, *groups], notes, source)
        _add_runs(simulations, runs, fiducial)
        _check_whole(simulations)
    simulations.notes.extend(remarks)
    unused = sorted(boxes.keys() - simulations.used.keys())
    if unused:
        simulations.notes.append(f"These cosmologies are not used: {abridged(unused, most=30)}.")
    return simulations


def _on_axes(
    source: SummariesSource, boxes: dict[str, Boxes], runs: dict[Box, Offsets]
) -> tuple[list[BoxGroup], list[str]]:
    """The boxes whose names give their offsets, and a sentence on each parameter."""
    # A name such as Om_p2.1 is only a rounded label where a table gives the run's values.
    pilot = {
        cosmology: own
        for cosmology, own in boxes.items()
        if not all((cosmology, seed) in runs for seed in own) or not _NUMBERED.search(cosmology)
    }
    groups, notes = [], []
    for name in _parameters(source, pilot):
        cosmologies = _cosmologies(source, name, pilot)
        found = _shared_seeds(boxes, list(cosmologies.values()), runs)
        seeds = _seeds(source.varied_seeds, found)[: source.seed_counts.get(name)]
        _ask_if_quijote(source, name, boxes)
        baseline = _baseline(source, name, boxes)
        if baseline:
            cosmologies[0.0] = baseline
        if not seeds:
            continue
        for offset, cosmology in cosmologies.items():
            groups.append(BoxGroup(((name, offset),), [(cosmology, s) for s in seeds], axis=name))
        listed = ", ".join(f"{cosmologies[offset]} at {offset:g}" for offset in sorted(cosmologies))
        notes.append(f"The offsets of {name} are {listed}, with {counted(len(seeds), 'seed')}.")
    return groups, notes


def _add_runs(simulations: Simulations, runs: dict[Box, Offsets], fiducial: str) -> None:
    """Add the runs that the parameters' steps have not already reached."""
    centre, *on_axes = simulations.groups
    stated: dict[str, Offsets] = {fiducial: ()}
    stated |= {group.boxes[0][0]: group.offsets for group in on_axes if group.offsets[0][1]}
    used = {box for group in simulations.groups for box in group.boxes}
    fiducial_seeds = {seed for _, seed in centre.boxes}
    displaced: dict[Offsets, list[Box]] = defaultdict(list)
    for (cosmology, seed), offsets in runs.items():
        ours, theirs = dict(stated.get(cosmology, offsets)), dict(offsets)
        if ours.keys() != theirs.keys() or any(
            abs(offset - theirs[name]) > tolerance(abs(offset), None)
            for name, offset in ours.items()
        ):
            raise InputError(
                f"{cosmology} has the offsets {theirs} in the table of runs, but its name gives it "
                f"{ours}"
            )
        if (cosmology, seed) in used:
            continue
        if offsets or seed in fiducial_seeds:
            displaced[offsets].append((cosmology, seed))
        else:
            centre.boxes.append((cosmology, seed))
            fiducial_seeds.add(seed)
    simulations.groups.extend(BoxGroup(at, own, spare=True) for at, own in displaced.items())
    if displaced:
        count = sum(map(len, displaced.values()))
        simulations.notes.append(
            f"The table of runs adds {count:,} simulations at {len(displaced):,} cosmologies."
        )


def _with_seeds(runs: TableRuns, boxes: dict[str, Boxes]) -> dict[Box, Offsets]:
    """A row of a table that gives no seed stands for every seed that its cosmology has."""
    return {
        (cosmology, seed): offsets
        for (cosmology, given), offsets in runs.items()
        for seed in (sorted(_boxes_of(boxes, cosmology)) if given is None else [given])
    }


def _by_cosmology(
    matches: _Matches, source: SummariesSource, runs: TableRuns, fiducial: str
) -> tuple[dict[str, Boxes], SummariesSource]:
    """The realizations of a pattern that has no seed, and the source for reading their columns."""
    tables = {table.resolve() for table in source.run_tables}
    paths = {
        fields["cosmology"]: path
        for fields, path in matches
        if path.name not in {table.name for table in tables} or path.resolve() not in tables
    }
    stated = defaultdict(list)
    for name, seed in runs:
        if seed is not None:
            stated[name].append(seed)
    at_fiducial = {name for (name, _), offsets in runs.items() if not offsets} | {fiducial}
    # Where each fiducial box has a name of its own, as in CAMELS, a file is one simulation.
    boxes: dict[str, Boxes] = {name: {} for name in paths}
    named = len(at_fiducial & paths.keys()) > 1 and max(map(len, stated.values()), default=1) == 1
    if named and (source.function or not source.path.lower().endswith(HDF5)):
        for number, (name, path) in enumerate(paths.items()):
            boxes[name][stated[name][0] if stated[name] else number] = {"": path}
        return boxes, source

    if source.function:
        raise InputError("`function` is given one file for each simulation, so name its {seed}")
    found, source = read_realizations(paths, source)
    for name, rows in found.items():
        seeds = stated[name] if len(stated[name]) == len(rows) else range(len(rows))
        for row, seed in zip(rows, seeds, strict=True):
            box = boxes[name].setdefault(seed if row.seed is None else row.seed, {})
            box[f"{len(box):06d}"] = row
    return boxes, source


def _matches(pattern: str) -> _Matches:
    try:
        parts = list(Formatter().parse(str(Path(pattern).expanduser())))
    except ValueError as error:
        raise InputError(f"not a path pattern ({error})") from error
    fields = {field for _, field, _, _ in parts if field is not None}
    if fields != {"cosmology"} and not {"seed"} <= fields <= _FIELDS.keys():
        raise InputError(
            "a pattern holds {cosmology}, {seed} or both, and nothing else in braces but "
            "{subbox} beside {seed}"
        )
    wildcards = expression = ""
    for text, field, _, _ in parts:
        wildcards += glob.escape(text) + ("?*" if field else "")
        expression += re.escape(text)
        if field:
            again = f"(?P<{field}>" in expression
            expression += f"(?P={field})" if again else f"(?P<{field}>{_FIELDS[field]})"

    names = sorted(glob.glob(wildcards))  # noqa: PTH207, since the pattern may be absolute
    found = filter(None, (re.fullmatch(expression, name) for name in names))
    matches = [(match.groupdict(), Path(match.string)) for match in found]
    if not matches:
        seed = ", in which {seed} is a whole number" if "seed" in fields else ""
        raise InputError(f"no file matches this pattern{seed}")
    return matches


def _by_seed(matches: _Matches) -> dict[str, Boxes]:
    boxes: dict[str, Boxes] = {}
    for fields, path in matches:
        box = boxes.setdefault(fields["cosmology"], {}).setdefault(int(fields["seed"]), {})
        first = box.setdefault(fields.get("subbox", ""), path)
        if first is not path:
            raise InputError(f"{first} and {path} are files of one simulation")
    return boxes


def _parameters(source: SummariesSource, boxes: dict[str, Boxes]) -> list[str]:
    if "{cosmology" not in source.path:
        return []  # fiducial boxes, for `covariance_from`
    names = list(source.steps)
    if source.suite:
        names = names or [name for name, own in quijote.FOLDERS.items() if boxes.keys() & own]
        # Its separate universes are read only from folders that the user says are converted.
        names = [name for name in names if name != "DC"] + ["DC"] * ("DC_p" in source.names)
    if source.runs:
        # Beside a table of runs, a parameter need not have cosmologies of its own.
        return [
            name
            for name in names
            if not boxes.keys().isdisjoint(_cosmologies(source, name, boxes).values())
        ]
    if not names and list(boxes) != [FIDUCIAL]:
        raise InputError(
            "give each varied parameter's step (`parameters`, or --step) or a table of runs "
            "(`runs`, or --runs), or say that the suite is Quijote (`suite`, or --suite quijote). "
            f"The cosmologies are {abridged(boxes, most=30)}"
        )
    return names


def _ask_if_quijote(source: SummariesSource, name: str, boxes: dict[str, Boxes]) -> None:
    """Stop if the folders may be Quijote's, whose names for this parameter are misleading."""
    signs = sorted(quijote.OWN_NAMES & boxes.keys())
    if source.suite or not signs or name not in quijote.MISLEADING:
        return
    if name == "Mnu":
        stated, option = name in source.baselines, "`baseline`, or --baseline Mnu=FOLDER"
    else:
        stated, option = f"{name}_p" in source.names, f"`names`, or --name {name}_p=FOLDER"
    if not stated:
        raise InputError(
            f"Quijote has folders named {', '.join(signs)} too, and there "
            f"{quijote.MISLEADING[name]}. If this is Quijote, say so (`suite`, or --suite "
            f"quijote). Otherwise say which folder is which ({option})"
        )


def _cosmologies(source: SummariesSource, name: str, boxes: dict[str, Boxes]) -> dict[float, str]:
    """The cosmology at each of a parameter's offsets but 0."""
    known = quijote.FOLDERS.get(name, {}) if source.suite else {}
    step = source.steps.get(name) or quijote.STEPS[name]
    if known and not any(math.isclose(offset, step) for offset in known.values()):
        steps = " or ".join(f"{offset:g}" for offset in known.values() if offset > 0)
        raise InputError(f"Quijote's step in {name} is {steps}, not {step:g}")
    in_steps = {round(offset / step, 6): folder for folder, offset in known.items()}

    def theirs(offset: float) -> str:
        ours = cosmology_name(name, offset)
        return source.names.get(ours) or in_steps.get(offset, ours)

    offsets = source.offsets.get(name)
    if offsets is None:
        numbered = re.compile(re.escape(cosmology_name(name, 1)[:-1]) + r"([mp])(\d+(?:\.\d+)?)?")
        matches = filter(None, map(numbered.fullmatch, [*boxes, *source.names]))
        named = {float(found[2] or 1) * (-1 if found[1] == "m" else 1) for found in matches}
        there = [offset for offset in {*named, *in_steps} if theirs(offset) in boxes]
        offsets = tuple(there) or (-1.0, 1.0)
    cosmologies = {offset * step: theirs(offset) for offset in sorted(offsets) if offset}
    if len(set(cosmologies.values())) < len(cosmologies):
        listed = ", ".join(f"{one} at {offset:g}" for offset, one in cosmologies.items())
        raise InputError(f"one cosmology stands at two offsets of {name}: {listed}")
    return cosmologies


def _baseline(source: SummariesSource, name: str, boxes: dict[str, Boxes]) -> str | None:
    """The cosmology that stands at offset 0 in the fiducial's place, if any does."""
    if name in source.baselines:
        return source.names.get(source.baselines[name], source.baselines[name])
    if not source.suite:
        return None
    # Quijote's neutrino runs are wrong without their baseline, so it is required. Those of w are
    # on both sides, and need none.
    baseline = quijote.BASELINES.get(name)
    return baseline if baseline in boxes or name == "Mnu" else None


def _shared_seeds(
    boxes: dict[str, Boxes], cosmologies: list[str], listed: Container[Box]
) -> set[int]:
    """The seeds that all these cosmologies should have. A run in a table may stand alone."""
    found = {one: _boxes_of(boxes, one).keys() for one in cosmologies}
    unlisted = {seed for one in found for seed in found[one] if (one, seed) not in listed}
    return unlisted | set.intersection(*map(set, found.values()))


def _seeds(given: str | None, found: set[int]) -> list[int]:
    return parse_ranges(given) if given else sorted(found)


def _boxes_of(boxes: dict[str, Boxes], cosmology: str) -> Boxes:
    if cosmology not in boxes:
        raise InputError(
            f"no file is of the cosmology {cosmology}. There are {abridged(boxes, most=30)}; "
            "`names` (or --name) says which is which"
        )
    return boxes[cosmology]


def _check_whole(simulations: Simulations) -> None:
    first: Stored | None = None
    for cosmology, seeds in simulations.used.items():
        boxes = _boxes_of(simulations.boxes, cosmology)
        missing = set(seeds) - boxes.keys()
        if missing:
            raise InputError(
                f"no file for {cosmology} seed {format_ranges(missing):.200}. Every offset of a "
                "parameter needs the same seeds; `seeds` (or --varied-seeds) says which to use"
            )
        for box in map(boxes.__getitem__, seeds):
            if first is None:
                first, subboxes = box[min(box)], box.keys()
            odd = subboxes ^ box.keys()
            if odd:
                raise InputError(
                    f"the simulations of {first} and {box[min(box)]} have other sub-boxes: "
                    f"only one has {min(odd)}"
                )


def read_pattern(source: SummariesSource, measured: Mapping[Path, Floats] | None) -> Suite:
    """Every simulation that a pattern stands for. `measured` is as for `read_source`."""
    simulations = find_simulations(source)
    rows, stored = _rows_of_files(simulations, source)
    moved = {name for some in rows for name in some.offsets}
    names = [some.axis for some in rows if some.axis]
    names += [name for name in source.values if name in moved]

    if source.function:
        values = _measured(list(map(path_of, stored)), source, measured)
        count = len(values) // len(stored)
        rows = [some._replace(seeds=np.repeat(some.seeds, count).tolist()) for some in rows]
        points = {"coordinates": np.array(source.coordinates)} if source.coordinates else {}
        note = f"The points are from {source.function}."
    else:
        reader = _Reader(stored[: sample_size(len(rows[0].seeds))], simulations.source)
        vector = np.dtype((np.float64, (len(reader.bins.measured) * len(reader.bins.usual),)))
        values = np.asarray(np.fromiter(map(reader.vector, stored), vector, len(stored)), float)
        points, note = reader.bins.description(), reader.bins.note()

    provenance: dict[str, Any] = {
        "source": source.path,
        "notes": [note, *simulations.notes],
        "unvaried": [name for name in source.fiducial if source.runs and name not in names],
    }
    if source.suite and "DC_p" in simulations.boxes and "DC" not in names:
        provenance["unconverted_separate_universes"] = True
    return suite_of(rows, values, stated_parameters(source, names), provenance=provenance, **points)


def _measured(
    paths: Sequence[Path], source: SummariesSource, measured: Mapping[Path, Floats] | None
) -> Floats:
    """The rows that the user's function gives for each file, unless they are `measured` already."""
    assert source.function
    if measured is None:
        function = UserFunction(source.function, source.options, source.coordinates)
        measured = {path: measure_file(function, path) for path in dict.fromkeys(paths)}
    for path in paths:
        if path not in measured:
            raise InputError(f"{path} is newer than this run of the workflow; start it again")
        if measured[path].shape != measured[paths[0]].shape:
            raise InputError(
                f"{path}: {source.function} returned (realizations, points) of "
                f"{measured[path].shape}, but {measured[paths[0]].shape} for {paths[0]}"
            )
    return np.concatenate([measured[path] for path in paths])


def measure_file(function: UserFunction, path: Path) -> Floats:
    """(realizations, points) of one file."""
    with concerning(str(path)):
        return function.vectors(str(path))


def _rows_of_files(
    simulations: Simulations, source: SummariesSource
) -> tuple[list[Rows], list[Stored]]:
    """A row for each file, and those files. The fiducial's come first."""
    rows, paths = [], []
    for group in simulations.groups:
        seeds = []
        for cosmology, seed in group.boxes:
            for _, path in sorted(simulations.boxes[cosmology][seed].items()):
                seeds.append(str(seed))
                paths.append(path)
        rows.append(Rows(dict(group.offsets), seeds, group.axis, group.spare))
    check_axes(rows, rows[0].seeds, source)
    return rows, paths


class _Reader:
    """Learns the columns from some fiducial files, and holds every file to them."""

    def __init__(self, sample: Sequence[Stored], source: SummariesSource) -> None:
        self._first = _load(sample[0])
        names, words = self._first.names, self._first.words
        # Words above the rows may be a title, but with a name such as `k` they are a header.
        self._has_header = bool(coordinate_columns(names or ()))
        values = np.array([self._aligned(_load(path)) for path in sample])
        self._transposed = not names and _bins_are_columns(values)
        if self._transposed:
            values = values.swapaxes(1, 2)
        numbers = list(map(str, range(values.shape[2])))
        columns = FileColumns(names or numbers, bool(names), source.x, source.y, words)
        self.bins: Bins = find_bins(values, columns, find_keys(values, columns))

    def vector(self, path: Stored) -> Floats:
        file = _load(path)
        values = self._aligned(file)
        values = (values.T if self._transposed else values)[None]
        misfit = self.bins.first_misfit(values)
        if misfit:
            raise InputError(f"{path}: in bin {misfit[1]} (counting from 0), {misfit[2]}")
        vector: Floats = self.bins.vectors(values)[0]
        if not np.isfinite(vector).all():
            column, place = divmod(int(np.isfinite(vector).argmin()), values.shape[1])
            called = self.bins.columns.called([self.bins.measured[column]])
            raise InputError(
                f"{path}: in bin {place} (counting from 0), {called} is not a finite number"
            )
        return vector

    def _aligned(self, file: NumberFile) -> Floats:
        """The file's values, with its columns in the order of the first file's."""
        first = self._first
        if file.values.shape != first.values.shape:
            raise InputError(
                "{}: has {} rows of {} numbers, but {} has {} rows of {}".format(
                    file.path, *file.values.shape, first.path, *first.values.shape
                )
            )
        file.require_numbers(file.words.keys() - first.words)
        ours, theirs = (list(map(name_key, one.names or ())) for one in (first, file))
        if ours and sorted(ours) == sorted(theirs) and len(set(ours)) == len(ours):
            return file.values[:, list(map(theirs.index, ours))]
        if self._has_header and theirs and ours != theirs:
            raise InputError(
                f"{file.path}: has the columns {', '.join(theirs)}, but {first.path} has "
                f"{', '.join(ours)}"
            )
        return file.values


def _load(stored: Stored) -> NumberFile:
    if not isinstance(stored, Realization):
        return load_numbers(stored)
    values = stored.values
    if values.ndim == 1:
        values = values[None] if stored.names else values[:, None]
    return NumberFile(stored.path, values, stored.names)


def _bins_are_columns(sample: Floats) -> bool:
    """Whether the files are saved as [k, P], with one row for each quantity."""
    same = same_in_most(sample)
    first_row, first_column = same[0].all(), same[:, 0].all()
    if min(same.shape) > 1 and first_row != first_column:
        return bool(first_row)
    return bool(same.shape[1] > same.shape[0])

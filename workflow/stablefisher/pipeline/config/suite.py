"""Which simulations exist: each one's cosmology, seed and catalogue."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, product
from pathlib import Path

import numpy as np

from stablefisher.catalogs.files import catalog_files
from stablefisher.errors import InputError
from stablefisher.fisher.tuning import FEW_SEEDS, MANY_COSMOLOGIES, MAX_COSMOLOGIES
from stablefisher.pipeline.config.design import MAX_SIMULATIONS, Catalogs, SuiteDesign
from stablefisher.pipeline.config.runs import (
    ListedRun,
    differing,
    folder_name,
    listed_runs,
    not_varied,
    table_runs,
)
from stablefisher.suite.model import tolerance
from stablefisher.suite.source import FIDUCIAL, cosmology_name
from stablefisher.text.ranges import format_ranges

_NAMED_TOLERANCE = 10  # times the usual, for values that only repeat what a cosmology's name says

Boxes = dict[str, dict[int, ListedRun]]  # by cosmology and seed
Snapshot = tuple[str, int, float]  # a box's cosmology and seed, and a redshift


@dataclass(frozen=True)
class SuiteCosmology:
    """One cosmology of the suite."""

    values: dict[str, float]  # of every parameter
    parameter: str | None = None  # the one that it varies, or the first that has it as a baseline
    offset: float = 0.0  # in units of that parameter's Δ


@dataclass
class SimulationList:
    """The simulations of a design, and whatever keeps them from being seed-matched."""

    cosmologies: dict[str, SuiteCosmology]
    seeds: dict[str, list[int]]  # by cosmology
    paths: dict[Snapshot, str]  # empty if the catalogues are to be made
    faults: list[str] = field(default_factory=list)
    baselines: dict[str, str] = field(default_factory=dict)  # by parameter; several may share one
    # By parameter, the seeds that every offset on its axis has, in the order of the realizations.
    axis_seeds: dict[str, list[int]] = field(default_factory=dict)

    @property
    def size(self) -> int:
        """The number of boxes."""
        return sum(map(len, self.seeds.values()))

    def offsets(self, parameter: str) -> dict[float, str]:
        """The cosmology at each of a parameter's offsets, 0 among them."""
        varied = {
            c.offset: name for name, c in self.cosmologies.items() if c.parameter == parameter
        }
        return dict(sorted((varied | {0.0: self.baselines.get(parameter, FIDUCIAL)}).items()))

    def further_seeds(self) -> dict[str, list[int]]:
        """By varied cosmology, the seeds that are not among those of an axis."""
        left = {name: set(seeds) for name, seeds in self.seeds.items() if name != FIDUCIAL}
        for parameter, seeds in self.axis_seeds.items():
            for name in left.keys() & self.offsets(parameter).values():
                left[name].difference_update(seeds)
        return {name: sorted(seeds) for name, seeds in left.items() if seeds}


class CosmologyIndex:
    """Finds a suite's cosmologies by name or by value, in a time that doesn't grow with them."""

    def __init__(self, suite: SimulationList, design: SuiteDesign) -> None:
        self._cosmologies, self._design = suite.cosmologies, design
        renamed = design.catalogs.names if design.catalogs else {}
        self.theirs = {renamed.get(name, name): name for name in suite.cosmologies}
        # A run may have our name for its cosmology or the user's. If they clash, the user's counts.
        self.names = {name.lower(): name for name in suite.cosmologies}
        self.names |= {name.lower(): ours for name, ours in self.theirs.items()}
        self._slices: dict[float, list[str]] = defaultdict(list)
        for name, cosmology in suite.cosmologies.items():
            self._slices[self._slice(cosmology.values)].append(name)

    def add(self, name: str, cosmology: SuiteCosmology) -> None:
        self._cosmologies[name] = cosmology
        self.names.setdefault(name.lower(), name)
        if self._design.catalogs and name in self._design.catalogs.names:
            self.names[self._design.catalogs.names[name].lower()] = name
        self._slices[self._slice(cosmology.values)].append(name)

    def at(self, values: Mapping[str, float]) -> str | None:
        """The cosmology that has these values, and the fiducial's in the other parameters."""
        own = self._slice(values)
        for name in chain(*(self._slices.get(own + side, ()) for side in (0, -1, 1))):
            if not differing(self._design, values, self._cosmologies[name].values):
                return name
        return None

    def _slice(self, values: Mapping[str, float]) -> float:
        """Which slice of the first parameter they are in. Each is as wide as its tolerance."""
        name, fiducial = next(iter(self._design.parameters)), self._design.fiducial
        value = values.get(name, fiducial[name])
        width = tolerance(self._design.parameters[name].step, fiducial[name])
        return value // width if width else value


def build_suite(design: SuiteDesign, planned: Sequence[ListedRun] = ()) -> SimulationList:
    """Raises `InputError` where nothing can be built; lesser faults are listed in the suite.

    Args:
        design: The config.
        planned: Boxes to add to the config's own.
    """
    catalogs = design.catalogs
    assert catalogs is not None
    baselines = {name: p.baseline for name, p in design.parameters.items() if p.baseline}
    suite = SimulationList(axis_cosmologies(design), {}, {}, baselines=baselines)
    rows = table_runs(catalogs.sheet, design, suite.faults) if catalogs.sheet else []
    sheet = _place(suite, design, rows, once=True)
    further = _place(suite, design, [*listed_runs(design, suite.faults), *planned], once=False)
    unknown = catalogs.names.keys() - suite.cosmologies.keys()
    if unknown:
        raise InputError(
            f"catalogs.names: {', '.join(sorted(unknown))} is not one of the suite's cosmologies "
            f"({', '.join(suite.cosmologies)})"
        )

    by_value = any(row.values for row in rows)
    if catalogs.sheet:
        available = {name: set(sheet.get(name, ())) for name in suite.cosmologies}
    else:
        assert design.seeds is not None
        varied = set(design.seeds.variations or design.seeds.fiducial)
        available = dict.fromkeys(suite.cosmologies, varied) | {
            FIDUCIAL: set(design.seeds.fiducial)
        }
    _match_seeds(suite, design, available, by_value)
    _add_seeds(suite, further)
    if by_value:
        limited = {name for name, parameter in design.parameters.items() if parameter.seeds}
        _add_seeds(
            suite,
            {n: own for n, own in sheet.items() if suite.cosmologies[n].parameter not in limited},
        )
    if suite.size > MAX_SIMULATIONS:
        raise InputError(f"{suite.size:,} simulations are over the limit of {MAX_SIMULATIONS:,}")
    suite.faults.extend(_further_faults(suite, design))
    _find_paths(suite, catalogs, sheet, further, design.redshifts)
    suite.faults.extend(_redshift_faults(suite, design))
    return suite


def fill_pattern(
    pattern: str, catalogs: Catalogs, cosmology: str, seed: int, redshift: float
) -> str:
    """The path, or the address, of one catalogue."""
    if "{snapshot" in pattern and redshift not in catalogs.snapshots:
        raise InputError(
            f"catalogs.snapshots: say what {{snapshot}} stands for at redshift {redshift:g}, as in "
            f"{{{redshift:g}: 3}}"
        )
    name, snapshot = catalogs.names.get(cosmology, cosmology), catalogs.snapshots.get(redshift)
    try:
        return pattern.format(cosmology=name, seed=seed, snapshot=snapshot)
    except (LookupError, ValueError, AttributeError, TypeError) as error:
        raise InputError(
            f"catalogs: {pattern} may hold only {{cosmology}}, {{seed}} and {{snapshot}} in braces "
            f"({error})"
        ) from error


def axis_cosmologies(design: SuiteDesign) -> dict[str, SuiteCosmology]:
    """The fiducial, and those that the parameters' steps and baselines give."""
    found, baselines = [(FIDUCIAL, SuiteCosmology(design.fiducial))], set()
    for name, parameter in design.parameters.items():
        if parameter.baseline and parameter.baseline not in baselines:
            baselines.add(parameter.baseline)
            found.append((parameter.baseline, SuiteCosmology(design.fiducial, name)))
        if not parameter.step:
            continue
        for offset in parameter.offsets:
            if offset == 0:
                continue
            values = design.fiducial | {name: design.fiducial[name] + offset * parameter.step}
            found.append((cosmology_name(name, offset), SuiteCosmology(values, name, offset)))
    # They name folders, and some file systems ignore case.
    name, count = Counter(name.lower() for name, _ in found).most_common(1)[0]
    if count > 1:
        raise InputError(f"parameters: {count} cosmologies would share the name {name}")
    return dict(found)


def _redshift_faults(suite: SimulationList, design: SuiteDesign) -> Iterator[str]:
    """A group_tab file doesn't state its redshift, so the default of 0 would go unchallenged."""
    if not suite.paths or design.states_redshift:
        return
    files = catalog_files(Path(next(iter(suite.paths.values()))).expanduser())
    if files and "group_tab_" in files[0].name:
        yield f"redshift: is required, since {files[0]} doesn't state it"


def _place(
    suite: SimulationList, design: SuiteDesign, runs: Sequence[ListedRun], once: bool
) -> Boxes:
    """Find or add each run's cosmology. With `once`, a box may not be listed twice."""
    boxes: Boxes = defaultdict(dict)
    found: dict[object, str | None] = {}
    index = CosmologyIndex(suite, design)
    for run in runs:
        key = (run.cosmology, *run.values.items())
        if key not in found:
            try:
                found[key] = _cosmology_of(suite, design, index, run)
            except InputError as error:
                found[key] = None
                suite.faults.append(f"{run.where}: {error}")
            if len(suite.cosmologies) > MAX_COSMOLOGIES:
                raise InputError(f"{run.where}: over the limit of {MAX_COSMOLOGIES:,} cosmologies")
        name = found[key]
        if name:
            first = boxes[name].setdefault(run.seed, run)
            if first is not run and (once or first.path != run.path):
                suite.faults.append(
                    f"{run.where}: {run.cosmology or name} seed {run.seed} is listed twice"
                )
    return boxes


def _cosmology_of(
    suite: SimulationList, design: SuiteDesign, index: CosmologyIndex, run: ListedRun
) -> str:
    """A run's values say where it is. If its name is known, the two must agree."""
    known = index.names
    if not run.values:
        if run.cosmology.lower() not in known:
            raise InputError(f"{run.cosmology!r} is not one of {', '.join(index.theirs)}")
        return known[run.cosmology.lower()]
    unknown = [name for name in run.values if name not in design.fiducial]
    if unknown:
        raise InputError(f"{unknown[0]} has no value under `fiducial`")
    moved = {name: run.values[name] for name in differing(design, run.values, design.fiducial)}
    name = folder_name(f"{run.cosmology}_{run.seed}" if run.in_folder else run.cosmology, moved)
    named = known.get(run.cosmology.lower()) or known.get(name.lower())
    if named:
        values = suite.cosmologies[named].values
        wrong = differing(design, run.values, values, _NAMED_TOLERANCE)
        if wrong:
            raise InputError(
                f"{wrong[0]} is {(design.fiducial | run.values)[wrong[0]]:g} here, but "
                f"{run.cosmology or name} has {values[wrong[0]]:g}; give these runs another name"
            )
        return named
    fixed = [name for name in moved if name not in design.parameters]
    if fixed:
        raise InputError(not_varied(design, fixed[0], moved[fixed[0]]))
    existing = index.at(moved)
    if existing:
        return existing
    index.add(name, SuiteCosmology(design.fiducial | moved))
    return name


def _match_seeds(
    suite: SimulationList, design: SuiteDesign, available: dict[str, set[int]], by_value: bool
) -> None:
    """Order the axes' seeds so that realization k is one seed for every parameter that reaches k.

    A sample sheet that gives parameter values may hold any design. An axis then has the seeds that
    all of its offsets share, and by default only those offsets that the sheet has.
    """
    used = {}
    for name, parameter in design.parameters.items():
        if by_value and "offsets" not in parameter.model_fields_set:
            for offset, cosmology in suite.offsets(name).items():
                if offset and not available[cosmology]:
                    del suite.cosmologies[cosmology]
        cosmologies = suite.offsets(name).values()
        if len(cosmologies) == 1:
            continue
        seeds = set().union(*(available[c] for c in cosmologies if c != FIDUCIAL))
        if by_value and all(available[c] for c in cosmologies):
            seeds.intersection_update(*(available[c] for c in cosmologies))
            if not seeds:
                continue
        used[name] = sorted(seeds)[: parameter.seeds]
        if len(seeds) < (parameter.seeds or 1):
            suite.faults.append(f"parameters.{name}: only {len(seeds)} seeds have its variations")
        suite.faults.extend(_unmatched(name, used[name], {c: available[c] for c in cosmologies}))

    uses = Counter(seed for seeds in used.values() for seed in seeds)
    order = sorted(uses, key=lambda seed: (-uses[seed], seed))
    if not by_value and any(set(seeds) != set(order[: len(seeds)]) for seeds in used.values()):
        listed = "; ".join(f"{name} has {format_ranges(seeds)}" for name, seeds in used.items())
        suite.faults.append(f"a parameter with fewer seeds must use those of the others: {listed}")
    suite.seeds = {name: [] for name in suite.cosmologies}
    # The longest axis comes last, so that a baseline which several share gets all of its seeds.
    for name in sorted(used, key=lambda name: len(used[name])):
        suite.axis_seeds[name] = sorted(used[name], key=lambda seed: (-uses[seed], seed))
        suite.seeds |= dict.fromkeys(suite.offsets(name).values(), suite.axis_seeds[name])
    suite.seeds[FIDUCIAL] = sorted(available[FIDUCIAL])


def _add_seeds(suite: SimulationList, boxes: Boxes) -> None:
    for name, runs in boxes.items():
        if name not in suite.cosmologies:
            raise InputError(f"runs: {name} is not in the sample sheet, so list its runs there")
        suite.seeds[name] = [*suite.seeds[name], *sorted(runs.keys() - set(suite.seeds[name]))]
    suite.seeds[FIDUCIAL] = sorted(suite.seeds[FIDUCIAL])


def _further_faults(suite: SimulationList, design: SuiteDesign) -> Iterator[str]:
    """What keeps the runs, beyond those of the axes, from giving every parameter's slope."""
    if not suite.seeds[FIDUCIAL]:
        yield "there is no fiducial simulation"
    boxes = Counter(seed for seeds in suite.seeds.values() for seed in seeds)
    further = suite.further_seeds()
    hypercube = sum(len(seeds) < FEW_SEEDS for seeds in further.values()) >= MANY_COSMOLOGIES
    for name, seeds in further.items():
        alone = [seed for seed in seeds if boxes[seed] == 1]
        if alone and not (hypercube and len(seeds) < FEW_SEEDS):
            yield (
                f"unmatched seed {format_ranges(alone)}: {name} has it, but no other cosmology "
                "does; add its fiducial box"
            )
        moved = differing(design, suite.cosmologies[name].values, design.fiducial)
        for parameter in suite.baselines.keys() & moved:
            if len(moved) > 1 or not set(seeds) <= set(suite.axis_seeds.get(parameter, ())):
                yield (
                    f"{name}: {parameter} is compared with {suite.baselines[parameter]}, so a run "
                    "must move it alone, and have one of the seeds of its variations"
                )
        if name in suite.baselines.values():
            yield f"{name}: a baseline may have only the seeds of its variations"

    values = [[c.values[name] for name in design.parameters] for c in suite.cosmologies.values()]
    offsets = np.array(values) - values[0]
    reach = abs(offsets).max(axis=0)
    for name, size in zip(design.parameters, reach, strict=True):
        if not size:
            yield f"parameters.{name}: no run moves it; give it a step, or list runs that do"
    if reach.all() and np.linalg.matrix_rank(offsets / reach, 1e-3) < len(reach):
        yield (
            f"the runs don't move {', '.join(design.parameters)} in enough directions to tell "
            "their effects apart"
        )


def _find_paths(
    suite: SimulationList,
    catalogs: Catalogs,
    sheet: Boxes,
    further: Boxes,
    redshifts: Sequence[float],
) -> None:
    """A further run's `{cosmology}` is the name that it was listed under."""
    for name, seeds in suite.seeds.items():
        listed = further.get(name, {}) | sheet.get(name, {})
        for seed, redshift in product(seeds, redshifts):
            run = listed.get(seed)
            pattern = catalogs.path or (run.path if run else "")
            if pattern and len(redshifts) > 1 and "{snapshot" not in pattern:
                raise InputError(
                    f"catalogs: the tracer samples are at several redshifts, so {pattern} needs "
                    "{snapshot}"
                )
            if catalogs.path or "{snapshot" in pattern:
                theirs = run.cosmology if run and run.cosmology.lower() != name.lower() else ""
                suite.paths[name, seed, redshift] = fill_pattern(
                    pattern, catalogs, theirs or name, seed, redshift
                )
            elif pattern:
                suite.paths[name, seed, redshift] = pattern
            elif run and catalogs.sheet:
                suite.faults.append(
                    f"{run.where}: these runs need paths, so list them in the sheet"
                )


def _unmatched(parameter: str, seeds: list[int], available: dict[str, set[int]]) -> Iterator[str]:
    for cosmology, has in available.items():
        lacking = set(seeds) - has
        if lacking:
            yield (
                f"unmatched seed {format_ranges(lacking)}: {parameter} is varied with it, "
                f"but {cosmology} has no such simulation"
            )

"""Which simulations exist: each one's cosmology, seed and catalogue."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from stablefisher.catalogs.files import catalog_files, quijote_redshift
from stablefisher.config.design import MAX_SIMULATIONS, Catalogs, Design
from stablefisher.delimited import whole_number
from stablefisher.errors import InputError
from stablefisher.ranges import format_ranges
from stablefisher.tables import read_table

FIDUCIAL = "fiducial"


@dataclass(frozen=True)
class Variation:
    """One cosmology of the suite."""

    values: dict[str, float]  # of every parameter
    parameter: str | None = None  # the one whose derivative it serves, or the first of them
    offset: float = 0.0  # in units of that parameter's Δ


@dataclass
class Suite:
    """The simulations of a design, and whatever keeps them from being seed-matched."""

    cosmologies: dict[str, Variation]
    seeds: dict[str, list[int]]  # by cosmology; a variation's are in the order of the realizations
    paths: dict[tuple[str, int], str]  # by cosmology and seed; empty if they are to be simulated
    faults: list[str] = field(default_factory=list)
    baselines: dict[str, str] = field(default_factory=dict)  # by parameter; several may share one

    def offsets(self, parameter: str) -> dict[float, str]:
        """The cosmology at each of a parameter's offsets, 0 among them."""
        varied = {
            c.offset: name for name, c in self.cosmologies.items() if c.parameter == parameter
        }
        return dict(sorted((varied | {0.0: self.baselines.get(parameter, FIDUCIAL)}).items()))


def build_suite(design: Design) -> Suite:
    """Raises `InputError` where nothing can be built; lesser faults are listed in the suite."""
    assert design.catalogs is not None
    cosmologies = _cosmologies(design)
    if unknown := design.catalogs.names.keys() - cosmologies.keys():
        raise InputError(
            f"catalogs.names: {', '.join(sorted(unknown))} is not one of the suite's cosmologies "
            f"({', '.join(cosmologies)})"
        )
    baselines = {name: p.baseline for name, p in design.parameters.items() if p.baseline}
    suite = Suite(cosmologies, {}, {}, baselines=baselines)
    if design.catalogs.sheet:
        _read_sheet(suite, design.catalogs)
        available = {name: set[int]() for name in cosmologies}
        for name, seed in suite.paths:
            available[name].add(seed)
    else:
        assert design.seeds is not None
        varied = set(design.seeds.variations or design.seeds.fiducial)
        available = dict.fromkeys(cosmologies, varied) | {FIDUCIAL: set(design.seeds.fiducial)}
    _match_seeds(suite, design, available)

    simulations = [(name, seed) for name, seeds in suite.seeds.items() for seed in seeds]
    if len(simulations) > MAX_SIMULATIONS:
        raise InputError(
            f"{len(simulations):,} simulations are over the limit of {MAX_SIMULATIONS:,}"
        )
    if pattern := design.catalogs.path:
        suite.paths = {key: fill_pattern(pattern, design.catalogs, *key) for key in simulations}
    else:
        suite.paths = {key: suite.paths[key] for key in simulations if key in suite.paths}
    for path in list(suite.paths.values())[:1]:
        suite.faults.extend(_redshift_faults(design, path))
    return suite


def cosmology_name(parameter: str, offset: float) -> str:
    """
    >>> cosmology_name("Om", -1), cosmology_name("Om", 0.5), cosmology_name("ln(As)", 2)
    ('Om_m', 'Om_p0.5', 'ln_As__p2')
    """
    size = "" if abs(offset) == 1 else f"{abs(offset):f}".rstrip("0").rstrip(".")
    return re.sub(r"\W", "_", parameter) + ("_m" if offset < 0 else "_p") + size


def fill_pattern(pattern: str, catalogs: Catalogs, cosmology: str, seed: int) -> str:
    try:
        return pattern.format(cosmology=catalogs.names.get(cosmology, cosmology), seed=seed)
    except (LookupError, ValueError, AttributeError, TypeError) as error:
        raise InputError(
            f"catalogs: {pattern} may hold only {{cosmology}} and {{seed}} in braces ({error})"
        ) from error


def _cosmologies(design: Design) -> dict[str, Variation]:
    found, baselines = [(FIDUCIAL, Variation(design.fiducial))], set()
    for name, parameter in design.parameters.items():
        if parameter.baseline and parameter.baseline not in baselines:
            baselines.add(parameter.baseline)
            found.append((parameter.baseline, Variation(design.fiducial, name)))
        for offset in filter(None, parameter.offsets):
            values = design.fiducial | {name: design.fiducial[name] + offset * parameter.step}
            found.append((cosmology_name(name, offset), Variation(values, name, offset)))
    # They name folders, and some file systems ignore case.
    name, count = Counter(name.lower() for name, _ in found).most_common(1)[0]
    if count > 1:
        raise InputError(f"parameters: {count} cosmologies would share the name {name}")
    return dict(found)


def _redshift_faults(design: Design, path: str) -> Iterator[str]:
    """A group_tab file doesn't state its redshift, so the default of 0 would go unchallenged."""
    files = catalog_files(Path(path).expanduser())
    if not files or "group_tab_" not in files[0].name:
        return
    redshift = quijote_redshift(files[0], design.box_size)
    if redshift is None and "redshift" not in design.model_fields_set:
        yield f"redshift: is required, since {files[0]} doesn't state it"
    elif redshift not in (None, design.redshift):
        yield f"redshift: is {design.redshift:g}, but Quijote's {files[0]} is at z = {redshift:g}"


def _read_sheet(suite: Suite, catalogs: Catalogs) -> None:
    assert catalogs.sheet is not None
    columns = ("cosmology", "seed", "path")
    sheet = read_table(Path(catalogs.sheet).expanduser(), columns)
    ours = {catalogs.names.get(name, name): name for name in suite.cosmologies}
    by_lower_case = {theirs.lower(): name for theirs, name in ours.items()}
    for line, theirs, seed, path in zip(sheet.lines, *map(sheet.column, columns), strict=True):
        name, where = by_lower_case.get(theirs.lower()), f"{sheet.path}, line {line}"
        number = whole_number(seed)
        if name is None:
            suite.faults.append(f"{where}: {theirs!r} is not one of {', '.join(ours)}")
        elif number is None or not 0 <= number < 2**63:
            suite.faults.append(
                f"{where}: the seed {seed!r} is not a whole number with all its digits"
            )
        elif not path:
            suite.faults.append(f"{where}: there is no path")
        elif (key := (name, number)) in suite.paths:
            suite.faults.append(f"{where}: {theirs} seed {seed} is listed twice")
        else:
            suite.paths[key] = path


def _match_seeds(suite: Suite, design: Design, available: dict[str, set[int]]) -> None:
    """Order the seeds so that realization k is one seed for every parameter that reaches k."""
    used = {}
    for name, parameter in design.parameters.items():
        cosmologies = suite.offsets(name).values()
        seeds = sorted(set().union(*(available[c] for c in cosmologies if c != FIDUCIAL)))
        used[name] = seeds[: parameter.seeds]
        if len(seeds) < (parameter.seeds or 1):
            suite.faults.append(f"parameters.{name}: only {len(seeds)} seeds have its variations")
        suite.faults.extend(_unmatched(name, used[name], {c: available[c] for c in cosmologies}))

    uses = Counter(seed for seeds in used.values() for seed in seeds)
    order = sorted(uses, key=lambda seed: (-uses[seed], seed))
    if any(set(seeds) != set(order[: len(seeds)]) for seeds in used.values()):
        listed = "; ".join(f"{name} has {format_ranges(seeds)}" for name, seeds in used.items())
        suite.faults.append(f"a parameter with fewer seeds must use those of the others: {listed}")
    suite.seeds = {name: [] for name in suite.cosmologies}
    for name in sorted(used, key=lambda name: len(used[name])):
        suite.seeds |= dict.fromkeys(suite.offsets(name).values(), order[: len(used[name])])
    suite.seeds[FIDUCIAL] = sorted(available[FIDUCIAL])
    if not suite.seeds[FIDUCIAL]:
        suite.faults.append("there is no fiducial simulation")


def _unmatched(parameter: str, seeds: list[int], available: dict[str, set[int]]) -> Iterator[str]:
    for cosmology, has in available.items():
        if lacking := set(seeds) - has:
            yield (
                f"unmatched seed {format_ranges(lacking)}: {parameter} is varied with it, "
                f"but {cosmology} has no such simulation"
            )

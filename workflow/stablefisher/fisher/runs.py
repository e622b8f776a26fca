"""A suite's rows, arranged for taking derivatives.

A *realization* is one sub-box of one seed, or the whole box. Runs of one realization share their
cosmic variance, which therefore cancels from the differences between them.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from stablefisher.arrays import SAME_OFFSET, Bools, Floats, Ints, take_rows
from stablefisher.errors import InputError
from stablefisher.fisher.hypercube import are_paired, with_true_seeds
from stablefisher.fisher.tuning import FEW_SEEDS, MANY_COSMOLOGIES, MAX_COSMOLOGIES
from stablefisher.suite.model import SubBoxes, Suite

# No bend puts the fiducial this many times as far from a pair of runs as they are from each other.
_OTHER_BASELINE = 3.0


@dataclass(frozen=True, kw_only=True)
class CovarianceSource:
    """What the covariance of D points is made from, besides or in place of the fiducial rows."""

    rows: Floats | None = None  # (N, D) of another suite, with this suite's mean
    boxes: Ints | None = None  # (N,) the box of each of those
    stands_for: int | None = None  # the realizations of a given matrix, which the rows stand for
    has_mean: bool = True  # mean derivatives beside a matrix don't give the statistic itself
    subboxes: SubBoxes | None = None  # of the boxes that give the covariance
    density_slope: Floats | None = None  # (D,) by the mean density, from separate universes
    unscalable: Bools | None = None  # (D,) the points whose variance doesn't scale with the volume
    volume: float | None = None  # of one realization, in (Mpc/h)³
    own_volume: float = 1.0  # that of one of the suite's own realizations, over that one
    paper_skips_first: bool = False  # whether the paper's estimate leaves out the first box

    def of_points(self, kept: Bools) -> Self:
        return replace(
            self,
            rows=None if self.rows is None else self.rows[:, kept],
            subboxes=self.subboxes and self.subboxes.of_points(kept),
            density_slope=None if self.density_slope is None else self.density_slope[kept],
            unscalable=None if self.unscalable is None else self.unscalable[kept],
        )


@dataclass(frozen=True)
class CosmologyRuns:
    """The n runs at one set of parameter values."""

    offsets: Floats  # (q,) from the fiducial, in the parameters' own units
    realizations: Ints  # (n,) rising
    values: Floats  # (n, D)
    borrowed: bool = False  # fiducial rows that stand in for a missing offset 0, unmatched
    rows: Ints | None = None  # (n,) of the suite's table, for runs that were measured

    def only(self, realizations: Ints) -> "CosmologyRuns":
        """With those of its runs that are of these realizations."""
        kept = np.isin(self.realizations, realizations)
        if kept.all():
            return self
        rows = None if self.rows is None else self.rows[kept]
        return replace(
            self, realizations=self.realizations[kept], values=self.values[kept], rows=rows
        )


@dataclass(frozen=True)
class Variation:
    """The runs that vary q parameters, and the fiducial runs of the same seeds.

    Parameters that some run moves together share a variation. In the usual design each parameter
    has one of its own.
    """

    parameters: tuple[str, ...]
    steps: Floats  # (q,) each parameter's Δ
    cosmologies: tuple[CosmologyRuns, ...]
    matched: bool = True  # False if too few runs share seeds for differences within seeds
    hypercube: bool = False  # many cosmologies, each with a few seeds

    @cached_property
    def offsets(self) -> Floats:
        """(J, q) of each cosmology."""
        return np.array([cosmology.offsets for cosmology in self.cosmologies])

    @cached_property
    def varied(self) -> list[CosmologyRuns]:
        """The cosmologies other than the fiducial."""
        return [cosmology for cosmology in self.cosmologies if cosmology.offsets.any()]

    @cached_property
    def extent(self) -> Floats:
        """(2, q) the lowest and the highest offsets among those."""
        offsets = self.offsets[self.offsets.any(axis=1)]
        return np.array([offsets.min(axis=0), offsets.max(axis=0)])

    @cached_property
    def realizations(self) -> Ints:
        """Those that have a varied run."""
        return np.unique(np.concatenate([cosmology.realizations for cosmology in self.varied]))

    @cached_property
    def run_realizations(self) -> Ints:
        """(R,) that of every run, cosmology by cosmology."""
        return np.concatenate([cosmology.realizations for cosmology in self.cosmologies])

    def describe(self, cosmology: CosmologyRuns) -> str:
        """Words for one of the cosmologies, such as "Om at offset -0.01"."""
        offsets = ", ".join(f"{offset:g}" for offset in cosmology.offsets)
        names = ", ".join(map(str, self.parameters))
        return f"{names} at {'offsets' if len(self.steps) > 1 else 'offset'} {offsets}"


@dataclass(frozen=True)
class Runs:
    """A whole suite: N fiducial realizations for the covariance, and the variations."""

    fiducial: Floats  # (N, D). For a suite that has none, it is one row: the mean of the `source`.
    fiducial_seeds: Ints  # (N,) numbered from 0
    fiducial_labels: tuple[Hashable, ...]  # (N,) what the user calls each row's seed
    variations: tuple[Variation, ...]
    seeds: Ints  # the seed of each of the variations' realizations, numbered from 0
    labels: tuple[Hashable, ...]  # what the user calls each of those seeds
    parameters: tuple[str, ...]
    # The suite's fixed parameters whose runs are not here. A prior must still take them as known.
    left_out: tuple[str, ...] = ()
    source: CovarianceSource = field(default_factory=CovarianceSource)
    # If a hypercube's seeds were matched only in name, how well such runs correlated.
    false_match: float | None = None

    def with_fiducial(self, rows: Ints) -> "Runs":
        """With only these fiducial realizations."""
        return replace(
            self,
            fiducial=self.fiducial[rows],
            fiducial_seeds=np.unique(self.fiducial_seeds[rows], return_inverse=True)[1],
            fiducial_labels=tuple(self.fiducial_labels[row] for row in rows),
        )

    def variation(self, parameter: str) -> Variation:
        """The one that varies `parameter`."""
        return next(one for one in self.variations if parameter in one.parameters)

    def step(self, parameter: str) -> float:
        variation = self.variation(parameter)
        return float(variation.steps[variation.parameters.index(parameter)])

    def count_seeds(self, realizations: Ints) -> int:
        return len(set(self.seeds[realizations].tolist()))

    @cached_property
    def groups(self) -> Ints:
        """A label for each realization, such that noise is independent between labels.

        The sub-boxes of a box share noise, so a group is a whole seed. Only where a variation has
        no second seed to compare with do its sub-boxes stand in for seeds.
        """
        split = np.zeros(len(self.seeds), dtype=bool)
        for variation in self.variations:
            rows = variation.realizations
            split[rows] |= len(rows) > 1 and self.count_seeds(rows) == 1
        return numbered(np.where(split, -1 - np.arange(len(split)), self.seeds))

    def varied_simulations(self, variations: Iterable[Variation]) -> int:
        """How many boxes of those variations are not at the fiducial cosmology."""
        return sum(self.count_seeds(c.realizations) for one in variations for c in one.varied)


def numbered(labels: np.ndarray) -> Ints:
    """Labels, or rows of them, renumbered from 0 in order of appearance."""
    _, first, inverse = np.unique(labels, axis=0, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse.ravel()]


def runs_of(
    suite: Suite, left_out: tuple[str, ...] = (), source: CovarianceSource | None = None
) -> Runs:
    """The runs of one statistic, or of a joint vector. The others are those fields of `Runs`."""
    if len(suite.cosmologies) > MAX_COSMOLOGIES:
        raise InputError(
            f"the runs have {len(suite.cosmologies):,} sets of parameter values; the limit is "
            f"{MAX_COSMOLOGIES:,}"
        )
    source = source or CovarianceSource()
    rows = suite.fiducial if source.rows is None else source.rows
    fiducial, fiducial_seeds = suite.fiducial, suite.seeds[suite.fiducial_rows]
    if not len(fiducial):
        fiducial, fiducial_seeds = rows.mean(axis=0, keepdims=True), np.array([""])

    false_match = None
    if suite.fiducial_boxes and len(suite.cosmologies) >= MANY_COSMOLOGIES:
        for names in moved_together(suite):
            suite, link = with_true_seeds(suite, names)
            false_match = false_match if link is None else link
    # Realizations with more runs come first, so a parameter with fewer has the first of them.
    # One more, which has no seed, stands for the mean derivatives.
    counts = np.bincount(suite.realizations, weights=suite.moved)
    order = np.argsort(-np.append(counts, 2 * len(suite.mean_derivatives)), kind="stable")
    numbers = np.argsort(order)
    seeds = np.full(len(numbers), None)
    seeds[numbers[suite.realizations]] = suite.seeds

    variations = []
    steps = {
        name: one.step or _unit_step(suite.mean_derivatives[name], rows)
        for name, one in suite.parameters.items()
    }
    for names in moved_together(suite):
        if names[0] in suite.mean_derivatives:
            cosmologies = _straight(suite.mean_derivatives[names[0]], steps[names[0]], numbers[-1])
        else:
            cosmologies = _measured(suite, names, numbers[suite.realizations])
        counts = np.array([len(set(seeds[c.realizations])) for c in cosmologies])
        few = (counts < FEW_SEEDS) & [c.offsets.any() for c in cosmologies]
        if few.sum() >= MANY_COSMOLOGIES:
            variations.append(_hypercube(names, cosmologies, few, fiducial, steps))
        else:
            variations.append(variation_of(names, cosmologies, fiducial, steps))

    last = max(c.realizations.max() for one in variations for c in one.cosmologies)
    used = seeds[: last + 1]
    return Runs(
        fiducial=fiducial,
        fiducial_seeds=numbered(fiducial_seeds),
        fiducial_labels=tuple(fiducial_seeds.tolist()),
        variations=tuple(variations),
        seeds=numbered(np.array([seed or "" for seed in used])),
        labels=tuple(dict.fromkeys(used)),
        parameters=tuple(suite.parameters),
        left_out=left_out,
        source=source,
        false_match=false_match,
    )


def moved_together(suite: Suite) -> list[tuple[str, ...]]:
    """The parameters in groups, such that no run moves two of different groups."""
    moves = (suite.offsets != 0).astype(float)
    count, groups = connected_components(moves.T @ moves)
    names = list(suite.parameters)
    return [tuple(names[k] for k in np.flatnonzero(groups == group)) for group in range(count)]


def _measured(suite: Suite, names: Sequence[str], numbers: Ints) -> list[CosmologyRuns]:
    """The runs that move those parameters and their twins, by rising offsets.

    `numbers` has each row's realization.
    """
    offsets = suite.offsets[:, [list(suite.parameters).index(name) for name in names]]
    varied = [rows for rows in suite.cosmologies if offsets[rows[0]].any()]
    cosmologies = []
    for rows in (suite.twins(names), *varied):
        if len(rows):
            rising = rows[np.argsort(numbers[rows])]
            values = take_rows(suite.values, rising)
            cosmologies.append(
                CosmologyRuns(offsets[rows[0]], numbers[rising], values, rows=rising)
            )
    return sorted(cosmologies, key=lambda one: one.offsets.tolist())


def _straight(slope: Floats, step: float, realization: int) -> list[CosmologyRuns]:
    """A mean derivative as one realization at 0 and ±Δ."""
    # Adding zero turns -0.0 into 0.0, so that rows of zeros are all alike.
    return [
        CosmologyRuns(np.array([x]), np.array([realization]), x * slope[np.newaxis] + 0.0)
        for x in (-step, 0.0, step)
    ]


def _unit_step(slope: Floats, rows: Floats) -> float:
    """The shift that moves the most sensitive point by its scatter, which is as free of units."""
    varies = np.ptp(rows, axis=0) > 0
    response = np.abs(slope[varies]) / rows.std(axis=0)[varies]
    return float(f"{1 / (response.max(initial=0) or 1):.1e}")


def variation_of(
    names: tuple[str, ...],
    cosmologies: list[CosmologyRuns],
    fiducial: Floats,
    steps: Mapping[str, float],
) -> Variation:
    """The runs that vary `names`. The fiducial stands in for a missing offset 0 where it may."""
    varied = [cosmology for cosmology in cosmologies if cosmology.offsets.any()]
    _check_directions(names, cosmologies)
    matched = _differences_suffice(cosmologies)
    if matched:
        used = np.concatenate([cosmology.realizations for cosmology in varied])
        twins = (c.only(used) if not c.offsets.any() else c for c in cosmologies)
        cosmologies = [cosmology for cosmology in twins if len(cosmology.values)]
    rows = np.unique(np.concatenate([c.realizations for c in varied]))[: len(fiducial)]
    if (
        matched
        and len(cosmologies) == len(varied)
        and len(rows) > 1
        and _may_borrow(fiducial, varied)
    ):
        # It has no weight in the central differences, but shows how far the response bends.
        centre = CosmologyRuns(np.zeros(len(names)), rows, fiducial[: len(rows)], borrowed=True)
        cosmologies.insert(len(varied) // 2, centre)
    return Variation(names, np.array([steps[name] for name in names]), tuple(cosmologies), matched)


def _hypercube(
    names: tuple[str, ...],
    cosmologies: list[CosmologyRuns],
    few: Bools,
    fiducial: Floats,
    steps: Mapping[str, float],
) -> Variation:
    """The same where many of the cosmologies have `few` seeds."""
    varied = [cosmology for cosmology in cosmologies if cosmology.offsets.any()]
    runs = np.bincount(np.concatenate([cosmology.realizations for cosmology in cosmologies]))
    linked = np.array([runs[cosmology.realizations].max() > 1 for cosmology in cosmologies])
    matched = _differences_suffice(cosmologies)
    if matched and linked.all() and are_paired(np.array([one.offsets for one in varied])):
        return variation_of(names, cosmologies, fiducial, steps)
    stepped = list(compress(cosmologies, ~few))
    if (few & linked).sum() < MANY_COSMOLOGIES and stepped and _differences_suffice(stepped):
        return variation_of(names, list(compress(cosmologies, linked)), fiducial, steps)

    # A few runs that share seeds must not take the place of all the others.
    matched = matched and 2 * (few & linked).sum() > few.sum()
    if matched:
        shared = np.flatnonzero(runs > 1)
        kept = [c if c.offsets.any() else c.only(shared) for c in compress(cosmologies, linked)]
    else:
        kept = varied
    _check_directions(names, [cosmology for cosmology in kept if cosmology.offsets.any()])
    return Variation(names, np.array([steps[name] for name in names]), tuple(kept), matched, True)


def _check_directions(names: Sequence[str], cosmologies: Sequence[CosmologyRuns]) -> None:
    offsets = np.array([cosmology.offsets for cosmology in cosmologies])
    if len(offsets) < 2 or _rank(offsets - offsets[0]) < len(names):
        raise InputError(
            f"the runs don't move {', '.join(names)} in enough directions to tell their effects "
            "apart: add runs in another direction"
        )


def _rank(differences: Floats) -> int:
    reach = abs(differences).max(axis=0)
    return int(np.linalg.matrix_rank(differences / np.where(reach, reach, 1), SAME_OFFSET))


def _differences_suffice(cosmologies: list[CosmologyRuns]) -> bool:
    """Whether the differences between runs of one realization reach in every direction."""
    rows = np.repeat(np.arange(len(cosmologies)), [len(c.realizations) for c in cosmologies])
    # In this graph, each run joins its cosmology to its realization.
    realizations = len(cosmologies) + np.concatenate([c.realizations for c in cosmologies])
    size = realizations.max() + 1
    graph = coo_array((np.ones(len(rows)), (rows, realizations)), shape=(size, size))
    linked = connected_components(graph, directed=False)[1][: len(cosmologies)]
    offsets = np.array([cosmology.offsets for cosmology in cosmologies])
    differences = offsets - offsets[np.unique(linked, return_index=True)[1]][linked]
    return _rank(differences) == offsets.shape[1]


def _may_borrow(fiducial: Floats, varied: list[CosmologyRuns]) -> bool:
    """Whether the runs are pairs at ±x that lack a centre, and were measured like the fiducial."""
    offsets = np.array([cosmology.offsets for cosmology in varied])
    mirrored = abs(offsets + offsets[::-1]) <= SAME_OFFSET * abs(offsets).max(axis=0)
    # Two pairs along one axis show the bend by themselves.
    if not mirrored.all() or (offsets.shape[1] == 1 and len(offsets) > 2):
        return False
    low, high = (cosmology.values.mean(axis=0) for cosmology in (varied[0], varied[-1]))
    apart = abs((low + high) / 2 - fiducial.mean(axis=0)) > _OTHER_BASELINE * abs(high - low)
    return bool(apart.mean() < 0.5)

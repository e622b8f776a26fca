"""A suite's rows, arranged for taking derivatives.

A *realization* is one sub-box of one seed, or the whole box. Runs of one realization share their
cosmic variance, which therefore cancels from the differences between them.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.suite.subboxes import SubBoxes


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

"""Latin hypercubes, Sobol sets and grids: many cosmologies, each with a few seeds.

Their folders are usually numbered from 0, as the fiducial boxes' are. An equal number may then
mean the same initial conditions or nothing at all, and only the data can tell. Their range is too
wide for a fit's terms to shrink as a series's do: see "The bias over a hypercube" in
docs/estimator.md.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from stablefisher.arrays import Bools, Floats, Ints, ranks, thinned
from stablefisher.estimator.bias import ErrorDirections, SlopeBias, above_noise
from stablefisher.estimator.derivative_noise import DerivativeNoise, Means
from stablefisher.estimator.matrices import divide, indicator, inverse_root
from stablefisher.estimator.slopes import Design, count_monomials, monomials
from stablefisher.estimator.tuning import LIKELY, TAIL
from stablefisher.fisher.tuning import (
    CORNERS,
    FEW_SEEDS,
    MANY_COSMOLOGIES,
    SLOWEST_STEPS,
    WORTH_MATCHING,
)
from stablefisher.suite.model import Suite

_POINTS = 50
# The response is taken out with a polynomial of up to so many terms, and so many runs for each.
_MOST_TERMS, _RUNS_FOR_A_TERM, _HIGHEST_ORDER = 130, 4, 4


def with_true_seeds(suite: Suite, names: tuple[str, ...]) -> tuple[Suite, float | None]:
    """The suite, with seeds of their own for a hypercube's runs if they only seem to share some.

    `names` are parameters that runs move together. The number is the correlation of the runs that
    seemed to share a seed, or None if the suite is as it was.
    """
    offsets = suite.offsets[:, [list(suite.parameters).index(name) for name in names]]
    cosmology = ranks(*offsets.T)
    boxes = np.unique(ranks(cosmology, suite.seeds), return_index=True)[1]
    seeds = np.bincount(cosmology[boxes])
    rows = offsets.any(axis=1) & (seeds[cosmology] < FEW_SEEDS)
    if len(np.unique(cosmology[rows])) < MANY_COSMOLOGIES:
        return suite, None
    link = _correlation(suite, rows, offsets[rows], suite.twins(names))
    if link is None or link > WORTH_MATCHING:
        return suite, None
    suffixes = np.strings.add(" of cosmology ", cosmology.astype(str))
    return replace(suite, seeds=np.strings.add(suite.seeds, np.where(rows, suffixes, ""))), link


def _correlation(suite: Suite, rows: Bools, offsets: Floats, twins: Ints) -> float | None:
    """That of two runs with one seed and place, once the response is taken out of them.

    It is the mean over the points. None means that there are no such pairs to compare.
    """
    own = suite.realizations[rows]
    labels = np.concatenate([own, suite.realizations[twins]])
    sizes = np.bincount(labels)
    # What a single realization's runs have in common can't be told from the response.
    if np.count_nonzero(sizes > 1) == 0 or len(np.unique(own)) == 1:
        return None
    varies = np.flatnonzero(np.ptp(suite.fiducial, axis=0) > 0)
    if not len(varies):
        return None
    points = varies[thinned(len(varies), _POINTS)]
    fiducial = suite.fiducial[:, points]
    varied = _residuals(offsets, suite.values[np.ix_(rows, points)])
    at_fiducial = suite.values[np.ix_(twins, points)] - fiducial.mean(axis=0)
    scaled = np.concatenate(
        [divide(varied, varied.std(axis=0)), at_fiducial / fiducial.std(axis=0)]
    )
    sums = indicator(labels, len(sizes)) @ scaled
    products = (sums**2).sum(axis=0) - (scaled**2).sum(axis=0)
    return float(products.mean() / (sizes * (sizes - 1)).sum())


def _residuals(offsets: Floats, values: Floats) -> Floats:
    x = divide(offsets, abs(offsets).max(axis=0))
    most = min(_MOST_TERMS, len(np.unique(x, axis=0)) // _RUNS_FOR_A_TERM)
    basis = np.column_stack([np.ones(len(x)), x])
    for order in range(2, _HIGHEST_ORDER + 1):
        if basis.shape[1] + count_monomials(x.shape[1], order) > most:
            break
        basis = np.hstack([basis, monomials(x, order)])
    return values - basis @ np.linalg.lstsq(basis, values)[0]


def are_paired(offsets: Floats) -> bool:
    """Whether most cosmologies (J, q) are steps, each with another on the far side of the fiducial.

    In a hypercube, the place opposite a run is no nearer to another than the run itself is.
    """
    from scipy.spatial import KDTree  # which is slow to load, and seldom needed

    x = divide(offsets, abs(offsets).max(axis=0))
    tree = KDTree(x)
    opposite, neighbour = tree.query(-x)[0], tree.query(x, [2])[0][:, 0]
    return bool(np.mean(opposite < neighbour / 3) > 2 / 3)


class HypercubeDesign(Design):
    """Its cosmologies have too few seeds each, so noise is the scatter round the fit."""

    @property
    def usable_orders(self) -> list[int]:
        """Over so wide a range, a cubic term can't be ruled out better than it can be fitted."""
        return [order for order in self.ladder if order >= 3] or super().usable_orders

    @property
    def _rungs(self) -> list[int]:
        """An even order mostly takes out scatter, and the odd one before it takes out bias.

        The small change from the one to the other would pass for convergence, so they are one step.
        """
        return [order for order in self.terms if order % 2 == 0 or order + 1 not in self.terms]

    @property
    def _replicated(self) -> bool:
        return False

    def _basis(self, terms: dict[int, Floats]) -> Floats:
        """The fiducial boxes have a level of their own, since they are often made apart.

        So they cancel cosmic variance, but don't pull the polynomial.
        """
        apart = np.flatnonzero(~self.x.any(axis=1))
        return np.hstack([*terms.values(), indicator(apart, len(self.x)).toarray()])

    @property
    def _differences(self) -> int:
        """Further rows of a cosmology don't show the fit's misfit."""
        return min(super()._differences, len(self.x))

    def _hides_noise(self, followed: Bools) -> bool:
        """A few runs in the corners have little say in the slopes."""
        return bool(followed[self.x.any(axis=1)].mean() > CORNERS)


class _Step(NamedTuple):
    """From one order of the fit up to the next."""

    order: int  # the higher
    change: Means  # of the whitened slopes
    ratio: float  # r, by which each later step is taken to be smaller than the one before
    chance: float  # that noise alone gives so large a change


class HypercubeBias(SlopeBias):
    """What a fit leaves out is judged by how the slopes changed on the way up to its order."""

    @cached_property
    def unseen(self) -> Bools:
        """All the free parameters, if the runs allow no cubic."""
        shown = self.design.model is None or self._top >= 3 or self._vouched
        return self._free & (not shown)

    def _unseen_term(self, directions: ErrorDirections) -> Floats:
        """(m,) the most that cubic terms could do, if they made all the scatter round the fit."""
        design, offsets = self.design, self.design.offsets
        varied = np.count_nonzero(offsets, axis=1) > 0
        rows = varied[design.cosmology]
        white = sum(view(response.residuals[rows]) for response, view in self._responses)
        units = divide(directions.slopes, directions.lengths[:, None])
        fitted = sum(values.shape[1] for values in design.terms.values()) / varied.sum()
        scatter = ((white @ units.T) ** 2).mean(axis=0) / (1 - fitted)
        spread = np.atleast_2d(np.cov(offsets[varied].T))
        lever = ((directions.components @ inverse_root(spread).T) ** 2).sum(axis=1)
        # The squared slopes at the centre of Legendre's P₃(x), and of each x·P₂(y), at unit size.
        steepest = 21 / 4 + 5 / 4 * (len(self._free) - 1)
        return np.asarray(np.sqrt(steepest * scatter * lever))

    def _next_term(self, directions: ErrorDirections, tail: float) -> Floats:
        if self._order < 3:
            return super()._next_term(directions, tail)
        return self._beyond(self._order, directions, tail)

    def _remainder(self, directions: ErrorDirections, tail: float) -> Floats:
        return self._beyond(self._top, directions, tail)

    def _beyond(self, order: int, directions: ErrorDirections, tail: float) -> Floats:
        """(m,) the sum of all the steps past that order."""
        # An odd order is one step with the even order above it.
        taken = [step for step in self._steps if step.order <= order + order % 2]
        return np.max(
            [np.zeros(len(directions.slopes)), *_later_steps(taken, directions, tail)], axis=0
        )

    @cached_property
    def _steps(self) -> list[_Step]:
        """Those from the lowest fit up to the highest."""
        below, *higher = self.design.ladder.values()
        before = self._sizes**2 @ self.design.reach**2
        steps = []
        for order, weights in zip(list(self.design.ladder)[1:], higher, strict=True):
            change = self._sums(weights - below)
            noise = DerivativeNoise(change)
            size = np.diag(noise.raw - noise.term) @ self.design.reach**2
            ratio = divide(np.maximum(size, 0), np.array(before)).item() ** 0.25
            chance = min(map(noise.chance, np.eye(len(self._free))))
            steps.append(_Step(order, change, min(ratio, SLOWEST_STEPS), chance))
            below, before = weights, np.diag(noise.raw) @ self.design.reach**2
        return steps


def _later_steps(steps: list[_Step], directions: ErrorDirections, tail: float) -> Iterator[Floats]:
    """(m,) the sum of all later steps, as each of these suggests it.

    The last one may be lost in noise, where an earlier one shows that it can't be small.
    """
    if not steps:
        return
    last, last_noise = directions.aligned(steps[-1].change)
    most = abs(last) + stdtrit(steps[-1].change.freedom.min(), 1 - TAIL) * last_noise
    for later, step in enumerate(reversed(steps)):
        aligned, noise = directions.aligned(step.change)
        shrunk, further = step.ratio**later, step.ratio / (1 - step.ratio)
        # Much of the noise is the fit's own misfit, so the interval takes none of it off.
        size = abs(aligned) if tail == LIKELY else above_noise(aligned, noise, step.change, tail)
        total = further * np.minimum(shrunk * size, most)
        if not later and step.chance < tail:  # a change at right angles makes a slope longer too
            across = further * np.sqrt(np.maximum(directions.square(step.change) - aligned**2, 0))
            total += np.hypot(directions.lengths, across) - directions.lengths
        yield total

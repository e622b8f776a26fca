"""How far the terms that a fit leaves out could shift its slopes.

What matters is the shift along the direction that sets an error. Near a degeneracy that is a
small difference of large slopes, so a bend that looks slight in every point can spoil it. The
symbols are those of "The bias of the slopes" in docs/estimator.md.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from stablefisher.arrays import Bools, Floats
from stablefisher.estimator.derivative_noise import DerivativeNoise, Means, added
from stablefisher.estimator.matrices import along, divide
from stablefisher.estimator.slopes import MAX_ORDER, Response, View
from stablefisher.estimator.tuning import (
    BEYOND_DOUBT,
    BREAKDOWN,
    DOUBTFUL_SHIFT,
    FALSE_ALARM,
    SATURATION,
    SERIES_MARGIN,
    SLOWEST,
    TAIL,
    UNSEEN_SHIFT,
)


class ErrorDirections(NamedTuple):
    """m directions in parameter space, as one fit sees them."""

    components: Floats  # (m, q) their components along the fit's parameters
    slopes: Floats  # (m, d) the whitened slope along each
    residuals: Floats  # (G, m, d) of those slopes
    absorbed: Floats  # (m, k, d) a bias along these vectors is fitted away by other parameters

    @property
    def lengths(self) -> Floats:
        return np.linalg.norm(self.slopes, axis=1)

    def aligned(self, change: Means) -> tuple[Floats, Floats]:
        """(m,) the part of a change in the slopes that lies along each slope, and its noise."""
        units = divide(self.slopes, self.lengths[:, None])
        pulls = ((change.residuals @ units.T) * self.components.T).sum(axis=1)
        # Noise that the change shares with the slope would pass for a change along it.
        shared = np.einsum("gqd,gmd->mq", change.residuals, self.residuals, optimize=True)
        noise = np.sqrt((self.residuals**2).sum(axis=(0, 2)))
        shared = divide((shared * self.components).sum(axis=1), np.maximum(self.lengths, noise))
        aligned = ((self.components @ change.mean) * units).sum(axis=1) - shared
        return aligned, np.linalg.norm(pulls, axis=0)

    def square(self, change: Means) -> Floats:
        """(m,) the squared length of what other parameters leave of it, less its noise."""
        squares = []
        for vectors in (change.mean[None], change.residuals):
            fitted = np.einsum(
                "gqd,mkd,mq->gmk", vectors, self.absorbed, self.components, optimize=True
            )
            left = along(vectors @ vectors.mT, self.components) - (fitted**2).sum(axis=2)
            squares.append(left.sum(axis=0))
        return np.maximum(squares[0] - squares[1], 0)


class Bend(NamedTuple):
    """A term of the response at the longest step, as a share of the linear term there."""

    noise: DerivativeNoise  # of the whitened term
    straight: float  # the length of the whitened linear term

    @property
    def seen(self) -> float:
        """With its noise."""
        return divide(np.sqrt(self.noise.raw), np.array(self.straight)).item()

    def least(self, tail: float) -> float:
        """The share that it exceeds but for the chance `tail`; 0 if it may well be noise."""
        certain = self.noise.chance(np.ones(1)) < min(tail, FALSE_ALARM)
        return self._bound(tail, -1) if certain else 0.0

    def most(self, tail: float) -> float:
        return self._bound(tail, +1)

    def _bound(self, tail: float, side: int) -> float:
        moments = self.noise.moments(np.ones((1, 1)))
        moments = moments._replace(quantile=stdtrit(moments.freedom, 1 - tail))
        square = moments.bound(np.maximum(moments.information, 0), side)
        return divide(np.sqrt(square), np.array(self.straight)).item()


class _Series(NamedTuple):
    """A term that the runs show, carried on along one axis to the first order left out."""

    bias: Means  # of the q slopes, if the terms didn't shrink at all
    aliasing: float  # the share of a term of that order that goes into the slope
    bend: Bend
    power: float  # of such a ratio, by which the terms shrink until that order


class SlopeBias:
    """The possible bias of the q slopes of one fit.

    Args:
        responses: Each statistic's, with the view that whitens it. They are judged as one vector:
            correlated statistics bend together, and most of what each shows alone cancels.
        order: That of the fit.
        weights: (J, q) of the levels in its slopes.
        free: (q,) the parameters whose slopes matter.
        vouched: The order that the user knows to be enough unless the runs disagree, if any.
    """

    def __init__(
        self,
        responses: Sequence[tuple[Response, View]],
        order: int,
        weights: Floats,
        free: Bools,
        vouched: int | None,
    ) -> None:
        self._responses, self.design = responses, responses[0][0].design
        self._order, self._weights, self._free, self._vouched = order, weights, free, vouched
        self._slopes = sum(view(weights.T @ one.levels) for one, view in responses)
        self._sizes = np.linalg.norm(self._slopes, axis=1)
        self._top = max(self.design.ladder)
        self._omitted = self._first_omitted(weights)

        # The changes to the slopes from the next fit that is less biased, and from the highest.
        better = [
            n
            for n, higher in self.design.ladder.items()
            if n > order and self._first_omitted(higher) > self._omitted
        ]
        orders = sorted({*better[:1], *better[-1:]})
        self._changes = [self._sums(self.design.ladder[n] - weights) for n in orders]

    @property
    def raisable(self) -> bool:
        """Whether a higher order would take out the first term that is left out."""
        return bool(self._changes)

    @cached_property
    def unseen(self) -> Bools:
        """(q,) the slopes that a quadratic term would bias, though no run can show one."""
        if self.design.model is None or self._omitted > 2 or self._changes or self._vouched == 1:
            return np.zeros_like(self._free)
        return self._free & self.design.biased_by(self._weights, 2)

    def shifts(self, directions: ErrorDirections, tail: float, *, only_certain: bool) -> Floats:
        """(m, 2) how much longer and how much shorter each true slope could be.

        A term counts as far as it exceeds what noise gives with the chance `tail`. With
        `only_certain`, the changes by higher fits that noise may have feigned are left out too.
        """
        if self.unseen.any():
            own = self._unseen_term(directions)
        elif len(self.design.ladder) > 1 and self._order == self._top:
            own = self._remainder(directions, tail)
        else:
            own = self._next_term(directions, tail)
        own = own + self._logarithm_doubt(directions)
        both_ways = np.column_stack([own, own])
        if not self._changes:
            return both_ways
        # What even the highest fit leaves out is left out by a lower one too.
        remainder = self._remainder(directions, BEYOND_DOUBT)[:, None]
        return self._against_higher_fits(directions, both_ways, tail, only_certain) + remainder

    def _unseen_term(self, directions: ErrorDirections) -> Floats:
        """(m,) the allowance for a term that the runs can't show."""
        return self._in_any_direction(directions, UNSEEN_SHIFT)

    def _against_higher_fits(
        self, directions: ErrorDirections, series: Floats, tail: float, only_certain: bool
    ) -> Floats:
        """(m, 2) the shifts that the `series` suggests, corrected by what higher fits show."""
        measured = [_measured(directions, change, tail) for change in self._changes]
        certain = np.max([one.certain for one in measured], axis=0)
        if self._vouched == 1:
            return certain
        nearest = measured[0]
        shifts = np.maximum(np.minimum(series, nearest.most), certain)
        if only_certain:
            return shifts
        prior = (DOUBTFUL_SHIFT * directions.lengths[:, None]) ** 2
        return np.maximum(shifts, nearest.shift * divide(prior, prior + nearest.noise**2))

    def _first_omitted(self, weights: Floats) -> int:
        """The lowest order of a term that would bias the slopes with these weights."""
        orders = range(2, 2 * MAX_ORDER)
        biasing = (n for n in orders if self.design.biased_by(weights, n)[self._free].any())
        return next(biasing, orders.stop)

    def _logarithm_doubt(self, directions: ErrorDirections) -> Floats:
        """(m,) the part of the logarithm's correction that may be wrong, since it too bends."""
        gap = np.zeros_like(self._slopes)
        for response, view in self._responses:
            if response.doubtful is not None:
                gap += view(self._weights.T @ response.doubtful)
        noiseless = Means(gap, np.zeros((1, *gap.shape)), np.zeros((1, len(gap))))
        return np.sqrt(directions.square(noiseless))

    def _in_any_direction(self, directions: ErrorDirections, share: float) -> Floats:
        """(m,) A(x): the effect of a bias of unknown shape, which is that share of each slope.

        It counts as far as those slopes take part in the direction that sets an error. Where they
        take no part, the bias can only make them do so, which is an effect of second order.
        """
        part = divide(abs(directions.components) @ self._sizes, directions.lengths, 1.0)
        return share * directions.lengths * np.clip(part, min(share / 2, 1), 1)

    def _next_term(self, directions: ErrorDirections, tail: float) -> Floats:
        """(m,) 4/3·max(ρε, ε∥·min(ε∥, (ρ/0.1)², 1))/(1 − ρ)²: for a fit that could be higher."""
        squares = np.zeros(len(directions.slopes))
        for series in self._series:
            # From the series of the whole vector.
            rho = min(series.bend.least(tail) ** series.power, SLOWEST)
            whole = rho * np.sqrt(directions.square(series.bias))
            # From that along the slope itself, which near a degeneracy shrinks more slowly.
            term = above_noise(*directions.aligned(series.bias), series.bias, tail)
            ratio = divide(term / series.aliasing, directions.lengths)
            slowest = min(series.bend.seen / BREAKDOWN, 1) ** 2
            single = term * np.minimum(ratio, slowest) ** series.power
            # Later terms add to the first one left out, and a fit understates those that it has.
            squares += (np.maximum(single, whole) / (1 - rho) ** 2) ** 2
        return SERIES_MARGIN * np.sqrt(squares)

    def _remainder(self, directions: ErrorDirections, tail: float) -> Floats:
        """(m,) K·max(λλ_u, A(λ²))/(1 − 4λ²): what the highest fit leaves out."""
        highest, change = self._last_step
        lengths = directions.lengths

        # λ_u, the share by which the last order changed the slope along each direction.
        aligned, noise = directions.aligned(change)
        gained = 2 * lengths * aligned + directions.square(change)
        squared_ratio = 1 + divide(gained, lengths**2)
        along_error = _growth(np.sqrt(np.maximum(squared_ratio, 0)))
        lambda_u = above_noise(along_error, divide(noise, lengths), change, tail)

        # λ, the most by which it changed a parameter's own slope.
        sizes = np.linalg.norm(highest, axis=1)
        own = _growth(divide(np.linalg.norm(highest + change.mean, axis=1), sizes, 1.0))
        own_noise = divide(np.sqrt((change.residuals**2).sum(axis=(0, 2))), sizes)
        each = above_noise(own, own_noise, change, tail)
        lambda_ = each.max()

        margin = np.where((along_error < 0) | (own[each.argmax()] < 0), SATURATION, 1)  # K
        # Once one order changes the slope by half, the series says nothing.
        margin = margin / (1 - min(2 * lambda_, 0.95) ** 2)
        same_shape = lambda_ * lambda_u * lengths
        return margin * np.maximum(same_shape, self._in_any_direction(directions, lambda_**2))

    @cached_property
    def _last_step(self) -> tuple[Floats, Means]:
        """The slopes of the highest fit, and the change from them to those of the one below."""
        *_, below, highest = self.design.ladder.values()
        return self._sums(highest).mean, self._sums(below - highest)

    def _sums(self, weights: Floats) -> Means:
        """The whitened sums of the levels with those weights, as one vector."""
        return added([one.sums(weights).transformed(view) for one, view in self._responses])

    def bends(self, order: int, fitted: int) -> list[Bend]:
        """For each parameter, the terms of one order in a fit up to the order `fitted`."""
        design, found = self.design, []
        coefficients = design.coefficients(fitted)[order]
        for farthest in abs(design.x).argmax(axis=0):
            term = self._sums(coefficients @ design.terms[order][[farthest]].T)
            found.append(Bend(DerivativeNoise(term), abs(design.offsets[farthest]) @ self._sizes))
        return found

    @cached_property
    def _series(self) -> list[_Series]:
        """From the two orders below the first that is left out."""
        if self.design.model is None:
            return []
        seen = [n for n in (self._omitted - 2, self._omitted - 1) if n > 1]
        return [series for n in seen if n in self.design.terms for series in self._carried_on(n)]

    def _carried_on(self, seen: int) -> Iterator[_Series]:
        """The terms of order `seen`, along each axis."""
        design, missing = self.design, self._omitted - seen
        coefficients = design.coefficients(self._omitted - 1)[seen]
        for x, bend in zip(design.x.T, self.bends(seen, self._omitted - 1), strict=True):
            aliased = design.terms[seen].T @ (x[:, None] ** missing * self._weights)
            aliasing = abs(x**self._omitted @ self._weights * design.reach).max()
            bias = self._sums(coefficients @ aliased)
            yield _Series(bias, np.clip(aliasing, 0.1, 1), bend, missing / (seen - 1))


class _Measured(NamedTuple):
    """How much longer and how much shorter a higher fit makes each slope. All are (m, 2)."""

    shift: Floats
    noise: Floats
    most: Floats  # the upper limit on the shift
    certain: Floats  # that limit where the shift is no noise, and otherwise 0


def _measured(directions: ErrorDirections, change: Means, tail: float) -> _Measured:
    aligned, scatter = directions.aligned(change)
    shift, noise = np.outer(aligned, [1, -1]), np.outer(scatter, [1, 1])
    freedom = change.freedom.min()
    most = np.maximum(shift + stdtrit(freedom, 1 - TAIL) * noise, 0)
    # Each parameter of the fit is one more chance for noise to pass for a shift.
    chance = min(tail, FALSE_ALARM / 2) / len(change.mean)
    significant = shift > stdtrit(freedom, 1 - chance) * noise
    certain = np.where(significant, most, 0)
    # A change at right angles to a slope makes it longer too.
    if min(map(DerivativeNoise(change).chance, np.eye(len(change.mean)))) < BEYOND_DOUBT:
        across = np.sqrt(np.maximum(directions.square(change) - aligned**2, 0))
        along = abs(directions.lengths + aligned)
        certain[:, 0] += np.hypot(along, across) - along
    return _Measured(shift, noise, most, certain)


def _growth(ratio: Floats) -> Floats:
    """The change between two lengths with that ratio, as a share of the shorter one."""
    return (ratio - 1) / np.clip(ratio, 1 - SLOWEST, 1)


def above_noise(size: Floats, noise: Floats, source: Means, tail: float) -> Floats:
    """A size with so much noise taken off in quadrature as has the chance `tail` to be exceeded."""
    return np.sqrt(np.maximum(size**2 - (stdtrit(source.freedom.min(), tail) * noise) ** 2, 0))

"""How far the terms that a fit leaves out could shift its slopes.

What matters is the shift along the direction that sets an error. Near a degeneracy that is a
small difference of large slopes, so a bend that looks slight in every point can spoil it. The
symbols are those of "The bias of the slopes" in docs/estimator.md.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from stablefisher.arrays import Floats
from stablefisher.fisher.matrices import divide
from stablefisher.fisher.slopes.design import MAX_ORDER
from stablefisher.fisher.slopes.directions import ErrorDirections
from stablefisher.fisher.slopes.fit import Fit
from stablefisher.fisher.slopes.means import Means, added
from stablefisher.fisher.slopes.noise import DerivativeNoise
from stablefisher.fisher.slopes.order import Bend, ladder
from stablefisher.fisher.tuning import (
    BEYOND_DOUBT,
    BREAKDOWN,
    DOUBTFUL_SHIFT,
    FALSE_ALARM,
    LIKELY,
    SATURATION,
    SERIES_MARGIN,
    SLOWEST,
    TAIL,
    UNSEEN_SHIFT,
)


class _Series(NamedTuple):
    """A term that the runs show, carried on along one axis to the first order left out."""

    bias: Means  # of the q slopes, if the terms didn't shrink at all
    aliasing: float  # the share of a term of that order that goes into the slope
    bend: Bend
    power: float  # of such a ratio, by which the terms shrink until that order


class SlopeBias:
    """The possible bias of one variation's slopes, in the parameters that are `free`.

    `fits` has the fit to each statistic that shares one covariance. They are judged as one vector:
    correlated statistics bend together, and most of what each one shows alone cancels in the error.
    `whiten` takes rows of some columns of the data vector to the d numbers.
    """

    def __init__(
        self, fits: Sequence[Fit], whiten: Callable[[slice, Floats], Floats], free: Sequence[str]
    ) -> None:
        self.fits, self.design, self._whiten = fits, fits[0].design, whiten
        self.parameters = self.design.variation.parameters
        self._free = np.isin(self.parameters, free)
        self._slopes = sum(
            whiten(fit.response.columns, fit.weights.T @ fit.response.levels) for fit in fits
        )
        self._sizes = np.linalg.norm(self._slopes, axis=1)
        self._ladder = ladder(self.design)
        self._top = max(self._ladder)

        # The first order that a fit leaves out, and the fits that leave it out.
        omitted = [self._first_omitted(fit.weights) for fit in fits]
        self.order = min(omitted)
        self._lowest = [fit for fit, n in zip(fits, omitted, strict=True) if n == self.order]
        self._changes = self._changes_by_higher_fits()

    @cached_property
    def _series(self) -> list[_Series]:
        return [
            series
            for seen in (self.order - 2, self.order - 1)
            if seen > 1 and seen in self.design.terms and self.design.model is not None
            for series in self._carried_on(seen)
        ]

    @property
    def raisable(self) -> list[Fit]:
        """The fits in which a higher order would take out the first term that is left out."""
        return self._lowest if self._changes else []

    @cached_property
    def unseen(self) -> tuple[str, ...]:
        """The parameters whose slopes a quadratic term would bias, though no run can show one."""
        fit = self._lowest[0]
        if self.design.model is None or self.order > 2 or self._changes or fit.stencil == "line":
            return ()
        return tuple(compress(self.parameters, self._free & self.design.biased_by(fit.weights, 2)))

    def shifts(self, directions: ErrorDirections, beyond_doubt: bool = False) -> Floats:
        """(m, 2) how much longer and how much shorter each true slope could be.

        With `beyond_doubt`, only so much counts as noise can't have feigned.
        """
        # An unmatched fiducial can be far noisier than the slope, and its noise is no bend.
        borrowed = any(cosmology.borrowed for cosmology in self.design.variation.cosmologies)
        tail = BEYOND_DOUBT if beyond_doubt or borrowed else LIKELY
        if self.unseen:
            own = self._unseen_term(directions)
        elif len(self._ladder) > 1 and self._lowest[0].order == self._top:
            own = self._remainder(directions, tail)
        else:
            own = self._next_term(directions, tail)
        own = np.column_stack([own, own]) + self._scale_doubt(directions)[:, None]
        if not self._changes:
            return own
        # What even the highest fit leaves out is left out by a lower one too.
        remainder = self._remainder(directions, BEYOND_DOUBT)[:, None]
        return self._against_higher_fits(directions, own, tail, beyond_doubt) + remainder

    def _unseen_term(self, directions: ErrorDirections) -> Floats:
        """(m,) the allowance for a term that the runs can't show."""
        return self._in_any_direction(directions, UNSEEN_SHIFT)

    def _against_higher_fits(
        self, directions: ErrorDirections, series: Floats, tail: float, beyond_doubt: bool
    ) -> Floats:
        """(m, 2) the shifts that the `series` suggests, corrected by what higher fits show."""
        measured = [_measured(directions, change, tail) for change in self._changes]
        certain = np.max([one.certain for one in measured], axis=0)
        if self.fits[0].stencil == "line":  # the user vouches for it, unless the runs disagree
            return certain
        nearest = measured[0]
        shifts = np.maximum(np.minimum(series, nearest.most), certain)
        if beyond_doubt:
            return shifts
        prior = (DOUBTFUL_SHIFT * directions.lengths[:, None]) ** 2
        return np.maximum(shifts, nearest.shift * divide(prior, prior + nearest.noise**2))

    def _first_omitted(self, weights: Floats) -> int:
        """The lowest order of a term that would bias the slopes with these weights."""
        orders = range(2, 2 * MAX_ORDER)
        biasing = (n for n in orders if self.design.biased_by(weights, n)[self._free].any())
        return next(biasing, orders.stop)

    def _changes_by_higher_fits(self) -> list[Means]:
        """The changes to the slopes from the next fit that is less biased, and from the highest."""
        lowest = max(fit.order for fit in self._lowest)
        better = [
            n
            for n, weights in self._ladder.items()
            if n > lowest and self._first_omitted(weights) > self.order
        ]
        changes = []
        for order in sorted({*better[:1], *better[-1:]}):
            below = [fit for fit in self.fits if fit.order < order]
            changes.append(self._sums(below, [self._ladder[order] - fit.weights for fit in below]))
        return changes

    def _scale_doubt(self, directions: ErrorDirections) -> Floats:
        """(m,) the part of the logarithm's correction that may be wrong, since it too bends."""
        gap = np.zeros_like(self._slopes)
        for fit in self.fits:
            if fit.response.doubtful is not None:
                gap += self._whiten(fit.response.columns, fit.weights.T @ fit.response.doubtful)
        return np.sqrt(directions.square(Means(gap, 0 * gap[None], np.zeros((1, len(gap))))))

    def _in_any_direction(self, directions: ErrorDirections, share: float) -> Floats:
        """(m,) A(x): the effect of a bias of unknown shape, which is that share of each slope.

        It counts as far as those slopes take part in the direction that sets an error. Where they
        take no part, the bias can only make them do so, which is an effect of second order.
        """
        part = divide(abs(directions.components) @ self._sizes, directions.lengths, 1.0)
        return share * directions.lengths * np.clip(part, min(share / 2, 1), 1)

    def highest_terms(self, directions: ErrorDirections) -> Floats:
        """(m,) the size of the highest terms that the runs show beyond doubt, as slopes."""
        squares = [
            directions.square(series.bias)
            for series in self._series
            if series.bend.least(FALSE_ALARM)
        ]
        return np.sqrt(np.sum([np.zeros(len(directions.slopes)), *squares], axis=0))

    def _next_term(self, directions: ErrorDirections, tail: float) -> Floats:
        """(m,) 4/3·max(ρε, …)/(1 − ρ)²: from the series of the whole vector, or that along s."""
        squares = np.zeros(len(directions.slopes))
        for series in self._series:
            term = above_noise(*directions.aligned(series.bias), series.bias, tail)
            own = divide(term / series.aliasing, directions.lengths)
            single = (
                term * np.minimum(own, min(series.bend.seen / BREAKDOWN, 1) ** 2) ** series.power
            )
            shrinking = min(series.bend.least(tail) ** series.power, SLOWEST)
            whole = shrinking * np.sqrt(directions.square(series.bias))
            # Later terms add to the first one left out, and a fit understates those that it has.
            squares += (np.maximum(single, whole) / (1 - shrinking) ** 2) ** 2
        return SERIES_MARGIN * np.sqrt(squares)

    def _remainder(self, directions: ErrorDirections, tail: float) -> Floats:
        """(m,) K·max(λλ_u, A(λ²))/(1 − 4λ²): what the highest fit leaves out."""
        change = self._last_change
        aligned, noise = directions.aligned(change)
        squares = divide(
            2 * directions.lengths * aligned + directions.square(change), directions.lengths**2
        )
        along_error = _growth(np.sqrt(np.maximum(1 + squares, 0)))
        last = above_noise(along_error, divide(noise, directions.lengths), change, tail)

        highest = self._of_all(self._ladder[self._top]).mean
        sizes = np.linalg.norm(highest, axis=1)
        own = _growth(divide(np.linalg.norm(highest + change.mean, axis=1), sizes, 1.0))
        own_noise = divide(np.sqrt((change.residuals**2).sum(axis=(0, 2))), sizes)
        ratios = above_noise(own, own_noise, change, tail)
        ratio = ratios.max()

        margin = np.where((along_error < 0) | (own[ratios.argmax()] < 0), SATURATION, 1)
        # Once one order changes the slope by half, the series says nothing.
        margin = margin / (1 - min(2 * ratio, 0.95) ** 2)
        same_shape = ratio * last * directions.lengths
        return margin * np.maximum(same_shape, self._in_any_direction(directions, ratio**2))

    @cached_property
    def _last_change(self) -> Means:
        """From the slopes of the highest fit to those of the one below it."""
        *_, below, highest = self._ladder.values()
        return self._of_all(below - highest)

    def _sums(self, fits: Sequence[Fit], weights: Sequence[Floats]) -> Means:
        """The whitened sums of each fit's levels with its own weights, as one vector."""
        parts = [
            fit.response.sums(own).transformed(partial(self._whiten, fit.response.columns))
            for fit, own in zip(fits, weights, strict=True)
        ]
        return added(parts)

    def _of_all(self, weights: Floats) -> Means:
        return self._sums(self.fits, [weights] * len(self.fits))

    def bends(self, order: int, fitted: int) -> list[Bend]:
        """For each parameter, the terms of one order in a fit up to the order `fitted`."""
        design = self.design
        coefficients, values = design.coefficients(fitted)[order], design.terms[order]
        return [
            Bend(
                DerivativeNoise(self._of_all(coefficients @ values[[farthest]].T)),
                abs(design.variation.offsets[farthest]) @ self._sizes,
            )
            for farthest in abs(design.x).argmax(axis=0)
        ]

    def _carried_on(self, seen: int) -> Iterator[_Series]:
        """The terms of order `seen`, along each axis."""
        design, fits, missing = self.design, self._lowest, self.order - seen
        coefficients, values = design.coefficients(self.order - 1)[seen], design.terms[seen]
        for x, bend in zip(design.x.T, self.bends(seen, self.order - 1), strict=True):
            aliased = [values.T @ (x[:, None] ** missing * fit.weights) for fit in fits]
            bias = self._sums(fits, [coefficients @ part for part in aliased])
            aliasing = abs(x**self.order @ fits[0].weights * design.reach).max()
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
    significant = shift > stdtrit(freedom, 1 - min(tail, FALSE_ALARM / 2)) * noise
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

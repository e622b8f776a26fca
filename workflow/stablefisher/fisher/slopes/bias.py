"""How far the terms that a fit leaves out could shift its slopes.

What matters is the shift along the direction that sets an error. Near a degeneracy that is a
small difference of large slopes, so a bend that looks slight in every point can spoil it.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from stablefisher.arrays import Floats
from stablefisher.fisher.matrices import divide
from stablefisher.fisher.slopes.bend import Bend
from stablefisher.fisher.slopes.design import MAX_ORDER
from stablefisher.fisher.slopes.fit import Fit
from stablefisher.fisher.slopes.means import Means
from stablefisher.fisher.slopes.noise import TAIL, DerivativeNoise
from stablefisher.fisher.slopes.order import FALSE_ALARM, ladder
from stablefisher.fisher.slopes.probe import Probe

# The first term left out may be this many times what a geometric series would give. An
# exponential needs 2/3, 1/(1 + x) needs 1, and a logarithm 4/3.
SERIES_MARGIN = 4 / 3
# Near a degeneracy, the series of the small difference that sets an error shrinks more slowly than
# that of the whole vector. In simulated mass functions it stops shrinking once the whole bends by
# about this share, and its ratio is taken to grow as the square of that bend.
BREAKDOWN = 0.1
# If the last order of a fit changed a slope by the share r, then r² remains in a geometric series.
# Where the response levels off, as tanh and the logarithm do, it is up to this many times more.
SATURATION = 3.0
# A shift that a higher order shows, but not beyond doubt, is weighed against a Gaussian prior
# with this share of the slope as its width.
DOUBTFUL_SHIFT = 0.1
# A single step to one side says nothing of its own bias. The interval allows this much.
UNSEEN_SHIFT = 0.5
# A bend counts as far as it exceeds what noise gives with the first chance. It is held against
# the steps only with the second, since there are many parameters and directions to look at.
_LIKELY, BEYOND_DOUBT = 0.1, 0.001
_SLOWEST = 0.7  # a ratio of successive terms at which the slope is already unknown


class _Series(NamedTuple):
    """A term that the runs show, carried on along one axis to the first order left out."""

    bias: Means  # of the q slopes, if the terms didn't shrink at all
    aliasing: float  # the share of a term of that order that goes into the slope
    bend: Bend
    power: float  # of such a ratio, by which the terms shrink until that order


class SlopeBias:
    """The possible bias of one fit, in the slopes of the parameters that are `free`.

    `whiten` takes its statistic's points to the d numbers.
    """

    def __init__(self, fit: Fit, whiten: Callable[[Floats], Floats], free: Sequence[str]) -> None:
        self.fit, self._whiten = fit, whiten
        self._slopes = whiten(fit.weights.T @ fit.response.levels)
        self._sizes = np.linalg.norm(self._slopes, axis=1)
        design, fits = fit.design, ladder(fit.design)
        own = np.array([name in free for name in design.variation.parameters])

        def biased(weights: Floats, order: int) -> bool:
            return bool(design.biased_by(weights, order)[own].any())

        orders = range(2, 2 * MAX_ORDER)
        self.order = next((n for n in orders if biased(fit.weights, n)), orders.stop)
        # What the next fit that is free of that order would change, or else the last one below.
        above = {n: weights for n, weights in fits.items() if n > fit.order}
        higher = [weights for weights in above.values() if not biased(weights, self.order)][:1]
        lower = [weights for n, weights in fits.items() if n < fit.order and not above][-1:]
        self.higher, self._lower = (
            self._sums(other[0] - fit.weights) if other else None for other in (higher, lower)
        )
        # The parameters whose slopes a quadratic term would bias, though the runs can't show one.
        self.unseen: tuple[str, ...] = ()
        if design.model is not None and self.order == 2 and not higher and fit.stencil != "line":
            blind = own & design.biased_by(fit.weights, 2)
            self.unseen = tuple(compress(design.variation.parameters, blind))
        self._series = [
            series
            for seen in (self.order - 2, self.order - 1)
            if seen > 1 and seen in design.terms and design.model is not None
            for series in self._carried_on(seen)
        ]

    def shifts(self, probe: Probe, beyond_doubt: bool = False) -> Floats:
        """(m, 2) how much longer and how much shorter each true slope could be.

        With `beyond_doubt`, only so much counts as noise can't have feigned.
        """
        # An unmatched fiducial can be far noisier than the slope, and its noise is no bend.
        borrowed = any(cosmology.borrowed for cosmology in self.fit.design.variation.cosmologies)
        tail = BEYOND_DOUBT if beyond_doubt or borrowed else _LIKELY
        if self.unseen:
            series = UNSEEN_SHIFT * probe.lengths
        elif self._lower:
            series = self._remainder(probe, self._lower, tail)
        else:
            series = self._next_term(probe, tail)
        scale = self._scale_doubt(probe)[:, None]
        if self.higher is None:
            return np.column_stack([series, series]) + scale

        shift, noise = (values[:, None] for values in probe.aligned(self.higher))
        shift, freedom = shift * [1, -1], self.higher.freedom.min()
        allowed = np.maximum(shift + stdtrit(freedom, 1 - TAIL) * noise, 0)
        certain = allowed * (shift > stdtrit(freedom, 1 - min(tail, FALSE_ALARM / 2)) * noise)
        if self.fit.stencil == "line":  # the user vouches for it, unless the runs disagree
            return certain
        prior = (DOUBTFUL_SHIFT * probe.lengths[:, None]) ** 2
        doubtful = shift * divide(prior, prior + noise**2) * (not beyond_doubt)
        return np.max([np.minimum(series[:, None] + scale, allowed), certain, doubtful], axis=0)

    def _scale_doubt(self, probe: Probe) -> Floats:
        """(m,) the part of the logarithm's correction that may be wrong, since it too bends."""
        if (doubt := self.fit.response.doubtful) is None:
            return np.zeros(len(probe.slopes))
        gap = self._whiten(self.fit.weights.T @ doubt)
        return np.sqrt(probe.square(Means(gap, 0 * gap[None], np.zeros((1, len(gap))))))

    def highest_terms(self, probe: Probe) -> Floats:
        """(m,) the size of the highest terms that the runs show beyond doubt, as slopes."""
        squares = [
            probe.square(series.bias) for series in self._series if series.bend.least(FALSE_ALARM)
        ]
        return np.sqrt(np.sum([np.zeros(len(probe.slopes)), *squares], axis=0))

    def _next_term(self, probe: Probe, tail: float) -> Floats:
        """(m,) from the series of the whole vector, or that of the one number along each slope."""
        squares = np.zeros(len(probe.slopes))
        for series in self._series:
            term = _above_noise(*probe.aligned(series.bias), series.bias, tail)
            own = divide(term / series.aliasing, probe.lengths)
            single = (
                term * np.minimum(own, min(series.bend.seen / BREAKDOWN, 1) ** 2) ** series.power
            )
            shrinking = min(series.bend.least(tail) ** series.power, _SLOWEST)
            whole = shrinking * np.sqrt(probe.square(series.bias))
            # Later terms add to the first one left out, and a fit understates those that it has.
            squares += (np.maximum(single, whole) / (1 - shrinking) ** 2) ** 2
        return SERIES_MARGIN * np.sqrt(squares)

    def _remainder(self, probe: Probe, change: Means, tail: float) -> Floats:
        """(m,) what the highest fit leaves out, judged by what its last order changed."""
        aligned, noise = probe.aligned(change)
        squares = divide(2 * probe.lengths * aligned + probe.square(change), probe.lengths**2)
        along_probe = np.sqrt(np.maximum(1 + squares, 0)) - 1
        own = divide(np.linalg.norm(self._slopes + change.mean, axis=1), self._sizes, 1.0) - 1
        own_noise = divide(np.sqrt((change.residuals**2).sum(axis=(0, 2))), self._sizes)
        ratio = _above_noise(own, own_noise, change, tail)
        last = _above_noise(along_probe, divide(noise, probe.lengths), change, tail)
        margin = np.where((along_probe < 0) | (own[ratio.argmax()] < 0), SATURATION, 1)
        # Once one order changes the slope by half, the series says nothing.
        margin = margin / (1 - min(2 * ratio.max(), 0.95) ** 2)
        return probe.lengths * margin * ratio.max() * np.maximum(last, ratio.max())

    def _sums(self, weights: Floats) -> Means:
        return self.fit.response.sums(weights).transformed(self._whiten)

    def bends(self, order: int, fitted: int) -> list[Bend]:
        """For each parameter, the terms of one order in a fit up to the order `fitted`."""
        design, term = self.fit.design, self._term(order, fitted)
        return [
            Bend(
                DerivativeNoise(self._sums(term[:, [farthest]])),
                abs(design.variation.offsets[farthest]) @ self._sizes,
            )
            for farthest in abs(design.x).argmax(axis=0)
        ]

    def _term(self, order: int, fitted: int) -> Floats:
        """(J, J) from the levels to those terms' values at each cosmology."""
        return self.fit.design.coefficients(fitted)[order] @ self.fit.design.terms[order].T

    def _carried_on(self, seen: int) -> Iterator[_Series]:
        """The terms of order `seen`, along each axis."""
        design, weights = self.fit.design, self.fit.weights
        term, missing = self._term(seen, self.order - 1), self.order - seen
        for x, bend in zip(design.x.T, self.bends(seen, self.order - 1), strict=True):
            bias = self._sums(term @ (x[:, None] ** missing * weights))
            aliasing = abs(x**self.order @ weights * design.reach).max()
            yield _Series(bias, np.clip(aliasing, 0.1, 1), bend, missing / (seen - 1))


def _above_noise(size: Floats, noise: Floats, source: Means, tail: float) -> Floats:
    """A size with so much noise taken off in quadrature as has the chance `tail` to be exceeded."""
    return np.sqrt(np.maximum(size**2 - (stdtrit(source.freedom.min(), tail) * noise) ** 2, 0))

"""The bias of a hypercube's slopes, whose range is too wide for its terms to shrink as a series's.

What a fit leaves out is judged by how the slopes changed on the way up to its order. The symbols
are those of "The bias over a hypercube" in docs/estimator.md.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from stablefisher.arrays import Floats
from stablefisher.fisher.matrices import divide, inverse_root
from stablefisher.fisher.slopes.bias import SlopeBias, above_noise
from stablefisher.fisher.slopes.directions import ErrorDirections
from stablefisher.fisher.slopes.means import Means
from stablefisher.fisher.slopes.noise import DerivativeNoise
from stablefisher.fisher.tuning import FASTEST_STEPS, LIKELY, SLOWEST_STEPS, TAIL


class _Step(NamedTuple):
    """From one order of the fit up to the next."""

    order: int  # the higher
    change: Means  # of the whitened slopes
    ratio: float  # r, by which each later step is taken to be smaller than the one before
    chance: float  # that noise alone gives so large a change


class HypercubeBias(SlopeBias):
    """The possible bias of a hypercube's slopes."""

    @cached_property
    def unseen(self) -> tuple[str, ...]:
        """All the free parameters, if the runs allow no cubic and the user asked for no less."""
        vouched = self.fits[0].stencil in ("line", "quadratic")
        if self.design.model is None or self._top >= 3 or vouched:
            return ()
        return tuple(compress(self.parameters, self._free))

    def _unseen_term(self, directions: ErrorDirections) -> Floats:
        """(m,) the most that cubic terms could do, if they made all the scatter round the fit."""
        design, offsets = self.design, self.design.variation.offsets
        varied = np.count_nonzero(offsets, axis=1) > 0
        rows = varied[design.cosmology]
        white = sum(
            self._whiten(fit.response.columns, fit.response.residuals[rows]) for fit in self.fits
        )
        units = divide(directions.slopes, directions.lengths[:, None])
        fitted = sum(values.shape[1] for values in design.terms.values()) / varied.sum()
        scatter = ((white @ units.T) ** 2).mean(axis=0) / (1 - fitted)
        spread = np.atleast_2d(np.cov(offsets[varied].T))
        lever = ((directions.components @ inverse_root(spread).T) ** 2).sum(axis=1)
        # The squared slopes at the centre of Legendre's P₃(x), and of each x·P₂(y), at unit size.
        steepest = 21 / 4 + 5 / 4 * (len(self.parameters) - 1)
        return np.asarray(np.sqrt(steepest * scatter * lever))

    def _next_term(self, directions: ErrorDirections, tail: float) -> Floats:
        order = min(fit.order for fit in self.fits)
        if order < 3:
            return super()._next_term(directions, tail)
        return self._beyond(order, directions, tail)

    def _remainder(self, directions: ErrorDirections, tail: float) -> Floats:
        return self._beyond(self._top, directions, tail)

    def _against_higher_fits(
        self, directions: ErrorDirections, series: Floats, tail: float, beyond_doubt: bool
    ) -> Floats:
        """The next step is only the first of those that are left out, so it limits them less."""
        shifts = super()._against_higher_fits(directions, series, tail, beyond_doubt)
        order = min(fit.order for fit in self.fits)
        taken = [step for step in self._steps if step.order <= order]
        if beyond_doubt or not taken:
            return shifts
        most = _upper_limit(directions, self._changes[0]) / (1 - taken[-1].ratio)
        return np.maximum(shifts, np.minimum(series, most[:, None]))

    def _beyond(self, order: int, directions: ErrorDirections, tail: float) -> Floats:
        """(m,) the sum of all the steps past that order."""
        # An odd order is one step with the even order above it.
        taken = [step for step in self._steps if step.order <= order + order % 2]
        return np.max([np.zeros(len(directions.slopes)), *_sums(taken, directions, tail)], axis=0)

    @cached_property
    def _steps(self) -> list[_Step]:
        """Those from the lowest fit up to the highest."""
        below, *higher = self._ladder.values()
        before = self._sizes**2 @ self.design.reach**2
        steps = []
        for order, weights in zip(list(self._ladder)[1:], higher, strict=True):
            change = self._of_all(weights - below)
            noise = DerivativeNoise(change)
            size = np.diag(noise.raw - noise.term) @ self.design.reach**2
            ratio = divide(np.maximum(size, 0), np.array(before)).item() ** 0.25
            chance = min(map(noise.chance, np.eye(len(self.parameters))))
            ratio = min(max(ratio, FASTEST_STEPS), SLOWEST_STEPS)
            steps.append(_Step(order, change, ratio, chance))
            below, before = weights, np.diag(noise.raw) @ self.design.reach**2
        return steps


def _sums(steps: list[_Step], directions: ErrorDirections, tail: float) -> Iterator[Floats]:
    """(m,) the sum of all later steps, as each of these suggests it.

    The last one may be lost in noise, where an earlier one shows that it can't be small.
    """
    if not steps:
        return
    most = _upper_limit(directions, steps[-1].change)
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


def _upper_limit(directions: ErrorDirections, change: Means) -> Floats:
    """(m,) on the size of a change along each slope."""
    aligned, noise = directions.aligned(change)
    return np.asarray(abs(aligned) + stdtrit(change.freedom.min(), 1 - TAIL) * noise)

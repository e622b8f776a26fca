"""Corrected errors and their intervals, for points chosen in any way."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from stablefisher.arrays import Floats, Ints
from stablefisher.fisher.compression.holdout import HalfChoices, optimism
from stablefisher.fisher.compression.spread import even_points
from stablefisher.fisher.estimate.debiased import DebiasedFisher, Optimism
from stablefisher.fisher.estimate.interval import conditional_interval, marginal_interval
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.matrices import along, error, posterior
from stablefisher.fisher.paper.estimate import usual_size
from stablefisher.fisher.result import Combination, Noise
from stablefisher.fisher.slopes.order import Kinds, choose_slopes, slope_sets

# A straight line can be biased by several times its own noise before a test shows it. So an
# interval also reaches towards that of the unbiased fit, by at most this factor.
CURVATURE_ALLOWANCE = 1.25


class CorrectedErrors:
    """The forecast from `points`, with each parameter's kind of slope and their optimism.

    `optimisms` has an entry for each of `slope_sets(inputs, kinds)`.
    """

    def __init__(
        self, inputs: Inputs, points: Ints, kinds: Kinds, optimisms: list[Optimism]
    ) -> None:
        self.inputs, self.points, self.kinds = inputs, points, kinds
        sets = slope_sets(inputs, kinds)
        self.slopes = sets[0]
        self.variants = [
            (DebiasedFisher(inputs, slopes, points), bias)
            for slopes, bias in zip(sets, optimisms, strict=True)
        ]
        self.debiased, self.optimism = self.variants[0]
        self.estimate = posterior(self.debiased.fisher(self.optimism))

    def on(self, part: Inputs) -> "CorrectedErrors":
        """The same points, slopes and optimism with other realizations."""
        return CorrectedErrors(part, self.points, self.kinds, [bias for _, bias in self.variants])

    @cached_property
    def interval(self) -> Floats:
        """(p, 2) 90% intervals on the marginal errors."""
        return self._interval(self.estimate.sigma, marginal_interval)

    def conditional(self, directions: Floats) -> tuple[Floats, Floats]:
        """Errors (m,) and intervals (m, 2) of shifts along directions (m, p), all else fixed."""
        moments = self.debiased.derivative.moments(directions)
        left = np.maximum(moments.information - self.optimism.derivative * moments.scatter(), 0)
        scale = self.inputs.settings.volume_ratio * self.debiased.scale(self.optimism)
        sigma = error(scale * left + along(self.inputs.prior, directions))
        return sigma, self._interval(sigma, lambda c, o: conditional_interval(c, o, directions))

    def best_combination(self) -> Combination:
        """The leading principal axis of the Fisher matrix, with each parameter in steps."""
        steps = self.inputs.steps
        fisher = (
            self.estimate.fisher if self.estimate.fisher.any() else self.debiased.regularised_fisher
        )
        weights = _unit(np.linalg.eigh(fisher * np.outer(steps, steps)).eigenvectors[:, -1])
        sigma, interval = self.conditional((weights * steps)[None])
        return Combination(weights, float(sigma[0]), interval[0])

    def noise(self) -> Noise | None:
        """The noise term's share of the uncorrected information."""
        if not self.inputs.assessable:
            return None
        debiased, steps = self.debiased, self.inputs.steps
        raw, term = np.diag(debiased.derivative.raw), np.diag(debiased.derivative.term)
        share = np.minimum(np.divide(term, raw, out=np.sign(term), where=raw > 0), 1.0)
        if not len(debiased.modes):  # no point responds to any parameter
            return Noise(share, float(share.max()), np.eye(len(steps))[share.argmax()])
        worst = float(np.clip(debiased.noise_shares[-1], 0, 1))
        return Noise(share, worst, _unit(debiased.modes[-1] / steps))

    def _interval(
        self, sigma: Floats, find: Callable[[DebiasedFisher, Optimism], Floats]
    ) -> Floats:
        intervals = [find(*variant) for variant in self.variants]
        (low, high), (safe_low, safe_high) = intervals[0].T, intervals[-1].T
        low = np.clip(safe_low, low / CURVATURE_ALLOWANCE, low)
        high = np.clip(safe_high, high, high * CURVATURE_ALLOWANCE)
        if not self.inputs.assessable:  # unseen noise can only have made the errors too small
            high = np.full_like(high, np.inf)
        return np.column_stack([np.minimum(low, sigma), np.maximum(high, sigma)])


def correct(inputs: Inputs, points: Ints, rehearsal: HalfChoices) -> CorrectedErrors:
    """The forecast from `points`. The rehearsal is empty if they weren't chosen on these data."""
    # A selection favours points that hide curvature, so test others as well.
    others = [even_points(inputs, usual_size(inputs))] if rehearsal else []
    kinds = choose_slopes(inputs, points, *others)
    optimisms = [optimism(inputs, slopes, rehearsal) for slopes in slope_sets(inputs, kinds)]
    return CorrectedErrors(inputs, points, kinds, optimisms)


def _unit(vector: Floats) -> Floats:
    """Unit length, with the largest component positive."""
    return vector / np.linalg.norm(vector) * np.sign(vector[abs(vector).argmax()])

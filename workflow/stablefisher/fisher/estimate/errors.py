"""Corrected errors and their intervals, for a vector that was chosen in any way.

This puts together "The estimate", "The interval" and "The bias of the slopes" of
docs/estimator.md: F = v·b·[R − T − O]₊ + P.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from stablefisher.arrays import Bools, Floats
from stablefisher.fisher.estimate.debiased import DebiasedFisher
from stablefisher.fisher.estimate.interval import ConfidenceBand
from stablefisher.fisher.estimate.marginals import (
    Marginals,
    least_directions,
    marginal_sigma,
    others,
    without_prior,
)
from stablefisher.fisher.estimate.optimism import Trial, optimism
from stablefisher.fisher.estimate.whitening import Whitening
from stablefisher.fisher.matrices import along, divide, error, posterior
from stablefisher.fisher.result import Combination, Estimate, Noise
from stablefisher.fisher.slopes.bias import SlopeBias
from stablefisher.fisher.slopes.directions import ErrorDirections, added_up, within
from stablefisher.fisher.slopes.fit import Fit, Slopes
from stablefisher.fisher.slopes.means import Means
from stablefisher.fisher.slopes.wide_bias import HypercubeBias
from stablefisher.fisher.tuning import (
    DEGENERATE,
    LARGE_PART,
    MATERIAL_BIAS,
    MEASURED,
    TOLERANCE,
    WARY,
)


class CorrectedErrors:
    """The forecast from one vector and one set of slopes.

    `trials` holds what halves of the seeds chose in its place, if it was chosen on these data.
    `means` replaces the slopes' own, to see what fewer seeds would give.
    """

    def __init__(
        self,
        whitening: Whitening,
        slopes: Slopes,
        trials: Sequence[Trial] = (),
        means: Means | None = None,
    ) -> None:
        self.debiased = debiased = DebiasedFisher(whitening, means or slopes.means)
        self.inputs, self.whitening = whitening.inputs, debiased.whitening
        self.slopes, self.trials = slopes, trials
        debiased.covariance.measure_tails(list(whitening.by_region().values()))
        moments = debiased.mode_moments
        derivative, covariance = optimism(trials, debiased.modes)
        left = np.maximum(moments.information - derivative * moments.scatter(), 0)
        left *= np.exp(-covariance)
        # A mode that is all noise holds no information.
        self.estimate = posterior(debiased.assemble(left))
        self.optimism = debiased.from_modes(np.maximum(moments.information, 0) - left)
        self._band = ConfidenceBand(debiased, self.optimism)

    @cached_property
    def unassessed(self) -> Bools:
        """(p,) which derivatives are only a mean of unknown noise."""
        exact = np.isin(self.inputs.parameters, self.inputs.settings.exact)
        return ~self.debiased.white.shares.any(axis=0) & ~exact

    @cached_property
    def standard(self) -> Estimate:
        """v·b·R + P: the Fisher matrix as it is usually made, with Hartlap's factor alone."""
        return posterior(self.debiased.total(self.debiased.noise.raw))

    @cached_property
    def every(self) -> Marginals:
        """The marginal errors of the p parameters, and then of the derived ones."""
        inputs = self.inputs
        gradients = [*np.eye(len(inputs.steps)), *(one.gradient for one in inputs.derived.values())]
        return self.marginals((*inputs.parameters, *inputs.derived), np.array(gradients))

    @cached_property
    def quoted(self) -> Marginals:
        """Those that decide the verdict: all but the nuisance parameters', if there are others."""
        every, nuisance = self.every, self.inputs.nuisance
        if len(nuisance) == len(self.inputs.parameters):
            return every
        return every.only([name for name in every.names if name not in nuisance])

    def marginals(self, names: Sequence[str], gradients: Floats) -> Marginals:
        """The errors of m quantities with these gradients (m, p)."""
        prior, sigma = self.inputs.prior, marginal_sigma(self.estimate.fisher, gradients)
        directions = least_directions(self.debiased.regularised, gradients)
        noise = self._holding(sigma, self._band.marginal(gradients, directions))
        noise = self._grounded(sigma, noise, gradients, directions)
        likely, certain = self._shifts(directions, self._absorbed(gradients), False, True)
        interval = _widened(noise, np.linalg.norm(likely, axis=0), along(prior, directions))
        # Where an error has no upper limit, it is the noise that stands in the way.
        biases = certain.max(axis=2) * np.where(np.isfinite(noise[:, 1]), sigma, 0)
        free = without_prior(prior, gradients)
        return Marginals(
            tuple(names), gradients, directions, free, sigma, noise, interval, biases.T
        )

    def _grounded(
        self, sigma: Floats, interval: Floats, gradients: Floats, directions: Floats
    ) -> Floats:
        """With a higher upper end where a narrow one rests on a slope that may be only noise.

        Such a slope points anywhere, so it seems to cost nothing to marginalise over.
        """
        narrow = interval[:, 1] <= (1 + TOLERANCE) * sigma
        if len(self.inputs.steps) == 1 or not narrow.any():
            return interval
        wary = replace(self._band, caution=WARY).marginal(gradients, directions)[:, 1]
        doubtful = narrow & (wary > MEASURED * sigma)
        return np.column_stack([interval[:, 0], np.where(doubtful, wary, interval[:, 1])])

    @property
    def noise_interval(self) -> Floats:
        """(p, 2) 90% intervals on the parameters' marginal errors, from the noise alone."""
        return self.every.noise_interval[: len(self.inputs.steps)]

    @property
    def interval(self) -> Floats:
        """(p, 2) the same, widened for the bias that the slopes may have."""
        return self.every.interval[: len(self.inputs.steps)]

    @property
    def precise(self) -> bool:
        """Whether every interval that decides the verdict lies within the tolerance."""
        return bool(self.quoted.known.all())

    @property
    def one_combination(self) -> bool:
        """Whether one combination is measured, while every other has little but a lower limit."""
        p, low = len(self.inputs.steps), self.noise_interval[:, 0]
        if p < 2 or self.unassessed.any():
            return False
        ends = self._band.conditional(self._principal_axes[:2] * self.inputs.steps)
        measured = ends[:, 1] < MEASURED * ends[:, 0]
        widened = low > DEGENERATE * self.conditional(np.eye(p))[0]
        return bool(measured[0] and not measured[1] and widened.sum() > 1)

    @property
    def _principal_axes(self) -> Floats:
        """(p, p) of the Fisher matrix with each parameter in steps, the best measured first."""
        steps, fisher = self.inputs.steps, self.estimate.fisher
        fisher = fisher if fisher.any() else self.debiased.regularised
        return np.linalg.eigh(fisher * np.outer(steps, steps)).eigenvectors.T[::-1]

    @cached_property
    def biases(self) -> list[SlopeBias]:
        """One for each variation, region and order of fit, unless its slopes are exact."""
        inputs = self.inputs
        used = {part.statistic for part in self.whitening.vector.parts}
        biases = []
        for fits in self.slopes.fits:
            if set(fits[0].design.variation.parameters) <= set(inputs.settings.exact):
                continue
            by_region: dict[tuple[int, int], list[Fit]] = {}
            for fit in fits:
                if fit.statistic in used:
                    by_region.setdefault((self._region(fit), fit.order), []).append(fit)
            kind = HypercubeBias if fits[0].design.variation.hypercube else SlopeBias
            for together in by_region.values():
                biases.append(kind(together, self.whitening.of_columns, inputs.parameters))
        return biases

    def _shifts(self, directions: Floats, absorbed: Floats, *beyond_doubt: bool) -> list[Floats]:
        """(fits, m, 2) how far each bias could raise and lower the 1/σ that each direction sets.

        The fits' shifts add in quadrature. There is one such array for each of `beyond_doubt`.
        """
        seen = [self._as_seen(bias.fits[0], directions, absorbed) for bias in self.biases]
        shifts = []
        for sure in beyond_doubt:
            each = [bias.shifts(own, sure) for bias, own in zip(self.biases, seen, strict=True)]
            shifts.append(np.sqrt(self.debiased.scale) * np.reshape(each, (-1, len(directions), 2)))
        if len(self.inputs.covariance.regions) == 1 or not seen:
            return shifts
        regions = np.array([self._region(bias.fits[0]) for bias in self.biases])
        whole = np.linalg.norm(directions @ self.debiased.white.mean, axis=1)
        shares = divide(np.array([own.lengths for own in seen]), whole, 1.0)
        return [added_up(one, regions, shares) for one in shifts]

    @property
    def biased(self) -> list[SlopeBias]:
        """The fits that bring most of a bias on which the verdict may hang."""
        certain = self.quoted.biases.T
        total = np.linalg.norm(certain, axis=0)
        much = LARGE_PART * total / np.sqrt(len(self.inputs.covariance.regions))
        matters = ((total > MATERIAL_BIAS) & (certain > much)).any(axis=1)
        return [bias for bias, large in zip(self.biases, matters, strict=True) if large]

    def marginal_directions(self, fit: Fit) -> ErrorDirections:
        """The directions that set the parameters' marginal errors, as one fit sees them."""
        absorbed = self._absorbed(np.eye(len(self.inputs.steps)))
        return self._as_seen(fit, self.debiased.marginal_directions, absorbed)

    def conditional(self, directions: Floats) -> tuple[Floats, Floats]:
        """Errors (m,) and intervals (m, 2) of shifts along directions (m, p), all else fixed."""
        debiased = self.debiased
        left = along(debiased.noise.raw - debiased.noise.term - self.optimism, directions)
        prior = along(self.inputs.prior, directions)
        sigma = error(self.debiased.scale * np.maximum(left, 0) + prior)
        interval = self._holding(sigma, self._band.conditional(directions))
        (shifts,) = self._shifts(directions, np.zeros((len(directions), 0, debiased.size)), False)
        return sigma, _widened(interval, np.linalg.norm(shifts, axis=0), prior)

    @cached_property
    def best_combination(self) -> Combination:
        """The leading principal axis of the Fisher matrix, with each parameter in steps."""
        weights = _unit(self._principal_axes[0])
        sigma, interval = self.conditional((weights * self.inputs.steps)[None])
        return Combination(weights, float(sigma[0]), interval[0])

    def noise(self) -> Noise | None:
        """The noise term's share of the uncorrected information."""
        if self.unassessed.any():
            return None
        debiased, steps = self.debiased, self.inputs.steps
        raw, term = np.diag(debiased.noise.raw), np.diag(debiased.noise.term)
        share = np.minimum(np.divide(term, raw, out=np.sign(term), where=raw > 0), 1.0)
        if not len(debiased.modes):  # no point responds to any parameter
            return Noise(share, float(share.max()), np.eye(len(steps))[share.argmax()])
        worst = float(np.clip(debiased.noise_shares[-1], 0, 1))
        return Noise(share, worst, _unit(debiased.modes[-1] / steps))

    def _region(self, fit: Fit) -> int:
        return self.inputs.covariance.regions_of([fit.statistic]).item()

    def _absorbed(self, gradients: Floats) -> Floats:
        """(m, p, d) for each quantity, the orthonormal whitened slopes that leave it as it is."""
        debiased = self.debiased
        fisher = debiased.noise.raw + self.inputs.prior / self.debiased.scale
        absorbed = np.zeros((*gradients.shape, debiased.size))
        for own, gradient in zip(absorbed, gradients, strict=True):
            directions = others(fisher, gradient, self.inputs.steps)
            own[: len(directions)] = directions @ debiased.white.mean
        return absorbed

    def _as_seen(self, fit: Fit, directions: Floats, absorbed: Floats) -> ErrorDirections:
        own = [[a == b for b in fit.design.variation.parameters] for a in self.inputs.parameters]
        white = self.debiased.white
        along_them = directions @ white.mean, directions @ white.residuals
        seen = ErrorDirections(directions @ np.array(own), *along_them, absorbed)
        if len(self.inputs.covariance.regions) == 1:
            return seen
        return within(seen, self.whitening.regions == self._region(fit))

    def _holding(self, sigma: Floats, interval: Floats) -> Floats:
        low, high = interval.T
        if self.unassessed.any():  # unseen noise can only have made the errors too small
            high = np.full_like(high, np.inf)
        return np.column_stack([np.minimum(low, sigma), np.maximum(high, sigma)])


def _widened(interval: Floats, shifts: Floats, prior: Floats) -> Floats:
    """The interval with shifts (m, 2) of the data's 1/σ added at each end."""
    inverse = interval**-2.0
    from_data = np.sqrt(np.maximum(inverse - prior[:, None], 0))
    wider = np.maximum(from_data + shifts * [1, -1], 0) ** 2 + np.minimum(prior[:, None], inverse)
    return np.where(np.isinf(interval) | (shifts == 0), interval, error(wider))


def _unit(vector: Floats) -> Floats:
    """Unit length, with the largest component positive."""
    return vector / np.linalg.norm(vector) * np.sign(vector[abs(vector).argmax()])

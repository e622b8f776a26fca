"""Corrected errors and their intervals, for a vector that was chosen in any way."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from stablefisher.arrays import Bools, Floats
from stablefisher.fisher.estimate.debiased import DebiasedFisher
from stablefisher.fisher.estimate.interval import Band
from stablefisher.fisher.estimate.optimism import Trial, optimism
from stablefisher.fisher.estimate.whitening import Whitening
from stablefisher.fisher.matrices import along, error, inverse_root, posterior
from stablefisher.fisher.result import Combination, Estimate, Noise
from stablefisher.fisher.slopes.bias import SlopeBias
from stablefisher.fisher.slopes.fit import Fit, Slopes
from stablefisher.fisher.slopes.means import Means
from stablefisher.fisher.slopes.probe import Probe

TOLERANCE = 0.25  # an error is known if its interval lies within this share of it
MATERIAL_BIAS = 0.11  # a bias of this share takes about half of the tolerance
# Parameters are hardly told apart if freeing the others widens each error at least this much.
_DEGENERATE = 1.25
_MEASURED = 3.0  # the ends of a measured error's interval are within this factor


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
        self.inputs, self.whitening = whitening.inputs, whitening
        self.slopes, self.trials = slopes, trials
        self.debiased = debiased = DebiasedFisher(whitening, means or slopes.means)
        debiased.covariance.measure_tails(whitening)
        moments = debiased.mode_moments
        derivative, covariance = optimism(trials, debiased.modes)
        left = np.maximum(moments.information - derivative * moments.scatter(), 0)
        left *= np.exp(-covariance)
        # A mode that is all noise holds no information.
        self.estimate = posterior(debiased.assemble(left))
        self._band = Band(debiased, debiased.from_modes(np.maximum(moments.information, 0) - left))

    @cached_property
    def unassessed(self) -> Bools:
        """(p,) which derivatives are only a mean of unknown noise."""
        exact = np.isin(self.inputs.parameters, self.inputs.settings.exact)
        return ~self.debiased.white.shares.any(axis=0) & ~exact

    @cached_property
    def standard(self) -> Estimate:
        """The Fisher matrix as it is usually made, with no correction."""
        return posterior(self.inputs.total(self.debiased.noise.raw))

    @cached_property
    def noise_interval(self) -> Floats:
        """(p, 2) 90% intervals on the marginal errors, from the noise alone."""
        return self._holding(self.estimate.sigma, self._band.marginal())

    @cached_property
    def interval(self) -> Floats:
        """(p, 2) the same, widened for the bias that the slopes may have."""
        shifts = np.sqrt((self._marginal_shifts() ** 2).sum(axis=0))
        prior = along(self.inputs.prior, self.debiased.marginal_directions)
        return _widened(self.noise_interval, shifts, prior)

    @property
    def known(self) -> Bools:
        """(p,) which intervals lie within the tolerance of their errors."""
        sigma, (low, high) = self.estimate.sigma, self.interval.T
        within = (high <= (1 + TOLERANCE) * sigma) & (low >= (1 - TOLERANCE) * sigma)
        return np.isfinite(high) & within

    @property
    def precise(self) -> bool:
        """Whether all do."""
        return bool(self.known.all())

    @property
    def one_combination(self) -> bool:
        """Whether one combination is measured, while every other has little but a lower limit."""
        p, low = len(self.inputs.steps), self.noise_interval[:, 0]
        if p < 2 or self.unassessed.any():
            return False
        ends = self._band.conditional(self._principal_axes[:2] * self.inputs.steps)
        measured = ends[:, 1] < _MEASURED * ends[:, 0]
        widened = low > _DEGENERATE * self.conditional(np.eye(p))[0]
        return bool(measured[0] and not measured[1] and widened.sum() > 1)

    @property
    def _principal_axes(self) -> Floats:
        """(p, p) of the Fisher matrix with each parameter in steps, the best measured first."""
        steps, fisher = self.inputs.steps, self.estimate.fisher
        fisher = fisher if fisher.any() else self.debiased.regularised
        return np.linalg.eigh(fisher * np.outer(steps, steps)).eigenvectors.T[::-1]

    @cached_property
    def biases(self) -> list[SlopeBias]:
        """One for each fit to a statistic that the vector uses, unless its slopes are exact."""
        used = {part.statistic for part in self.whitening.vector.parts}
        exact = set(self.inputs.settings.exact)
        return [
            SlopeBias(
                fit,
                partial(self.whitening.of_columns, fit.response.columns),
                self.inputs.parameters,
            )
            for fits in self.slopes.fits
            for fit in fits
            if fit.statistic in used and not exact.issuperset(fit.design.variation.parameters)
        ]

    def _marginal_shifts(self, beyond_doubt: bool = False) -> Floats:
        """(biases, p, 2) how far each bias could raise and lower each marginal 1/σ."""
        shifts = [b.shifts(self.marginal_probe(b.fit), beyond_doubt) for b in self.biases]
        return np.sqrt(self._scale) * np.reshape(shifts, (-1, len(self.inputs.steps), 2))

    @cached_property
    def certain_biases(self) -> Floats:
        """(biases, p) those that are beyond doubt, as shares of each error's inverse.

        Where an error has no upper limit, it is the noise that stands in the way, and they are 0.
        """
        sigma = np.where(np.isfinite(self.noise_interval[:, 1]), self.estimate.sigma, 0)
        return self._marginal_shifts(beyond_doubt=True).max(axis=2) * sigma

    @property
    def biased(self) -> list[SlopeBias]:
        """The fits that bring most of a bias on which the verdict may hang."""
        total = np.linalg.norm(self.certain_biases, axis=0)
        matters = ((total > MATERIAL_BIAS) & (self.certain_biases > total / 2.5)).any(axis=1)
        return [bias for bias, large in zip(self.biases, matters, strict=True) if large]

    def marginal_probe(self, fit: Fit) -> Probe:
        """The directions that set the marginal errors, as one fit sees them."""
        return self._probe(fit, self.debiased.marginal_directions, self._absorbed)

    def conditional(self, directions: Floats) -> tuple[Floats, Floats]:
        """Errors (m,) and intervals (m, 2) of shifts along directions (m, p), all else fixed."""
        debiased = self.debiased
        left = along(debiased.noise.raw - debiased.noise.term - self._band.optimism, directions)
        prior = along(self.inputs.prior, directions)
        sigma = error(self._scale * np.maximum(left, 0) + prior)
        interval = self._holding(sigma, self._band.conditional(directions))
        none, squares = np.zeros((len(directions), 0, debiased.size)), np.zeros_like(interval)
        for bias in self.biases:
            squares += bias.shifts(self._probe(bias.fit, directions, none)) ** 2
        return sigma, _widened(interval, np.sqrt(self._scale * squares), prior)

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

    @property
    def _scale(self) -> float:
        """From the raw information to the survey's."""
        return self.inputs.settings.volume_ratio * self.debiased.covariance.hartlap

    @cached_property
    def _absorbed(self) -> Floats:
        """(p, p, d) for each parameter, the whitened slopes of the others, made orthonormal."""
        debiased, p = self.debiased, len(self.inputs.parameters)
        fisher = debiased.noise.raw + self.inputs.prior / self._scale
        absorbed = np.zeros((p, p, debiased.size))
        for a in range(p):
            others = np.delete(np.arange(p), a)
            root = inverse_root(fisher[np.ix_(others, others)])
            absorbed[a, : len(root)] = root @ debiased.white.mean[others]
        return absorbed

    def _probe(self, fit: Fit, directions: Floats, absorbed: Floats) -> Probe:
        own = [[a == b for b in fit.design.variation.parameters] for a in self.inputs.parameters]
        white = self.debiased.white
        along_them = directions @ white.mean, directions @ white.residuals
        return Probe(directions @ np.array(own), *along_them, absorbed)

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

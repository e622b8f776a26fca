"""The estimator's errors and intervals for one vector of a suite, with the names that they have."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import compress

import numpy as np
from scipy.special import stdtrit

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.estimator.bias import ErrorDirections, SlopeBias
from stablefisher.estimator.compression import Whitening
from stablefisher.estimator.covariance import NoiseOfCovariance
from stablefisher.estimator.derivative_noise import Means
from stablefisher.estimator.estimate import DebiasedFisher, Half, Trial, debiased, random_halves
from stablefisher.estimator.interval import conditional_errors, marginal_errors, widened
from stablefisher.estimator.matrices import (
    along,
    divide,
    inverse_root,
    least_directions,
    others,
    without_prior,
)
from stablefisher.estimator.tuning import BEYOND_DOUBT, LIKELY, MEASURED, TAIL, TOLERANCE
from stablefisher.fisher.hypercube import HypercubeBias
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.regions import SummedNoise, added_up, within
from stablefisher.fisher.result import Combination, Estimate, Noise, Shift, posterior
from stablefisher.fisher.runs import Variation
from stablefisher.fisher.slopes import Fit, Slopes
from stablefisher.fisher.tuning import DEGENERATE, LARGE_PART, MATERIAL_BIAS


def measure(
    inputs: Inputs, whitening: Whitening, slopes: Means, trials: Sequence[Trial], tails: bool
) -> tuple[Whitening, Means, DebiasedFisher]:
    """The estimator's result, after the whitening and the whitened slopes that it was given.

    Separate volumes are weighted, so that one sum over the numbers adds their Fisher matrices.
    """
    covariance, vector = inputs.covariance, whitening.vector
    noise: NoiseOfCovariance
    if len(inputs.regions) == 1:
        noise = covariance.noise(whitening, slopes.mean, tails)
    else:
        used, numbers = np.unique(regions_of_numbers(inputs, whitening), return_inverse=True)
        each = (Whitening(covariance.matrix, vector.only(inputs.regions[k].points)) for k in used)
        noises = [covariance.noise(own, slopes.mean, tails) for own in each]
        noise = SummedNoise(noises, covariance.units, inputs.region_sizes[used])
        whitening = whitening.scaled(noise.scales[numbers])
    white = slopes.transformed(whitening)
    return whitening, white, debiased(white, noise, inputs.volume_ratio, inputs.prior, trials)


def regions_of_numbers(inputs: Inputs, whitening: Whitening) -> Ints:
    """(d,) the region that each number is measured in."""
    return inputs.covariance.blocks[whitening.vector.anchors[whitening.kept]]


def halves(inputs: Inputs, slopes: Means) -> list[Half]:
    """Random halves of the seeds. A parameter that has fewer than others has its own halved too."""
    hypercube = any(variation.hypercube for variation in inputs.variations)
    shares = np.sign(slopes.shares) if hypercube else slopes.shares.round(6)  # there all differ
    strata = np.unique(shares, axis=0, return_inverse=True)[1].ravel()
    weights = slopes.shares.sum(axis=1) + np.finfo(float).tiny
    return random_halves(inputs.covariance.units, strata, weights, inputs.settings.seed)


@dataclass(frozen=True)
class Marginals:
    """The errors of m quantities, each with all else marginalised over."""

    names: tuple[str, ...]
    gradients: Floats  # (m, p)
    directions: Floats  # (m, p) the u with g·u = 1 along which the information is least
    marginalised: Ints  # (m,) how many other directions, without a prior, each is a minimum over
    sigma: Floats  # (m,)
    noise_interval: Floats  # (m, 2) 90%, from the noise alone
    interval: Floats  # (m, 2) the same, widened for the bias that the slopes may have
    biases: Floats  # (m, fits) those beyond doubt, as shares of each error's inverse

    @property
    def known(self) -> Bools:
        """(m,) which intervals lie within the tolerance of their errors."""
        low, high = self.interval.T
        within = (high <= (1 + TOLERANCE) * self.sigma) & (low >= (1 - TOLERANCE) * self.sigma)
        return np.isfinite(high) & within

    def only(self, names: Sequence[str]) -> "Marginals":
        """For some of the quantities."""
        rows = [self.names.index(name) for name in names]
        return Marginals(tuple(names), *(getattr(self, f.name)[rows] for f in fields(self)[1:]))


@dataclass(frozen=True, eq=False)
class FitBias:
    """The possible bias of one variation's fits of one order, to the statistics of one region."""

    fits: list[Fit]
    region: int
    allowance: SlopeBias

    @property
    def variation(self) -> Variation:
        return self.fits[0].variation

    @property
    def parameters(self) -> tuple[str, ...]:
        return self.variation.parameters

    @property
    def unseen(self) -> tuple[str, ...]:
        """The parameters whose slopes a term would bias that no run can show."""
        return tuple(compress(self.parameters, self.allowance.unseen))

    def shifts(self, directions: ErrorDirections, certain: bool) -> Floats:
        """(m, 2) those that are likely, or only those that noise can't have feigned."""
        # An unmatched fiducial can be far noisier than the slope, and its noise is no bend.
        borrowed = any(cosmology.borrowed for cosmology in self.variation.cosmologies)
        tail = BEYOND_DOUBT if certain or borrowed else LIKELY
        return self.allowance.shifts(directions, tail, only_certain=certain)


class CorrectedErrors:
    """The forecast from one vector and one set of slopes.

    `trials` holds what halves of the seeds chose in its place, if it was chosen on these data.
    `means` replaces the slopes' own, to see what fewer seeds would give.
    """

    def __init__(
        self,
        inputs: Inputs,
        whitening: Whitening,
        slopes: Slopes,
        trials: Sequence[Trial] = (),
        means: Means | None = None,
    ) -> None:
        self.inputs, self.unweighted, self.slopes, self.trials = inputs, whitening, slopes, trials
        measured = measure(inputs, whitening, means or slopes.means, trials, tails=True)
        self.whitening, self.white, self.debiased = measured
        self.estimate = posterior(self.debiased.fisher)

    @cached_property
    def unassessed(self) -> Bools:
        """(p,) which derivatives are only a mean of unknown noise."""
        exact = np.isin(self.inputs.parameters, self.inputs.settings.exact)
        return ~self.white.shares.any(axis=0) & ~exact

    @cached_property
    def standard(self) -> Estimate:
        """v·b·R + P: the Fisher matrix as it is usually made, with Hartlap's factor alone."""
        return posterior(self.debiased.total(self.debiased.noise.raw))

    @cached_property
    def every(self) -> Marginals:
        """The marginal errors of the p parameters, and then of the derived ones."""
        inputs = self.inputs
        return self.marginals((*inputs.parameters, *inputs.derived), inputs.gradients)

    def marginals(self, names: tuple[str, ...], gradients: Floats) -> Marginals:
        """The marginal errors of the quantities with those gradients (m, p)."""
        inputs = self.inputs
        sigma, noise = self._assessed(*marginal_errors(self.debiased, gradients))
        directions = least_directions(self.debiased.regularised, gradients)
        seen = self._as_fits_see(directions, self._absorbed(gradients))
        likely = np.linalg.norm(self._shifts(seen, directions, certain=False), axis=0)
        certain = self._shifts(seen, directions, certain=True).max(axis=2)
        return Marginals(
            names=names,
            gradients=gradients,
            directions=directions,
            marginalised=without_prior(inputs.prior, gradients),
            sigma=sigma,
            noise_interval=noise,
            interval=widened(noise, likely, along(inputs.prior, directions)),
            # Where an error has no upper limit, it is the noise that stands in the way.
            biases=(certain * np.where(np.isfinite(noise[:, 1]), sigma, 0)).T,
        )

    @cached_property
    def quoted(self) -> Marginals:
        """Those that decide the verdict: all but the nuisance parameters', if there are others."""
        every, nuisance = self.every, self.inputs.nuisance
        if len(nuisance) == len(self.inputs.parameters):
            return every
        return every.only([name for name in every.names if name not in nuisance])

    def conditional(self, directions: Floats) -> tuple[Floats, Floats]:
        """Errors (m,) and intervals (m, 2) of shifts along directions (m, p), all else fixed."""
        sigma, noise = self._assessed(*conditional_errors(self.debiased, directions))
        seen = self._as_fits_see(directions, np.zeros((len(directions), 0, self.size)))
        likely = np.linalg.norm(self._shifts(seen, directions, certain=False), axis=0)
        return sigma, widened(noise, likely, along(self.inputs.prior, directions))

    def _assessed(self, sigma: Floats, interval: Floats) -> tuple[Floats, Floats]:
        """Noise that is not seen can only have made the errors too small."""
        if self.unassessed.any():
            interval[:, 1] = np.inf
        return sigma, interval

    @property
    def size(self) -> int:
        """d, the length of the vector."""
        return len(self.whitening.kept)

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
        _, ends = conditional_errors(self.debiased, self._principal_axes[:2] * self.inputs.steps)
        measured = ends[:, 1] < MEASURED * ends[:, 0]
        told_apart_poorly = low > DEGENERATE * conditional_errors(self.debiased, np.eye(p))[0]
        return bool(measured[0] and not measured[1] and told_apart_poorly.sum() > 1)

    @property
    def _principal_axes(self) -> Floats:
        """(p, p) of the Fisher matrix with each parameter in steps, the best measured first."""
        steps, fisher = self.inputs.steps, self.estimate.fisher
        fisher = fisher if fisher.any() else self.debiased.regularised
        return np.linalg.eigh(fisher * np.outer(steps, steps)).eigenvectors.T[::-1]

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
        share = divide(term, np.maximum(raw, term))
        if not len(debiased.modes):  # no point responds to any parameter
            return Noise(share, float(share.max()), np.eye(len(steps))[share.argmax()])
        worst = float(np.clip(along(debiased.noise.term, debiased.modes[-1]), 0, 1))
        return Noise(share, worst, _unit(debiased.modes[-1] / steps))

    # The bias of the slopes

    @cached_property
    def biases(self) -> list[FitBias]:
        """One for each variation, region and order of fit, unless its slopes are exact."""
        inputs, biases = self.inputs, []
        for fits in self.slopes.fits:
            if set(fits[0].variation.parameters) <= set(inputs.settings.exact):
                continue
            alike: dict[tuple[int, int], list[Fit]] = {}
            for fit in fits:
                if np.isin(self.whitening.vector.anchors, inputs.blocks[fit.statistic]).any():
                    region = int(inputs.covariance.blocks[fit.columns.start])
                    alike.setdefault((region, fit.order), []).append(fit)
            for (region, _), together in alike.items():
                biases.append(FitBias(together, region, self._allowance(together)))
        return biases

    def _allowance(self, fits: list[Fit]) -> SlopeBias:
        """That for fits of one order to one variation."""
        first, variation = fits[0], fits[0].variation
        responses = [(fit.response, self.whitening.view(fit.columns)) for fit in fits]
        free = np.isin(variation.parameters, self.inputs.parameters)
        vouched = {"line": 1, "quadratic": 2}.get(first.stencil)
        kind = HypercubeBias if variation.hypercube else SlopeBias
        return kind(responses, first.order, first.weights, free, vouched)

    @property
    def biased(self) -> list[FitBias]:
        """The fits that bring most of a bias on which the verdict may hang."""
        certain = self.quoted.biases.T
        total = np.linalg.norm(certain, axis=0)
        much = LARGE_PART * total / np.sqrt(len(self.inputs.regions))
        matters = ((total > MATERIAL_BIAS) & (certain > much)).any(axis=1)
        return [bias for bias, large in zip(self.biases, matters, strict=True) if large]

    def _absorbed(self, gradients: Floats) -> Floats:
        """(m, p, d) for each quantity, the orthonormal whitened slopes that leave it as it is."""
        debiased = self.debiased
        fisher = debiased.noise.raw + self.inputs.prior / self.debiased.scale
        absorbed = np.zeros((*gradients.shape, self.size))
        for own, gradient in zip(absorbed, gradients, strict=True):
            directions = others(fisher, gradient, self.inputs.steps)
            own[: len(directions)] = directions @ self.white.mean
        return absorbed

    def _as_fits_see(self, directions: Floats, absorbed: Floats) -> list[ErrorDirections]:
        """Those directions (m, p), for each of the `biases`."""
        slopes, residuals = directions @ self.white.mean, directions @ self.white.residuals
        regions, found = regions_of_numbers(self.inputs, self.whitening), []
        for bias in self.biases:
            own = np.equal.outer(self.inputs.parameters, bias.parameters)
            seen = ErrorDirections(directions @ own, slopes, residuals, absorbed)
            separate = len(self.inputs.regions) > 1
            found.append(within(seen, regions == bias.region) if separate else seen)
        return found

    def _shifts(self, seen: Sequence[ErrorDirections], directions: Floats, certain: bool) -> Floats:
        """(fits, m, 2) how far each bias could raise and lower 1/σ. They add in quadrature."""
        each = [bias.shifts(own, certain) for bias, own in zip(self.biases, seen, strict=True)]
        shifts = np.sqrt(self.debiased.scale) * np.reshape(each, (-1, len(directions), 2))
        if len(self.inputs.regions) == 1 or not seen:
            return shifts
        whole = np.linalg.norm(directions @ self.white.mean, axis=1)
        shares = divide(np.array([own.lengths for own in seen]), whole, 1.0)
        return added_up(shifts, np.array([bias.region for bias in self.biases]), shares)


def _unit(vector: Floats) -> Floats:
    """Unit length, with the largest component positive."""
    return vector / np.linalg.norm(vector) * np.sign(vector[abs(vector).argmax()])


def shifts_by(errors: CorrectedErrors, systematic: Floats, lower_limits: bool) -> dict[str, Shift]:
    """How a change (D,) of the points moves the best fit of each bounded parameter, by name.

    The slopes' noise is independent of the systematic, so it doesn't bias their product. It biases
    only the Fisher matrix, and the corrected one is used.
    """
    debiased, every = errors.debiased, errors.every
    slopes, change = errors.white, errors.whitening(systematic[None])[0]
    root = inverse_root(errors.estimate.fisher)
    response = debiased.scale * root.T @ root
    moved, weights = response @ slopes.mean @ change, every.gradients @ response
    shift, estimators = every.gradients @ moved, weights @ slopes.mean
    unfitted = change - moved @ slopes.mean

    # How each seed's noise, and the covariance's, would change the shift.
    pulls = slopes.residuals @ unfitted @ weights.T - (moved @ slopes.residuals) @ estimators.T
    derivatives = stdtrit(slopes.freedom.min(), 1 - TAIL) * np.linalg.norm(pulls, axis=0)
    most = np.linalg.norm(estimators, axis=1) * np.linalg.norm(unfitted)
    covariance = debiased.covariance.reach * np.hypot(most, estimators @ unfitted) / np.sqrt(2)

    found = {}
    for k in np.flatnonzero(np.isfinite(every.sigma)):
        sigma, noise, full = every.sigma[k], every.noise_interval[k], every.interval[k]
        reach = np.inf
        if np.isfinite(full[1]) and not lower_limits:
            # Both are for the estimated Fisher matrix, and the true one may be smaller.
            reach = np.hypot(derivatives[k], covariance[k]) * noise[1] / sigma
            reach += abs(sigma / full - sigma / noise).max() * (abs(shift[k]) + most[k])
        ends = shift[k] + np.array([-reach, reach])
        found[every.names[k]] = Shift(float(shift[k]), float(shift[k] / sigma), ends, ends / sigma)
    return found

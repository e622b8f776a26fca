"""The forecast's own estimator, applied to boxes that didn't build it.

A forecast defines θ̂ = F⁻¹·s·x. It must scatter as the covariance says, and follow each varied
run's parameters. Its σ is a 68% error only if that scatter is near a Gaussian. Coulton & Wandelt's
compressed estimate is the error that it has with the slopes of other seeds.
"""

from functools import cached_property

import numpy as np
from scipy.special import erf

from stablefisher.arrays import Bools, Floats, Ints, thinned
from stablefisher.estimator.matrices import (
    along,
    chunks,
    divide,
    from_modes,
    indicator,
    inverse_root,
    relative_modes,
    standardised,
)
from stablefisher.estimator.tuning import FEWEST_BOXES, TOLERANCE
from stablefisher.fisher.errors import CorrectedErrors, halves
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.result import CrossChecks, Recovery, Scatter, posterior
from stablefisher.fisher.runs import CosmologyRuns, Variation
from stablefisher.fisher.tuning import MISSHAPEN, SHAPE_STANDARD_ERRORS, SKEWED

_MOST_COSMOLOGIES = 100  # of one variation, that are recovered
_EDGES = np.linspace(-5, 5, 41)


class HeldOut:
    """Estimators that halves of the seeds build, each to be tried on the other half."""

    def __init__(self, errors: CorrectedErrors) -> None:
        self.errors, white = errors, errors.white
        self._seeds = [half.seeds for half in halves(errors.inputs, white)]
        self._slopes = [(white.mean_from(own), white.mean_from(~own)) for own in self._seeds]

    def cross_checks(self) -> CrossChecks | None:
        """Coulton & Wandelt's estimates, averaged over the halves."""
        errors = self.errors
        seeds = np.count_nonzero(errors.white.shares, axis=0)
        if errors.unassessed.any() or not seeds.any() or seeds[seeds > 0].min() < 4:
            return None
        estimates = [_split_estimates(*pair) for pair in self._slopes]
        compressed, combined = map(errors.debiased.total, np.mean(estimates, axis=0))
        return CrossChecks(errors.standard, posterior(compressed), posterior(combined))

    def recovery(self) -> Recovery:
        """What the estimator makes of the varied runs, and of the suite's own scatter."""
        errors, inputs = self.errors, self.errors.inputs
        root = inverse_root(errors.estimate.fisher)
        inverse = root.T @ root
        weights = [errors.debiased.scale * errors.whitening.weights(s) for s, _ in self._slopes]
        rows = []
        for fits in errors.slopes.fits:
            design, variation = fits[0].design, fits[0].variation
            if design.model is None or set(variation.parameters) <= set(inputs.settings.exact):
                continue
            free = np.equal.outer(variation.parameters, inputs.parameters)
            # A run that also moves a fixed parameter has no true value to recover.
            moved = variation.offsets != 0
            usable = np.flatnonzero(moved.any(axis=1) & ~moved[:, ~free.any(axis=1)].any(axis=1))
            for j in usable[thinned(len(usable), _MOST_COSMOLOGIES)]:
                groups, cosmology = design.groups[design.cosmology == j], variation.cosmologies[j]
                changes = _changes(cosmology, variation, inputs.covariance.mean)
                unused = ~np.array(self._seeds)[:, groups, None]
                scores = (unused * (changes @ weights)).sum(axis=0) / unused.sum(axis=0)
                # A prior is centred on the truth, so that it biases nothing.
                true = cosmology.offsets @ free
                rows.append(
                    (true, *_mean_and_error((scores + true @ inputs.prior) @ inverse, groups))
                )
        true, recovered, noise = np.reshape(rows, (-1, 3, len(inverse))).swapaxes(0, 1)
        bounded = np.isfinite(errors.estimate.sigma)
        scatter = _scatter_of_boxes(errors)
        return Recovery(true, recovered * bounded, np.where(bounded, noise, np.inf), scatter)


def _split_estimates(compressing: Floats, measuring: Floats) -> tuple[Floats, Floats]:
    """Compressed and combined Fisher matrices, from two independent whitened slopes (p, d).

    The first defines p optimal summaries, and the second gives their derivatives. The combined
    matrix is the geometric mean of the result and the second's standard Fisher matrix.
    """
    summaries = measuring @ (inverse_root(compressing @ compressing.T) @ compressing).T
    compressed, standard = summaries @ summaries.T, measuring @ measuring.T
    ratios, directions = relative_modes(compressed, standard)
    return compressed, from_modes(np.sqrt(np.maximum(ratios, 0)), directions, standard)


def _changes(cosmology: CosmologyRuns, variation: Variation, mean: Floats) -> Floats:
    """(n, D) each run less its fiducial twin, or less the fiducial mean if it has none."""
    baseline = np.tile(mean, (len(cosmology.values), 1))
    for centre in variation.cosmologies:
        if variation.matched and not centre.offsets.any() and not centre.borrowed:
            twinned = np.isin(cosmology.realizations, centre.realizations)
            baseline[twinned] = centre.only(cosmology.realizations).values
    return cosmology.values - baseline


def _mean_and_error(values: Floats, groups: Ints) -> tuple[Floats, Floats]:
    """The mean of the rows, and its standard error between groups. One group has inf."""
    mean, (labels, which) = values.mean(axis=0), np.unique(groups, return_inverse=True)
    pulls = indicator(which, len(labels)) @ (values - mean) / len(values)
    variance = divide(len(labels) * (pulls**2).sum(axis=0), np.array(len(labels) - 1), np.inf)
    return mean, np.sqrt(variance)


def own_boxes(inputs: Inputs) -> tuple[Floats, Ints]:
    """The rows of the suite's own cosmology that has most, and the seed of each."""
    runs = inputs.runs
    tables = [(c.values, runs.seeds[c.realizations]) for v in inputs.variations for c in v.varied]
    return max([(runs.fiducial, runs.fiducial_seeds), *tables], key=lambda one: len(one[0]))


def scatter_in(
    errors: CorrectedErrors, rows: Floats, boxes: Ints, directions: Floats
) -> tuple[Floats, Floats]:
    """(m,) how the estimates along directions scatter in some rows, over what the covariance says.

    The second array has the degrees of freedom of each, which tails and shared noise lower.
    """
    covariance = errors.inputs.covariance
    weights = errors.whitening.weights(directions @ errors.white.mean)
    claimed = along(covariance.of_own_rows, weights.T)
    # A noisy covariance is fitted by the estimator, so that other boxes scatter more by 1/b.
    expected = claimed / errors.debiased.covariance.hartlap**2
    squares = np.zeros((len(rows), len(directions)))
    for region in errors.inputs.regions:
        scores = rows[:, region.points] @ weights[region.points]
        squares += (scores - scores.mean(axis=0)) ** 2 * len(rows) / (len(rows) - 1)
    units = boxes if len(np.unique(boxes)) >= FEWEST_BOXES else np.arange(len(rows))
    variance, error = _mean_and_error(squares, units)
    freedom = np.minimum(2 * divide(variance, error, np.inf) ** 2, len(rows) - 1)
    return np.sqrt(divide(variance, expected, 1.0)), freedom


def _scatter_of_boxes(errors: CorrectedErrors) -> Floats | None:
    """(p,) that ratio for the suite's own boxes, each left out of the covariance that it is in."""
    source, directions = errors.inputs.runs.source, errors.debiased.marginal_directions
    if source.rows is None and errors.inputs.covariance.compressible:
        return np.sqrt(errors.debiased.covariance.held_out_variance(directions))
    rows, boxes = own_boxes(errors.inputs)
    if len(rows) == 1:
        return None
    return np.sqrt(source.own_volume) * scatter_in(errors, rows, boxes, directions)[0]


class Shapes:
    """The distribution of each parameter's and derived parameter's estimate over the boxes."""

    def __init__(self, errors: CorrectedErrors) -> None:
        self._inputs, covariance, runs = errors.inputs, errors.inputs.covariance, errors.inputs.runs
        self._rows, self._realizations = covariance.rows, covariance.realizations
        scores = errors.debiased.covariance.scores
        # A matrix has no shape. The suite's boxes have, unless fixed amplitudes have changed it.
        if runs.source.stands_for and len(runs.fiducial) >= FEWEST_BOXES:
            ratios = _scatter_of_boxes(errors)
            if ratios is not None and ratios.min() > 1 - TOLERANCE:
                self._rows, self._realizations = runs.fiducial, len(runs.fiducial)
                scores = self._rows @ errors.whitening.weights(errors.white.mean)
        self._estimates = standardised(scores @ errors.every.directions.T)
        self.skewness, self.width = _shape(self._estimates)
        self.far = _far_from_gaussian(self.skewness, self.width, self._realizations)

    @cached_property
    def outlying(self) -> Ints:
        """If some estimate scatters far from a Gaussian, the usable points that do so too."""
        usable = self._inputs.usable
        if not self.far.any():
            return usable[:0]
        parts = [usable[some] for some in chunks(len(usable), len(self._rows))]
        skewness, width = np.hstack([_shape(standardised(self._rows[:, part])) for part in parts])
        return usable[_far_from_gaussian(skewness, width, self._realizations)]

    def of_parameters(self, other: CorrectedErrors | None) -> Scatter:
        """For the result. `other` is the forecast without the outlying points."""
        p = len(self._inputs.parameters)
        estimates = np.clip(self._estimates[:, :p], _EDGES[0], _EDGES[-1])
        return Scatter(
            edges=_EDGES,
            counts=np.array([np.histogram(one, _EDGES)[0] for one in estimates.T]),
            skewness=self.skewness[:p],
            central_width=self.width[:p],
            outlying_points=self._inputs.indices[self.outlying],
            sigma_without=other.estimate.sigma if other else None,
            interval_without=other.interval if other else None,
        )


def _far_from_gaussian(skewness: Floats, width: Floats, realizations: float) -> Bools:
    """Which of the distributions with this skewness and central width are."""
    limits = SHAPE_STANDARD_ERRORS * np.array([np.sqrt(6), 0.65]) / np.sqrt(realizations)
    return (abs(skewness) > max(SKEWED, limits[0])) | (abs(width - 1) > max(MISSHAPEN, limits[1]))


def _shape(values: Floats) -> tuple[Floats, Floats]:
    """The skewness and the central width of each standardised column."""
    # The quantiles of counts jump, so each count is spread over the gap to the next.
    gaps = np.diff(np.sort(values, axis=0), axis=0)
    tied = gaps < 1e-9
    gap = np.where(tied.mean(axis=0) > 0.5, np.where(tied, np.inf, gaps).min(axis=0), 0)
    offsets = np.random.default_rng(0).uniform(-0.5, 0.5, (len(values), 1))
    spread = values + offsets * np.where(np.isfinite(gap), gap, 0)
    width = np.quantile(abs(spread), erf(np.sqrt(0.5)), axis=0)
    return (values**3).mean(axis=0), np.where(values.any(axis=0), width, 1.0)

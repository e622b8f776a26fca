"""Checks of what a Fisher forecast assumes of the data."""

from collections.abc import Iterator
from itertools import compress

import numpy as np
from scipy.special import ndtri

from stablefisher.fisher.checks.draft import Draft
from stablefisher.fisher.estimate.cross_checks import scatter_of_boxes
from stablefisher.fisher.estimate.scatter import far_from_gaussian
from stablefisher.fisher.points import unscalable_points
from stablefisher.fisher.result import Finding
from stablefisher.fisher.tuning import BEYOND_DOUBT, MISFIT
from stablefisher.text.plain import counted, listed


def boxes_scatter(draft: Draft) -> Iterator[Finding]:
    """A covariance from elsewhere, or a simplified one, that the suite's own boxes contradict."""
    inputs, (ratios, noise) = draft.inputs, scatter_of_boxes(draft.errors)
    if ratios is None:
        return
    # The covariance's reach in ln q is about as many standard errors in ln σ.
    by_chance = np.hypot(-ndtri(BEYOND_DOUBT) * noise, draft.errors.debiased.covariance.reach)
    misfit = np.log(np.maximum(ratios, 1e-30)) / np.maximum(MISFIT, by_chance)
    worst = misfit.argmax() if misfit.max() > 1 else misfit.argmin()
    if abs(misfit[worst]) <= 1:
        return
    scatters = (
        f"the estimate of {inputs.parameters[worst]} scatters {ratios[worst]:.3g} times as much"
    )
    if not inputs.covariance.compressible:
        cause = (
            f"The points are correlated: {scatters} as a {inputs.covariance.kind} covariance says."
        )
        yield Finding("diagonal", cause, "Use `covariance: full`.", True)
        return
    cause = f"In the suite's own boxes, {scatters} as the given covariance says."
    cure = (
        "Check that it is the covariance of these points in these units. If it is for another "
        "volume, give the `volume` of both."
    )
    if misfit[worst] > 0:
        yield Finding("given covariance", cause, cure, True, lower_limits=True)
    else:
        cause += " Fixed amplitudes do that, and otherwise the errors are too large."
        yield Finding("given covariance", cause, cure, False)


def non_gaussian(draft: Draft) -> Iterator[Finding]:
    """An estimator whose scatter is far from Gaussian, so that σ is no 68% error."""
    inputs, scatter = draft.inputs, draft.scatter
    far = far_from_gaussian(scatter.skewness, scatter.central_width, inputs.covariance.realizations)
    if not far.any():
        return
    names, points = np.array(inputs.parameters, dtype=object), scatter.outlying_points.tolist()
    worst = np.argmax(far * (abs(scatter.skewness) + 5 * abs(scatter.central_width - 1)))
    cause = (
        f"The estimates of {listed(names[far])} scatter far from a Gaussian, so σ is no 68% error. "
        f"For {names[worst]} the skewness is {scatter.skewness[worst]:.1f}, and the central 68% "
        f"lie within {scatter.central_width[worst]:.2f} σ."
    )
    cure = "Use a larger volume for each realization, or wider bins."
    other = draft.without_outlying
    if other:
        errors = (
            f"{name} {sigma:.2g}" if np.isfinite(sigma) else f"{name} at least {low:.2g}"
            for name, sigma, low in zip(
                names, other.estimate.sigma, other.interval.T[0], strict=True
            )
        )
        cause += (
            f" Without the {counted(len(points), 'skewed or heavy-tailed point')} the errors are "
            f"{listed(errors)}."
        )
        shown = (
            f"`exclude: [{', '.join(inputs.names.of(points))}]`"
            if len(points) <= 20
            else "`exclude`"
        )
        cure = f"Leave those points out with {shown}."
    every = draft.errors.every
    doubtful = np.count_nonzero(every.gradients[:, far], axis=1) > 0
    if other:  # an error that those points take out of its interval hangs on them
        low, high = every.interval.T
        without = np.where(
            np.isinf(other.every.sigma), other.every.interval[:, 0], other.every.sigma
        )
        doubtful |= (other.every.sigma < low) | (without > high)
    spoiled = tuple(compress(every.names, doubtful))
    withholds = not set(spoiled).isdisjoint(draft.errors.quoted.names)
    if not withholds:
        cause += " That concerns only nuisance parameters, and none of the other errors."
    yield Finding("non-Gaussian", cause, cure, withholds, tuple(points), errors=spoiled)


def sparse_realizations(draft: Draft) -> Iterator[Finding]:
    """Points that are scaled to a survey from realizations with too few tracers."""
    inputs = draft.inputs
    sparse = unscalable_points(inputs.covariance, inputs.runs)
    used = np.intersect1d(sparse, draft.errors.whitening.vector.points)
    if len(used):
        cause = (
            "One realization has too few tracers for the scatter of these points to be scaled to a "
            "larger volume, whose errors may be several times these."
        )
        cure = "Use fewer `subboxes`, larger boxes or more tracers."
        points = tuple(inputs.indices[used].tolist())
        yield Finding("sparse realizations", cause, cure, True, points, lower_limits=True)


def periodic_boxes(draft: Draft) -> Iterator[Finding]:
    """A survey whose errors lack the super-sample covariance."""
    inputs = draft.inputs
    if all(region.super_sample or not region.survey for region in inputs.covariance.regions):
        return
    cause = (
        "The errors are for periodic boxes of that total volume. A survey's may be several times "
        "larger, because its mean density is unknown, so these are lower limits."
    )
    remedy = "Separate-universe runs would give a survey's, as the workflow's own sub-boxes do."
    if inputs.runs.source.stands_for:
        remedy = "A matrix for the survey's own volume needs no scaling."
    cure = f"{remedy} If you mean periodic boxes, set `periodic`."
    yield Finding("periodic boxes", cause, cure, True, lower_limits=True)


def shared_nuisance(draft: Draft) -> Iterator[Finding]:
    """A nuisance parameter that several separate volumes share, which is rarely meant."""
    inputs, slopes = draft.inputs, draft.errors.slopes.means.mean
    shared = [
        name
        for name, slope in zip(inputs.parameters, slopes, strict=True)
        if name in inputs.nuisance
        and len(np.unique(inputs.covariance.point_regions[slope != 0])) > 1
    ]
    if shared:
        cause = f"The separate volumes are taken to share one value of {listed(shared)}."
        cure = "If each has its own, give it another name in each, or the errors are too small."
        yield Finding("shared nuisance", cause, cure, False)

"""Checks of what a Fisher forecast assumes of the data."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from stablefisher.fisher.checks.draft import Draft
from stablefisher.fisher.estimate.scatter import estimates, far_from_gaussian
from stablefisher.fisher.matrices import along, divide
from stablefisher.fisher.points import unscalable_points
from stablefisher.fisher.result import Finding
from stablefisher.fisher.tuning import DIAGONAL_MISFIT
from stablefisher.text.plain import counted, listed


def diagonal(draft: Draft) -> Iterator[Finding]:
    """A diagonal covariance, or another simplified one, for points that are in fact correlated."""
    inputs, debiased = draft.inputs, draft.errors.debiased
    if inputs.covariance.compressible:
        return
    assumed = along(debiased.noise.raw, debiased.marginal_directions)
    ratios = np.sqrt(divide(estimates(draft.errors).var(axis=0, ddof=1), assumed, 1.0))
    worst = abs(np.log(ratios)).argmax()
    if abs(np.log(ratios[worst])) > max(
        DIAGONAL_MISFIT, 3 / np.sqrt(2 * inputs.covariance.realizations)
    ):
        cause = (
            f"The points are correlated: the estimate of {inputs.parameters[worst]} scatters "
            f"{ratios[worst]:.2g} times as much as a {inputs.covariance.kind} covariance says."
        )
        yield Finding("diagonal", cause, "Use `covariance: full`.", True)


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
    if scatter.sigma_without is not None:
        errors = (
            f"{name} {sigma:.2g}" if np.isfinite(sigma) else f"{name} unbounded"
            for name, sigma in zip(names, scatter.sigma_without, strict=True)
        )
        cause += (
            f" Without the {counted(len(points), 'skewed or heavy-tailed point')} the errors are "
            f"{listed(errors)}."
        )
        shown = f"`exclude: {points}`" if len(points) <= 20 else "`exclude`"
        cure = f"Leave those points out with {shown}."
    every = draft.errors.every
    spoiled = tuple(compress(every.names, np.count_nonzero(every.gradients[:, far], axis=1)))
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
    """A larger volume whose errors lack the super-sample covariance."""
    inputs = draft.inputs
    if all(region.super_sample or not region.survey for region in inputs.covariance.regions):
        return
    if inputs.runs.source.stands_for:
        cause = (
            "The errors are scaled from the given matrix. Unless that holds the super-sample "
            "covariance of the new volume, a survey's may be several times larger."
        )
        yield Finding("periodic boxes", cause, "", False)
        return
    cause = (
        "The errors are for periodic boxes of that total volume. A survey's may be several times "
        "larger, because its mean density is unknown."
    )
    cure = "Separate-universe runs would give a survey's, as the workflow's own sub-boxes do."
    yield Finding("periodic boxes", cause, cure, False)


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

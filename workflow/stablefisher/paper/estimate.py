"""The paper's method from end to end: derivatives, selection, Fisher matrix and KL test."""

import numpy as np

from stablefisher.arrays import Ints
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.points import given_points, random_points
from stablefisher.fisher.result import Cuts, PaperEstimate, PaperMethod
from stablefisher.paper.derivatives import Axes, axes_of, whole_diagnostics
from stablefisher.paper.divergence import convergence, mean_kl, standard_fisher
from stablefisher.paper.selection import NoValidPoint, paper_points


def paper_method(inputs: Inputs, unoptimised: Inputs) -> PaperMethod:
    """`unoptimised` is the same suite without sub-sampling, for the baseline of random points."""
    axes = axes_of(inputs)
    baseline = axes if unoptimised is inputs else axes_of(unoptimised)
    if not axes or not baseline:
        return PaperMethod(None, {})
    try:
        points, cuts = (given_points(inputs), ()) if inputs.settings.points else paper_points(axes)
    except NoValidPoint as error:
        return PaperMethod(None, whole_diagnostics(axes), str(error))
    return PaperMethod(_estimate(axes, points, cuts, baseline), whole_diagnostics(axes))


def _estimate(axes: Axes, points: Ints, cuts: tuple[Cuts, ...], baseline: Axes) -> PaperEstimate:
    """The uncorrected forecast from `points`, and its KL test beside that of random points."""
    inputs = axes.inputs
    estimate = standard_fisher(axes, points)
    rng = np.random.default_rng(inputs.settings.seed)
    unoptimised = random_points(baseline.inputs, len(points))
    return PaperEstimate(
        **vars(estimate),
        points=inputs.indices[points],
        point_covariance=inputs.covariance.of_points(points),
        cuts=cuts,
        mean_kl=float(mean_kl(axes, points[None])[0][0]),
        convergence=convergence(axes, points, rng) if axes.assessable else None,
        baseline=convergence(baseline, unoptimised, rng) if baseline.assessable else None,
    )

"""The paper's estimate: validity cuts, the steadiest set of points, and equation A.3."""

import numpy as np

from stablefisher.arrays import Ints
from stablefisher.fisher.paper.axes import Axes
from stablefisher.fisher.paper.cuts import find_cuts, thin
from stablefisher.fisher.paper.diagnostics import diagnostics
from stablefisher.fisher.paper.divergence import convergence, mean_kl, standard_fisher, steadiest
from stablefisher.fisher.result import Cuts, Diagnostics, PaperEstimate
from stablefisher.fisher.spread import random_points, share_out, usual_size


def diagnose(axes: Axes) -> dict[str, Diagnostics]:
    """X, Y and Z of every parameter."""
    return {name: diagnostics(d, axes.inputs.covariance) for name, d in axes.derivatives.items()}


def paper_points(axes: Axes) -> tuple[Ints, tuple[Cuts, ...]]:
    """The paper's selection, made within each statistic, and the cuts that led to it."""
    if axes.inputs.volumes:
        points, cuts_of_each = zip(*map(paper_points, axes.apart), strict=True)
        return np.concatenate(points), sum(cuts_of_each, ())
    # A nuisance parameter may have no slope at all in most points, which would make them invalid.
    inputs, every = axes.inputs, diagnose(axes)
    found = {name: one for name, one in every.items() if name not in inputs.nuisance} or every
    chosen, all_cuts = [], []
    for block, size in share_out(inputs, usual_size(inputs)).items():
        cuts = find_cuts(inputs, found, block, size)
        chosen.append(steadiest(axes, np.union1d(thin(inputs, cuts.valid), cuts.readmitted), size))
        all_cuts.append(cuts)
    return inputs.independent(np.concatenate(chosen)), tuple(all_cuts)


def paper_estimate(
    axes: Axes, points: Ints, cuts: tuple[Cuts, ...], baseline: Axes
) -> PaperEstimate:
    """The uncorrected forecast from `points`, and its KL test beside that of random points."""
    inputs = axes.inputs
    estimate = standard_fisher(axes, points, inputs.paper_covariance)
    rng = np.random.default_rng(inputs.settings.seed)
    unoptimised = random_points(baseline.inputs, len(points))
    return PaperEstimate(
        **vars(estimate),
        points=points,
        point_covariance=inputs.point_covariance(points, inputs.paper_covariance),
        cuts=cuts,
        mean_kl=float(mean_kl(axes, points[None])[0][0]),
        convergence=convergence(axes, points, rng) if axes.assessable else None,
        baseline=convergence(baseline, unoptimised, rng) if baseline.assessable else None,
    )

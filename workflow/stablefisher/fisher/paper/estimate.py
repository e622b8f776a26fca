"""The paper's estimate: validity cuts, the steadiest set of points, and equation A.3."""

from dataclasses import replace

import numpy as np

from stablefisher.arrays import Ints
from stablefisher.fisher.compression.spread import random_points, share_out, usual_size
from stablefisher.fisher.matrices import independent
from stablefisher.fisher.paper.cuts import find_cuts
from stablefisher.fisher.paper.derivatives import Axes
from stablefisher.fisher.paper.diagnostics import diagnostics
from stablefisher.fisher.paper.divergence import convergence, mean_kl, standard_fisher, steadiest
from stablefisher.fisher.result import Cuts, Diagnostics, PaperEstimate


def diagnose(axes: Axes) -> dict[str, Diagnostics]:
    """X, Y and Z of every parameter."""
    sample = axes.inputs.covariance.sample
    return {name: diagnostics(slopes, sample) for name, slopes in axes.derivatives.items()}


def whole_diagnostics(axes: Axes) -> dict[str, Diagnostics]:
    """The same along the user's whole vector. Outside the range, all are undefined."""
    spread = axes.inputs.along_whole_vector
    return {
        name: replace(
            found,
            X=spread(found.X, np.inf),
            Y=spread(found.Y, np.inf),
            Z=spread(found.Z, np.inf),
            R=spread(found.R, -np.inf),
            Q=None if found.Q is None else spread(found.Q, -np.inf),
        )
        for name, found in diagnose(axes).items()
    }


def paper_points(axes: Axes) -> tuple[Ints, tuple[Cuts, ...]]:
    """The paper's selection, made within each statistic, and the cuts that led to it."""
    chosen, all_cuts = [], []
    for region in axes.regions:
        inputs, every = region.inputs, diagnose(region)
        # A nuisance parameter may have no slope in most points, which would make them invalid.
        found = {name: one for name, one in every.items() if name not in inputs.nuisance} or every
        for block, size in share_out(inputs, usual_size(inputs)).items():
            candidates, cuts = find_cuts(inputs, found, block, size)
            chosen.append(steadiest(region, candidates, size))
            all_cuts.append(cuts)
    return independent(axes.inputs.covariance.sample, np.concatenate(chosen)), tuple(all_cuts)


def paper_estimate(
    axes: Axes, points: Ints, cuts: tuple[Cuts, ...], baseline: Axes
) -> PaperEstimate:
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

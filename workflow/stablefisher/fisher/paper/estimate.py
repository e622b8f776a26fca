"""The paper's estimate: validity cuts, the steadiest set of points, and equation A.3."""

import numpy as np

from stablefisher.arrays import Ints
from stablefisher.fisher.compression.spread import random_points, share_out
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.paper.cuts import find_cuts, thin
from stablefisher.fisher.paper.diagnostics import diagnostics
from stablefisher.fisher.paper.divergence import convergence, mean_kl, standard_fisher, steadiest
from stablefisher.fisher.result import Cuts, Diagnostics, PaperEstimate


def diagnose(inputs: Inputs) -> dict[str, Diagnostics]:
    """X, Y and Z of every parameter."""
    return {name: diagnostics(d, inputs.covariance) for name, d in inputs.derivatives.items()}


def paper_points(inputs: Inputs) -> tuple[Ints, tuple[Cuts, ...]]:
    """The paper's selection, made within each statistic, and the cuts that led to it."""
    found = diagnose(inputs)
    chosen, all_cuts = [], []
    for block, size in share_out(inputs, usual_size(inputs)).items():
        cuts = find_cuts(inputs, found, block, size)
        chosen.append(
            steadiest(inputs, np.union1d(thin(inputs, cuts.valid), cuts.readmitted), size)
        )
        all_cuts.append(cuts)
    return inputs.independent(np.concatenate(chosen)), tuple(all_cuts)


def usual_size(inputs: Inputs) -> int:
    """N_d in all: as asked, or that of each statistic alone while half the freedom remains."""
    joint = min(len(inputs.blocks) * inputs.n_points, len(inputs.fiducial) // 2)
    return inputs.affordable(inputs.settings.n_points or max(inputs.n_points, joint))


def paper_estimate(
    inputs: Inputs, points: Ints, cuts: tuple[Cuts, ...], baseline: Inputs
) -> PaperEstimate:
    """The uncorrected forecast from `points`, and its KL test beside that of random points."""
    estimate = standard_fisher(inputs, points, inputs.paper_covariance)
    rng = np.random.default_rng(inputs.settings.seed)
    unoptimised = random_points(baseline, len(points))
    return PaperEstimate(
        **vars(estimate),
        points=points,
        point_covariance=inputs.point_covariance(points, inputs.paper_covariance),
        cuts=cuts,
        mean_kl=float(mean_kl(inputs, points[None])[0][0]),
        convergence=convergence(inputs, points, rng) if inputs.assessable else None,
        baseline=convergence(baseline, unoptimised, rng) if baseline.assessable else None,
    )

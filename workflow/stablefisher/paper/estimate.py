"""The paper's method in its three steps: the diagnostics, the selection, and the results.

`paper_method` takes them in one go, and the workflow has a rule for each.
"""

from dataclasses import dataclass, replace

import numpy as np

from stablefisher.arrays import Ints
from stablefisher.errors import InputError, concerning
from stablefisher.fisher.inputs import Inputs, Problem, check
from stablefisher.fisher.points import given_points, random_points
from stablefisher.fisher.result import Cuts, Diagnostics, PaperEstimate, PaperMethod
from stablefisher.paper.derivatives import Axes, axes_of, diagnose
from stablefisher.paper.divergence import convergence, mean_kl, standard_fisher
from stablefisher.paper.selection import NoValidPoint, paper_points


@dataclass(frozen=True)
class PaperSelection:
    """The points of the paper's estimate, or why it has none."""

    points: Ints | None  # their indices in the user's whole vector
    cuts: tuple[Cuts, ...] = ()
    problem: str | None = None


def paper_method(inputs: Inputs, unoptimised: Inputs) -> PaperMethod:
    """From the two that `papers_inputs` gives."""
    axes = axes_of(inputs)
    baseline = axes if unoptimised is inputs else axes_of(unoptimised)
    diagnosed = diagnose(axes)
    selection = select(axes, diagnosed)
    return results(axes, baseline, diagnosed, selection)


def papers_inputs(problem: Problem, inputs: Inputs) -> tuple[Inputs, Inputs]:
    """Those of the paper's estimate, and of its baseline without sub-sampling."""
    if problem.unrepeated:
        inputs = check(replace(problem, runs=problem.unrepeated))
    if not problem.unsampled:
        return inputs, inputs
    with concerning("baseline"):
        baseline = check(replace(problem, runs=problem.unsampled))
        if baseline.parameters != inputs.parameters:
            raise InputError("its parameters must be those of variations, in their order")
    return inputs, baseline


def select(axes: Axes | None, diagnosed: dict[str, Diagnostics]) -> PaperSelection:
    """The given points, or else the steadiest of those whose diagnostics pass the cuts."""
    if not axes:
        return PaperSelection(None)
    inputs = axes.inputs
    if inputs.settings.points:
        return PaperSelection(inputs.indices[given_points(inputs)])
    try:
        points, cuts = paper_points(axes, diagnosed)
    except NoValidPoint as error:
        return PaperSelection(None, problem=str(error))
    return PaperSelection(inputs.indices[points], cuts)


def results(
    axes: Axes | None,
    baseline: Axes | None,
    diagnosed: dict[str, Diagnostics],
    selection: PaperSelection,
) -> PaperMethod:
    """The uncorrected forecast from those points, and its KL test beside that of random points."""
    if not axes or not baseline or selection.points is None:
        return PaperMethod(None, diagnosed, selection.problem)
    inputs = axes.inputs
    points = np.searchsorted(inputs.indices, selection.points)
    rng = np.random.default_rng(inputs.settings.seed)
    unoptimised = random_points(baseline.inputs, len(points))
    estimate = PaperEstimate(
        **vars(standard_fisher(axes, points)),
        points=selection.points,
        point_covariance=inputs.covariance.of_points(points),
        cuts=selection.cuts,
        mean_kl=float(mean_kl(axes, points[None])[0][0]),
        convergence=convergence(axes, points, rng) if axes.assessable else None,
        baseline=convergence(baseline, unoptimised, rng) if baseline.assessable else None,
    )
    return PaperMethod(estimate, diagnosed)

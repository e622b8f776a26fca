"""An estimator whose scatter is far from Gaussian, so that σ is no 68% error."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from stablefisher.fisher.checks.evidence import Evidence
from stablefisher.fisher.estimate.scatter import far_from_gaussian
from stablefisher.fisher.result import Finding
from stablefisher.text.plain import counted, listed


def non_gaussian(evidence: Evidence) -> Iterator[Finding]:
    inputs, scatter = evidence.inputs, evidence.scatter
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
    every = evidence.errors.every
    spoiled = tuple(compress(every.names, np.count_nonzero(every.gradients[:, far], axis=1)))
    withholds = not set(spoiled).isdisjoint(evidence.errors.quoted.names)
    yield Finding("non-Gaussian", cause, cure, withholds, tuple(points), errors=spoiled)

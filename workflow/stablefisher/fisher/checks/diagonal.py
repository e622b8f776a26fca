"""A diagonal covariance for points that are in fact correlated."""

from collections.abc import Iterator

import numpy as np

from stablefisher.fisher.checks.evidence import Evidence
from stablefisher.fisher.estimate.scatter import estimates
from stablefisher.fisher.matrices import along, divide
from stablefisher.fisher.result import Finding
from stablefisher.fisher.tuning import DIAGONAL_MISFIT


def diagonal(evidence: Evidence) -> Iterator[Finding]:
    inputs, debiased = evidence.inputs, evidence.errors.debiased
    if inputs.covariance.compressible:
        return
    assumed = along(debiased.noise.raw, debiased.marginal_directions)
    ratios = np.sqrt(divide(estimates(evidence.errors).var(axis=0, ddof=1), assumed, 1.0))
    worst = abs(np.log(ratios)).argmax()
    if abs(np.log(ratios[worst])) > max(
        DIAGONAL_MISFIT, 3 / np.sqrt(2 * inputs.covariance.realizations)
    ):
        cause = (
            f"The points are correlated: the estimate of {inputs.parameters[worst]} scatters "
            f"{ratios[worst]:.2g} times as much as a diagonal covariance says."
        )
        yield Finding("diagonal", cause, "Use `covariance: full`.", True)

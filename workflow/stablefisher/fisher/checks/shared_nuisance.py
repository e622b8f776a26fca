"""A nuisance parameter that several separate volumes share, which is rarely meant."""

from collections.abc import Iterator

import numpy as np

from stablefisher.fisher.checks.evidence import Evidence
from stablefisher.fisher.result import Finding
from stablefisher.text.plain import listed


def shared_nuisance(evidence: Evidence) -> Iterator[Finding]:
    inputs, slopes = evidence.inputs, evidence.errors.slopes.means.mean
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

"""Points with a kink. Selections leave them out, but given points are used as they are."""

from collections.abc import Iterator

import numpy as np

from stablefisher.fisher.checks.evidence import Evidence
from stablefisher.fisher.checks.set_aside import _named
from stablefisher.fisher.result import Finding


def kinks(evidence: Evidence) -> Iterator[Finding]:
    used = np.intersect1d(evidence.errors.whitening.vector.points, list(evidence.selector.kinks))
    if not len(used):
        return
    points = evidence.inputs.indices[used.astype(np.int64)].tolist()
    cause = (
        f"The response has a kink in {_named(points)}, as at the edge of a sample. A difference "
        "across a kink is no derivative."
    )
    cure = "Leave that out of `points`."
    yield Finding("kink", cause, cure, True, tuple(points), lower_limits=True)

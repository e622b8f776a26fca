"""Points with a kink. Selections leave them out, but given points are used as they are."""

from collections.abc import Iterator

from stablefisher.fisher.checks.evidence import Evidence
from stablefisher.fisher.result import Finding
from stablefisher.text.plain import listed


def kinks(evidence: Evidence) -> Iterator[Finding]:
    found = evidence.selector.kinks
    if points := sorted(found.keys() & set(evidence.errors.whitening.vector.points.tolist())):
        shown = evidence.inputs.indices[points].tolist()
        cause = (
            f"The response has a kink in point{'s' * (len(points) > 1)} {listed(shown)}, as at "
            "the edge of a sample. A difference across a kink is no derivative."
        )
        yield Finding(
            "kink", cause, "Leave that out of `points`.", True, tuple(points), lower_limits=True
        )

"""Steps that are too long for the response, or that can't show whether they are."""

from collections.abc import Iterator

import numpy as np

from stablefisher.fisher.checks.evidence import Evidence
from stablefisher.fisher.result import Finding
from stablefisher.notation.plain import listed

# With a possible bias of this share, hardly any number of seeds brings the interval within 25%.
_TOO_BIASED = 0.17


def one_sided(evidence: Evidence) -> Iterator[Finding]:
    errors = evidence.errors
    unseen = {name for bias in errors.biases for name in bias.unseen}
    if names := [name for name in errors.inputs.parameters if name in unseen]:
        cause = (
            f"The runs can't show whether the response to {listed(names)} bends. The steps go one "
            "way only, so a bend would bias the slope in proportion to the step."
        )
        # Parameters that runs move together share one fit.
        together = errors.inputs.runs.variation(names[0]).parameters
        lines = ", ".join(f"{name}: line" for name in together)
        cure = (
            "Add runs on the other side, or at twice the step. If you know the response to be "
            f"straight, say so with `derivative: {{{lines}}}`."
        )
        yield Finding("one-sided", cause, cure, True)


def long_steps(evidence: Evidence) -> Iterator[Finding]:
    errors = evidence.errors
    if not (biases := [bias for bias in errors.biased if not bias.unseen]):
        return
    total = np.linalg.norm(errors.quoted.biases[:, [not b.unseen for b in errors.biases]], axis=1)
    worst = total.argmax()
    fits = [bias.fit for bias in biases]
    names = dict.fromkeys(name for fit in fits for name in fit.design.variation.parameters)
    size = f"{total[worst]:.0%}" if total[worst] < 1 else "a factor of two or more"
    cause = (
        f"The response bends over the steps in {listed(names)}, which could bias the error on "
        f"{errors.quoted.names[worst]} by {size}. The intervals allow for that."
    )
    cure = "Add runs at half of those steps, so that a higher order can be fitted."
    if set(names) <= set(errors.inputs.nuisance):
        cure = "Use a shorter step."
    elif any(fit.stencil != "auto" for fit in fits):
        cure = "Use `derivative: auto`, or add runs at half of those steps."
    elif all(bias.higher for bias in biases):
        cure = "Add seeds at the shorter of those steps, so that a higher order can be fitted."
    elif any(c.borrowed for fit in fits for c in fit.design.variation.cosmologies):
        cure += " If the fiducial has other initial conditions, give runs like these at offset 0."
    withholds = bool(total[worst] > _TOO_BIASED)
    yield Finding("steps", cause, cure if withholds or not errors.precise else "", withholds)

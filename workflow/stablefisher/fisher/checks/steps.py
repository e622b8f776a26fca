"""Steps that are too long for the response, or that can't show whether they are."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from stablefisher.arrays import Bools, Floats
from stablefisher.fisher.checks.draft import Draft
from stablefisher.fisher.estimate.errors import CorrectedErrors
from stablefisher.fisher.result import Finding
from stablefisher.fisher.slopes.bias import SlopeBias
from stablefisher.fisher.tuning import TOO_BIASED
from stablefisher.text.plain import listed


def one_sided(draft: Draft) -> Iterator[Finding]:
    errors = draft.errors
    biases = [bias for bias in errors.biases if bias.unseen]
    unseen = {name for bias in biases for name in bias.unseen}
    names = [name for name in errors.inputs.parameters if name in unseen]
    if not names:
        return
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
    spoiled = (_total(errors, biases) > TOO_BIASED) | ~errors.every.known
    yield _finding(errors, "one-sided", cause, cure, spoiled)


def long_steps(draft: Draft) -> Iterator[Finding]:
    errors = draft.errors
    biases = [bias for bias in errors.biased if not bias.unseen]
    if not biases:
        return
    total = _total(errors, [bias for bias in errors.biases if not bias.unseen])
    worst = np.argmax(total * np.isin(errors.every.names, errors.quoted.names))
    names = dict.fromkeys(name for bias in biases for name in bias.parameters)
    size = f"{total[worst]:.0%}" if total[worst] < 1 else "a factor of two or more"
    cause = (
        f"The response bends over the steps in {listed(names)}, which could bias the error on "
        f"{errors.every.names[worst]} by {size}. The intervals allow for that."
    )
    cure = "Add runs at half of those steps, so that a higher order can be fitted."
    if set(names) <= set(errors.inputs.nuisance):
        cure = "Use a shorter step."
    elif any(bias.raisable and bias.fits[0].stencil != "auto" for bias in biases):
        cure = "Use `derivative: auto`, or add runs at half of those steps."
    elif all(bias.raisable for bias in biases):
        cure = "Add seeds at the shorter of those steps, so that a higher order can be fitted."
    elif any(c.borrowed for bias in biases for c in bias.design.variation.cosmologies):
        cure += " If the fiducial has other initial conditions, give runs like these at offset 0."
    yield _finding(errors, "steps", cause, cure, total > TOO_BIASED)


def _total(errors: CorrectedErrors, biases: Sequence[SlopeBias]) -> Floats:
    """The share by which those biases together could change each error."""
    chosen = np.array([bias in biases for bias in errors.biases], dtype=bool)
    return np.linalg.norm(errors.every.biases[:, chosen], axis=1)


def _finding(errors: CorrectedErrors, check: str, cause: str, cure: str, spoiled: Bools) -> Finding:
    """It withholds the verdict if it spoils an error that is to be quoted."""
    names = tuple(compress(errors.every.names, spoiled))
    withholds = not set(names).isdisjoint(errors.quoted.names)
    if errors.precise and not withholds:
        cure = ""
    return Finding(check, cause, cure, withholds, errors=names)

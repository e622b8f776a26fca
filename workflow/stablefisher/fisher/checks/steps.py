"""Steps that are too long for the response, or that can't show whether they are."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from stablefisher.arrays import Bools, Floats
from stablefisher.fisher.checks.draft import Draft
from stablefisher.fisher.estimate.errors import CorrectedErrors
from stablefisher.fisher.result import Finding
from stablefisher.fisher.runs import Variation
from stablefisher.fisher.slopes.bias import SlopeBias
from stablefisher.fisher.slopes.design import MAX_TERMS
from stablefisher.fisher.slopes.monomials import count_monomials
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
    variation = errors.inputs.runs.variation(names[0])
    if variation.hypercube:
        cause, cure = _too_few_cosmologies(variation)
    check = "few cosmologies" if variation.hypercube else "one-sided"
    spoiled = (_total(errors, biases) > TOO_BIASED) | ~errors.every.known
    finding = _finding(errors, check, cause, cure, spoiled)
    if not finding.withholds:
        finding = replace(
            finding, cause=f"{cause} That costs only wider intervals, which allow for it."
        )
    yield finding


def _too_few_cosmologies(hypercube: Variation) -> tuple[str, str]:
    """The cause and the cure."""
    terms = sum(count_monomials(len(hypercube.parameters), order) for order in (1, 2, 3))
    cause = (
        f"A cubic in {listed(hypercube.parameters)} can't be fitted to the hypercube's "
        f"{len(hypercube.varied):,} cosmologies. Over a wide range, its terms may bias the slopes."
    )
    cure = f"It needs more than {2 * terms:,} cosmologies that fill the range."
    if terms > MAX_TERMS:
        cure = f"It has {terms:,} terms, and the limit is {MAX_TERMS}."
    return cause, f"{cure} If you know a `line` or a `quadratic` to do, name it in `derivative`."


def long_steps(draft: Draft) -> Iterator[Finding]:
    errors = draft.errors
    biases = [bias for bias in errors.biased if not bias.unseen]
    if not biases:
        return
    total = _total(errors, [bias for bias in errors.biases if not bias.unseen])
    worst = np.argmax(total * np.isin(errors.every.names, errors.quoted.names))
    names = dict.fromkeys(name for bias in biases for name in bias.parameters)
    size = f"{total[worst]:.0%}" if total[worst] < 1 else "a factor of two or more"
    wide = all(bias.design.variation.hypercube for bias in biases)
    where = "the hypercube's range" if wide else "the steps"
    cause = (
        f"The response bends over {where} in {listed(names)}, which could bias the error on "
        f"{errors.every.names[worst]} by {size}. The intervals allow for that."
    )
    cure = "Add runs at half of those steps, so that a higher order can be fitted."
    if set(names) <= set(errors.inputs.nuisance):
        cure = "Use a shorter step."
    elif wide:
        cure = _cure_for_hypercubes(biases)
    elif any(bias.raisable and bias.fits[0].stencil != "auto" for bias in biases):
        cure = "Use `derivative: auto`, or add runs at half of those steps."
    elif all(bias.raisable for bias in biases):
        cure = "Add seeds at the shorter of those steps, so that a higher order can be fitted."
    elif any(c.borrowed for bias in biases for c in bias.design.variation.cosmologies):
        cure += " If the fiducial has other initial conditions, give runs like these at offset 0."
    yield _finding(errors, "steps", cause, cure, total > TOO_BIASED)


def _cure_for_hypercubes(biases: Sequence[SlopeBias]) -> str:
    near = "seed-matched runs a short step to either side of the fiducial, in each parameter"
    if any(bias.raisable and bias.fits[0].stencil != "auto" for bias in biases):
        return f"Use `derivative: auto`, or add {near}."
    if all(bias.raisable or bias.design.next_terms for bias in biases):
        return f"Add cosmologies, so that a higher order can be fitted, or else {near}."
    return f"No higher order can be fitted, so add {near}."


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

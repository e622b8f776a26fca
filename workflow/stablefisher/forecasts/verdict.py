"""Whether the errors can be quoted, and if not, what would help."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from stablefisher.estimator.matrices import along, divide
from stablefisher.estimator.tuning import TOLERANCE
from stablefisher.fisher.errors import CorrectedErrors
from stablefisher.fisher.result import ErrorVerdict, Finding, Verdict
from stablefisher.fisher.tuning import SOME_NOISE
from stablefisher.forecasts.covariance_checks import (
    copies,
    diagonal,
    given_covariance,
    hidden_twins,
    non_gaussian,
    one_seed,
    periodic_boxes,
    shared_nuisance,
    sparse_realizations,
    unmatched,
)
from stablefisher.forecasts.selection import Draft
from stablefisher.forecasts.slope_checks import (
    disagreement,
    false_match,
    jitter,
    kinks,
    long_steps,
    lossy_selection,
    one_sided,
    outside,
    set_aside,
)
from stablefisher.text.plain import listed

# Where several withhold the verdict, the first is named as its limit.
CHECKS: tuple[Callable[[Draft], Iterator[Finding]], ...] = (
    given_covariance,
    diagonal,
    outside,
    disagreement,
    unmatched,
    hidden_twins,
    kinks,
    jitter,
    long_steps,
    one_sided,
    sparse_realizations,
    non_gaussian,
    periodic_boxes,
    lossy_selection,
    shared_nuisance,
    one_seed,
    false_match,
    copies,
    set_aside,
)


def verdict(draft: Draft) -> Verdict:
    """`converged` if every 90% interval lies within 25% of its error, and no check objects."""
    errors, findings = draft.errors, [finding for check in CHECKS for finding in check(draft)]
    each = {name: _of_error(errors, name, findings) for name in errors.every.names}
    found = _from_intervals(errors, [finding for finding in findings if finding.withholds])
    sentences = [found.text]
    for finding in findings:
        sentences += [finding.cause, finding.cure]
    quotable = [name for name in errors.quoted.names if each[name].status == "converged"]
    if quotable and found.status != "converged":
        subject = "The error on {} has" if len(quotable) == 1 else "The errors on {} have"
        sentences.append(f"{subject.format(listed(quotable))} converged, and can be quoted.")
    text = " ".join(filter(None, sentences))
    return replace(found, text=text, findings=tuple(findings), errors=each)


def _of_error(errors: CorrectedErrors, name: str, findings: Sequence[Finding]) -> ErrorVerdict:
    if errors.unassessed.any():
        return ErrorVerdict("not assessed")
    row = errors.every.names.index(name)
    if np.isinf(errors.every.interval[row, 0]):
        return ErrorVerdict("not converged", "degeneracy")
    for finding in findings:
        in_doubt = finding.withholds if finding.errors is None else name in finding.errors
        if in_doubt:
            return ErrorVerdict("not converged", finding.check)
    if not errors.every.known[row]:
        return ErrorVerdict("not converged", "noise")
    return ErrorVerdict("converged")


def _from_intervals(errors: CorrectedErrors, objections: Sequence[Finding]) -> Verdict:
    quoted = errors.quoted
    names, (low, high) = np.array(quoted.names, dtype=object), quoted.interval.T
    if errors.unassessed.any():
        text = (
            "Derivative noise can't be assessed, because "
            f"{listed(compress(errors.inputs.parameters, errors.unassessed))} came with one row "
            "at each offset: a single seed, or a mean over seeds. Noise makes errors look smaller "
            "than they are, so these are lower limits, and there is no verdict on convergence. "
            "For a verdict, give a row for each of two or more seeds, or for each sub-box of one "
            "box. A derivative that has no noise can be named in `exact`."
        )
        return Verdict("not assessed", text)
    if np.isinf(low).any():
        text = (
            f"Not converged: these points can't measure {listed(names[np.isinf(low)])}, however "
            "many simulations there are. Add points or a prior, or fix a parameter."
        )
        return Verdict("not converged", text, "degeneracy")
    if objections:
        # More of the same simulations would not help, so none are asked for.
        return Verdict("not converged", "Not converged.", objections[0].check)
    if errors.precise:
        text = "Converged: every error is known to 25% or better"
        vague = list(compress(errors.every.names, ~errors.every.known))
        if vague:
            noun = "parameters" if len(vague) > 1 else "parameter"
            text += f", except on the nuisance {noun} {listed(vague)}"
        return Verdict("converged", f"{text}.")

    faults = [
        f"{lead} {listed(names[which])}{tail}"
        for lead, which, tail in (
            ("the simulations set no upper limit to the error on", np.isinf(high), ""),
            ("the error on", ~quoted.known & np.isfinite(high), " isn't known to 25%"),
        )
        if which.any()
    ]
    limits = _limiting_noise(errors)
    return Verdict(
        "not converged",
        f"Not converged: {', and '.join(faults)}. The limit is the noise of the "
        f"{' and the '.join(limits)}.{_remeasured(errors) if 'derivatives' in limits else ''}",
        "both" if len(limits) > 1 else limits[0],
    )


def _limiting_noise(errors: CorrectedErrors) -> list[str]:
    """Of "derivatives" and "covariance", those that take most of the tolerance."""
    inputs, debiased, quoted = errors.inputs, errors.debiased, errors.quoted
    # Take the estimate for the truth, or where there is none, the most that is still allowed.
    total = along(debiased.regularised, quoted.directions)
    total = np.where(np.isinf(quoted.sigma), quoted.noise_interval[:, 0] ** -2, total)
    from_data = np.clip(1 - along(inputs.prior, quoted.directions) / total, 0, 1)
    total /= debiased.scale

    # Each reach is in units of the room that the tolerance leaves in the information.
    moments = debiased.noise.moments(quoted.directions)
    scatter = moments._replace(information=from_data * total).scatter()
    derivatives = moments.quantile * scatter / total / (1 - (1 + TOLERANCE) ** -2)
    low, _, high = debiased.covariance.factors(quoted.directions, quoted.marginalised)
    centre = debiased.covariance.hartlap
    room = 2 * np.log([[1 + TOLERANCE], [1 / (1 - TOLERANCE)]])
    covariance = np.log([centre / low, high / centre]) / room * from_data

    reaches = {"derivatives": derivatives.max(), "covariance": covariance.max()}
    # The two add in quadrature, so either is a limit once it takes half of the square.
    enough = min(np.sqrt(0.5), max(reaches.values()))
    return [kind for kind, reach in reaches.items() if reach >= enough]


def _remeasured(errors: CorrectedErrors) -> str:
    """A sentence on the nuisance parameters that bring some of the derivatives' noise, if any."""
    quoted, inputs = errors.quoted, errors.inputs
    noise = quoted.directions[~quoted.known] ** 2 * np.diag(errors.debiased.noise.term)
    shares = divide(noise, noise.sum(axis=1, keepdims=True)).mean(axis=0)
    names = [n for n in compress(inputs.parameters, shares > SOME_NOISE) if n in inputs.nuisance]
    if not names:
        return ""
    return f" The derivative for {listed(names)} gets quieter if more fiducial boxes measure it."

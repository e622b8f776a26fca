"""Whether the errors can be quoted, and if not, what would help."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from math import ceil, log10

import numpy as np

from stablefisher.fisher.estimate.errors import CorrectedErrors
from stablefisher.fisher.estimate.shortfall import shortfall
from stablefisher.fisher.matrices import divide
from stablefisher.fisher.result import ErrorVerdict, Finding, Verdict
from stablefisher.text.plain import counted, listed

_SOME = 0.03  # a derivative with less than this share of the noise needs no more realizations


def verdict(errors: CorrectedErrors, findings: Sequence[Finding]) -> Verdict:
    """`converged` if every 90% interval lies within 25% of its error, and no check objects."""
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
        if vague := list(compress(errors.every.names, ~errors.every.known)):
            text += f", except on the nuisance parameter{'s' * (len(vague) > 1)} {listed(vague)}"
        return Verdict("converged", f"{text}.")

    faults = [
        f"{lead} {listed(names[which])}{tail}"
        for lead, which, tail in (
            ("the simulations set no upper limit to the error on", np.isinf(high), ""),
            ("the error on", ~quoted.known & np.isfinite(high), " isn't known to 25%"),
        )
        if which.any()
    ]
    return _advice(errors, f"Not converged: {', and '.join(faults)}.")


def _advice(errors: CorrectedErrors, lead: str) -> Verdict:
    runs, lacking = errors.inputs.runs, shortfall(errors)
    simulated = errors.inputs.simulated
    noisy = [v for v in simulated if len(v.realizations) > 1] or simulated
    rows = max((c.realizations for v in noisy for c in v.varied), key=len, default=np.arange(0))
    seeds, boxes = max(runs.count_seeds(rows), 1), int(runs.fiducial_seeds.max()) + 1
    shares = _noise_shares(errors) if lacking.derivatives else {}
    remeasured = [name for name in errors.inputs.nuisance if shares.get(name, 0) > _SOME]
    theirs = sum(shares.get(name, 0) for name in errors.inputs.nuisance)
    more_seeds = _rounded(seeds * lacking.derivatives) if noisy and theirs < 1 - _SOME else 0
    more_varied = ceil(runs.varied_simulations(noisy) * more_seeds / seeds)
    # A nuisance parameter's derivative gets quieter by being measured in more fiducial boxes.
    used = max((runs.count_seeds(runs.variation(k).realizations) for k in remeasured), default=0)
    wanted = _rounded(used * (1 + lacking.derivatives))
    more_fiducial = _rounded(max(boxes * lacking.covariance, wanted - boxes))
    at_least = bool(np.isinf(errors.quoted.sigma).any())
    needs = {
        f"{counted(more_seeds, 'more seed')} at each offset (now {seeds:,}), which is "
        f"{counted(more_varied, 'simulation')}": more_seeds,
        f"{counted(more_fiducial, 'more fiducial simulation')} (now {boxes:,})": more_fiducial,
        f"{wanted:,} fiducial boxes in which the derivative for {listed(remeasured or [''])} is "
        f"measured (now {used:,})": wanted,
    }
    limiting = list(compress(("derivatives", "covariance"), lacking))
    advice = ", and ".join(words for words, count in needs.items() if count)
    return Verdict(
        "not converged",
        f"{lead} The limit is the noise of the {' and the '.join(limiting)}: at the present "
        f"steps it would take {'at least' if at_least else 'roughly'} {advice}.",
        "both" if len(limiting) > 1 else limiting[0],
        more_seeds=more_seeds,
        more_varied_simulations=more_varied,
        more_fiducial_simulations=more_fiducial,
        more_derivative_realizations=ceil(more_seeds * len(rows) / seeds),
        more_covariance_realizations=ceil(more_fiducial * len(runs.fiducial) / boxes),
        at_least=at_least,
    )


def _noise_shares(errors: CorrectedErrors) -> dict[str, float]:
    """Each derivative's share of the noise in the errors that aren't known."""
    quoted = errors.quoted
    noise = quoted.directions[~quoted.known] ** 2 * np.diag(errors.debiased.noise.term)
    shares = divide(noise, noise.sum(axis=1, keepdims=True)).mean(axis=0)
    return dict(zip(errors.inputs.parameters, shares.tolist(), strict=True))


def _rounded(count: float) -> int:
    """Up, to two figures."""
    digit = 10 ** max(int(log10(max(count, 1))) - 1, 0)
    return int(ceil(count / digit) * digit)

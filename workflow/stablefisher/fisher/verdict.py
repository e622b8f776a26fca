"""Whether the errors can be quoted, and if not, what would help."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, log10

import numpy as np

from stablefisher.fisher.estimate.errors import CorrectedErrors
from stablefisher.fisher.estimate.shortfall import shortfall
from stablefisher.fisher.result import Finding, Verdict
from stablefisher.fisher.words import counted, listed


def verdict(errors: CorrectedErrors, findings: Sequence[Finding]) -> Verdict:
    """`converged` if every 90% interval lies within 25% of its error, and no check objects."""
    found = _from_intervals(errors, [finding for finding in findings if finding.withholds])
    notes = [sentence for finding in findings for sentence in (finding.cause, finding.cure)]
    text = " ".join(filter(None, [found.text, *notes]))
    return replace(found, text=text, findings=tuple(findings))


def _from_intervals(errors: CorrectedErrors, objections: Sequence[Finding]) -> Verdict:
    names, (low, high) = np.array(errors.inputs.parameters, dtype=object), errors.interval.T
    if errors.unassessed.any():
        text = (
            f"Derivative noise can't be assessed, because only a mean derivative was given for "
            f"{listed(names[errors.unassessed])}. Noise makes errors look smaller than they are, "
            "so these are lower limits, and there is no verdict on convergence. A derivative that "
            "has no noise can be named in `exact`."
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
        return Verdict("converged", "Converged: every error is known to 25% or better.")

    faults = [
        f"{lead} {listed(names[which])}{tail}"
        for lead, which, tail in (
            ("the simulations set no upper limit to the error on", np.isinf(high), ""),
            ("the error on", ~errors.known & np.isfinite(high), " isn't known to 25%"),
        )
        if which.any()
    ]
    return _advice(errors, f"Not converged: {', and '.join(faults)}.")


def _advice(errors: CorrectedErrors, lead: str) -> Verdict:
    runs, growth = errors.inputs.runs, shortfall(errors)
    noisy = [v for v in errors.inputs.variations if len(v.realizations) > 1]
    noisy = noisy or errors.inputs.variations
    rows = max((c.realizations for v in noisy for c in v.varied), key=len)
    seeds, boxes = runs.count_seeds(rows), int(runs.fiducial_seeds.max()) + 1
    more_seeds = _rounded(seeds * growth.derivatives)
    more_varied = ceil(runs.varied_simulations(noisy) * more_seeds / seeds)
    more_fiducial = _rounded(boxes * growth.covariance)
    at_least = bool(np.isinf(errors.estimate.sigma).any())
    needs = {
        "derivatives": f"{counted(more_seeds, 'more seed')} at each offset (now {seeds:,}), which "
        f"is {counted(more_varied, 'simulation')}",
        "covariance": f"{counted(more_fiducial, 'more fiducial simulation')} (now {boxes:,})",
    }
    limiting = [name for name, share in zip(needs, growth, strict=True) if share]
    advice = ", and ".join(needs[name] for name in limiting)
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


def _rounded(count: float) -> int:
    """Up, to two figures."""
    digit = 10 ** max(int(log10(max(count, 1))) - 1, 0)
    return int(ceil(count / digit) * digit)

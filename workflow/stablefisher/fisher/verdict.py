"""Whether the errors are known well enough to quote, and if not, what would help."""

from typing import Literal

import numpy as np

from stablefisher.fisher.estimate.errors import CorrectedErrors
from stablefisher.fisher.matrices import along
from stablefisher.fisher.result import Verdict

TOLERANCE = 0.25
# The room that the tolerance leaves in the logarithm of the information, below and above.
_ROOM = 2 * np.log([1 + TOLERANCE, 1 / (1 - TOLERANCE)])
# The two kinds of noise add in quadrature, so either is a limit once it takes this much room.
_FAIR_SHARE = np.sqrt(0.5)
# Advice aims this far inside the tolerance, since the next interval will scatter too.
_AIM = 0.8


def verdict(corrected: CorrectedErrors) -> Verdict:
    """`converged` if every 90% interval lies within 25% of its error."""
    inputs, sigma, (low, high) = corrected.inputs, corrected.estimate.sigma, corrected.interval.T
    names = np.array(list(map(str, inputs.derivatives)))
    if not inputs.assessable:
        text = (
            f"Derivative noise can't be assessed, because only a mean derivative was given for "
            f"{_listed(names[inputs.rows == 1])}. Noise makes errors look smaller than they are, "
            "so these are lower limits, and there is no verdict on convergence."
        )
        return Verdict("not assessed", text, None, 0, 0, False)
    if np.isinf(low).any():
        text = (
            f"Not converged: these points can't measure {_listed(names[np.isinf(low)])}, however "
            "many realizations there are. Add points or a prior, or fix a parameter."
        )
        return Verdict("not converged", text, "degeneracy", 0, 0, False)
    known = np.isfinite(high) & (high <= (1 + TOLERANCE) * sigma) & (low >= (1 - TOLERANCE) * sigma)
    if known.all():
        text = "Converged: every error is known to 25% or better."
        return Verdict("converged", text, None, 0, 0, False)

    more_derivative, more_covariance = _shortfall(corrected)
    at_least = bool(np.isinf(sigma).any())
    faults = [
        f"{lead} {_listed(names[which])}{tail}"
        for lead, which, tail in (
            ("the simulations set no upper limit to the error on", np.isinf(high), ""),
            ("the error on", ~known & np.isfinite(high), " isn't known to 25%"),
        )
        if which.any()
    ]
    needs = {
        "derivatives": f"{more_derivative:,} more at each offset (now {inputs.rows.max():,})",
        "covariance": f"{more_covariance:,} more of the fiducial (now {len(inputs.fiducial):,})",
    }
    limit: Literal["derivatives", "covariance", "both"] = (
        "covariance" if not more_derivative else "both" if more_covariance else "derivatives"
    )
    limiting = list(needs) if limit == "both" else [limit]
    text = (
        f"Not converged: {', and '.join(faults)}. The limit is the number of realizations for the "
        f"{' and the '.join(limiting)}: it would take {'at least' if at_least else 'roughly'} "
        f"{' and '.join(needs[name] for name in limiting)}."
    )
    return Verdict("not converged", text, limit, more_derivative, more_covariance, at_least)


def _shortfall(corrected: CorrectedErrors) -> tuple[int, int]:
    """How many more derivative and covariance realizations would bring every interval in."""
    inputs, debiased = corrected.inputs, corrected.debiased
    directions, p = debiased.marginal_directions, len(inputs.steps)
    # Take the estimate for the truth, or where there is none, the most that is still allowed.
    total = along(debiased.regularised_fisher, directions)
    total = np.where(np.isinf(corrected.estimate.sigma), corrected.interval[:, 0] ** -2, total)
    from_data = np.clip(1 - along(inputs.prior, directions) / total, 0, 1)
    total /= inputs.settings.volume_ratio * debiased.covariance.hartlap

    # The unbiased slopes are the noisiest, and the interval must hold theirs.
    noisiest, optimism = corrected.variants[-1]
    moments = noisiest.derivative.moments(directions)
    reach = ((moments.quantile + optimism.derivative) / total) ** 2
    linear, quadratic = reach * 4 * moments.gain * from_data * total, reach * moments.floor
    allowed = 1 - np.exp(-_ROOM[0])
    derivative = np.sqrt(linear + quadratic).max() / allowed

    low, _, high = debiased.covariance.factors(directions, np.full(p, p - 1))
    centre = debiased.covariance.hartlap
    reaches = np.log([centre / low, high / centre]) / _ROOM[:, None]
    covariance = (reaches * from_data).max()

    limits = np.array([derivative, covariance]) >= min(_FAIR_SHARE, max(derivative, covariance))
    other = min(derivative, covariance)
    target = _AIM * (_FAIR_SHARE if limits.all() else np.sqrt(1 - other**2))
    # linear/f + quadratic/f² is the squared reach with f times the realizations.
    goal = (target * allowed) ** 2
    factor = ((linear + np.sqrt(linear**2 + 4 * goal * quadratic)) / (2 * goal)).max()
    return (
        _more(inputs.rows.max(), factor) if limits[0] else 0,
        _more(debiased.covariance.freedom, (covariance / target) ** 2) if limits[1] else 0,
    )


def _more(now: int, factor: float) -> int:
    """What to add for `factor` times as many, and at least half again, to two figures."""
    more = now * max(factor - 1, 0.5)
    digit = 10 ** max(int(np.log10(more)) - 1, 0)
    return int(np.ceil(more / digit)) * digit


def _listed(names: np.ndarray) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))

"""A selection of the user's that loses much of what the statistic knows."""

from collections.abc import Iterator

import numpy as np

from stablefisher.fisher.checks.evidence import Evidence
from stablefisher.fisher.result import Finding
from stablefisher.fisher.tuning import LOSSY


def lossy_selection(evidence: Evidence) -> Iterator[Finding]:
    errors, settings = evidence.errors, evidence.inputs.settings
    if settings.selection == "auto" and settings.points is None:
        return
    default = evidence.selector.select("auto")
    sigma, best = errors.estimate.sigma, default.estimate.sigma
    high = np.where(default.unassessed.any(), best, default.noise_interval[:, 1])
    worse = (sigma > LOSSY * best) & (sigma > high)
    if worse.any():
        worst = np.argmax(np.where(worse, sigma, 0) / np.nan_to_num(best))
        name, ratio = errors.inputs.parameters[worst], sigma[worst] / best[worst]
        how = f"{ratio:.2g} times as large as" if np.isfinite(ratio) else "unbounded, against"
        cause = (
            f"These points lose much of what the statistic knows: the error on {name} is {how} "
            f"the {best[worst]:.2g} of the default selection."
        )
        key = "selection" if settings.points is None else "points"
        yield Finding("selection", cause, f"Leave `{key}` unset to use it.", False)

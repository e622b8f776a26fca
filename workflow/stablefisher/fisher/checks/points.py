"""Checks of the points that a forecast takes, and of those that it leaves."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from stablefisher.fisher.checks.draft import Draft
from stablefisher.fisher.result import Finding
from stablefisher.fisher.tuning import LOSSY
from stablefisher.text.plain import kind_of_reason


def kinks(draft: Draft) -> Iterator[Finding]:
    """Points with a kink. Selections leave them out, but given points are used as they are."""
    used = np.intersect1d(draft.errors.whitening.vector.points, list(draft.selector.kinks))
    if not len(used):
        return
    points = draft.inputs.indices[used.astype(np.int64)].tolist()
    cause = (
        f"The response has a kink in {draft.inputs.names.in_words(points)}, as at the edge of a "
        "sample. A difference across a kink is no derivative."
    )
    cure = "Leave that out of `points`."
    yield Finding("kink", cause, cure, True, tuple(points), lower_limits=True)


def lossy_selection(draft: Draft) -> Iterator[Finding]:
    """A selection of the user's that loses much of what the statistic knows."""
    errors, settings = draft.errors, draft.inputs.settings
    if settings.selection == "auto" and settings.points is None:
        return
    default = draft.selector.select("auto")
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


def set_aside(draft: Draft) -> Iterator[Finding]:
    """Points that the forecast could not use. Its errors are those of the other points."""
    reasons = draft.set_aside
    if not reasons:
        return
    total = len(draft.inputs.indices)
    by_kind = defaultdict(list)
    for point in sorted(reasons):
        by_kind[kind_of_reason(reasons[point])].append(point)
    groups = "; ".join(
        f"{draft.inputs.names.in_words(points)} as {kind}" for kind, points in by_kind.items()
    )
    cause = f"The errors are without {len(reasons)} of the {total} points. Set aside: {groups}."
    kinked = any(kind.startswith("kinked") for kind in by_kind)
    cure = "Runs at shorter steps would show if a kink is only a bend." if kinked else ""
    yield Finding("set aside", cause, cure, False, tuple(sorted(reasons)))

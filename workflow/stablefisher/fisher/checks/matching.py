"""Offsets whose rows aren't seed-matched, in a suite in which others are."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from stablefisher.arrays import Ints, thinned
from stablefisher.fisher.checks.evidence import Evidence
from stablefisher.fisher.matrices import divide
from stablefisher.fisher.result import Finding
from stablefisher.fisher.runs import Cosmology
from stablefisher.fisher.tuning import MATCHED, UNMATCHED
from stablefisher.text.plain import listed

_FEWEST_ROWS, _POINTS, _MOST_COSMOLOGIES = 8, 50, 32


def unmatched(evidence: Evidence) -> Iterator[Finding]:
    inputs = evidence.inputs
    points = inputs.usable[thinned(len(inputs.usable), _POINTS)]
    best: dict[str, float] = {}  # each cosmology's highest correlation with another
    nearest: dict[str, float] = {}  # and its distance from the nearest, in steps
    # The longest distance over which rows are seen to be matched. A nuisance parameter's rows are
    # of the same boxes, which says nothing of how well other simulations should match.
    reach = {False: 0.0, True: 0.0}
    remeasured: dict[str, bool] = {}
    # A nuisance term's rows are made from the fiducial's, so they say nothing about the suite.
    for variation in (v for v in inputs.runs.variations if v.parameters[0] not in inputs.terms):
        own = [c for c in variation.cosmologies if not c.borrowed][:_MOST_COSMOLOGIES]
        nuisance = variation.parameters[0] in inputs.settings.nuisance
        for one, other in combinations(own, 2):
            link = _correlation(one, other, points)
            if link is None:
                continue
            distance = float(np.linalg.norm((one.offsets - other.offsets) / variation.steps))
            reach[nuisance] = max(reach[nuisance], distance * (link > MATCHED))
            for name in map(variation.describe, (one, other)):
                remeasured[name] = nuisance
                best[name] = max(best.get(name, -1.0), link)
                nearest[name] = min(nearest.get(name, np.inf), distance)
    # A long step can undo the matching by itself.
    near = {name for name, far in nearest.items() if far < 1.01 * min(reach[remeasured[name]], 2)}
    used = [v.describe(c) for v in inputs.variations for c in v.cosmologies]
    strays = [name for name in used if name in near and best[name] < UNMATCHED]
    if not strays:
        return
    cause = (
        f"The rows of {listed(strays)} aren't seed-matched: they correlate "
        f"{max(best[name] for name in strays):.2f} with the other offsets, where matched ones "
        f"reach {max(best.values()):.2f}. Their cosmic variance doesn't cancel."
    )
    cure = "Put the rows of every offset in the same order of seeds."
    yield Finding("unmatched", cause, cure, not evidence.errors.precise)


def _correlation(one: Cosmology, other: Cosmology, points: Ints) -> float | None:
    """The mean over the points, in the realizations that both have."""
    _, *rows = np.intersect1d(one.realizations, other.realizations, return_indices=True)
    if len(rows[0]) < _FEWEST_ROWS:
        return None
    a, b = (c.values[np.ix_(own, points)] for c, own in zip((one, other), rows, strict=True))
    a, b = a - a.mean(axis=0), b - b.mean(axis=0)
    norms = np.linalg.norm(a, axis=0) * np.linalg.norm(b, axis=0)
    return float(divide((a * b).sum(axis=0), norms)[norms > 0].mean()) if norms.any() else None

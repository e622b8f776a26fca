"""Free nuisance terms whose effect is known: an amplitude, and a constant such as shot noise.

Each becomes a variation made of the fiducial realizations themselves, as they would be with the
term changed. An amplitude's derivative is then their mean, and the noise of that mean is measured
and taken out like any other derivative's.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from stablefisher.arrays import Bools, Floats, Ints, curves_of
from stablefisher.errors import InputError
from stablefisher.fisher.options import Term
from stablefisher.fisher.runs import CosmologyRuns, Runs, Variation
from stablefisher.fisher.screening import fingerprints

_AMPLITUDE_STEP = 0.1


def affected(term: Term, coordinates: Floats, blocks: Mapping[str, Ints]) -> Bools:
    """(D,) the points that a term changes: all of its statistics', or their first curves."""
    points = np.zeros(len(coordinates), dtype=bool)
    for block in (blocks[name] for name in term.statistics):
        first = block[curves_of(coordinates[block])[0]]
        points[first if term.kind == "shot_noise" else block] = True
    return points


def with_terms(runs: Runs, terms: Mapping[str, tuple[Term, Bools]]) -> Runs:
    """The runs with a variation for each of the terms, which changes those points."""
    if not terms:
        return runs
    for name in terms:
        if name in runs.parameters:
            raise InputError(f"{name} is the name of a nuisance term, and of a varied parameter")
    seeds, variations = _seeds(runs)[runs.fiducial_seeds], []
    realizations = len(runs.seeds) + np.arange(len(seeds))
    for name, (term, points) in terms.items():
        values, rows = runs.fiducial, realizations
        if term.kind == "amplitude":
            step, changed = _AMPLITUDE_STEP, values * (1 + _AMPLITUDE_STEP * points)
        else:
            # A constant has no noise, so it needs no more seeds than the other derivatives have.
            some = seeds < max(len(runs.labels), 2, np.sort(seeds)[:2].max() + 1)
            step = float(f"{values[:, points].std(axis=0).max(initial=0) or 1:.0e}")
            values, rows = values[some], rows[some]
            changed = values + step * points
        pair = (
            CosmologyRuns(np.zeros(1), rows, values),
            CosmologyRuns(np.array([step]), rows, changed),
        )
        variations.append(Variation((name,), np.array([step]), pair))
    return replace(
        runs,
        variations=(*runs.variations, *variations),
        seeds=np.concatenate([runs.seeds, seeds]),
        labels=(*runs.labels, *[None] * int(seeds.max() + 1 - len(runs.labels))),
        parameters=(*runs.parameters, *terms),
    )


def _seeds(runs: Runs) -> Ints:
    """The variations' seed for each fiducial box: its own where its rows show it, else any other.

    The mean shares noise with the derivatives of the same seeds, which counts only within a seed.
    To join boxes that share no noise does no harm.
    """
    box_of = dict(zip(fingerprints(runs.fiducial), runs.fiducial_seeds.tolist(), strict=True))
    seeds, taken = np.full(runs.fiducial_seeds.max() + 1, -1), set()
    centres = [c for v in runs.variations for c in v.cosmologies if not c.offsets.any()]
    for centre in sorted(centres, key=lambda c: c.borrowed):
        own = runs.seeds[centre.realizations].tolist()
        for mark, seed in zip(fingerprints(centre.values), own, strict=True):
            if mark in box_of and seeds[box_of[mark]] < 0 and seed not in taken:
                seeds[box_of[mark]] = seed
                taken.add(seed)
    spare = np.setdiff1d(np.arange(len(seeds) + len(runs.labels)), seeds)
    seeds[seeds < 0] = spare[: (seeds < 0).sum()]
    return seeds

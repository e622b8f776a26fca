"""Rows that are copies of other rows, and so no new realizations."""

from collections.abc import Collection
from dataclasses import replace
from zlib import adler32, crc32

import numpy as np

from stablefisher.arrays import Floats, Ints, thinned
from stablefisher.errors import InputError
from stablefisher.fisher.runs import CosmologyRuns, Runs, Variation, numbered

_FEW = 0.05  # so small a share of an offset's rows may be unchanged by its step
_POINTS = 50  # enough to tell how often two realizations agree by chance


def fingerprints(rows: Floats) -> list[int]:
    """A number for each row, which is the same for equal rows."""
    return [crc32(data) << 32 | adler32(data) for data in (row.tobytes() for row in rows)]


def without_copies(runs: Runs, nuisance: Collection[str]) -> tuple[Runs, int]:
    """The runs with each realization once, and how many rows were copies.

    Raises `InputError` if all the runs of one cosmology are those of another. The step of a
    `nuisance` parameter moves a few tracers, so it may leave many rows as the fiducial has them.
    """
    kept = _originals(runs.fiducial)
    copies = len(runs.fiducial) - len(kept)
    fiducial = set(fingerprints(runs.fiducial))
    chance = len(runs.fiducial) * _chance(runs.fiducial)
    variations = []
    for variation in runs.variations:
        allowed = 1.0 if variation.parameters[0] in nuisance else _FEW
        _refuse_copied_offsets(variation, fiducial, chance, allowed)
        variations.append(_each_once(variation))
        copies += len(variation.realizations) - len(variations[-1].realizations)
    if len(kept) < len(runs.fiducial):
        runs = runs.with_fiducial(kept)
    source = runs.source
    if source.rows is not None and source.boxes is not None:
        kept = _originals(source.rows)
        copies += len(source.rows) - len(kept)
        source = replace(source, rows=source.rows[kept], boxes=numbered(source.boxes[kept]))
    return replace(runs, variations=tuple(variations), source=source), copies


def _chance(rows: Floats) -> float:
    """The chance that two realizations agree in every point, as small whole numbers can."""
    n, chances = len(rows), []
    for values in rows[:, thinned(rows.shape[1], _POINTS)].T:
        counts = np.unique(values, return_counts=True)[1]
        chances.append((counts * (counts - 1)).sum() / max(n * (n - 1), 1))
    # Sparse points are correlated through their zeros, so their chances don't multiply.
    return float(np.prod(chances) if min(chances) < 0.3 else min(chances))


def _originals(rows: Floats) -> Ints:
    """The first of each set of equal rows, or all rows if chance can explain that they agree."""
    marks = np.array(fingerprints(rows), dtype=np.uint64)
    _, first, counts = np.unique(marks, return_index=True, return_counts=True)
    equal = (counts * (counts - 1)).sum()
    if not equal or 100 * _chance(rows) * len(rows) ** 2 > equal:
        return np.arange(len(rows))
    return np.sort(first)


def _each_once(variation: Variation) -> Variation:
    """Without the runs that repeat an earlier one of their cosmology."""
    kept = (
        c if c.borrowed or len(c.values) == 1 else c.only(c.realizations[_originals(c.values)])
        for c in variation.cosmologies
    )
    return replace(variation, cosmologies=tuple(kept))


def _refuse_copied_offsets(
    variation: Variation, fiducial: set[int], chance: float, allowed: float
) -> None:
    """`allowed` is the share of an offset's rows that may be among the `fiducial` ones."""
    # Borrowed rows, and those that stand for a mean derivative, were not measured.
    own = [cosmology for cosmology in variation.cosmologies if cosmology.rows is not None]
    marks = [tuple(sorted(fingerprints(cosmology.values))) for cosmology in own]
    # A parameter that has no effect is legitimate. Its error is unbounded.
    if len(set(marks)) == 1:
        return
    first: dict[tuple[int, ...], CosmologyRuns] = {}
    for cosmology, mark in zip(own, marks, strict=True):
        source = first.setdefault(mark, cosmology)
        share, which = np.mean([row in fiducial for row in mark]), "the"
        # Matched rows of counts often agree, so only all of them can be known for copies.
        some = share > allowed and len(np.unique(cosmology.values[:, 0])) > 0.95 * len(mark) > 4
        if cosmology.offsets.any() and chance < 0.01 and (share == 1 or some):
            original, which = "the fiducial's", "the" if share == 1 else f"{share:.0%} of the"
        elif source is not cosmology:
            original = f"those of {variation.describe(source)}"
        else:
            continue
        raise InputError(
            f"{which} rows of {variation.describe(cosmology)} are copies of {original}: check "
            "which simulations they were measured in"
        )

"""Choosing points on half of the realizations, to see on the other half what choosing does."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.errors import InputError
from stablefisher.fisher.estimate.debiased import DebiasedFisher, Optimism
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.matrices import divide
from stablefisher.fisher.paper.estimate import paper_points, usual_size

_SPLITS = 4  # each gives two halves


@dataclass(frozen=True)
class Half:
    """The rows to choose on, as masks. The others are held out."""

    fiducial: Bools
    variations: Bools

    def of(self, inputs: Inputs) -> Inputs:
        """A parameter with one row, a mean, belongs to every half."""
        half = inputs.take(np.flatnonzero(self.fiducial), np.flatnonzero(self.variations))
        means = {name: d for name, d in inputs.derivatives.items() if len(d.polynomial) == 1}
        seeds = half.variation_seeds if len(half.variation_seeds) else inputs.variation_seeds
        return replace(half, derivatives=half.derivatives | means, variation_seeds=seeds)


# What a way of choosing points gave on each half.
HalfChoices = list[tuple[Half, Ints]]


def halves(inputs: Inputs) -> list[Half]:
    """Random halves of the groups of rows, each followed by its complement."""
    rng = np.random.default_rng(inputs.settings.seed)
    found = []
    for _ in range(_SPLITS):
        fiducial = _halve(inputs.fiducial_groups, np.array([len(inputs.fiducial)]), rng)
        variations = _halve(inputs.variation_groups, inputs.rows, rng)
        found += [Half(fiducial, variations), Half(~fiducial, ~variations)]
    return found


def rehearse_paper(inputs: Inputs) -> HalfChoices:
    """The paper's selection on each half, with the defaults where the user's settings fail."""
    same = inputs.settings.model_copy(update={"n_points": usual_size(inputs)})
    automatic = same.model_copy(update={"z_max": None, "lines": {}, "search": "stride"})
    rehearsal = []
    for half in halves(inputs):
        part = half.of(inputs)
        for settings in (same, automatic) if len(part.usable) else ():
            with suppress(InputError):
                points, _ = paper_points(replace(part, settings=settings))
                rehearsal.append((half, inputs.independent(points)))
                break
    return rehearsal


def advantage(correction: DebiasedFisher, half: Half) -> Floats:
    """(2,) half the gap in information between `half` and the rest, as the fields of `Optimism`.

    For points chosen without looking, a half and its complement give opposite values. For points
    chosen on the half, the mean is the optimism that choosing on all realizations would have.
    """
    directions = correction.marginal_directions
    signs = _signs(half.variations, correction.inputs.variation_groups)
    gap = signs @ correction.derivative.influence(directions)
    derivative = divide(gap, correction.derivative.moments(directions).scatter())
    signs = _signs(half.fiducial, correction.covariance.groups)
    covariance = signs @ correction.covariance.influence(directions)
    # The jackknife's variance is too large by N/(N − d).
    covariance *= np.sqrt(correction.covariance.freedom / len(half.fiducial))
    return np.array([derivative.mean(), covariance.mean()])


def optimism(inputs: Inputs, slopes: list[Floats], rehearsal: HalfChoices) -> Optimism:
    """The mean advantage of the points on the halves that chose them; never negative."""
    if not rehearsal:
        return Optimism()
    gaps = [advantage(DebiasedFisher(inputs, slopes, points), half) for half, points in rehearsal]
    return Optimism(*np.maximum(np.mean(gaps, axis=0), 0.0))


def _signs(mask: Bools, groups: Ints) -> Floats:
    """(groups,) about +1 for those in the mask and -1 for the others, with zero mean over rows."""
    return 2 * (np.bincount(groups, mask) / np.bincount(groups) - mask.mean())


def _halve(groups: Ints, lengths: Ints, rng: np.random.Generator) -> Bools:
    """Every other group in a random order that halves each parameter's own rows too."""
    first_rows = np.unique(groups, return_index=True)[1]
    strata = np.searchsorted(np.sort(lengths), first_rows, side="right")
    order = np.lexsort((rng.random(len(strata)), strata))
    return np.isin(groups, order[::2])

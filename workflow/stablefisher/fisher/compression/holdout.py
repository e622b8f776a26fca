"""Halves of the seeds: choosing on one half shows on the other what choosing does."""

from dataclasses import dataclass

import numpy as np

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.slopes.means import Means
from stablefisher.fisher.tuning import SPLITS


@dataclass(frozen=True)
class Half:
    """The realizations to choose on, as masks. The others are held out."""

    fiducial: Bools  # (N,) rows
    seeds: Bools  # (G,) groups of the slopes
    # About +1 for those in the half and -1 for the others, with zero weighted mean.
    fiducial_signs: Floats
    seed_signs: Floats


def halves(inputs: Inputs, slopes: Means) -> list[Half]:
    """Random halves of the seeds, each followed by its complement."""
    rng = np.random.default_rng(inputs.settings.seed)
    boxes = inputs.covariance.units
    # Each parameter's own seeds are halved too, where some have fewer than others.
    shares = slopes.shares.round(6)
    if any(variation.hypercube for variation in inputs.variations):  # no two shares are equal
        shares = np.sign(slopes.shares)
    strata = np.unique(shares, axis=0, return_inverse=True)[1].ravel()
    weights = slopes.shares.sum(axis=1) + np.finfo(float).tiny
    found = []
    for _ in range(SPLITS):
        rows = _halve(np.zeros(boxes.max() + 1, dtype=np.int64), rng)[boxes]
        seeds = _halve(strata, rng)
        signs = 2 * (rows - rows.mean()), 2 * (seeds - np.average(seeds, weights=weights))
        found += [Half(rows, seeds, *signs), Half(~rows, ~seeds, -signs[0], -signs[1])]
    return found


def _halve(strata: Ints, rng: np.random.Generator) -> Bools:
    """Every other item, in a random order within each stratum."""
    order = np.lexsort((rng.random(len(strata)), strata))
    return np.isin(np.arange(len(strata)), order[::2])

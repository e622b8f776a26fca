"""Choices of points that don't look at the derivatives."""

import numpy as np

from stablefisher.arrays import Ints
from stablefisher.estimator.matrices import independent
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.tuning import PAPER_POINTS


def usual_size(inputs: Inputs) -> int:
    """The paper's N_d: as many covariance elements as realizations, and up to 13 a statistic.

    It is the number for each region.
    """
    return max(map(_size_in_region, inputs.by_region))


def _size_in_region(inputs: Inputs) -> int:
    n = int(inputs.covariance.realizations)
    supported = round((np.sqrt(8 * n + 1) - 1) / 2)
    each = inputs.affordable(max(min(supported, PAPER_POINTS), len(inputs.parameters) + 1))
    joint = min(len(inputs.blocks) * each, n // 2)
    return inputs.affordable(inputs.settings.n_points or max(each, joint))


def share_out(inputs: Inputs, size: int) -> dict[str, int]:
    """`size` points shared equally among the statistics, as far as each has usable ones."""
    room = {name: int(np.isin(block, inputs.usable).sum()) for name, block in inputs.blocks.items()}
    shares: dict[str, int] = {}
    for name in sorted(room, key=room.__getitem__):
        left = size - sum(shares.values())
        shares[name] = min(room[name], left // (len(room) - len(shares)))
    return {name: shares[name] for name in room if shares[name]}


def even_points(inputs: Inputs, size: int) -> Ints:
    """The middles of equal stretches of each statistic's usable points, `size` in each region."""
    chosen = []
    for region in inputs.by_region:
        for name, share in share_out(region, size).items():
            pool = np.intersect1d(inputs.blocks[name], inputs.usable)
            chosen.append(pool[(2 * np.arange(share) + 1) * len(pool) // (2 * share)])
    return independent(inputs.covariance.sample, np.concatenate(chosen))


def random_points(inputs: Inputs, size: int) -> Ints:
    """The paper's unoptimised baseline. The same seed gives the same points."""
    shuffled = np.random.default_rng(inputs.settings.seed).permutation(inputs.usable)
    most = inputs.affordable(size)
    allowed = np.concatenate(
        [shuffled[np.isin(shuffled, o.usable)][:most] for o in inputs.by_region]
    )
    return independent(
        inputs.covariance.sample, np.sort(shuffled[np.isin(shuffled, allowed)][:size])
    )


def given_points(inputs: Inputs) -> Ints:
    """The usable ones of the settings' `points`."""
    points = [point for point in inputs.settings.points or () if point not in inputs.set_aside]
    return independent(inputs.covariance.sample, np.array(points))

"""Which slope to trust: a straight line has the least noise, but a curved response biases it."""

from itertools import pairwise

import numpy as np
from scipy.special import fdtrc, stdtr

from stablefisher.arrays import Floats, Ints
from stablefisher.fisher.covariance import whitener
from stablefisher.fisher.estimate.noise import DerivativeNoise
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.slopes.derivatives import Derivatives

# For each test. A false alarm costs only precision.
_FALSE_ALARM = 0.02


# By parameter, the kind of slope of each statistic in turn.
Kinds = dict[str, list[str]]


def choose_slopes(inputs: Inputs, *point_sets: Ints) -> Kinds:
    """By default, the fit of lowest order that no higher one contradicts in any of the sets.

    Each statistic is tested apart, so that one's curvature doesn't add noise to another's slope.
    """
    kinds: Kinds = {name: [] for name in inputs.derivatives}
    for block in inputs.blocks.values():
        views = [
            (own, whitener(inputs.point_covariance(own, inputs.settings.covariance)))
            for points in point_sets
            if len(own := points[np.isin(points, block)])
        ]
        for name, slopes in inputs.derivatives.items():
            kinds[name].append(_choose(inputs, slopes, views))
    return kinds


def slope_sets(inputs: Inputs, kinds: Kinds) -> list[list[Floats]]:
    """The slopes (rows, D) of these kinds; then, if a test let a lower order in, the highest."""
    highest = {
        name: [list(slopes.fits)[-1] if kind in slopes.fits else kind for kind in kinds[name]]
        for name, slopes in inputs.derivatives.items()
    }
    guarded = inputs.settings.derivative == "auto" and highest != kinds
    return [
        [_joined(inputs, slopes, choice[name]) for name, slopes in inputs.derivatives.items()]
        for choice in ([kinds, highest] if guarded else [kinds])
    ]


def in_words(kinds: list[str]) -> str:
    """One kind, or each statistic's if they differ."""
    return " + ".join(kinds) if len(set(kinds)) > 1 else kinds[0]


def _joined(inputs: Inputs, slopes: Derivatives, kinds: list[str]) -> Floats:
    if len(set(kinds)) == 1:
        return slopes.named[kinds[0]]
    blocks = zip(kinds, inputs.blocks.values(), strict=True)
    return np.hstack([slopes.named[kind][:, block] for kind, block in blocks])


def _choose(inputs: Inputs, slopes: Derivatives, views: list[tuple[Ints, Floats]]) -> str:
    wish = inputs.settings.derivative
    only_differences = slopes.n_offsets == 2 or len(slopes.differences) == slopes.n_offsets == 3
    if wish == "difference" or only_differences:
        return slopes.kind
    if wish != "auto":
        return wish
    for higher, lower in pairwise(reversed(slopes.fits)):
        high, low = slopes.fits[higher], slopes.fits[lower]
        if len(low) == 1 or any(
            _differ(high[:, points] @ white, low[:, points] @ white, inputs.variation_groups)
            for points, white in views
        ):
            return higher
    return "line"


def _differ(higher: Floats, lower: Floats, groups: Ints) -> bool:
    """Whether two whitened slopes (rows, d) differ: at all, or along the slope itself."""
    change = DerivativeNoise([higher - lower], groups)
    slope = lower.mean(axis=0)
    raw, term = change.raw.item(), change.term.item()
    if raw <= 1e-12 * (slope @ slope):
        return False
    scatter = np.linalg.norm(change.residuals[:, 0] @ slope)
    if term == 0 or scatter == 0:
        return True
    moments = change.moments(np.ones((1, 1)))
    freedom = moments.freedom.item()
    modes = 2 * term**2 * (1 + 1 / freedom) / moments.floor.item()  # Satterthwaite's count
    anywhere = fdtrc(modes, modes * freedom, raw / term)
    aligned = 2 * stdtr(freedom, -abs(change.mean[0] @ slope) / scatter)
    return bool(min(anywhere, aligned) < _FALSE_ALARM)

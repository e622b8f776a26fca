"""Which slope to trust: a straight line has the least noise, but a curved response biases it."""

from itertools import pairwise

import numpy as np
from scipy.special import fdtrc, stdtr

from stablefisher.arrays import Floats, Ints
from stablefisher.fisher.covariance import whitener
from stablefisher.fisher.derivatives import Derivatives
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.noise import DerivativeNoise

# For each test. A false alarm costs only precision.
_FALSE_ALARM = 0.02


def choose_slopes(inputs: Inputs, *point_sets: Ints) -> dict[str, str]:
    """Each parameter's kind of slope.

    By default this is the fit of lowest order that no higher one contradicts in any of the sets.
    """
    kind = inputs.settings.covariance
    views = [(points, whitener(inputs.point_covariance(points, kind))) for points in point_sets]
    return {name: _choose(inputs, slopes, views) for name, slopes in inputs.derivatives.items()}


def slope_sets(inputs: Inputs, kinds: dict[str, str]) -> list[list[Floats]]:
    """The slopes (rows, D) of these kinds; then, if a test let a lower order in, the highest."""
    highest = {
        name: list(slopes.fits)[-1] if kinds[name] in slopes.fits else kinds[name]
        for name, slopes in inputs.derivatives.items()
    }
    guarded = inputs.settings.derivative == "auto" and highest != kinds
    return [
        [slopes.named[choice[name]] for name, slopes in inputs.derivatives.items()]
        for choice in ([kinds, highest] if guarded else [kinds])
    ]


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

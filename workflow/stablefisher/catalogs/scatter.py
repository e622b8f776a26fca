"""Log-normal scatter in the ranking of haloes, as abundance matching has."""

import math

from scipy.special import ndtr, ndtri

from stablefisher.arrays import Floats
from stablefisher.catalogs.tags import Draw, Tags, uniform


def scattered(values: Floats, tags: Tags, scatter: float) -> Floats:
    """Each halo's value, moved by a Gaussian of `scatter` dex."""
    return values * 10 ** (scatter * ndtri(uniform(tags, Draw.SCATTER)))


def absent_share(margin: float, haloes_per_tracer: float) -> float:
    """Roughly the share of a scattered sample that would come from below the catalogue's end.

    The haloes' abundance is continued downwards as a power law, with its mean slope between that
    end and the sample's threshold. Real ones flatten, so this errs on the high side.

    Args:
        margin: The threshold's height above the catalogue's lowest value, over the scatter.
        haloes_per_tracer: The size of the catalogue over that of the sample.
    """
    # With N(> x) ∝ exp(−slope·x), that ratio is exp(slope·margin − slope²/2).
    discriminant = margin**2 - 2 * math.log(haloes_per_tracer)
    if margin <= 0 or discriminant < 0:
        return 1.0
    slope = margin - math.sqrt(discriminant)
    return float(ndtr(slope - margin) - haloes_per_tracer * ndtr(-margin))

"""Points whose response has a kink, such as the bin that holds the edge of a sample.

A finite difference across a kink is no derivative. It differs from its neighbours' in every seed
alike, and so breaks degeneracies that are real.
"""

import numpy as np
from scipy.special import stdtrit

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.fisher.matrices import divide
from stablefisher.fisher.neighbours import nearest
from stablefisher.fisher.slopes.monomials import monomials
from stablefisher.fisher.slopes.response import Response
from stablefisher.fisher.tuning import FALSE_KINK, KINK_NEIGHBOURS, KINK_OUTLIER, KINK_SHARE

_MOST_COSMOLOGIES = 64  # Among more, a kink is left to the checks of bends and jitter.


def kinked(response: Response, mean: Floats, scatter: Floats, scattered: Floats | None) -> Bools:
    """Which of the response's points bend unlike their neighbours.

    `mean` and `scatter` are each point's at the fiducial. One with no scatter is passed over.
    `scattered` has the points' coordinates, if they have several.
    """
    design, found = response.design, np.zeros(len(scatter), dtype=bool)
    varies, count = np.flatnonzero(scatter), len(design.x)
    if (
        design.model is None
        or len(design.terms) == 1
        or len(varies) < 3
        or count > _MOST_COSMOLOGIES
    ):
        return found
    around = _around(varies, scattered)
    line, centre = design.coefficients(1)[1], abs(design.x).sum(axis=1).argmin()
    departures = design.normal.known_part(np.eye(count)) - line @ design.x.T
    departures -= departures[:, [centre]]

    def shares(levels: Floats) -> Floats:
        """(J, points) each departure from the straight line, over the response."""
        # Along a degeneracy the parameters' effects cancel, but their curvatures need not.
        straight = abs(design.x - design.x[centre]) @ abs(line.T @ levels) / scatter[varies]
        straight = np.maximum(straight, [np.median(row[around], axis=1) for row in straight])
        return divide(abs(departures.T @ levels) / scatter[varies], straight, np.inf)

    # An exponential may bend as much, but its logarithm is straight.
    levels = response.levels[:, varies] - response.levels[centre, varies]
    ratios = 1 + levels / np.where(mean[varies] == 0, np.nan, mean[varies])
    positive = (ratios > 0).all(axis=0)
    logarithms = np.where(positive, mean[varies] * np.log(np.where(positive, ratios, 1)), levels)
    large = np.minimum(shares(levels), shares(logarithms)) > KINK_SHARE
    large &= ~_only_bent(response)[varies]
    for j in np.flatnonzero(large.any(axis=1) & departures.any(axis=0)):
        bend = response.sums(departures[:, [j]])
        size = abs(bend.mean[0, varies])
        noise = np.sqrt((bend.residuals[:, 0, varies] ** 2).sum(axis=0))
        certain = size > -stdtrit(bend.freedom[0], FALSE_KINK / 2 / len(varies) / count) * noise
        size /= scatter[varies]
        usual = np.median(size[around], axis=1)
        found[varies] |= large[j] & certain & (size > KINK_OUTLIER * usual + 1e-9)
    return found


def _only_bent(response: Response) -> Bools:
    """The points that straighten as the steps shrink, which a kink never does.

    A bend leaves the line as the square of the step, and a kink in proportion to it. Where runs
    at several lengths of step can tell the two apart, the better fit decides.
    """
    design = response.design
    bend = monomials(design.x, 2)
    kink = divide(bend, np.linalg.norm(design.x, axis=1, keepdims=True))
    totals = design.normal.times(response.levels)
    models = [design.model_of(np.hstack([design.x, terms])) for terms in (bend, kink)]
    by_bend, by_kink = (((model.T @ totals) ** 2).sum(axis=0) for model in models)
    return by_bend > (1 + 1e-6) * by_kink


def _around(points: Ints, scattered: Floats | None) -> Ints:
    """(points, neighbours) the places among `points` of those nearest to each, itself included."""
    if scattered is not None:
        return nearest(scattered[points], KINK_NEIGHBOURS)
    width = min(KINK_NEIGHBOURS, len(points))
    first = np.clip(np.arange(len(points)) - width // 2, 0, len(points) - width)
    return first[:, None] + np.arange(width)

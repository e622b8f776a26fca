"""Latin hypercubes, Sobol sets and grids: many cosmologies, each with a few seeds.

Their folders are usually numbered from 0, as the fiducial boxes' are. An equal number may then
mean the same initial conditions or nothing at all, and only the data can tell.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from stablefisher.arrays import Bools, Floats, Ints, ranks, thinned
from stablefisher.fisher.matrices import divide, indicator
from stablefisher.fisher.slopes.monomials import count_monomials, monomials
from stablefisher.fisher.tuning import FEW_SEEDS, MANY_COSMOLOGIES, WORTH_MATCHING
from stablefisher.suite.model import Suite

_POINTS = 50
# The response is taken out with a polynomial of up to so many terms, and so many runs for each.
_MOST_TERMS, _RUNS_FOR_A_TERM, _HIGHEST_ORDER = 130, 4, 4


def with_true_seeds(suite: Suite, names: tuple[str, ...]) -> tuple[Suite, float | None]:
    """The suite, with seeds of their own for a hypercube's runs if they only seem to share some.

    `names` are parameters that runs move together. The number is the correlation of the runs that
    seemed to share a seed, or None if the suite is as it was.
    """
    if len(suite.cosmologies) < MANY_COSMOLOGIES:
        return suite, None
    offsets = suite.offsets[:, [list(suite.parameters).index(name) for name in names]]
    cosmology = ranks(*offsets.T)
    boxes = np.unique(ranks(cosmology, suite.seeds), return_index=True)[1]
    seeds = np.bincount(cosmology[boxes])
    rows = offsets.any(axis=1) & (seeds[cosmology] < FEW_SEEDS)
    if len(np.unique(cosmology[rows])) < MANY_COSMOLOGIES:
        return suite, None
    link = _correlation(suite, rows, offsets[rows], suite.twins(names))
    if link is None or link > WORTH_MATCHING:
        return suite, None
    suffixes = np.strings.add(" of cosmology ", cosmology.astype(str))
    return replace(suite, seeds=np.strings.add(suite.seeds, np.where(rows, suffixes, ""))), link


def _correlation(suite: Suite, rows: Bools, offsets: Floats, twins: Ints) -> float | None:
    """That of two runs with one seed and place, once the response is taken out of them.

    It is the mean over the points. None means that there are no such pairs to compare.
    """
    own = suite.realizations[rows]
    labels = np.concatenate([own, suite.realizations[twins]])
    sizes = np.bincount(labels)
    # What a single realization's runs have in common can't be told from the response.
    if np.count_nonzero(sizes > 1) == 0 or len(np.unique(own)) == 1:
        return None
    varies = np.flatnonzero(np.ptp(suite.fiducial, axis=0) > 0)
    if not len(varies):
        return None
    points = varies[thinned(len(varies), _POINTS)]
    fiducial = suite.fiducial[:, points]
    varied = _residuals(offsets, suite.values[np.ix_(rows, points)])
    at_fiducial = suite.values[np.ix_(twins, points)] - fiducial.mean(axis=0)
    scaled = np.concatenate(
        [divide(varied, varied.std(axis=0)), at_fiducial / fiducial.std(axis=0)]
    )
    sums = indicator(labels, len(sizes)) @ scaled
    products = (sums**2).sum(axis=0) - (scaled**2).sum(axis=0)
    return float(products.mean() / (sizes * (sizes - 1)).sum())


def _residuals(offsets: Floats, values: Floats) -> Floats:
    x = divide(offsets, abs(offsets).max(axis=0))
    most = min(_MOST_TERMS, len(np.unique(x, axis=0)) // _RUNS_FOR_A_TERM)
    basis = np.column_stack([np.ones(len(x)), x])
    for order in range(2, _HIGHEST_ORDER + 1):
        if basis.shape[1] + count_monomials(x.shape[1], order) > most:
            break
        basis = np.hstack([basis, monomials(x, order)])
    return values - basis @ np.linalg.lstsq(basis, values)[0]


def are_paired(offsets: Floats) -> bool:
    """Whether most cosmologies (J, q) are steps, each with another on the far side of the fiducial.

    In a hypercube, the place opposite a run is no nearer to another than the run itself is.
    """
    x = divide(offsets, abs(offsets).max(axis=0))
    tree = KDTree(x)
    opposite, neighbour = tree.query(-x)[0], tree.query(x, [2])[0][:, 0]
    return bool(np.mean(opposite < neighbour / 3) > 2 / 3)

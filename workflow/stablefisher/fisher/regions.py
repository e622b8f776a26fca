"""Separate volumes, such as redshift bins, laid end to end as one vector for the estimator.

They are often snapshots of the same boxes. Their covariances then err in the same way, and adding
them up gains less precision than it would for different boxes. The symbols are those of "Separate
volumes" in docs/estimator.md.
"""

from collections.abc import Sequence

import numpy as np

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.estimator.bias import ErrorDirections
from stablefisher.estimator.covariance import CovarianceNoise
from stablefisher.estimator.matrices import (
    along,
    correlation,
    divide,
    indicator,
    inverse_root,
    measured_directions,
)

# So short a part of another parameter's unit slope absorbs nothing of a bias in one region.
_NEGLIGIBLE = 0.1


class SummedNoise:
    """What `CovarianceNoise` gives, for V regions.

    Args:
        each: That of every region.
        units: (N,) the box of each row, or the row itself where boxes are too few.
        sizes: (V,) the regions' volumes, over their mean.

    `hartlap` is the mean of the regions' Hartlap factors. A region's whitened numbers are to be
    multiplied by its entry in `scales`: √(vᵢbᵢ), with bᵢ in units of that mean.
    """

    def __init__(self, each: Sequence[CovarianceNoise], units: Ints, sizes: Floats) -> None:
        self._each, self._units = each, units
        self.hartlaps = np.array([noise.hartlap for noise in each])
        self.hartlap = float(self.hartlaps.mean())
        self.freedom = float(np.mean([noise.freedom for noise in each]))
        self.scales = np.sqrt(self.hartlaps / self.hartlap * sizes)
        self._raws = self.scales[:, None, None] ** 2 * [noise.raw for noise in each]
        self._scores = self.scales[:, None, None] * [noise.scores for noise in each]

        # A survey's regions are independent, so each takes its scores from other boxes' rows.
        shift = len(units) // len(each)
        self.scores = np.sum([np.roll(x, k * shift, 0) for k, x in enumerate(self._scores)], axis=0)

        directions = measured_directions(self._raws.sum(axis=0))
        reaches = np.array([[noise.reach] for noise in each]) * self._shares(directions)
        self.reach = float(_added(reaches, self._links(directions)).mean())

    def held_out_variance(self, directions: Floats) -> Floats:
        each = [noise.held_out_variance(directions) for noise in self._each]
        return (self._shares(directions) * each).sum(axis=0)

    def influence(self, directions: Floats) -> Floats:
        """(N, m) the change in ln q on counting a row twice."""
        each = np.array([noise.influence(directions) for noise in self._each])
        return (self._shares(directions)[:, None] * each).sum(axis=0)

    def factors(self, directions: Floats, marginalised: Ints | Floats) -> Floats:
        """(3, m) k₋, k₀ and k₊ of the sum: the percentiles of true over estimated information.

        `marginalised` (m,) counts the other parameters over which each direction is a minimum.
        """
        marginalised = marginalised * self._coherence(directions)
        each = np.array([noise.factors(directions, marginalised) for noise in self._each])
        low, middle, high = each.swapaxes(0, 1) * self.hartlap / self.hartlaps[:, None]
        parts = self._shares(directions) * middle
        centre, links = parts.sum(axis=0), self._links(directions)
        down = _added(parts / centre * np.log(middle / low), links)
        up = _added(parts / centre * np.log(high / middle), links)
        return centre * np.exp([-down, np.zeros_like(centre), up])

    def _shares(self, directions: Floats) -> Floats:
        """(V, m) aᵢ, each region's share of the information along each direction."""
        each = np.maximum(along(self._raws, directions), 0)
        return divide(each, each.sum(axis=0), 1 / len(each))

    def _links(self, directions: Floats) -> Floats:
        """(m, V, V) ρᵢⱼ, how the errors of the regions' information correlate.

        For Gaussian rows it is the square of the correlation of their scores. Heavy tails that
        the regions share can make it more, which the squared scores of each box show.
        """
        links, units = [], indicator(self._units, self._units.max() + 1)
        for scores in np.moveaxis(self._scores @ directions.T, 2, 0):
            squares = units @ (scores**2 - (scores**2).mean(axis=1, keepdims=True)).T
            gaussian = correlation(scores @ scores.T) ** 2
            seen = correlation(squares.T @ squares)
            links.append(np.max([gaussian, seen, np.eye(len(scores))], axis=0))
        return np.array(links)

    def _coherence(self, directions: Floats) -> Floats:
        """(m,) the share of a marginalised parameter that counts as a degree of freedom.

        It is 1 for copies of one region, and 1/V for V equal regions of different boxes.
        """
        root = inverse_root(self._raws.sum(axis=0))
        white = (self._scores @ root.T).reshape(len(self._each), -1)
        products = white @ white.T
        everywhere = divide(products, np.trace(products))
        scores = self._scores @ directions.T
        own = np.einsum("gnm,hnm,gh->m", scores, scores, everywhere)
        return np.clip(divide(own, (scores**2).sum(axis=(0, 1)), 1.0), 0, 1)


def _added(reaches: Floats, links: Floats) -> Floats:
    """(m,) √(Σ δᵢρᵢⱼδⱼ), for reaches δ (V, m) and correlations ρ (m, V, V)."""
    return np.sqrt(np.einsum("gm,mgh,hm->m", reaches, links, reaches))


def within(directions: ErrorDirections, numbers: Bools) -> ErrorDirections:
    """The directions as one region sees them, which has those (d,) of the vector's numbers."""
    slopes, absorbed = directions.slopes * numbers, directions.absorbed * numbers
    # Other regions may break this one's degeneracy, so no bias along its own slope is absorbed.
    units = divide(slopes, np.linalg.norm(slopes, axis=1, keepdims=True))[:, None]
    absorbed = absorbed - (absorbed @ units.mT) * units
    if absorbed.size:
        # What other parameters absorb of a bias that all regions share is as in the whole vector.
        whole = np.linalg.norm(directions.absorbed, axis=2, keepdims=True)
        left, sizes, right = np.linalg.svd(divide(absorbed, whole), full_matrices=False)
        absorbed = whole * ((left * (sizes > _NEGLIGIBLE)[:, None]) @ right)
    return ErrorDirections(directions.components, slopes, directions.residuals * numbers, absorbed)


def added_up(shifts: Floats, regions: Ints, shares: Floats) -> Floats:
    """The fits' shifts (fits, m, 2), scaled so that their squares add up to that of the total.

    Each fit is to one of the `regions` (fits,), whose slope has the `shares` (fits, m) of the
    length of the whole slope. A response that bends at one redshift bends in much the same way at
    the next, so the regions' allowances add up in full.
    """
    shifts, (_, which) = shifts * shares[:, :, None], np.unique(regions, return_inverse=True)
    each = np.zeros((which.max() + 1, *shifts.shape[1:]))
    np.add.at(each, which, shifts**2)
    return shifts * np.sqrt(divide(np.sqrt(each).sum(axis=0), np.sqrt(each)))[which]

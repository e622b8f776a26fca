"""The covariance's noise in the sum of the Fisher matrices of one or more regions.

The regions are often snapshots of the same boxes. Their covariances then err in the same way,
and adding them up gains less precision than it would for different boxes. The symbols are those of
"Separate volumes" in docs/estimator.md.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from stablefisher.arrays import Floats, Ints
from stablefisher.fisher.covariance.noise import Whiten, WhitenedVector, marginal_directions
from stablefisher.fisher.covariance.sample import Covariance
from stablefisher.fisher.matrices import along, correlation, divide, indicator, inverse_root


class SummedNoise:
    """What `CovarianceNoise` gives, for V regions.

    Args:
        covariance: Of all the regions.
        vectors: What the forecast takes from each, by the region's index.
        sizes: Each region's volume, in any one unit, by the same index.

    `hartlap` is the mean of the regions' Hartlap factors. A region's whitened numbers are to be
    multiplied by its entry in `scales`: √(vᵢbᵢ), with bᵢ in units of that mean.
    """

    def __init__(
        self, covariance: Covariance, vectors: Mapping[int, WhitenedVector], sizes: Floats
    ) -> None:
        self._each = [covariance.noise(vector) for vector in vectors.values()]
        self._covariance, self._units = covariance, covariance.units
        self._vectors = [(v.weights, v.slopes @ v.slopes.T) for v in vectors.values()]
        hartlaps = np.array([noise.hartlap for noise in self._each])
        self.hartlaps = dict(zip(vectors, hartlaps.tolist(), strict=True))
        self.hartlap = float(hartlaps.mean())
        self.freedom = float(np.mean([noise.freedom for noise in self._each]))
        self._relative = hartlaps / self.hartlap
        self.scales = np.sqrt(self._relative * sizes[list(vectors)])

        slopes = [scale * v.slopes for scale, v in zip(self.scales, vectors.values(), strict=True)]
        self._raws = np.array([own @ own.T for own in slopes])
        self._marginal = marginal_directions(np.hstack(slopes))

    @property
    def _scores(self) -> Floats:
        """(V, N, p)"""
        return self.scales[:, None, None] * np.array([noise.scores for noise in self._each])

    @property
    def scores(self) -> Floats:
        """(N, p) x·s of a survey. Its regions are independent, so each takes other boxes' rows."""
        shift = len(self._units) // len(self._each)
        rolled = [np.roll(scores, k * shift, axis=0) for k, scores in enumerate(self._scores)]
        return np.sum(rolled, axis=0)

    def held_out_variance(self, directions: Floats) -> Floats:
        """(m,) of the rows' scores if each is left out of the covariance, over what is expected."""
        each = [
            divide(
                *((x @ directions.T).var(axis=0) for x in (one.hartlap * one.held_out, one.scores))
            )
            for one in self._each
        ]
        return (self._shares(directions) * each).sum(axis=0)

    @cached_property
    def reach(self) -> float:
        """How far the 90% interval on ln q reaches, for Gaussian rows."""
        reaches = np.array([[noise.reach] for noise in self._each]) * self._shares(self._marginal)
        return float(_added(reaches, self._links(self._marginal)).mean())

    def influence(self, directions: Floats) -> Floats:
        """(N, m) the change in ln q on counting a row twice."""
        each = np.array([noise.influence(directions) for noise in self._each])
        return (self._shares(directions)[:, None] * each).sum(axis=0)

    def measure_tails(self, whitenings: Sequence[Whiten]) -> None:
        """Find each row's leverage in each region."""
        for noise, whiten in zip(self._each, whitenings, strict=True):
            noise.measure_tails(whiten)

    def factors(self, directions: Floats, marginalised: Ints | Floats) -> Floats:
        """(3, m) k₋, k₀ and k₊ of the sum: the percentiles of true over estimated information.

        `marginalised` (m,) counts the other parameters over which each direction is a minimum.
        """
        marginalised = marginalised * self._coherence(directions)
        each = np.array([noise.factors(directions, marginalised) for noise in self._each])
        # The points' tails need not cancel from an estimate, as the bulk of their scatter does.
        for factors, (weights, raw) in zip(each, self._vectors, strict=True):
            unseen = self._covariance.unseen_variance @ (weights @ directions.T) ** 2
            factors[0] /= 1 + factors[0] * divide(unseen, along(raw, directions))
        low, middle, high = each.swapaxes(0, 1) / self._relative[:, None]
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
        if len(self._each) == 1:
            return np.ones((len(directions), 1, 1))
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

"""The covariance noise of separate volumes, each of which has its own sample covariance.

The volumes are often snapshots of the same boxes. Their covariances then err in the same way,
and adding them up gains less precision than it would for different boxes.
"""

import numpy as np

from stablefisher.arrays import Floats, Ints
from stablefisher.fisher.covariance import correlation
from stablefisher.fisher.estimate.covariance_noise import CovarianceNoise
from stablefisher.fisher.estimate.whitening import Whitening
from stablefisher.fisher.matrices import along, divide, inverse_root
from stablefisher.fisher.slopes.design import indicator


class SeparateNoise:
    """What `CovarianceNoise` gives, for the sum of V volumes' Fisher matrices.

    `hartlap` is the mean of the volumes' Hartlap factors. The raw matrix is that of the slopes
    (p, d) times `weights` (d,), which hold each volume's own factor over that mean, and its size.
    """

    def __init__(self, whitening: Whitening, slopes: Floats) -> None:
        inputs = whitening.inputs
        self._owners = owners = np.unique(whitening.volumes)
        own = [slopes[:, whitening.volumes == k] for k in owners]
        self.each = [
            CovarianceNoise(whitening.of_volume(k), one) for k, one in zip(owners, own, strict=True)
        ]
        hartlaps = np.array([noise.hartlap for noise in self.each])
        self.hartlaps = dict(zip(owners.tolist(), hartlaps.tolist(), strict=True))
        self.hartlap = float(hartlaps.mean())
        self._relative, self._units = hartlaps / self.hartlap, inputs.runs.fiducial_units
        scales = np.sqrt(self._relative * inputs.volume_shares[owners])
        self.weights: Floats = scales[np.searchsorted(owners, whitening.volumes)]
        pairs = list(zip(scales, self.each, own, strict=True))
        self._raws = np.array([scale**2 * one @ one.T for scale, _, one in pairs])
        self._scores = np.array([scale * noise.scores for scale, noise, _ in pairs])
        # A survey's volumes are independent, so each takes its rows from other boxes.
        shift = len(inputs.fiducial) // len(owners)
        rolled = [np.roll(scores, k * shift, axis=0) for k, scores in enumerate(self._scores)]
        self.scores: Floats = np.sum(rolled, axis=0)
        root = inverse_root(self._raws.sum(axis=0))
        self._marginal = root.T @ root if len(root) else np.eye(len(slopes))
        self.freedom = float(np.mean([noise.freedom for noise in self.each]))

    @property
    def reach(self) -> float:
        """Of the 90% interval in the logarithm of the information, for Gaussian rows."""
        reaches = np.array([[noise.reach] for noise in self.each]) * self._shares(self._marginal)
        return float(_added(reaches, self._links(self._marginal)).mean())

    def influence(self, directions: Floats) -> Floats:
        """(N, m) relative change of the information on counting a row twice."""
        each = np.array([noise.influence(directions) for noise in self.each])
        return (self._shares(directions)[:, None] * each).sum(axis=0)

    def measure_tails(self, whitening: Whitening) -> None:
        """Find each row's leverage in each volume."""
        for k, noise in zip(self._owners, self.each, strict=True):
            noise.measure_tails(whitening.of_volume(k))

    def factors(self, directions: Floats, marginalised: Ints | Floats) -> Floats:
        """(3, m) the 5th, 50th and 95th percentiles of true over estimated information.

        `marginalised` (m,) counts the other parameters over which each direction is a minimum.
        """
        marginalised = marginalised * self._coherence(directions)
        each = np.array([noise.factors(directions, marginalised) for noise in self.each])
        low, middle, high = each.swapaxes(0, 1) / self._relative[:, None]
        parts = self._shares(directions) * middle
        centre, links = parts.sum(axis=0), self._links(directions)
        below, above = (
            _added(parts / centre * np.log(ratio), links) for ratio in (middle / low, high / middle)
        )
        return centre * np.exp([-below, np.zeros_like(centre), above])

    def _shares(self, directions: Floats) -> Floats:
        """(V, m) each volume's share of the information along each direction."""
        each = np.maximum(along(self._raws, directions), 0)
        return divide(each, each.sum(axis=0), 1 / len(each))

    def _links(self, directions: Floats) -> Floats:
        """(m, V, V) how the errors of the volumes' information correlate.

        For Gaussian rows it is the square of the correlation of their scores. Heavy tails that
        the volumes share can make it more, which the squared scores of each box show.
        """
        links, boxes = [], indicator(self._units, self._units.max() + 1)
        for scores in np.moveaxis(self._scores @ directions.T, 2, 0):
            squares = boxes @ (scores**2 - (scores**2).mean(axis=1, keepdims=True)).T
            gaussian, seen = correlation(scores @ scores.T) ** 2, correlation(squares.T @ squares)
            links.append(np.max([gaussian, seen, np.eye(len(scores))], axis=0))
        return np.array(links)

    def _coherence(self, directions: Floats) -> Floats:
        """(m,) the share of a marginalised parameter that counts as a degree of freedom.

        It is 1 for copies of one volume, and 1/V for V equal volumes of different boxes.
        """
        root, n = inverse_root(self._raws.sum(axis=0)), self._scores.shape[1]
        white = (self._scores @ root.T).reshape(len(self._scores), -1)
        everywhere = white @ white.T / (n - 1) / max(len(root), 1)
        scores = self._scores @ directions.T
        own = np.einsum("gnm,hnm,gh->m", scores, scores, everywhere)
        return np.clip(divide(own, (scores**2).sum(axis=(0, 1)), 1.0), 0, 1)


def _added(reaches: Floats, links: Floats) -> Floats:
    """(m,) the reach of a sum of errors with these reaches (V, m) and correlations (m, V, V)."""
    return np.sqrt(np.einsum("gm,mgh,hm->m", reaches, links, reaches))

"""Picked points: a greedy search for those that most shrink the errors."""

from typing import NamedTuple

import numpy as np

from stablefisher.arrays import Floats, Ints
from stablefisher.fisher.compression.holdout import Half
from stablefisher.fisher.compression.spread import even_points, usual_size
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.matrices import DEPENDENT, correlation, divide, first_lowest, inverse_root
from stablefisher.fisher.slopes.means import Means
from stablefisher.fisher.tuning import FULLEST

MAX_SIZE = 400


class Picking(NamedTuple):
    """How many points to pick."""

    size: int
    even: int  # this many are spread evenly, and the search adds the rest


def pickings(inputs: Inputs) -> list[Picking]:
    """Sizes that double from the paper's while a third of the covariance's freedom remains."""
    usable = len(inputs.usable)
    sizes = [min(usual_size(inputs), usable)]
    largest = inputs.affordable(
        min(usable, int(FULLEST * inputs.covariance.realizations), MAX_SIZE)
    )
    while inputs.settings.n_points is None and sizes[-1] < largest:
        sizes.append(min(2 * sizes[-1], largest))
    return [
        Picking(size, even)
        for size in reversed(sizes)
        for even in ((size,) if size == usable else (size, size // 2, 0))
    ]


class Search:
    """A greedy search on one half of the realizations, or on all."""

    def __init__(self, inputs: Inputs, slopes: Means, half: Half | None = None) -> None:
        self.inputs, self.pool = inputs, inputs.usable
        if len(self.pool) > 1.5 * MAX_SIZE:
            # Of a long vector: an even spread, and the points that say most by themselves.
            mean = slopes.mean if half is None else slopes.mean_from(half.seeds)
            alone = abs(mean[:, self.pool]) / inputs.covariance.scatter[self.pool]
            alone = divide(alone, alone.max(axis=1, keepdims=True)).max(axis=0)
            best = self.pool[np.argsort(-alone, kind="stable")[: MAX_SIZE // 2]]
            self.pool = np.union1d(best, even_points(inputs, MAX_SIZE))
        slopes = slopes.transformed(lambda values: values[:, self.pool])
        covariance = inputs.covariance
        if half is None:
            matrix, self.realizations = covariance.of_points(self.pool), covariance.realizations
        else:
            slopes = slopes.from_seeds(half.seeds)
            matrix = covariance.from_rows(np.flatnonzero(half.fiducial), self.pool)
            self.realizations = covariance.realizations * half.fiducial.mean()
        # A point that happens to be constant in this half gets no slope, and so is not chosen.
        slopes = slopes.transformed(lambda values: divide(values, np.sqrt(np.diag(matrix))))
        self.mean = slopes.mean
        self.noises = [rows.T @ rows for rows in slopes.residuals.swapaxes(0, 1)]
        self.correlation = correlation(matrix)
        np.fill_diagonal(self.correlation, 1.0)
        self.chain = _chain(np.diag(self.correlation, 1))

    def pick(self, picking: Picking) -> Ints:
        """The points, rising."""
        if picking.even == picking.size:
            return even_points(self.inputs, picking.size)
        return self._greedy(picking, *self._metric(picking.size))

    def _spread(self, size: int) -> Ints:
        """The places in the pool of an even spread, or of the pool's points next to it."""
        places = np.searchsorted(self.pool, even_points(self.inputs, size) if size else [])
        return np.unique(np.minimum(places, len(self.pool) - 1))

    def _metric(self, size: int) -> tuple[Floats, Floats]:
        """The covariance to search with, and a weak Fisher matrix (p,) to start from.

        It is shrunk towards a chain of neighbours, which few realizations can measure. Derivative
        noise is added, so that a point counts half when its noise equals the mean information.
        """
        weight = size / (size + self.realizations)
        metric = (1 - weight) * self.correlation + weight * self.chain
        even = self._spread(size)
        white = self.mean[:, even] @ inverse_root(metric[np.ix_(even, even)]).T
        fisher = white @ white.T
        variances = (inverse_root(fisher) ** 2).sum(axis=0)
        for variance, noise in zip(variances, self.noises, strict=True):
            metric += size * variance / len(variances) * noise
        return metric, divide(np.full(1, 0.01), variances, 1.0)

    def _greedy(self, picking: Picking, metric: Floats, start: Floats) -> Ints:
        """After the even spread, add the point that most shrinks the product of the errors."""
        chosen = self._spread(picking.even).tolist()
        posterior = np.diag(1 / start)
        # Each point's slopes and variance, given the points chosen so far.
        slopes, variance = self.mean.copy(), np.diag(metric).copy()
        columns = np.zeros((picking.size, len(variance)))
        for step in range(picking.size):
            pulls = posterior @ slopes
            totals = variance + (slopes * pulls).sum(axis=0)
            open_ = variance > DEPENDENT * np.diag(metric)
            if step == len(chosen):
                if not open_.any():
                    break
                shrink = divide(pulls**2 / np.diag(posterior)[:, None], totals)
                losses = np.log(np.maximum(1 - shrink, DEPENDENT)).sum(axis=0)
                chosen.append(first_lowest(np.where(open_, losses, np.inf)))
            i = chosen[step]
            if open_[i]:
                posterior -= np.outer(pulls[:, i], pulls[:, i] / totals[i])
                scatter = np.sqrt(variance[i])
                columns[step] = (metric[i] - columns[:step, i] @ columns[:step]) / scatter
                slopes -= np.outer(slopes[:, i] / scatter, columns[step])
                variance -= columns[step] ** 2
        return np.sort(self.pool[chosen])


def _chain(neighbours: Floats) -> Floats:
    """The correlation matrix of a Markov chain with these correlations between neighbours."""
    chain = np.eye(len(neighbours) + 1)
    for i, link in enumerate(neighbours):
        chain[i + 1, : i + 1] = chain[: i + 1, i + 1] = link * chain[i, : i + 1]
    return chain

"""`selection: information`: the points with the smallest error on held-out realizations.

More points never hold less information, but each brings noise, and points fitted to noise look
better than they are. So a few ways to choose (how many, and how many of them by a greedy search)
are each tried on halves of the realizations and judged on the rest. The best then gets them all.
"""

from typing import NamedTuple

import numpy as np

from stablefisher.arrays import Floats, Ints
from stablefisher.fisher.compression.holdout import Half, HalfChoices, advantage, halves
from stablefisher.fisher.compression.spread import even_points
from stablefisher.fisher.covariance import DEPENDENT, correlation
from stablefisher.fisher.estimate.debiased import DebiasedFisher, Optimism
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.matrices import divide, inverse_root
from stablefisher.fisher.paper.estimate import usual_size
from stablefisher.fisher.slopes.order import choose_slopes, slope_sets

MAX_SIZE = 400


class _Way(NamedTuple):
    size: int
    even: int  # this many are spread evenly, and the search adds the rest


def information_points(inputs: Inputs) -> tuple[Ints, HalfChoices]:
    """The chosen points, and what the same procedure chooses on each half."""
    kinds = choose_slopes(inputs, even_points(inputs, usual_size(inputs)))
    slopes = slope_sets(inputs, kinds)[0]
    ways, splits = _ways(inputs), halves(inputs)
    sets = [_Search(inputs, slopes, half).run(ways) for half in splits]
    # Even spreads are the same on every half.
    distinct = {points.tobytes(): points for row in sets for points in row}
    known = {key: DebiasedFisher(inputs, slopes, points) for key, points in distinct.items()}
    corrections = [[known[points.tobytes()] for points in row] for row in sets]
    gaps = np.array(
        [[advantage(c, half) for c in row] for half, row in zip(splits, corrections, strict=True)]
    )
    typical = gaps.mean(axis=0)

    held_out = np.mean([list(map(_score, ways, row, typical)) for row in corrections], axis=0)
    points = _Search(inputs, slopes).run([ways[_best(held_out)]])[0]
    # Picking the best way is a choice too. Each half makes it as things look from there.
    rehearsal = []
    for half, row, candidates, gap in zip(splits, corrections, sets, gaps, strict=True):
        scores = list(map(_score, ways, row, 2 * typical - gap))
        rehearsal.append((half, candidates[_best(scores)]))
    return points, rehearsal


def _ways(inputs: Inputs) -> list[_Way]:
    """Sizes that double from the paper's while a third of the covariance's freedom remains."""
    usable = len(inputs.usable)
    sizes = [min(usual_size(inputs), usable)]
    largest = inputs.affordable(min(usable, 2 * len(inputs.fiducial) // 3, MAX_SIZE))
    while inputs.settings.n_points is None and sizes[-1] < largest:
        sizes.append(min(2 * sizes[-1], largest))
    return [
        _Way(size, even)
        for size in reversed(sizes)
        for even in ((size,) if size == usable else (size, size // 2, 0))
    ]


def _best(scores: Floats | list[float]) -> int:
    """The first of the lowest, where rounding error makes no difference."""
    return int(np.argmax(np.less_equal(scores, np.min(scores) + 1e-6)))


def _score(way: _Way, correction: DebiasedFisher, gap: Floats) -> float:
    """The mean log of variances near the upper end of their intervals, but never unbounded.

    A search must beat an even spread by a further standard deviation: less would often be luck.
    """
    handicap = float(way.even < way.size)
    optimism = Optimism(*gap)
    information, moments = correction.regularised(optimism), correction.mode_moments
    doubt = (moments.quantile + handicap) * np.sqrt(4 * moments.gain * information + moments.floor)
    low = correction.covariance_doubt / correction.covariance.hartlap
    low *= np.exp(-handicap * np.sqrt(2 / correction.covariance.freedom))
    fisher = correction.assemble(low * divide(information**2, information + doubt), optimism)
    variances = (inverse_root(fisher) ** 2).sum(axis=0)
    return float(np.log(variances[variances > 0]).sum() / len(variances))


class _Search:
    """A greedy search on one half of the realizations, or on all."""

    def __init__(self, inputs: Inputs, slopes: list[Floats], half: Half | None = None) -> None:
        self.inputs, self.pool = inputs, inputs.usable
        part = inputs if half is None else half.of(inputs)
        if half is not None:
            slopes = [s[half.variations[: len(s)]] if len(s) > 1 else s for s in slopes]
        self.realizations = len(part.fiducial)
        covariance = part.point_covariance(self.pool, inputs.settings.covariance)
        # A point that happens to be constant in this half gets no slope, and so is not chosen.
        scaled = [divide(s[:, self.pool], np.sqrt(np.diag(covariance))) for s in slopes]
        self.mean = np.array([rows.mean(axis=0) for rows in scaled])
        self.residuals = [(s - s.mean(axis=0)) / len(s) for s in scaled]
        self.correlation = correlation(covariance)
        np.fill_diagonal(self.correlation, 1.0)
        self.chain = _chain(np.diag(self.correlation, 1))

    def run(self, ways: list[_Way]) -> list[Ints]:
        metrics = {way.size: self._metric(way.size) for way in ways if way.even < way.size}
        return [
            self._greedy(way, *metrics[way.size])
            if way.even < way.size
            else even_points(self.inputs, way.size)
            for way in ways
        ]

    def _spread(self, size: int) -> Ints:
        return np.searchsorted(self.pool, even_points(self.inputs, size) if size else [])

    def _metric(self, size: int) -> tuple[Floats, Floats]:
        """The covariance to search with, and a weak Fisher matrix (p,) to start from.

        It is shrunk towards a chain of neighbours, which few realizations can measure. Derivative
        noise is added, so that a point counts half when its noise equals the mean information.
        """
        weight = size / (size + self.realizations)
        metric = (1 - weight) * self.correlation + weight * self.chain
        even = self._spread(size)
        white = self.mean[:, even] @ inverse_root(metric[np.ix_(even, even)]).T
        fisher = white @ white.T + self.inputs.prior / self.inputs.settings.volume_ratio
        variances = (inverse_root(fisher) ** 2).sum(axis=0)
        for variance, residuals in zip(variances, self.residuals, strict=True):
            metric += size * variance / len(variances) * (residuals.T @ residuals)
        return metric, divide(np.full(1, 0.01), variances, 1.0)

    def _greedy(self, way: _Way, metric: Floats, start: Floats) -> Ints:
        """After the even spread, add the point that most shrinks the product of the errors."""
        chosen = self._spread(way.even).tolist()
        prior = np.diag(self.inputs.prior) / self.inputs.settings.volume_ratio
        posterior = np.diag(1 / (start + prior))
        # Each point's slopes and variance, given the points chosen so far.
        slopes, variance = self.mean.copy(), np.diag(metric).copy()
        columns = np.zeros((way.size, len(variance)))
        for step in range(way.size):
            pulls = posterior @ slopes
            totals = variance + (slopes * pulls).sum(axis=0)
            open_ = variance > DEPENDENT * np.diag(metric)
            if step == len(chosen):
                if not open_.any():
                    break
                shrink = divide(pulls**2 / np.diag(posterior)[:, None], totals)
                losses = np.log(np.maximum(1 - shrink, DEPENDENT)).sum(axis=0)
                chosen.append(_best(np.where(open_, losses, np.inf)))
            if open_[i := chosen[step]]:
                posterior -= np.outer(pulls[:, i], pulls[:, i] / totals[i])
                scatter = np.sqrt(variance[i])
                columns[step] = (metric[i] - columns[:step, i] @ columns[:step]) / scatter
                slopes -= np.outer(slopes[:, i] / scatter, columns[step])
                variance -= columns[step] ** 2
        return self.inputs.independent(np.sort(self.pool[chosen]))


def _chain(neighbours: Floats) -> Floats:
    """The correlation matrix of a Markov chain with these correlations between neighbours."""
    chain = np.eye(len(neighbours) + 1)
    for i, link in enumerate(neighbours):
        chain[i + 1, : i + 1] = chain[: i + 1, i + 1] = link * chain[i, : i + 1]
    return chain

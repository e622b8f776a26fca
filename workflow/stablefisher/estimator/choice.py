"""The choice of the vector with the smallest errors that the simulations can support.

More numbers never hold less information, but each brings noise. So every candidate is judged by
the upper ends of its errors' intervals. A candidate that was fitted to the noise looks better than
it is, and so does the best of many. Both are measured by choosing on halves of the seeds, and
comparing with the seeds that were held out ("Optimism" in docs/estimator.md).
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from stablefisher.arrays import Floats, Ints
from stablefisher.estimator.compression import Vector
from stablefisher.estimator.covariance import Covariance
from stablefisher.estimator.derivative_noise import Means
from stablefisher.estimator.estimate import DebiasedFisher, Half, Trial, advantage
from stablefisher.estimator.matrices import (
    DEPENDENT,
    correlation,
    divide,
    first_lowest,
    inverse_root,
)
from stablefisher.estimator.tuning import CAUTION, UNRESOLVED

MOST_PICKED = 400


class Chosen(NamedTuple):
    """A vector, and the one that each half of the seeds would have taken in its place."""

    vector: Vector
    on_halves: list[Vector]
    caution: float = CAUTION

    @property
    def size(self) -> int:
        """That of the longest."""
        return max(vector.size for vector in (self.vector, *self.on_halves))


def best(candidates: Sequence[Chosen], trials_of: Callable[[Chosen], list[Trial]]) -> Chosen:
    """That with the best held-out score, and for each half the best as it looks from there."""
    if len(candidates) == 1:
        return candidates[0]
    each = [trials_of(candidate) for candidate in candidates]
    shortest = min((trials[0].debiased.noise for trials in each), key=lambda noise: noise.size)
    floor = UNRESOLVED * shortest.term / shortest.size + 1e-10 * np.diag(np.diag(shortest.raw))

    held_out, seen = [], []
    for candidate, trials in zip(candidates, each, strict=True):
        score = partial(_score, caution=candidate.caution, floor=floor)
        advantages = [advantage(trial, trial.debiased.marginal_directions) for trial in trials]
        typical = np.mean(advantages, axis=(0, 2))[:, None]
        distinct = dict.fromkeys(trial.debiased for trial in trials)
        held_out.append(float(np.mean([score(debiased, typical) for debiased in distinct])))
        # A half sees its own advantage, and like the whole it allows for the typical one.
        gaps = [2 * typical - advantage(trial, trial.debiased.modes) for trial in trials]
        seen.append([score(trial.debiased, gap) for trial, gap in zip(trials, gaps, strict=True)])

    winners = [candidates[first_lowest(scores)] for scores in np.transpose(seen)]
    on_halves = [winner.on_halves[half] for half, winner in enumerate(winners)]
    return Chosen(candidates[first_lowest(held_out)].vector, on_halves)


def _score(debiased: DebiasedFisher, gap: Floats, caution: float, floor: Floats) -> float:
    """The mean log of the marginal and conditional variances, at the upper ends of their range.

    `gap` (2, modes) is taken off the information, as `advantage` gives it. `floor` (p, p) is added
    to it, so that a direction that no candidate measures counts the same for all.
    """
    moments = debiased.mode_moments
    information = np.maximum(moments.information - gap[0] * moments.scatter(), 0)
    least = moments.with_caution(caution).bound(information, -1)
    least *= np.exp(-gap[1] - caution * debiased.covariance.reach)
    fisher = debiased.with_modes(least) + debiased.volume * floor
    marginal = (inverse_root(fisher) ** 2).sum(axis=0)
    variances = np.concatenate([marginal, divide(np.ones(1), np.diag(fisher))])
    # A parameter that a candidate doesn't see at all must not pass for well measured.
    return float(np.log(np.where(variances > 0, variances, 1e100)).mean())


def joined(parts: Sequence[Chosen]) -> Chosen:
    """Their numbers, end to end."""

    @cache  # so that halves which agree share one vector
    def join(*vectors: Vector) -> Vector:
        return Vector(tuple(part for one in vectors for part in one.parts), vectors[0].length)

    if len(parts) == 1:
        return parts[0]
    on_halves = map(join, *(part.on_halves for part in parts))
    return Chosen(join(*(part.vector for part in parts)), list(on_halves))


class Search:
    """A greedy search for the points that most shrink the errors, on one half or on all.

    `even` gives that many of the `usable` points, spread evenly.
    """

    def __init__(
        self,
        covariance: Covariance,
        slopes: Means,
        usable: Ints,
        even: Callable[[int], Ints],
        half: Half | None,
    ) -> None:
        self._even, self.pool = even, usable
        if len(usable) > 1.5 * MOST_PICKED:
            # Of a long vector: an even spread, and the points that say most by themselves.
            mean = slopes.mean if half is None else slopes.mean_from(half.seeds)
            alone = abs(mean[:, usable]) / covariance.scatter[usable]
            alone = divide(alone, alone.max(axis=1, keepdims=True)).max(axis=0)
            loudest = usable[np.argsort(-alone, kind="stable")[: MOST_PICKED // 2]]
            self.pool = np.union1d(loudest, even(MOST_PICKED))
        slopes = slopes.transformed(lambda values: values[:, self.pool])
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

    def _metric(self, size: int) -> tuple[Floats, Floats]:
        """The covariance to search with, and a weak Fisher matrix (p,) to start from.

        It is shrunk towards its diagonal, which few realizations can measure. Derivative noise is
        added, so that a point counts half when its noise equals the mean information.
        """
        weight = size / (size + self.realizations)
        metric = (1 - weight) * self.correlation + weight * np.eye(len(self.pool))
        # That mean is of an even spread, or of the pool's points next to it.
        places = np.searchsorted(self.pool, self._even(size))
        even = np.unique(np.minimum(places, len(self.pool) - 1))
        white = self.mean[:, even] @ inverse_root(metric[np.ix_(even, even)]).T
        fisher = white @ white.T
        variances = (inverse_root(fisher) ** 2).sum(axis=0)
        for variance, noise in zip(variances, self.noises, strict=True):
            metric += size * variance / len(variances) * noise
        return metric, divide(np.full(1, 0.01), variances, 1.0)

    def pick(self, size: int) -> Ints:
        """So many points, rising. Each in turn is that which most shrinks the errors' product."""
        metric, start = self._metric(size)
        posterior, chosen = np.diag(1 / start), []
        # Each point's slopes and variance, given the points chosen so far.
        slopes, variance = self.mean.copy(), np.diag(metric).copy()
        columns = np.zeros((size, len(variance)))
        for step in range(size):
            open_ = variance > DEPENDENT * np.diag(metric)
            if not open_.any():
                break
            pulls = posterior @ slopes
            totals = variance + (slopes * pulls).sum(axis=0)
            shrink = divide(pulls**2 / np.diag(posterior)[:, None], totals)
            losses = np.log(np.maximum(1 - shrink, DEPENDENT)).sum(axis=0)
            i = first_lowest(np.where(open_, losses, np.inf))
            chosen.append(i)

            posterior -= np.outer(pulls[:, i], pulls[:, i] / totals[i])
            scatter = np.sqrt(variance[i])
            columns[step] = (metric[i] - columns[:step, i] @ columns[:step]) / scatter
            slopes -= np.outer(slopes[:, i] / scatter, columns[step])
            variance -= columns[step] ** 2
        return np.sort(self.pool[chosen])

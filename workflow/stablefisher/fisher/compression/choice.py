"""The choice of the vector with the smallest errors that the simulations can support.

More numbers never hold less information, but each brings noise. So every candidate is judged by
the upper ends of its errors' intervals. A candidate that was fitted to the noise looks better than
it is, and so does the best of many. Both are measured by choosing on halves of the seeds, and
comparing with the seeds that were held out ("Optimism" in docs/estimator.md).
"""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.fisher.compression.holdout import halves
from stablefisher.fisher.compression.search import Picking, Search, pickings
from stablefisher.fisher.compression.vector import Compression, Part, Vector
from stablefisher.fisher.compression.ways import AllPoints, Averages, Modes
from stablefisher.fisher.estimate.debiased import DebiasedFisher
from stablefisher.fisher.estimate.optimism import Trial, advantage
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.matrices import divide, first_lowest, inverse_root
from stablefisher.fisher.slopes.means import Means
from stablefisher.fisher.tuning import CAUTION, FULLEST, PICKED_CAUTION, UNRESOLVED

# The first is preferred where they tie.
COMPRESSIONS: tuple[Compression, ...] = (AllPoints(), Modes(), Averages())

_SIZES = (2, 3, 4, 6, 8, 12, 18, 26, 40, 64, 128, 256, 512, 1024, 2048)


class Chosen(NamedTuple):
    """A vector, and the one that each half of the seeds would have taken in its place."""

    vector: Vector
    on_halves: list[Vector]
    caution: float = CAUTION


class Chooser:
    """The choices that one suite and its slopes lead to."""

    def __init__(self, inputs: Inputs, slopes: Means) -> None:
        self.inputs, self.slopes, self.halves = inputs, slopes, halves(inputs, slopes)
        self._measured: dict[Vector, DebiasedFisher] = {}
        self._candidates: dict[str, list[Chosen]] = {}

    def automatic(self, most: float = np.inf) -> Chosen:
        """Each statistic's own best vector, end to end, with at most so many numbers if it can."""
        share = most / len(self.inputs.regions)
        return _joined([self._of_region(region, share) for region in self.inputs.regions])

    def informative(self) -> Chosen:
        """Picked points alone: `selection: information`."""
        each = (self._picked(region, pickings(region)) for region in self.inputs.regions)
        return _joined([self._best(candidates) for candidates in each])

    def trials(self, chosen: Chosen) -> list[Trial]:
        """Each half's vector, as all realizations measure it."""
        for vector in chosen.on_halves:
            if vector not in self._measured:
                self._measured[vector] = DebiasedFisher.of(self.inputs, vector, self.slopes)
                self._measured[vector].release()
        pairs = zip(chosen.on_halves, self.halves, strict=True)
        return [Trial(self._measured[vector], half) for vector, half in pairs]

    def _of_region(self, region: Inputs, most: float) -> Chosen:
        each = [self._of_statistic(name) for name in region.curves]
        if len(each) == 1:
            return self._best(_within(each[0], most))
        # The statistics share one covariance, which must keep some of its freedom.
        most = min(most, FULLEST * region.covariance.realizations)
        # Where a statistic shows nothing, its candidates tie, and the shortest adds least noise.
        each = [sorted(candidates, key=_size) for candidates in each]
        parts = [self._best(candidates) for candidates in each]
        limit = max(map(_size, parts))
        while limit > 1 and sum(map(_size, parts)) > most:
            limit = min(limit, max(map(_size, parts))) - 1
            parts = [self._best(_within(candidates, limit)) for candidates in each]
        candidates = [_joined(parts)]
        if len(region.usable) <= most:
            candidates.insert(0, self._fixed(Vector.of_points(region, region.usable, "all")))
        candidates = [one for one in candidates if _size(one) <= region.covariance.longest]
        return self._best(candidates or self._picked(region, pickings(region)))

    def _of_statistic(self, name: str) -> list[Chosen]:
        """Its candidates: each compression, and picked points if few points have neighbours."""
        if name not in self._candidates:
            own = self.inputs.only([name])
            vectors = (Vector((part,), len(own.coordinates)) for part in _compressed(own, name))
            found = [self._fixed(v) for v in vectors if v.size == own.affordable(v.size)]
            if not found or not Averages().make(own, name, len(own.usable) // 2):
                ways = [way for way in pickings(own) if way.size < len(own.usable) or not found]
                found += self._picked(own, ways)
            self._candidates[name] = found
        return self._candidates[name]

    def _fixed(self, vector: Vector) -> Chosen:
        return Chosen(vector, [vector] * len(self.halves))

    def _picked(self, inputs: Inputs, ways: Sequence[Picking]) -> list[Chosen]:
        if not ways:
            return []
        searches = [Search(inputs, self.slopes, half) for half in (None, *self.halves)]
        found = []
        for way in ways:
            vector, *others = (Vector.of_points(inputs, s.pick(way), "picked") for s in searches)
            even = way.even == way.size
            found.append(self._fixed(vector) if even else Chosen(vector, others, PICKED_CAUTION))
        return found

    def _best(self, candidates: Sequence[Chosen]) -> Chosen:
        """That with the best held-out score, and for each half the best as it looks from there."""
        if len(candidates) == 1:
            return candidates[0]
        each = [self.trials(candidate) for candidate in candidates]
        smallest = min((trials[0].debiased for trials in each), key=lambda one: one.size)
        floor = UNRESOLVED * smallest.noise.term / smallest.size
        floor = floor + 1e-10 * np.diag(np.diag(smallest.noise.raw))
        held_out, seen = [], []
        for trials, candidate in zip(each, candidates, strict=True):
            score = partial(_score, caution=candidate.caution, floor=floor)
            gaps = [advantage(t, t.debiased.marginal_directions) for t in trials]
            typical = np.mean(gaps, (0, 2))[:, None]
            distinct = dict.fromkeys(trial.debiased for trial in trials)
            held_out.append(np.mean([score(debiased, typical) for debiased in distinct]))
            gaps = [2 * typical - advantage(t, t.debiased.modes) for t in trials]
            seen.append([score(t.debiased, gap) for t, gap in zip(trials, gaps, strict=True)])
        winners = (candidates[first_lowest(scores)] for scores in np.transpose(seen))
        on_halves = [winner.on_halves[half] for half, winner in enumerate(winners)]
        return Chosen(candidates[first_lowest(held_out)].vector, on_halves)


def _size(chosen: Chosen) -> int:
    return max(vector.size for vector in (chosen.vector, *chosen.on_halves))


def _within(candidates: Sequence[Chosen], most: float) -> list[Chosen]:
    """Those of at most so many numbers, or else the shortest."""
    most = max(most, min(map(_size, candidates)))
    return [candidate for candidate in candidates if _size(candidate) <= most]


def _joined(parts: Sequence[Chosen]) -> Chosen:
    if len(parts) == 1:
        return parts[0]
    join = cache(Vector.joined)  # so that halves which agree share one vector
    on_halves = [join(each) for each in zip(*(part.on_halves for part in parts), strict=True)]
    return Chosen(join(tuple(part.vector for part in parts)), on_halves)


def _score(debiased: DebiasedFisher, gap: Floats, caution: float, floor: Floats) -> float:
    """The mean log of the marginal and conditional variances, at the upper ends of their range.

    `gap` (2, modes) is taken off the information, as `advantage` gives it. `floor` (p, p) is added
    to it, so that a direction that no candidate measures counts the same for all.
    """
    moments = debiased.mode_moments
    information = np.maximum(moments.information - gap[0] * moments.scatter(), 0)
    least = moments._replace(quantile=caution * moments.quantile).bound(information, -1)
    least *= np.exp(-gap[1] - caution * debiased.covariance.reach)
    fisher = debiased.assemble(least) + debiased.inputs.volume_ratio * floor
    marginal = (inverse_root(fisher) ** 2).sum(axis=0)
    variances = np.concatenate([marginal, divide(np.ones(1), np.diag(fisher))])
    # A parameter that a candidate doesn't see at all must not pass for well measured.
    return float(np.log(np.where(variances > 0, variances, 1e100)).mean())


def _compressed(inputs: Inputs, statistic: str) -> Iterator[Part]:
    """One statistic in each way and size."""
    length = len(inputs.usable)
    # With barely more numbers than parameters, a vector is quiet only because it is blind.
    p = len(inputs.parameters)
    fewest = max(p, min(2 * p, int(inputs.covariance.realizations) // 3))
    sizes = [length, *(size for size in reversed(_SIZES) if fewest <= size < length)]
    for way in COMPRESSIONS if inputs.covariance.compressible else COMPRESSIONS[:1]:
        yield from filter(None, (way.make(inputs, statistic, size) for size in sizes))

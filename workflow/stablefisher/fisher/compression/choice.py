"""The choice of the vector with the smallest errors that the simulations can support.

More numbers never hold less information, but each brings noise. So every candidate is judged by
the upper ends of its errors' intervals. A candidate that was fitted to the noise looks better than
it is, and so does the best of many. Both are measured by choosing on halves of the seeds, and
comparing with the seeds that were held out ("Optimism" in docs/estimator.md).
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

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
from stablefisher.fisher.tuning import CAUTION, PICKED_CAUTION, UNRESOLVED

# The first is preferred where they tie.
COMPRESSIONS: tuple[Compression, ...] = (AllPoints(), Modes(), Averages())

_SIZES = (2, 3, 4, 6, 8, 12, 18, 26, 40, 64, 128, 256, 512, 1024, 2048)


class Choice:
    """Candidates, each with what it gives on every half of the seeds."""

    def __init__(self, inputs: Inputs, slopes: Means) -> None:
        self.inputs, self.slopes, self.halves = inputs, slopes, halves(inputs, slopes)
        self._makers: list[Callable[[], Vector]] = []
        self._trials: list[list[Trial]] = []
        self._picked: list[bool] = []

    def add(self, vector: Vector) -> None:
        """Offer a vector that doesn't depend on the derivatives."""
        if vector.size == self.inputs.affordable(vector.size):
            debiased = DebiasedFisher.of(self.inputs, vector, self.slopes)
            self._offer(lambda: vector, [Trial(debiased, half) for half in self.halves], False)

    def add_pickings(self, ways: Sequence[Picking]) -> None:
        """Offer points that are picked in these ways."""
        inputs, slopes = self.inputs, self.slopes
        searches = [Search(inputs, slopes, half) for half in self.halves] if ways else []

        def picked(way: Picking, search: Search | None = None) -> Vector:
            return Vector.of_points(inputs, (search or Search(inputs, slopes)).pick(way), "picked")

        for way in ways:
            if way.even == way.size:
                self.add(picked(way, searches[0]))
                continue
            trials = [
                Trial(DebiasedFisher.of(inputs, picked(way, search), slopes), half)
                for search, half in zip(searches, self.halves, strict=True)
            ]
            self._offer(partial(picked, way), trials, True)

    def best(self, among: slice = slice(None)) -> Vector:
        """The best of the candidates, on all realizations."""
        return self._makers[among][first_lowest(self._scores[0][among])]()

    def trials(self) -> list[Trial]:
        """What each half would have chosen, as things look from there."""
        best = map(first_lowest, self._scores[1].T)
        return [self._trials[candidate][half] for half, candidate in enumerate(best)]

    def __len__(self) -> int:
        return len(self._makers)

    def _offer(self, maker: Callable[[], Vector], trials: list[Trial], picked: bool) -> None:
        for trial in trials:
            trial.debiased.release()
        vars(self).pop("_scores", None)
        self._makers.append(maker)
        self._trials.append(trials)
        self._picked.append(picked)

    @cached_property
    def _scores(self) -> tuple[Floats, Floats]:
        """(candidates,) held-out scores, and (candidates, halves) those seen from each half."""
        smallest = min((row[0].debiased for row in self._trials), key=lambda one: one.size)
        floor = UNRESOLVED * smallest.noise.term / smallest.size
        floor = floor + 1e-10 * np.diag(np.diag(smallest.noise.raw))
        held_out, seen = [], []
        for trials, picked in zip(self._trials, self._picked, strict=True):
            score = partial(_score, caution=CAUTION + PICKED_CAUTION * picked, floor=floor)
            typical = np.mean(
                [advantage(t, t.debiased.marginal_directions) for t in trials], (0, 2)
            )
            distinct = trials if picked else trials[:1]
            held_out.append(np.mean([score(t.debiased, typical[:, None]) for t in distinct]))
            gaps = [2 * typical[:, None] - advantage(t, t.debiased.modes) for t in trials]
            seen.append([score(t.debiased, gap) for t, gap in zip(trials, gaps, strict=True)])
        return np.array(held_out), np.array(seen)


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


def automatic(inputs: Inputs, slopes: Means) -> Choice:
    """Every compression of every statistic, alone and together, and picked points."""
    choice, length = Choice(inputs, slopes), len(inputs.coordinates)
    alone = {}
    for statistic in inputs.curves:
        first = len(choice)
        for parts in _compressed(inputs, [statistic]):
            choice.add(Vector(parts, length))
        alone[statistic] = slice(first, len(choice))
    if len(alone) > 1:
        bests = [choice.best(own) for own in alone.values() if own.stop > own.start]
        if len(bests) > 1:
            choice.add(Vector.joined(bests))
        for parts in _compressed(inputs, list(inputs.curves)):
            choice.add(Vector(parts, length))
    ways = pickings(inputs)
    if all(Averages().make(inputs, name, len(block) // 2) for name, block in _usable(inputs)):
        ways = [way for way in ways if not way.even][::-2]
    choice.add_pickings([way for way in ways if way.size < len(inputs.usable) or not len(choice)])
    return choice


def informative(inputs: Inputs, slopes: Means) -> Choice:
    """Picked points alone: `selection: information`."""
    choice = Choice(inputs, slopes)
    choice.add_pickings(pickings(inputs))
    return choice


def together(
    inputs: Inputs, slopes: Means, choices: Sequence[Choice]
) -> tuple[Vector, list[Trial]]:
    """The best vector of each region, end to end, and the same for every half."""
    if len(inputs.covariance.regions) == 1:
        return choices[0].best(), choices[0].trials()
    made: dict[tuple[int, ...], DebiasedFisher] = {}
    trials = []
    for each in zip(*(choice.trials() for choice in choices), strict=True):
        key = tuple(id(trial.debiased) for trial in each)
        if key not in made:
            vector = Vector.joined([trial.debiased.vector for trial in each])
            made[key] = DebiasedFisher.of(inputs, vector, slopes)
            made[key].release()
        trials.append(Trial(made[key], each[0].half))
    return Vector.joined([choice.best() for choice in choices]), trials


def _usable(inputs: Inputs) -> Iterator[tuple[str, np.ndarray]]:
    return ((name, np.concatenate(curves)) for name, curves in inputs.curves.items())


def _compressed(inputs: Inputs, statistics: Sequence[str]) -> Iterator[tuple[Part, ...]]:
    """Those statistics in each way and size. One that is short enough stays whole."""
    longest = max(len(points) for name, points in _usable(inputs) if name in statistics)
    ways = COMPRESSIONS if inputs.covariance.compressible else COMPRESSIONS[:1]
    # With barely more numbers than parameters, a vector is quiet only because it is blind.
    p = len(inputs.parameters)
    fewest = max(p, min(2 * p, int(inputs.covariance.realizations) // 3))
    sizes = [size for size in _SIZES if size * len(statistics) >= fewest]
    for way in ways:
        for size in [longest, *(size for size in reversed(sizes) if size < longest)]:
            made = {name: way.make(inputs, name, size) for name in statistics}
            if any(made.values()) and (way is not ways[0] or size == longest):
                parts = (made[name] or ways[0].make(inputs, name, longest) for name in statistics)
                yield tuple(part for part in parts if part)

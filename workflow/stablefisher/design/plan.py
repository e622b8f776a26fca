"""How many seeds to run at which steps, for converged errors from the fewest boxes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from stablefisher.arrays import Floats, Ints
from stablefisher.design.moves import Move, Space, moves
from stablefisher.design.precision import ExpectedPrecision
from stablefisher.design.tuning import AIM, FEWEST_SEEDS, FIRST_ROUND, GROWTH
from stablefisher.estimator.matrices import along
from stablefisher.fisher.result import Plan, PlannedHypercube
from stablefisher.suite.model import MAX_REPEATS

MAX_BOXES = 50_000  # without a budget, errors that need more than this get no plan
# Repeats are doubled until the draws would cause no more than this share of the slopes' noise.
_SMALL_SHARE = 0.25
_MOST_TIMES = 8  # in one step, since the share is only roughly known
_LEAST_SAVING = 0.1  # of the plan's boxes


@dataclass(frozen=True)
class _Allocation:
    """Seeds for each move, and fiducial boxes."""

    precisions: Sequence[ExpectedPrecision]
    moves: Sequence[Move]
    seeds: Ints
    fiducial: int = 0

    @property
    def boxes(self) -> int:
        doubled = sum(self.moves[k].doubled for k in np.flatnonzero(self.seeds).tolist())
        return 2 * int(self.seeds.sum() + FEWEST_SEEDS * doubled) + self.fiducial

    def information(self, precision: ExpectedPrecision) -> Floats:
        pilot, used = precision.pilot, np.flatnonzero(self.seeds).tolist()
        # The moves were made only for the forecasts that runs can bound.
        added = (self.seeds[k] * self.moves[k].information.get(pilot, 0) for k in used)
        return sum(added, start=pilot.information)

    @property
    def excess(self) -> Floats:
        return np.hstack([o.excess(self.information(o), self.fiducial) for o in self.precisions])

    def with_seeds(self, index: int, count: int) -> "_Allocation":
        """With more seeds at one move, and the fiducial twins that they lack."""
        seeds, move, pilot = self.seeds.copy(), self.moves[index], self.precisions[0].pilot
        seeds[index] += count
        if move.hypercube:
            return replace(self, seeds=seeds)
        in_all = int(seeds[index]) + move.seeds
        for name, most in pilot.baseline_seeds.items():
            if move.offsets[0, pilot.parameters.index(name)]:
                return replace(self, seeds=seeds) if in_all <= most else self
        # Runs at ±x cancel each other's cosmic variance. Their twins only show the bend.
        twins = in_all if move.offsets.sum(axis=0).any() else min(in_all, FEWEST_SEEDS)
        return replace(self, seeds=seeds, fiducial=max(self.fiducial, twins - pilot.fiducial_boxes))


def plan(precisions: Sequence[ExpectedPrecision], space: Space, budget: int | None = None) -> Plan:
    """The runs that bring those errors to convergence, or as near as `budget` boxes can.

    The forecasts are of one suite. Errors that no runs can bound are passed over.
    """
    first = precisions[0].pilot
    bounded = [o.aimed_at(list(compress(o.parameters, np.isfinite(o.sigma)))) for o in precisions]
    open_ = [one for one in bounded if one.parameters]
    choices = moves(open_, space) if open_ else []
    found = nothing = _Allocation(open_, choices, np.zeros(len(choices), dtype=np.int64))
    reached = all(precision.converged for precision in open_)
    if not reached:
        most = MAX_BOXES if budget is None else budget
        found = _allocate(_with_lacking(nothing, most), most)
        reached = found.excess.max() <= 1
        found = found if reached or budget is not None else nothing
    used = [(move, int(n)) for move, n in zip(found.moves, found.seeds, strict=True) if n]
    pairs = [(move.offsets, n) for move, n in used if not move.hypercube]
    pairs += [(2 * move.offsets, FEWEST_SEEDS) for move, _ in used if move.doubled]
    varied = (found.boxes - found.fiducial) / max(first.seeds.sum(), 1)
    return Plan(
        parameters=first.parameters,
        offsets=np.reshape([offsets for offsets, _ in pairs], (-1, len(first.parameters))),
        seeds=np.array([n for _, n in pairs], dtype=np.int64).repeat(2),
        fiducial=found.fiducial,
        converges=bool(reached) and all(np.isfinite(o.sigma).all() for o in precisions),
        intervals=tuple(o.interval(found.information(o), found.fiducial) for o in precisions),
        at_present_steps=tuple(
            o.interval(np.linalg.inv(o.pilot.slope_covariance) * (1 + varied), found.fiducial)
            for o in precisions
        ),
        hypercubes=tuple(PlannedHypercube(2 * n, m.offsets) for m, n in used if m.hypercube),
    )


def boxes_in_a_round(precisions: Sequence[ExpectedPrecision]) -> int:
    """The most boxes to run before planning again, since a plan is only as good as its pilot."""
    so_far = int(precisions[0].pilot.seeds.sum())
    resolved = all(precision.resolved.all() for precision in precisions)
    return max(FIRST_ROUND, so_far * (2 if resolved else 1))


def _with_lacking(found: _Allocation, budget: int) -> _Allocation:
    """With the runs that come first, whatever they are expected to gain.

    A hypercube needs enough cosmologies for a higher order. A few seeds leave a degeneracy's
    direction in doubt, and one odd run among them passes for a bend.
    """
    unsure = [one for one in found.precisions if one.pilot.curved or not one.resolved.all()]
    for k, move in enumerate(found.moves):
        if move.hypercube:
            found = found.with_seeds(k, min(move.hypercube.lacking, budget - found.boxes) // 2)
        elif move.seeds and any(along(one.fisher, move.offsets).any() for one in unsure):
            more = found.with_seeds(k, max(FEWEST_SEEDS - move.seeds, 0))
            found = more if more.boxes <= budget else found
    return found


def _allocate(found: _Allocation, budget: int) -> _Allocation:
    """Add, again and again, whatever narrows the widest intervals most for each box."""
    # An error that is expected to pass but hasn't needs some more boxes all the same.
    aim = min(AIM, 0.9 * found.excess.max())

    def badness(allocation: _Allocation) -> float:
        return float(np.log((np.maximum(allocation.excess, 0.8 * aim) ** 6).sum()))

    while found.excess.max() > aim:
        step = max(1, min(round(GROWTH * found.boxes), (budget - found.boxes) // 2))
        options = [replace(found, fiducial=found.fiducial + min(2 * step, budget - found.boxes))]
        for k, move in enumerate(found.moves):
            first = not move.seeds and not found.seeds[k]
            options.append(found.with_seeds(k, max(step, FEWEST_SEEDS) if first else step))
        options = [option for option in options if found.boxes < option.boxes <= budget]
        now = badness(found)
        gains = [(now - badness(option)) / (option.boxes - found.boxes) for option in options]
        if not options or max(gains) * max(found.boxes, 1) < 1e-3:
            break
        found = options[int(np.argmax(gains))]
    return found


class MoreRepeats(NamedTuple):
    """A number of repeats that is worth its cost."""

    repeats: int
    times: int  # as many as now
    share: float  # of the slopes' noise that comes from the draws now
    plan: Plan  # with those repeats
    without: Plan


def more_repeats(
    precisions: Sequence[ExpectedPrecision], repeats: int, space: Space
) -> MoreRepeats | None:
    """For forecasts that have `repeats` now, or None if more would save too few boxes."""

    def share(times: int) -> float:
        """The largest among the errors that have yet to converge."""
        return max(float(p.repeated(times).drawn[~p.quotable].max(initial=0)) for p in precisions)

    times = 1
    while share(times) > _SMALL_SHARE and 2 * times <= min(_MOST_TIMES, MAX_REPEATS / repeats):
        times *= 2
    if times == 1:
        return None
    without = plan(precisions, space)
    quieter = plan([precision.repeated(times) for precision in precisions], space)
    if without.converges and quieter.boxes > (1 - _LEAST_SAVING) * without.boxes:
        return None
    return MoreRepeats(times * repeats, times, share(1), quieter, without)

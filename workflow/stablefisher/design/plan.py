"""How many seeds to run at which steps, for converged errors from the fewest boxes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stablefisher.arrays import Floats, Ints
from stablefisher.design.moves import Move, Range, moves
from stablefisher.design.precision import ExpectedPrecision
from stablefisher.design.tuning import AIM, FEWEST_SEEDS, FIRST_ROUND, GROWTH
from stablefisher.fisher.result import Plan, PlannedHypercube

MAX_BOXES = 50_000  # without a budget, errors that need more than this get no plan


@dataclass(frozen=True)
class _Allocation:
    """Seeds for each move, and fiducial boxes."""

    precisions: Sequence[ExpectedPrecision]
    moves: Sequence[Move]
    seeds: Ints
    fiducial: int = 0

    @property
    def boxes(self) -> int:
        return 2 * int(self.seeds.sum()) + self.fiducial

    def information(self, precision: ExpectedPrecision) -> Floats:
        pilot = precision.pilot
        # The moves were made only for the forecasts that runs can bound.
        each = (move.information.get(pilot, 0) for move in self.moves)
        added = (count * matrix for count, matrix in zip(self.seeds, each, strict=True))
        return sum(added, start=pilot.information)

    @property
    def excess(self) -> Floats:
        return np.concatenate(
            [o.excess(self.information(o), self.fiducial) for o in self.precisions]
        )

    def with_seeds(self, move: int, count: int) -> "_Allocation":
        """With more seeds at one move, and the fiducial twins that they lack."""
        seeds, pilot = self.seeds.copy(), self.precisions[0].pilot
        seeds[move] += count
        if self.moves[move].hypercube:
            return replace(self, seeds=seeds)
        there = max(map(pilot.seeds_at, self.moves[move].offsets))
        lacking = seeds[move] + there - pilot.fiducial_boxes
        for name, most in pilot.baseline_seeds.items():
            if self.moves[move].offsets[0, pilot.parameters.index(name)]:
                return replace(self, seeds=seeds) if seeds[move] + there <= most else self
        return replace(self, seeds=seeds, fiducial=max(self.fiducial, int(lacking)))


def plan(
    precisions: Sequence[ExpectedPrecision],
    fiducial: Mapping[str, float | None],
    ranges: Mapping[str, Range],
    budget: int | None = None,
) -> Plan:
    """The runs that bring those errors to convergence, or as near as `budget` boxes can.

    Args:
        precisions: of forecasts of one suite. Errors that no runs can bound are passed over.
        fiducial: each parameter's fiducial value, where it is known.
        ranges: the values that parameters may take.
        budget: the most boxes to add, fiducial ones included.
    """
    first = precisions[0].pilot
    open_ = [one for one in map(_bounded, precisions) if one.parameters]
    choices = moves(open_, fiducial, ranges) if open_ else []
    found = nothing = _Allocation(open_, choices, np.zeros(len(choices), dtype=np.int64))
    reached = all(precision.converged for precision in open_)
    if not reached:
        most = MAX_BOXES if budget is None else budget
        found = _shortened(_allocate(_with_lacking(nothing, most), most))
        reached = found.excess.max() <= 1
        found = found if reached or budget is not None else nothing
    spread = [k for k in np.flatnonzero(found.seeds).tolist() if found.moves[k].hypercube]
    used = [k for k in np.flatnonzero(found.seeds).tolist() if k not in spread]
    varied = 2 * found.seeds.sum() / max(first.seeds.sum(), 1)
    return Plan(
        parameters=first.parameters,
        offsets=np.reshape([found.moves[k].offsets for k in used], (-1, len(first.parameters))),
        seeds=found.seeds[used].repeat(2),
        fiducial=found.fiducial,
        converges=bool(reached) and all(np.isfinite(o.sigma).all() for o in precisions),
        intervals=tuple(o.interval(found.information(o), found.fiducial) for o in precisions),
        at_present_steps=tuple(
            o.interval(np.linalg.inv(o.pilot.slope_covariance) * (1 + varied), found.fiducial)
            for o in precisions
        ),
        hypercubes=tuple(
            PlannedHypercube(2 * int(found.seeds[k]), found.moves[k].offsets) for k in spread
        ),
    )


def boxes_in_a_round(precisions: Sequence[ExpectedPrecision]) -> int:
    """The most boxes to run before planning again, since a plan is only as good as its pilot."""
    so_far = int(precisions[0].pilot.seeds.sum())
    resolved = all(precision.resolved.all() for precision in precisions)
    return max(FIRST_ROUND, so_far * (2 if resolved else 1))


def _bounded(precision: ExpectedPrecision) -> ExpectedPrecision:
    names = zip(precision.parameters, precision.sigma, strict=True)
    return precision.aimed_at([name for name, sigma in names if np.isfinite(sigma)])


def _with_lacking(found: _Allocation, budget: int) -> _Allocation:
    """With the cosmologies that hypercubes need before they can fit a higher order."""
    for k, move in enumerate(found.moves):
        if move.hypercube:
            found = found.with_seeds(k, min(move.hypercube.lacking, budget - found.boxes) // 2)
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
            first = move.new and not found.seeds[k]
            options.append(found.with_seeds(k, max(step, FEWEST_SEEDS) if first else step))
        options = [option for option in options if found.boxes < option.boxes <= budget]
        now = badness(found)
        gains = [(now - badness(option)) / (option.boxes - found.boxes) for option in options]
        if not options or max(gains) * max(found.boxes, 1) < 1e-3:
            break
        found = options[int(np.argmax(gains))]
    return found


def _shortened(found: _Allocation) -> _Allocation:
    """New steps no longer than they need be, since a shorter one is less biased."""
    for k in np.flatnonzero(found.seeds).tolist():
        while found.moves[k].new and not any(o.pilot.curved for o in found.precisions):
            shorter = [m.shortened(0.8) if j == k else m for j, m in enumerate(found.moves)]
            trial = replace(found, moves=shorter)
            too_short = abs(shorter[k].offsets / found.precisions[0].pilot.reach).max() < 1
            if too_short or trial.excess.max() > AIM:
                break
            found = trial
    return found

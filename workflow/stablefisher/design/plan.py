"""How many seeds to run at which steps, for converged errors from the fewest boxes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.design import tuning
from stablefisher.design.precision import ExpectedPrecision, Pilot, PilotHypercube
from stablefisher.design.tuning import AIM, FEWEST_SEEDS, FIRST_ROUND, GROWTH
from stablefisher.estimator.matrices import along, divide
from stablefisher.fisher.result import Plan, PlannedHypercube
from stablefisher.suite.model import MAX_REPEATS

Range = tuple[float, float]
Measurable = Callable[[Mapping[str, float]], bool]  # of the values of some parameters
MAX_BOXES = 50_000  # without a budget, errors that need more than this get no plan
# Repeats are doubled until the draws would cause no more than this share of the slopes' noise.
_SMALL_SHARE = 0.25
_MOST_TIMES = 8  # in one step, since the share is only roughly known
_LEAST_SAVING = 0.1  # of the plan's boxes


@dataclass(frozen=True)
class Space:
    """Where runs may be made."""

    fiducial: Mapping[str, float | None]  # each parameter's value, where it is known
    ranges: Mapping[str, Range]
    measurable: Measurable | None = None

    def holds(self, parameters: Sequence[str], offsets: Floats) -> bool:
        """Whether a run at those offsets (P,) could be measured."""
        moved = zip(parameters, offsets.tolist(), strict=True)
        values = {name: (self.fiducial[name] or 0) + x for name, x in moved if x}
        return self.measurable is None or self.measurable(values)


@dataclass(frozen=True)
class Move:
    """Two cosmologies that are run with the same seeds.

    In a hypercube, each of its seeds stands for two new cosmologies anywhere between those two.
    """

    offsets: Floats  # (2, P): ±x, or x/2 and x where a parameter can go one way only
    information: Mapping[Pilot, Floats]  # (P, P) that one seed adds to each forecast's own fit
    seeds: int  # that have been run there
    hypercube: PilotHypercube | None = None
    doubled: bool = False  # whether it needs some runs at ±2x, for the cubic term along its line


def moves(precisions: Sequence[ExpectedPrecision], space: Space) -> list[Move]:
    """The runs that there are, the axes, and the directions that set the errors."""
    pilots = [precision.pilot for precision in precisions]
    first = pilots[0]
    room, limit = _room(first, space), _limits(pilots, space.fiducial)
    curved = np.isin(first.parameters, [name for pilot in pilots for name in pilot.curved])
    spread = np.any([np.zeros_like(curved), *(one.moved for one in first.hypercubes)], axis=0)
    stepped = first.offsets[~first.offsets[:, spread].any(axis=1)]
    movable = ~np.isin(first.parameters, first.known) & (room.max(axis=0) > 0) & ~spread
    one_way = room.min(axis=0) < first.steps / 2
    mixable = movable & ~one_way & ~np.isin(first.parameters, list(first.baseline_seeds))
    stencils = np.array([pilot.stencils for pilot in pilots])
    # Parameters that move together share one fit.
    if (stencils != stencils[:, :1]).any():
        mixable &= (stencils == "auto").all(axis=0)

    directions = list(np.eye(len(limit))[movable])
    for precision in precisions:
        weakest = np.linalg.eigh(precision.fisher * np.outer(limit, limit)).eigenvectors.T * limit
        free = np.diag(precision.fisher) > 0
        directions += [u * mixable * free for u in (*precision.directions, *weakest)]
    farthest = np.where(one_way, room.max(axis=0), room.min(axis=0))

    found: list[Floats] = []
    for x in stepped[np.argsort(-abs(stepped / first.reach).max(axis=1))]:
        if (abs(x) > farthest * (1 + 1e-9)).any():
            continue
        # Shorter steps along a line are of use only for a cubic term.
        if _is_new(x, found, limit) or curved[x != 0].any():
            found += [x, x / 2] if (curved & (abs(x) > 0.75 * first.reach)).any() else [x]
    made = [_move(x, pilots, room, one_way) for x in found]
    # A difference takes only the runs at ±Δ.
    closed = (curved & one_way) | (stencils == "difference").any(axis=0)
    for u in (u for u in directions if u.any() and not closed[u != 0].any()):
        x = u / divide(abs(u), np.minimum(limit, farthest)).max()
        # A step is cut short until it can be measured, unless it then adds nothing new.
        for step in _rounded(np.outer(0.9 ** np.arange(25), x)):
            if not _is_new(step, found, limit):
                break
            move = _move(step, pilots, room, one_way)
            if all(space.holds(first.parameters, end) for end in move.offsets):
                half = replace(_move(step / 2, pilots, room, one_way), doubled=True)
                made.append(half if curved[step != 0].any() else move)
                found.append(step)
    distinct = {(move.offsets / first.steps).round(3).tobytes(): move for move in made}.values()
    allowed = [m for m in distinct if ((-room[0] <= m.offsets) & (m.offsets <= room[1])).all()]
    return allowed + [_in_hypercube(pilots, k) for k in range(len(first.hypercubes))]


def _in_hypercube(pilots: Sequence[Pilot], index: int) -> Move:
    """Further cosmologies add as much as the present ones do."""
    hypercube = max((pilot.hypercubes[index] for pilot in pilots), key=lambda one: one.lacking)
    own = np.outer(hypercube.moved, hypercube.moved)
    information = {pilot: 2 * own * pilot.information / hypercube.boxes for pilot in pilots}
    return Move(hypercube.extent, information, hypercube.boxes, hypercube)


def _room(pilot: Pilot, space: Space) -> Floats:
    """(2, P) how far each parameter may go down and up.

    Without a range, one keeps its sign, and one that is 0 goes only the ways that it has gone.
    """
    room = np.full((2, len(pilot.parameters)), np.inf)
    for k, name in enumerate(pilot.parameters):
        value, offsets = space.fiducial.get(name), pilot.offsets[:, k]
        if name in space.ranges and value is not None:
            room[:, k] = value - space.ranges[name][0], space.ranges[name][1] - value
        elif value:
            room[int(value < 0), k] = 0.9 * abs(value)
        else:
            room[:, k] = np.where([(offsets < 0).any(), (offsets > 0).any()], np.inf, 0)
    return np.maximum(room, 0)


def _limits(pilots: Sequence[Pilot], fiducial: Mapping[str, float | None]) -> Floats:
    """(P,) the longest step in each parameter over which every response may be straight."""
    first = pilots[0]
    values = np.array([abs(fiducial.get(name) or np.inf) for name in first.parameters])
    limit = np.minimum(tuning.TRUSTED_STEPS * first.steps, tuning.TRUSTED_SHARE * values)
    least, most = np.max([[pilot.least_bend, pilot.most_bend] for pilot in pilots], axis=0)
    bend = np.array([tuning.LONGEST_BEND])
    limit = np.maximum(limit, first.reach * np.clip(divide(bend, most, 2.0), 1, 2))
    return np.minimum(limit, first.reach * np.maximum(divide(bend, least, np.inf), 1))


def _is_new(x: Floats, found: Sequence[Floats], limit: Floats) -> bool:
    """Whether no step that has been found already does about as well as this one."""
    length = np.linalg.norm(x / limit)
    for other in found:
        known = np.linalg.norm(other / limit)
        parallel = abs((x / limit) @ (other / limit)) > tuning.PARALLEL * length * known
        if parallel and length < tuning.LONGER * known:
            return False
    return True


def _move(x: Floats, pilots: Sequence[Pilot], room: Floats, one_way: Bools) -> Move:
    one_sided = bool(one_way[x != 0].any())
    if one_sided:
        x = abs(x) * np.where(room[1] >= room[0], 1, -1)
        offsets = np.array([x / 2, x])
    else:
        x = x * np.sign(x[np.flatnonzero(x)[0]])
        offsets = np.array([-x, x])
    drift = max(abs(x / pilots[0].reach).max(), 1) ** tuning.DRIFT
    information = {pilot: _information(x, pilot, one_sided) / drift for pilot in pilots}
    return Move(offsets + 0.0, information, min(map(pilots[0].seeds_at, offsets)))


def _information(x: Floats, pilot: Pilot, one_sided: bool) -> Floats:
    """(P, P) what one seed of the move to x adds to that forecast's slopes."""
    if one_sided:
        # The slope from 0, x/2 and x has the weights −3, 4 and −1 over x, and a line −1, 0 and 1.
        line = pilot.stencils[np.flatnonzero(x)[0]] == "line"
        return np.outer(x, x) / (2 if line else 26)
    if not np.isin(pilot.parameters, pilot.curved)[x != 0].any():
        return 2 * np.outer(x, x)
    lever = pilot.lever(x)
    return 2 * np.outer(x, x) / tuning.CUBIC_NOISE if lever is None else 2 * np.outer(lever, lever)


def _rounded(offsets: Floats) -> Floats:
    """Towards zero, to three figures, so that the values are short and stay in their range."""
    digit = 10 ** (np.floor(np.log10(np.where(offsets == 0, 1, abs(offsets)))) - 2)
    return np.trunc(offsets / digit * (1 + 1e-9)) * digit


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

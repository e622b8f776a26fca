"""The steps that a plan may take: their directions, and how long each may be."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stablefisher.arrays import Bools, Floats
from stablefisher.design import tuning
from stablefisher.design.pilot import Pilot, PilotHypercube
from stablefisher.design.precision import ExpectedPrecision
from stablefisher.estimator.matrices import along, divide

Range = tuple[float, float]
Measurable = Callable[[Mapping[str, float]], bool]  # of the values of some parameters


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
    # The response that the present runs reach is known to be of use.
    in_enough = [o.fisher / max([_enough(o), *along(o.fisher, stepped)]) for o in precisions]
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
        x /= np.sqrt(max(1, *(x @ fisher @ x for fisher in in_enough)))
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


def _enough(precision: ExpectedPrecision) -> float:
    """The square of the response, in standard deviations, beyond which no step need go."""
    return float(max(tuning.ENOUGH_RESPONSE**2, tuning.ABOVE_NOISE**2 * precision.gain.max()))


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

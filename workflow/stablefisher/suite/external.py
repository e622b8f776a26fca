"""What the readers of users' files share, and the slips in those files that they refuse."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from stablefisher.arrays import SAME_OFFSET, Floats
from stablefisher.errors import InputError
from stablefisher.suite import quijote
from stablefisher.suite.model import (
    Parameter,
    Rows,
    Suite,
    matched,
    offset_at_step,
    offsets_from,
)
from stablefisher.suite.source import SummariesSource
from stablefisher.text.delimited import name_key
from stablefisher.text.plain import abridged

# This many measured values are in the order of their seeds once in 200 million times.
_SEEDS_TO_TELL = 12
# An offset within this share of the fiducial value is taken for a value, unless the step says not.
_NEAR_FIDUCIAL = 0.4
_LONGEST_OFFSET = 10  # in steps


def stated_parameters(source: SummariesSource, names: Iterable[str]) -> dict[str, Parameter]:
    """The steps and fiducial values that the user gives for those parameters."""
    return {name: Parameter(source.steps.get(name), source.values.get(name)) for name in names}


def stated_offsets(source: SummariesSource, names: Sequence[str], values: ArrayLike) -> Floats:
    """(runs, parameters) the `matched` offsets of runs at those values of the named parameters."""
    offsets = offsets_from(np.asarray(values), [source.values[name] for name in names])
    return matched(offsets, stated_parameters(source, names).values())


def check_axes(rows: Sequence[Rows], twins: Sequence[str], source: SummariesSource) -> None:
    """Refuse the rows of a parameter, given by their offsets, that can't give its slope.

    `twins` are the seeds of the fiducial rows that may stand at offset 0.
    """
    for name in dict.fromkeys(some.axis for some in rows if some.axis):
        seeds = {some.offsets[name]: Counter(some.seeds) for some in rows if some.axis == name}
        offsets = sorted(seeds)
        every = _common_seeds(name, seeds)
        _check_offsets(name, offsets)
        if not source.is_pattern:
            _check_not_values(name, offsets, source)
        if 0.0 not in offsets and not offsets[0] < 0 < offsets[-1] and every - Counter(twins):
            raise InputError(
                f"{name} is varied on one side only, so it needs the fiducial values of the same "
                f"seeds ({abridged(every)}): give them at offset 0"
            )
        check_step(name, offsets, source.steps.get(name))


def check_step(name: str, offsets: Collection[float], step: float | None) -> None:
    """Refuse a step that is none of the offsets along a parameter's axis."""
    if step and offsets and not offset_at_step(offsets, step):
        listed = ", ".join(f"{offset:g}" for offset in offsets)
        raise InputError(f"the step of {name}, {step:g}, is not one of its offsets ({listed})")


def _common_seeds(name: str, seeds: Mapping[float, Counter[str]]) -> Counter[str]:
    fullest = max(sorted(seeds), key=lambda offset: seeds[offset].total())
    for offset in sorted(seeds):
        missing = seeds[fullest] - seeds[offset]
        if missing:
            raise InputError(
                f"{name} is not seed-matched: offset {offset:g} lacks rows that offset "
                f"{fullest:g} has, for seed {abridged(missing)}"
            )
    return seeds[fullest]


def _check_offsets(name: str, offsets: Sequence[float]) -> None:
    moves = [offset for offset in offsets if offset]
    if not moves:
        raise InputError(f"{name} has no offset but 0")
    # No design puts all its steps this close together on one side; values round a fiducial do.
    if len(moves) > 1 and np.ptp(moves) < 0.45 * np.abs(moves).min():
        raise InputError(
            f"the offsets of {name} ({', '.join(f'{offset:g}' for offset in moves)}) look like "
            "the parameter's values: subtract its fiducial value from them"
        )


def _check_not_values(name: str, offsets: Sequence[float], source: SummariesSource) -> None:
    """Refuse a parameter's value where its offset belongs, which makes errors far too large."""
    # Where no fiducial value is given, a parameter with a usual name has about its usual value.
    fiducial = source.fiducial.get(name, quijote.FIDUCIAL_VALUES.get(name, 0))
    for offset in offsets:
        mirrored = any(math.isclose(offset, -other, rel_tol=SAME_OFFSET) for other in offsets)
        meant = abs(offset) <= _LONGEST_OFFSET * source.steps.get(name, 0)
        if abs(offset - fiducial) < _NEAR_FIDUCIAL * abs(fiducial) and not (mirrored or meant):
            raise InputError(
                f"{offset:g} looks like a value of {name}, not an offset: subtract the fiducial "
                f"value from it. If {name} was really moved that far, say so with its step "
                f"(`parameters`, or --step {name}={abs(offset):g})"
            )


def check_no_identifier(suite: Suite) -> None:
    """Refuse a column of whole numbers that numbers the simulations, whatever it is called.

    Measured counts scatter. They don't rise with the seed, nor fill a range with no repeat.
    """
    one_each = suite.fiducial_rows[suite.places[suite.fiducial_rows] == 0]
    if len(one_each) < _SEEDS_TO_TELL:
        return
    some = suite.values[one_each[:_SEEDS_TO_TELL]]
    for column in np.flatnonzero((some == np.rint(some)).all(axis=0)).tolist():
        values = suite.values[one_each, column]
        moves, gaps = np.diff(values), np.diff(np.sort(values))
        dense = gaps.min() > 0 and np.mean(gaps == gaps.min()) > 0.9
        if dense or (moves > 0).all() or (moves < 0).all():
            names = suite.point_names
            which = repr(names[column]) if names else f"{column} (counting from 0)"
            raise InputError(
                f"the column {which} numbers the simulations, and is no point: remove it"
            )


def parameter_columns(names: Sequence[str], fiducial: Mapping[str, float]) -> dict[str, str]:
    """For each parameter with a fiducial value, the name of its column or array, if it has one."""
    written = {name_key(name): name for name in names}
    return {name: written[name_key(name)] for name in fiducial if name_key(name) in written}


def unknown_parameter(name: str) -> InputError:
    return InputError(
        f"{name!r} looks like a parameter, but has no fiducial value: give it (`fiducial`, or "
        f"--fiducial {name}=VALUE), or else remove it"
    )


def check_unused_column(name: str, values: Floats, fiducial: int) -> None:
    """Refuse to pass over a column that changes, but has one value in many fiducial runs.

    Args:
        name: Of the column.
        values: One for each run.
        fiducial: How many runs, from the first, are at the fiducial values of the other columns.
    """
    repeats = np.unique(values[:fiducial], return_counts=True)[1].max(initial=0)
    if repeats >= max(3, fiducial / 10) and len(np.unique(values)) > 1:
        raise unknown_parameter(name)


def check_no_parameter(suite: Suite) -> None:
    """Refuse a point that changes with the cosmology but never with the seed."""
    if len(suite.fiducial_rows) < 3:
        return
    cosmologies = [suite.fiducial_rows, *suite.cosmologies]
    firsts = suite.values[[rows[0] for rows in cosmologies]]
    steady = np.all([np.ptp(suite.values[rows], axis=0) == 0 for rows in cosmologies], axis=0)
    moved = (firsts != firsts[0]).any(axis=0)
    # With one run at a cosmology, a count in a bin that is otherwise empty would look the same.
    is_count = (firsts == np.rint(firsts)).all(axis=0)
    doubtful = is_count & (min(map(len, cosmologies)) == 1)
    found = np.flatnonzero(steady & moved & ~doubtful)
    if len(found):
        names = suite.point_names
        raise unknown_parameter(names[found[0]] if names else f"point {found[0]}")

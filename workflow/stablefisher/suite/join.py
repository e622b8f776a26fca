"""Several statistics of the same realizations as one vector: a join of their tables."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from stablefisher.arrays import Bools, Floats, Ints, as_columns, extent, ranks, take_rows
from stablefisher.errors import InputError
from stablefisher.statistics.measurement import Tiled
from stablefisher.suite.model import (
    Draws,
    Parameter,
    SubBoxes,
    Suite,
    cosmology_words,
    matched,
    tolerance,
)

_SAME_VOLUME = 1e-5  # volumes that were printed with six digits still agree
_MISSING = -1


def parameters_of(parts: Mapping[str, Suite]) -> dict[str, Parameter]:
    """The parameters of any of the statistics, each with all that is known of it."""
    merged: dict[str, Parameter] = {}
    for part in parts.values():
        for name, own in part.parameters.items():
            first = merged.get(name, own)
            merged[name] = Parameter(
                step=first.step or own.step,
                fiducial=own.fiducial if first.fiducial is None else first.fiducial,
                label=first.label or own.label,
                nuisance=first.nuisance or own.nuisance,
            )
    return merged


def spans(parts: Mapping[str, Suite]) -> dict[str, range]:
    """The indices of each statistic's points in the joint vector."""
    found, start = {}, 0
    for name, part in parts.items():
        found[name] = range(start, start + part.n_points)
        start += part.n_points
    return found


def coordinates_of(suites: Sequence[Suite]) -> Floats:
    """(points, n) of those statistics end to end, with NaN where one has fewer, or none."""
    each = [
        as_columns(np.full(one.n_points, np.nan) if one.coordinates is None else one.coordinates)
        for one in suites
    ]
    most = max(own.shape[1] for own in each)
    padded = [np.pad(x, [(0, 0), (0, most - x.shape[1])], constant_values=np.nan) for x in each]
    return np.concatenate(padded)


def unscalable_points(suite: Suite) -> Bools:
    return np.zeros(suite.n_points, dtype=bool) if suite.unscalable is None else suite.unscalable


def point_edges(suite: Suite) -> Floats:
    """(points, 2) where each point begins and ends: its bin, or else its coordinates."""
    return extent(coordinates_of([suite])) if suite.bin_edges is None else suite.bin_edges


def _with_shared_fiducial(parts: Mapping[str, Suite]) -> dict[str, Suite]:
    """The statistics, each with only those fiducial boxes in its covariance that all have."""
    each = [set(part.seeds[part.in_covariance].tolist()) for part in parts.values()]
    shared = set.intersection(*each)
    # Suites that have no box in common are not one, as `join` will say.
    if shared == set.union(*each) or (all(each) and not shared):
        return dict(parts)
    kept = {}
    for name, part in parts.items():
        in_covariance = part.in_covariance & np.isin(part.seeds, list(shared))
        kept[name] = replace(part, in_covariance=in_covariance, subboxes=None)
    return kept


def join(
    parts: Mapping[str, Suite], parameters: Mapping[str, Parameter], separate: bool = False
) -> Suite:
    """Put the statistics' points end to end, in the rows that move only `parameters`.

    A nuisance parameter may be missing from some statistics, or from all. It then leaves their
    points unchanged. The result has the values without sub-sampling too, if every statistic has
    them. Statistics of `separate` volumes need the same rows as any others.
    """
    for name, part in parts.items():
        missing = [k for k, one in parameters.items() if not (k in part.parameters or one.nuisance)]
        if missing:
            raise InputError(
                f"{name} has no parameter {', '.join(missing)}; it has {', '.join(part.parameters)}"
            )
    parts = _with_shared_fiducial(parts)
    try:
        _check_descriptions(parts, parameters)
        keys = _JointKeys(parts, parameters)
        rows = [keys.rows_in(name) for name in parts]
    except InputError as error:
        if separate:
            raise InputError(
                f"{' and '.join(parts)} are not of one suite: {error}. Separate volumes can be "
                "added only if they have the same seeds, sub-boxes and steps, as snapshots of the "
                "same boxes do"
            ) from None
        raise InputError(
            f"{' and '.join(parts)} can't make a joint forecast, which needs them measured on the "
            f"same realizations: {error}"
        ) from None

    every = list(parts.values())

    def side_by_side(each: list[Floats]) -> Floats:
        tables = [take_rows(values, own) for values, own in zip(each, rows, strict=True)]
        return np.hstack(tables) if len(tables) > 1 else tables[0]

    subsamples = max(part.subsamples for part in every)
    unsampled = {}
    if subsamples and all(0 in (part.subsamples, *part.other_subsamples) for part in every):
        unsampled[0] = side_by_side([part.with_subsamples(0).unrepeated().values for part in every])
    draws = None
    if any(part.draws for part in every):
        each = [part.draws or Draws(1, part.values, np.zeros_like(part.values)) for part in every]
        draws = Draws(
            max(one.repeats for one in each),
            side_by_side([one.first for one in each]),
            side_by_side([one.noise for one in each]),
        )
    derivatives = {
        name: np.concatenate([p.mean_derivatives.get(name, np.zeros(p.n_points)) for p in every])
        for name, own in zip(parameters, keys.offsets.T, strict=True)
        if not own.any()
    }
    measured = next((part for part in every if part.volume), every[0])
    return replace(
        every[0],
        parameters=parameters,
        offsets=keys.offsets,
        seeds=keys.seeds,
        places=keys.places,
        values=side_by_side([part.values for part in every]),
        in_covariance=keys.in_covariance,
        baselines=keys.baselines,
        seeds_known=all(part.seeds_known for part in every),
        mean_derivatives=derivatives,
        coordinates=coordinates_of(every),
        bin_edges=np.concatenate([point_edges(part) for part in every]),
        unscalable=np.concatenate([unscalable_points(part) for part in every]),
        point_names=None,
        curve_names=None,
        volume=measured.volume,
        volume_note=measured.volume_note,
        subsamples=subsamples,
        other_subsamples=unsampled,
        draws=draws,
        subboxes=joined_subboxes([part.subboxes for part in every]),
    )


def _check_descriptions(parts: Mapping[str, Suite], parameters: Mapping[str, Parameter]) -> None:
    volumes = [part.volume for part in parts.values() if part.volume]
    if volumes and not math.isclose(min(volumes), max(volumes), rel_tol=_SAME_VOLUME):
        raise InputError(f"their volumes are {min(volumes):g} and {max(volumes):g} (Mpc/h)³")
    for name, parameter in parameters.items():
        having = [part for part in parts.values() if name in part.parameters]
        stated = (part.parameters[name].fiducial for part in having)
        values = [value for value in stated if value is not None]
        if values and np.ptp(values) > tolerance(parameter.step, parameter.fiducial):
            raise InputError(f"the fiducial {name} is {min(values):g} and {max(values):g}")
        if len({name in part.mean_derivatives for part in having}) > 1:
            raise InputError(f"one has only a mean derivative for {name}")


class _JointKeys:
    """The cosmology, seed and place of each row of the join, and each statistic's row for it."""

    def __init__(self, parts: Mapping[str, Suite], parameters: Mapping[str, Parameter]) -> None:
        self._parts, self._names = parts, list(parameters)
        kept = [(part, self._rows_that_move_no_other(part)) for part in parts.values()]
        offsets = np.concatenate([self._offsets(part)[rows] for part, rows in kept])
        offsets = matched(offsets, parameters.values())
        seeds = np.concatenate([part.seeds[rows] for part, rows in kept])
        places = np.concatenate([part.places[rows] for part, rows in kept])
        baselines = np.concatenate([part.baselines[rows] for part, rows in kept])
        in_covariance = np.concatenate([part.in_covariance[rows] for part, rows in kept])

        keys = ranks(in_covariance, *offsets.T, baselines, seeds, places)
        owners = np.repeat(np.arange(len(kept)), [len(rows) for _, rows in kept])
        own_rows = np.concatenate([rows for _, rows in kept])
        found = np.full((len(kept), keys.max(initial=0) + 1), _MISSING)
        found[owners, keys] = own_rows

        # A twin that is no part of the covariance is of use only if every statistic has it.
        _, first = np.unique(keys, return_index=True)
        spare = ~offsets.any(axis=1) & ~in_covariance & (baselines == "")
        wanted = ~spare[first] | (found != _MISSING).all(axis=0)
        first = np.sort(first[wanted])
        self._found = dict(zip(parts, found[:, keys[first]], strict=True))
        self.offsets, self.seeds, self.places = offsets[first], seeds[first], places[first]
        self.baselines, self.in_covariance = baselines[first], in_covariance[first]

    def rows_in(self, name: str) -> Ints:
        """One statistic's row for each row of the join.

        Its fiducial twin stands in at offset 0 of a parameter for which it has no baseline, and
        wherever only parameters move that don't change it.
        """
        part, rows = self._parts[name], self._found[name].copy()
        missing = rows == _MISSING
        if not missing.any():
            return rows
        at_zero = missing & (self.baselines != "") & ~np.isin(self.baselines, part.baselines)
        unchanged = missing & self._leaves_unchanged(part)
        twins = {(part.seeds[row], part.places[row]): row for row in part.twins()}
        for key in np.flatnonzero(at_zero | unchanged):
            # Any row gives a derivative of zero, if it is the same at every offset.
            otherwise = part.in_covariance.argmax() if unchanged[key] else _MISSING
            rows[key] = twins.get((self.seeds[key], self.places[key]), otherwise)
        if (rows == _MISSING).any():
            raise InputError(self._lack(name, rows == _MISSING))
        return rows

    def _leaves_unchanged(self, part: Suite) -> Bools:
        foreign = np.array([name not in part.parameters for name in self._names])
        moves_only_those = self.offsets.any(axis=1) & ~self.offsets[:, ~foreign].any(axis=1)
        return np.asarray(
            moves_only_those | np.isin(self.baselines, np.array(self._names)[foreign])
        )

    def _lack(self, name: str, missing: Bools) -> str:
        """Words for the first of the rows that a statistic lacks."""
        key = missing.argmax()
        offsets = dict(zip(self._names, self.offsets[key], strict=True))
        where = cosmology_words(offsets, self.baselines[key])
        there = (self.offsets == self.offsets[key]).all(axis=1)
        there &= self.baselines == self.baselines[key]
        if missing[there].all():
            return f"{name} has no runs at {where}"
        box = there & (self.seeds == self.seeds[key])
        return (
            f"at {where}, seed {self.seeds[key]} has {(box & ~missing).sum()} rows in {name}, "
            f"and {box.sum()} in another"
        )

    def _rows_that_move_no_other(self, part: Suite) -> Ints:
        others = [name not in self._names for name in part.parameters]
        wanted = np.isin(part.baselines, ["", *self._names])
        return np.flatnonzero(wanted & ~part.offsets[:, others].any(axis=1))

    def _offsets(self, part: Suite) -> Floats:
        """The statistic's offsets, with a column for each of the join's parameters."""
        columns = dict(zip(part.parameters, part.offsets.T, strict=True))
        still = np.zeros(len(part.offsets))
        return np.column_stack([columns.get(name, still) for name in self._names])


def joined_tilings(boxes: Sequence[Tiled], box_size: float, of_whole_boxes: bool) -> SubBoxes:
    """Of one statistic, from each box in the order of their seeds."""
    # Only the first boxes are shifted, and so many as have more need no shifts.
    tilings = min(len(box.values) for box in boxes)
    _, cells, points = boxes[0].values.shape
    return SubBoxes(
        values=np.reshape([box.values[:tilings] for box in boxes], (-1, points)),
        densities=np.reshape([box.densities[:tilings] for box in boxes], (-1, 1)),
        shot_noise=np.mean([[box.shot_noise] for box in boxes], axis=0),
        samples=np.zeros(points, dtype=np.int64),
        box_size=box_size,
        per_side=round(np.cbrt(cells)),
        shifts=round(np.cbrt(tilings)),
        of_whole_boxes=of_whole_boxes,
    )


def joined_subboxes(parts: Sequence[SubBoxes | None]) -> SubBoxes | None:
    """Of several statistics of the same boxes, end to end. None unless all have the same ones."""
    known = [part for part in parts if part]
    if len(known) < len(parts) or len({(p.shape, p.of_whole_boxes) for p in known}) > 1:
        return None
    firsts = np.cumsum([0, *(part.densities.shape[1] for part in known)])
    return replace(
        known[0],
        values=np.hstack([part.values for part in known]),
        densities=np.hstack([part.densities for part in known]),
        shot_noise=np.concatenate([part.shot_noise for part in known]),
        samples=np.concatenate([part.samples + firsts[k] for k, part in enumerate(known)]),
    )

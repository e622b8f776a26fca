"""Several statistics of the same realizations, as one vector."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from stablefisher.arrays import Floats, Ints
from stablefisher.errors import InputError
from stablefisher.suite.model import Displaced, Parameter, Samples, Summaries

_TOLERANCE = 1e-5  # numbers that were printed with six digits still agree


def join(
    parts: Mapping[str, Summaries],
    parameters: Sequence[str],
    nuisance: Collection[str] = (),
    separate: bool = False,
) -> Summaries:
    """Put the statistics' points end to end, keeping only `parameters`.

    These must include every parameter that some run moves together with one of them. One that
    is in `nuisance` may be missing from some of the statistics, which it then doesn't change.

    Rows are in the first statistic's order. The result has the baseline without sub-sampling if
    every sub-sampled statistic has one. Statistics of `separate` volumes need the same rows too.
    """
    unchanged = [name for name in parameters if name in nuisance]
    parts = {name: _padded(part, parts.values(), unchanged) for name, part in parts.items()}
    (first_name, first), *others = parts.items()
    for name, part in parts.items():
        if missing := [parameter for parameter in parameters if parameter not in part.parameters]:
            raise InputError(
                f"{name} has no parameter {', '.join(missing)}; it has {', '.join(part.parameters)}"
            )
    for name, part in others:
        if (mismatch := _mismatch(first, part, parameters)) and separate:
            raise InputError(
                f"{first_name} and {name} are not of one suite: {mismatch}. Separate volumes can "
                "be added only if they have the same seeds, sub-boxes and steps, as snapshots of "
                "the same boxes do"
            )
        if mismatch:
            raise InputError(
                f"{first_name} and {name} can't make a joint forecast, which needs both measured "
                f"on the same realizations: {mismatch}"
            )

    every = list(parts.values())
    subsamples = max(part.subsamples for part in every)
    baseline = {}
    if subsamples and all(0 in (part.subsamples, *part.other_subsamples) for part in every):
        baseline[0] = _concatenate([part.with_subsamples(0) for part in every], parameters)
    fiducial, variations, displaced = _concatenate(every, parameters)
    measured = next((part for part in every if part.volume), first)
    return replace(
        first,
        fiducial=fiducial,
        variations=variations,
        displaced=displaced,
        parameters={name: _describe(every, name, name in nuisance) for name in parameters},
        mean_derivatives={
            name: np.concatenate([part.mean_derivatives[name] for part in every])
            for name in parameters
            if name in first.mean_derivatives
        },
        coordinates=np.concatenate([part.x for part in every]),
        bin_edges=None,
        point_names=None,
        curve_names=first.curve_names if len(every) == 1 else None,
        volume=measured.volume,
        volume_note=measured.volume_note,
        diagonal=len(every) == 1 and first.diagonal,
        subsamples=subsamples,
        other_subsamples=baseline,
    )


def with_absent(
    joint: Summaries, absent: Mapping[str, Parameter], order: Sequence[str]
) -> Summaries:
    """The summaries with a derivative of zero for each absent parameter, and all in that order."""
    if not absent:
        return joint
    parameters = {**joint.parameters, **absent}
    row = joint.fiducial[:1]
    runs = {name: {0.0: row, one.step or 1.0: row} for name, one in absent.items()}
    return replace(
        joint,
        parameters={name: parameters[name] for name in order},
        variations={**joint.variations, **runs},
        variation_seeds={**joint.variation_seeds, **dict.fromkeys(runs, joint.fiducial_seeds[:1])},
        other_subsamples={
            count: samples._replace(variations={**samples.variations, **runs})
            for count, samples in joint.other_subsamples.items()
        },
    )


def spans(parts: Mapping[str, Summaries]) -> dict[str, range]:
    """The indices of each statistic's points in the joint vector."""
    ends = np.cumsum([part.n_points for part in parts.values()]).tolist()
    return dict(zip(parts, map(range, [0, *ends], ends), strict=False))


def _padded(part: Summaries, every: Collection[Summaries], names: Sequence[str]) -> Summaries:
    """With the runs that another statistic has for each of those parameters, all alike."""
    mean = part.fiducial.mean(axis=0)
    for name in names:
        model = next((other for other in every if name in other.parameters), None)
        if name in part.parameters or model is None:
            continue
        parameters = {**part.parameters, name: model.parameters[name]}
        if name in model.mean_derivatives:
            zeros = {**part.mean_derivatives, name: 0 * mean}
            part = replace(part, parameters=parameters, mean_derivatives=zeros)
        elif name in model.variations:
            seeds = model.variation_seeds[name]
            runs = {name: dict.fromkeys(model.variations[name], np.tile(mean, (len(seeds), 1)))}
            part = replace(
                part,
                parameters=parameters,
                variations={**part.variations, **runs},
                variation_seeds={**part.variation_seeds, name: seeds},
                other_subsamples={
                    count: samples._replace(variations={**samples.variations, **runs})
                    for count, samples in part.other_subsamples.items()
                },
            )
    return part


def _describe(parts: Sequence[Summaries], name: str, nuisance: bool) -> Parameter:
    described = [part.parameters[name] for part in parts]
    return Parameter(
        step=next((one.step for one in described if one.step), None),
        fiducial=next((one.fiducial for one in described if one.fiducial is not None), None),
        label=next((one.label for one in described if one.label), None),
        nuisance=nuisance or any(one.nuisance for one in described),
    )


def _mismatch(a: Summaries, b: Summaries, parameters: Sequence[str]) -> str | None:
    if _differ(a.volume, b.volume):
        return f"their volumes are {a.volume:g} and {b.volume:g} (Mpc/h)³"
    if difference := _seed_difference(a.fiducial_seeds, b.fiducial_seeds):
        return f"at the fiducial cosmology {difference}"
    for name in parameters:
        ours, theirs = a.parameters[name], b.parameters[name]
        if _differ(ours.fiducial, theirs.fiducial):
            return f"the fiducial {name} is {ours.fiducial:g} and {theirs.fiducial:g}"
        if (name in a.mean_derivatives) != (name in b.mean_derivatives):
            return f"one has only a mean derivative for {name}"
        left, right = sorted(a.variations.get(name, ())), sorted(b.variations.get(name, ()))
        if len(left) != len(right) or any(map(_differ, left, right)):
            return f"the offsets of {name} are {left} and {right}"
        seeds = (part.variation_seeds.get(name, ()) for part in (a, b))
        if difference := _seed_difference(*seeds):
            return f"for {name} {difference}"
    ours_at, theirs_at = _displaced(a, parameters), _displaced(b, parameters)
    for place in ours_at | theirs_at:
        seeds = (runs[place].seeds if place in runs else () for runs in (ours_at, theirs_at))
        if difference := _seed_difference(*seeds):
            return f"at {place or 'the fiducial cosmology'} {difference}"
    return None


def _displaced(part: Summaries, parameters: Sequence[str]) -> dict[str, Displaced]:
    """The displaced runs that move only those parameters, by their offsets in words."""
    return {
        ", ".join(f"{name} {offset:+.5g}" for name, offset in sorted(runs.offsets.items())): runs
        for runs in part.displaced
        if set(runs.offsets) <= set(parameters)
    }


def _differ(a: float | None, b: float | None) -> bool:
    return a is not None and b is not None and not math.isclose(a, b, rel_tol=_TOLERANCE)


def _seed_difference(a: Sequence[str], b: Sequence[str]) -> str | None:
    left, right = Counter(map(str, a)), Counter(map(str, b))
    for seed in left | right:
        if left[seed] != right[seed]:
            return f"seed {seed} has {left[seed]} rows in one and {right[seed]} in the other"
    return None


def _concatenate(parts: Sequence[Summaries], parameters: Sequence[str]) -> Samples:
    first = parts[0]
    variations = {}
    for name in (name for name in parameters if name in first.variations):
        stacks: list[Floats] = []
        for part in parts:
            rows = _rows_like(part.variation_seeds[name], first.variation_seeds[name])
            by_offset = part.variations[name]
            stacks.append(np.stack([by_offset[offset][rows] for offset in sorted(by_offset)]))
        offsets = sorted(first.variations[name])
        variations[name] = dict(zip(offsets, np.concatenate(stacks, axis=2), strict=True))
    fiducial = [p.fiducial[_rows_like(p.fiducial_seeds, first.fiducial_seeds)] for p in parts]
    each = [_displaced(part, parameters) for part in parts]
    displaced = []
    for place, runs in each[0].items():
        values = [own[place].values[_rows_like(own[place].seeds, runs.seeds)] for own in each]
        displaced.append(runs._replace(values=np.hstack(values)))
    return Samples(np.hstack(fiducial), variations, displaced)


def _rows_like(seeds: Sequence[str], model: Sequence[str]) -> Ints:
    """The rows that put `seeds` in the order of `model`. The rows of one seed keep their order."""
    ours, theirs = (np.argsort(np.array(s, dtype=str), kind="stable") for s in (seeds, model))
    return ours[np.argsort(theirs)]

"""Several statistics of the same realizations, as one vector."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from stablefisher.arrays import Floats, Ints
from stablefisher.errors import InputError
from stablefisher.summaries.model import Parameter, Samples, Summaries

_TOLERANCE = 1e-5  # numbers that were printed with six digits still agree


def join(parts: Mapping[str, Summaries], parameters: Sequence[str]) -> Summaries:
    """Put the statistics' points end to end, keeping only `parameters`.

    Rows are in the first statistic's order. The result has the baseline without sub-sampling if
    every sub-sampled statistic has one.
    """
    (first_name, first), *others = parts.items()
    for name, part in parts.items():
        if missing := [parameter for parameter in parameters if parameter not in part.parameters]:
            raise InputError(
                f"{name} has no parameter {', '.join(missing)}; it has {', '.join(part.parameters)}"
            )
    for name, part in others:
        if mismatch := _mismatch(first, part, parameters):
            raise InputError(
                f"{first_name} and {name} can't make a joint forecast, which needs both measured "
                f"on the same realizations: {mismatch}"
            )

    every = list(parts.values())
    varied = [name for name in parameters if name in first.variations]
    subsamples = max(part.subsamples for part in every)
    baseline = {}
    if subsamples and all(0 in (part.subsamples, *part.other_subsamples) for part in every):
        baseline[0] = _concatenate([part.with_subsamples(0) for part in every], varied)
    fiducial, variations = _concatenate(every, varied)
    measured = next((part for part in every if part.volume), first)
    return replace(
        first,
        fiducial=fiducial,
        variations=variations,
        parameters={name: _describe(every, name) for name in parameters},
        mean_derivatives={
            name: np.concatenate([part.mean_derivatives[name] for part in every])
            for name in parameters
            if name not in varied
        },
        coordinates=np.concatenate([part.x for part in every]),
        point_names=None,
        volume=measured.volume,
        volume_note=measured.volume_note,
        diagonal=len(every) == 1 and first.diagonal,
        subsamples=subsamples,
        other_subsamples=baseline,
    )


def spans(parts: Mapping[str, Summaries]) -> dict[str, range]:
    """The indices of each statistic's points in the joint vector."""
    ends = np.cumsum([part.n_points for part in parts.values()]).tolist()
    return dict(zip(parts, map(range, [0, *ends], ends), strict=False))


def _describe(parts: Sequence[Summaries], name: str) -> Parameter:
    described = [part.parameters[name] for part in parts]
    return Parameter(
        step=described[0].step,
        fiducial=next((one.fiducial for one in described if one.fiducial is not None), None),
        label=next((one.label for one in described if one.label), None),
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
        if (name in a.variations) != (name in b.variations):
            return f"one has only a mean derivative for {name}"
        if name not in a.variations:
            continue
        left, right = sorted(a.variations[name]), sorted(b.variations[name])
        if len(left) != len(right) or any(map(_differ, left, right)):
            return f"the offsets of {name} are {left} and {right}"
        if difference := _seed_difference(a.variation_seeds[name], b.variation_seeds[name]):
            return f"for {name} {difference}"
    return None


def _differ(a: float | None, b: float | None) -> bool:
    return a is not None and b is not None and not math.isclose(a, b, rel_tol=_TOLERANCE)


def _seed_difference(a: Sequence[str], b: Sequence[str]) -> str | None:
    left, right = Counter(map(str, a)), Counter(map(str, b))
    for seed in left | right:
        if left[seed] != right[seed]:
            return f"seed {seed} has {left[seed]} rows in one and {right[seed]} in the other"
    return None


def _concatenate(parts: Sequence[Summaries], varied: Sequence[str]) -> Samples:
    first = parts[0]
    variations = {}
    for name in varied:
        stacks: list[Floats] = []
        for part in parts:
            rows = _rows_like(part.variation_seeds[name], first.variation_seeds[name])
            by_offset = part.variations[name]
            stacks.append(np.stack([by_offset[offset][rows] for offset in sorted(by_offset)]))
        offsets = sorted(first.variations[name])
        variations[name] = dict(zip(offsets, np.concatenate(stacks, axis=2), strict=True))
    fiducial = [p.fiducial[_rows_like(p.fiducial_seeds, first.fiducial_seeds)] for p in parts]
    return Samples(np.hstack(fiducial), variations)


def _rows_like(seeds: Sequence[str], model: Sequence[str]) -> Ints:
    """The rows that put `seeds` in the order of `model`. The rows of one seed keep their order."""
    ours, theirs = (np.argsort(np.array(s, dtype=str), kind="stable") for s in (seeds, model))
    return ours[np.argsort(theirs)]

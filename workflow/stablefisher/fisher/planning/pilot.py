"""The runs that there are, as a plan sees them."""

from dataclasses import dataclass

import numpy as np

from stablefisher.arrays import Floats, Ints
from stablefisher.fisher.copies import fingerprints
from stablefisher.fisher.estimate.errors import CorrectedErrors
from stablefisher.fisher.matrices import divide
from stablefisher.fisher.runs import SAME_OFFSET, Variation
from stablefisher.fisher.slopes.design import Design
from stablefisher.fisher.slopes.fit import Fit
from stablefisher.fisher.slopes.noise import DerivativeNoise
from stablefisher.fisher.slopes.order import FALSE_ALARM, ladder

# With an allowance of this share for a slope's bias, shorter steps are cheaper than more seeds.
_TOO_BIASED = 0.11
_EXACT = 1e12  # the information on a slope that has no noise, in units of its step


@dataclass(frozen=True)
class Pilot:
    """J varied cosmologies of a suite with P parameters, free or not."""

    parameters: tuple[str, ...]
    steps: Floats  # (P,)
    offsets: Floats  # (J, P)
    seeds: Ints  # (J,) how many each has
    fiducial_boxes: int
    slope_covariance: Floats  # (P, P) now, in units of the noise of one run of one box
    information: Floats  # (P, P) its inverse, but only as far as it can be built on
    too_long: tuple[str, ...]  # parameters whose steps bias their slopes
    apart: tuple[str, ...]  # parameters with a fiducial of their own, which must be moved alone
    known: tuple[str, ...]  # parameters whose slopes are given, and not measured from runs
    # (P,) the bend at the longest step, as a share of the response: at least, and at most.
    least_bend: Floats
    most_bend: Floats

    @property
    def reach(self) -> Floats:
        """(P,) the longest step in each parameter."""
        return np.maximum(abs(self.offsets).max(axis=0, initial=0), self.steps)

    def seeds_at(self, offsets: Floats) -> int:
        """How many seeds have been run at that cosmology."""
        same = (abs(self.offsets - offsets) < SAME_OFFSET * self.steps).all(axis=1)
        return int(self.seeds[same].sum())


def pilot_of(errors: CorrectedErrors) -> Pilot:
    """The design behind a forecast, and what its runs show of the response's bends."""
    runs, names = errors.inputs.runs, errors.inputs.runs.parameters
    steps, too_long = np.array([runs.step(name) for name in names]), _too_long(errors)
    covariance, information = np.diag(steps**-2 / _EXACT), np.diag(_EXACT * steps**2)
    bends = np.array([np.zeros(len(names)), np.full(len(names), np.inf)])
    offsets, seeds, known = [], [], list[str]()
    for variation in runs.variations:
        own = [names.index(name) for name in variation.parameters]
        fits = [bias.fit for bias in errors.biases if bias.fit.design.variation is variation]
        groups = np.concatenate([cosmology.realizations for cosmology in variation.cosmologies])
        design = fits[0].design if fits else Design(variation, groups, groups.max() + 1)
        if set(variation.parameters) <= set(errors.inputs.settings.exact) or (
            len(variation.realizations) == 1 and design.model is None
        ):
            known += variation.parameters
            continue
        for cosmology in variation.varied:
            offsets.append(np.eye(len(names))[own].T @ cosmology.offsets)
            seeds.append(runs.count_seeds(cosmology.realizations))
        per_box = len(variation.realizations) / runs.count_seeds(variation.realizations)
        order, block = max((fit.order for fit in fits), default=2), np.ix_(own, own)
        covariance[block] = per_box * design.variance(design.slope(order))
        information[block] = np.linalg.inv(covariance[block])
        if variation.parameters[0] in too_long:
            higher = [weights for n, weights in ladder(design).items() if n > order]
            information[block] *= 1e-6
            if higher:
                information[block] = np.linalg.inv(per_box * design.variance(higher[0]))
        if found := [_bends(errors, fit) for fit in fits if 2 in design.terms]:
            bends[:, own] = np.max(found, axis=0)
    fiducial = set(fingerprints(runs.fiducial))
    return Pilot(
        parameters=names,
        steps=steps,
        offsets=np.reshape(offsets, (-1, len(names))),
        seeds=np.array(seeds, dtype=np.int64),
        fiducial_boxes=int(runs.fiducial_seeds.max()) + 1,
        slope_covariance=covariance,
        information=information,
        too_long=too_long,
        apart=tuple(v.parameters[0] for v in runs.variations if _has_own_baseline(v, fiducial)),
        known=tuple(known),
        least_bend=bends[0],
        most_bend=bends[1],
    )


def _too_long(errors: CorrectedErrors) -> tuple[str, ...]:
    shifts = errors.marginal_shifts(beyond_doubt=True).max(axis=2)
    shifts *= np.where(np.isfinite(errors.noise_interval[:, 1]), errors.estimate.sigma, 0)
    total = np.linalg.norm(shifts, axis=0)
    biased = ((total > _TOO_BIASED) & (shifts > total / 2)).any(axis=1)
    return tuple(
        name
        for bias, matters in zip(errors.biases, biased, strict=True)
        if matters or bias.unseen
        for name in bias.fit.design.variation.parameters
    )


def _bends(errors: CorrectedErrors, fit: Fit) -> Floats:
    """(2, q) the least and the most that the quadratic terms can be, at each longest step."""
    design, columns = fit.design, fit.response.columns
    farthest = abs(design.x).argmax(axis=0)
    weights = design.coefficients(2)[2] @ design.terms[2][farthest].T
    bends = fit.response.sums(weights).transformed(
        lambda v: errors.whitening.of_columns(columns, v)
    )
    noise, axes = DerivativeNoise(bends), np.eye(len(farthest))
    moments = noise.moments(axes)
    square = np.maximum(moments.information, 0)
    certain = [noise.chance(axis) < FALSE_ALARM for axis in axes]
    slopes = errors.whitening.of_columns(columns, fit.weights.T @ fit.response.levels)
    straight = abs(design.variation.offsets[farthest]) @ np.linalg.norm(slopes, axis=1)
    return divide(np.sqrt([square * certain, moments.bound(square, +1)]), straight)


def _has_own_baseline(variation: Variation, fiducial: set[int]) -> bool:
    """Whether none of its runs at offset 0 is among the fiducial's, though there are several."""
    centres = [c.values for c in variation.cosmologies if not c.offsets.any()]
    several = len(variation.parameters) == 1 and len(variation.realizations) > 1
    return several and any(fiducial.isdisjoint(fingerprints(values)) for values in centres)

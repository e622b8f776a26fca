"""The runs that there are, as a plan sees them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from stablefisher.arrays import SAME_OFFSET, Bools, Floats, Ints
from stablefisher.design.tuning import NEXT_ORDER_NOISE, RUNS_FOR_A_TERM
from stablefisher.estimator.tuning import BEYOND_DOUBT, TAIL
from stablefisher.fisher.errors import CorrectedErrors, FitBias
from stablefisher.fisher.runs import Runs, Variation
from stablefisher.fisher.screening import fingerprints
from stablefisher.fisher.slopes import design_of

_EXACT = 1e12  # the information on a slope that has no noise, in units of its step


class PilotHypercube(NamedTuple):
    """A hypercube among the runs."""

    extent: Floats  # (2, P) its lowest and highest offsets; 0 for the parameters of other runs
    boxes: int
    lacking: int  # the cosmologies that it needs for a higher order, if its fit is biased
    seeds: tuple[str, ...]  # those that its runs share; none if each has its own

    @property
    def moved(self) -> Bools:
        """(P,) which parameters it varies."""
        return np.asarray(self.extent.any(axis=0))


@dataclass(frozen=True, eq=False)
class Pilot:
    """J varied cosmologies of a suite with P parameters, free or not, but for nuisance ones."""

    parameters: tuple[str, ...]
    steps: Floats  # (P,)
    offsets: Floats  # (J, P)
    levers: Floats  # (J, P) what is left of those once the fit's higher terms have taken theirs
    seeds: Ints  # (J,) how many each has
    fiducial_boxes: int
    slope_covariance: Floats  # (P, P) now, in units of the noise of one run of one box
    information: Floats  # (P, P) its inverse, but only as far as it can be built on
    too_long: tuple[str, ...]  # parameters whose steps bias their slopes
    curved: tuple[str, ...]  # those, and the ones whose fit has a cubic term
    # Parameters with a fiducial of their own must be moved alone, and only with its seeds.
    baseline_seeds: dict[str, int]
    stencils: tuple[str, ...]  # (P,) the kind of slope that is asked for
    known: tuple[str, ...]  # parameters whose slopes are given, and not measured from runs
    # (P,) the bend at the longest step, as a share of the response: at least, and at most.
    least_bend: Floats
    most_bend: Floats
    hypercubes: tuple[PilotHypercube, ...]

    @property
    def reach(self) -> Floats:
        """(P,) the longest step in each parameter."""
        return np.maximum(abs(self.offsets).max(axis=0, initial=0), self.steps)

    def seeds_at(self, offsets: Floats) -> int:
        """How many seeds have been run at that cosmology."""
        return int(self.seeds[self._at(offsets)].sum())

    def lever(self, offsets: Floats) -> Floats | None:
        """How far a pair at ± those offsets reaches for the slopes, if it has been run."""
        up, down = self.levers[self._at(offsets)], self.levers[self._at(-offsets)]
        return (up[0] - down[0]) / 2 if len(up) and len(down) else None

    def _at(self, offsets: Floats) -> Bools:
        return np.all(abs(self.offsets - offsets) < SAME_OFFSET * self.steps, axis=1)


def pilot_of(errors: CorrectedErrors) -> Pilot:
    """The design behind a forecast, and what its runs show of the response's bends."""
    runs, nuisance = errors.inputs.runs, errors.inputs.settings.nuisance
    names = tuple(name for name in runs.parameters if name not in nuisance)
    runs = replace(runs, variations=tuple(v for v in runs.variations if v.parameters[0] in names))
    steps = np.array([runs.step(name) for name in names])
    too_long = tuple(name for name in _too_long(errors) if name in names)
    covariance, information = np.diag(steps**-2 / _EXACT), np.diag(_EXACT * steps**2)
    bends = np.array([np.zeros(len(names)), np.full(len(names), np.inf)])
    offsets, seeds = [np.zeros((0, 2, len(names)))], list[int]()
    known, curved = list[str](), list[str]()
    hypercubes = []
    for variation in runs.variations:
        own = [names.index(name) for name in variation.parameters]
        biases = [bias for bias in errors.biases if bias.variation is variation]
        fits = [fit for bias in biases for fit in bias.fits]
        groups = np.concatenate([cosmology.realizations for cosmology in variation.cosmologies])
        design = fits[0].design if fits else design_of(variation, groups, groups.max() + 1)
        if set(variation.parameters) <= set(errors.inputs.settings.exact) or (
            len(variation.realizations) == 1 and design.model is None
        ):
            known += variation.parameters
            continue
        per_box = len(variation.realizations) / runs.count_seeds(variation.realizations)
        order, block = max((fit.order for fit in fits), default=2), np.ix_(own, own)
        weights, usable, lacking = design.slope(order), 1.0, 0
        covariance[block] = per_box * design.variance(weights)
        if variation.parameters[0] in too_long:
            higher = [weights for n, weights in design.ladder.items() if n > order]
            weights, usable = (higher[0], 1.0) if higher else (weights, 1e-6)
            if variation.hypercube and not higher:
                usable = 1 / NEXT_ORDER_NOISE
                lacking = max(RUNS_FOR_A_TERM * (design.next_terms or 0) - len(design.x), 0)
        information[block] = usable * np.linalg.inv(per_box * design.variance(weights))
        if order > 2 or variation.parameters[0] in too_long:
            curved += variation.parameters
        levers = design.normal.solve(weights) @ information[block] * per_box
        place, varied = np.eye(len(names))[own], design.x.any(axis=1)
        offsets.append(np.stack([variation.offsets, levers], axis=1)[varied] @ place)
        counts = [runs.count_seeds(cosmology.realizations) for cosmology in variation.varied]
        seeds += counts
        if variation.hypercube:
            shared = np.unique(runs.seeds[variation.realizations]) if variation.matched else ()
            labels = tuple(str(runs.labels[seed]) for seed in shared)
            extent = variation.extent @ place
            hypercubes.append(PilotHypercube(extent, sum(counts), lacking, labels))
        if biases and 2 in design.terms:
            bends[:, own] = np.max([_bends(bias) for bias in biases], axis=0)
    return Pilot(
        parameters=names,
        steps=steps,
        offsets=np.concatenate(offsets)[:, 0],
        levers=np.concatenate(offsets)[:, 1],
        seeds=np.array(seeds, dtype=np.int64),
        fiducial_boxes=int(runs.fiducial_seeds.max()) + 1,
        slope_covariance=covariance,
        information=information,
        too_long=too_long,
        curved=tuple(curved),
        baseline_seeds={
            variation.parameters[0]: runs.count_seeds(variation.realizations)
            for variation in _with_own_baseline(runs)
        },
        stencils=tuple(map(errors.inputs.settings.stencil, names)),
        known=tuple(known),
        least_bend=bends[0],
        most_bend=bends[1],
        hypercubes=tuple(hypercubes),
    )


def _too_long(errors: CorrectedErrors) -> tuple[str, ...]:
    biases = errors.biased + [bias for bias in errors.biases if bias.unseen]
    return tuple(name for bias in biases if _curable(bias) for name in bias.parameters)


def _curable(bias: FitBias) -> bool:
    """Steps can be halved, but a hypercube keeps its range, so it needs a higher order."""
    return not bias.variation.hypercube or bool(
        bias.allowance.raisable or bias.allowance.design.next_terms
    )


def _bends(bias: FitBias) -> Floats:
    """(2, q) the least and the most that the quadratic terms can be, at each longest step."""
    return np.array(
        [[bend.least(BEYOND_DOUBT), bend.most(TAIL)] for bend in bias.allowance.bends(2, 2)]
    ).T


def _with_own_baseline(runs: Runs) -> list[Variation]:
    """Those whose runs at offset 0 are neither the fiducial's nor common to all parameters."""
    measured = [variation for variation in runs.variations if len(variation.realizations) > 1]
    centres: list[set[int]] = []
    for variation in measured:
        at_zero = (c.values for c in variation.cosmologies if not c.offsets.any())
        centres.append({mark for values in at_zero for mark in fingerprints(values)})
    usual = set(fingerprints(runs.fiducial)) | set.intersection(*centres or [set()])
    return [
        variation
        for variation, marks in zip(measured, centres, strict=True)
        if marks and usual.isdisjoint(marks) and len(variation.parameters) == 1
    ]

"""What a pilot says about the intervals that further runs would give one forecast.

A design enters only through its information M on the slopes: the inverse of their covariance, in
units of one run's own noise. The slope along u then has the noise c = uᵀM⁻¹u, and the variance
of the information along u is 4·gain·c·q + floor·c², with a gain and floor that the pilot measures.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from stablefisher.arrays import SAME_OFFSET, Bools, Floats, Ints
from stablefisher.design.tuning import (
    AIM,
    LEVELS,
    NEXT_ORDER_NOISE,
    QUANTILE,
    RUNS_FOR_A_TERM,
    SMOOTH_MODES,
)
from stablefisher.estimator.compression import Vector, Whitening, modes
from stablefisher.estimator.derivative_noise import DerivativeNoise, Means, Moments, join, stack
from stablefisher.estimator.estimate import DebiasedFisher
from stablefisher.estimator.matrices import along, divide, least_directions, marginal_sigma, others
from stablefisher.estimator.slopes import Response
from stablefisher.estimator.tuning import BEYOND_DOUBT, FEWEST_BOXES, MEASURED, TAIL, TOLERANCE
from stablefisher.fisher.errors import CorrectedErrors, FitBias, measure
from stablefisher.fisher.result import Finding
from stablefisher.fisher.runs import Runs, Variation
from stablefisher.fisher.screening import fingerprints
from stablefisher.fisher.slopes import Fit, design_of

_EXACT = 1e12  # the information on a slope that has no noise, in units of its step
_LOWEST = (1 + TOLERANCE) ** -2  # of the information, at the upper end of a converged error
# Further runs can cure these findings, and no others.
_CURABLE = ("steps", "one-sided", "few cosmologies")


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


def in_smooth_modes(errors: CorrectedErrors) -> tuple[Whitening, DebiasedFisher]:
    """The same slopes in a vector that owes nothing to luck, if the forecast chose its own."""
    inputs, size = errors.inputs, max(SMOOTH_MODES, 2 * len(errors.inputs.parameters))
    made = [modes(curves, size) for curves in inputs.curves.values()]
    vector = Vector(tuple(filter(None, made)), len(inputs.coordinates))
    possible = inputs.covariance.compressible and inputs.affordable(vector.size) == vector.size
    if not (errors.trials and all(made) and possible):
        return errors.whitening, errors.debiased
    smooth = Whitening(inputs.covariance.matrix, vector)
    whitening, _, debiased = measure(inputs, smooth, errors.slopes.means, (), tails=False)
    return whitening, debiased


def drawn_shares(errors: CorrectedErrors, noise: Floats, directions: Floats) -> Floats:
    """(m,) along directions (m, p). `noise` is one realization of theirs in the suite's table."""
    inputs, fits = errors.inputs, errors.slopes.fits
    whitening, smooth = in_smooth_modes(errors)
    varied = [name for row in fits for name in row[0].variation.parameters]
    slopes = stack([_slopes_of(noise[:, inputs.in_range], row) for row in fits])
    slopes = slopes.rows([varied.index(name) for name in inputs.parameters])
    drawn = DerivativeNoise(slopes.transformed(whitening)).term
    return divide(along(drawn, directions), along(smooth.noise.term, directions)).clip(0, 1)


def _slopes_of(table: Floats, fits: list[Fit]) -> Means:
    """For one variation, whose statistics have those fits, with that table for its values."""
    tables = [
        np.zeros_like(one.values) if one.rows is None else table[one.rows]
        for one in fits[0].variation.cosmologies
    ]
    responses = [Response(fit.design, [own[:, fit.columns] for own in tables]) for fit in fits]
    return join([one.sums(fit.weights) for one, fit in zip(responses, fits, strict=True)])


@dataclass(frozen=True)
class ExpectedPrecision:
    """For m errors of one forecast. Information is for one realization, in the raw units."""

    pilot: Pilot
    parameters: tuple[str, ...]  # (m,)
    sigma: Floats  # (m,) the errors that are expected in the end; inf where none can be had
    resolved: Bools  # (m,) whether the pilot bounds each error, so that this is more than a guess
    quotable: Bools  # (m,) whether each is known well enough already
    obstacles: tuple[Finding, ...]  # what no further runs would cure
    fisher: Floats  # (P, P) expected of the data, over all the suite's parameters
    directions: Floats  # (m, P) along which each error is set
    _moments: Floats  # (m, P, P) the mean of u·uᵀ, given that the directions are uncertain
    _signal: Floats  # (m,) q, the data's information along each
    _limits: Floats  # (m, 2) the least and the most that the pilot allows it to be
    _prior: Floats  # (m,) the priors'
    gain: Floats  # (m,) the variance of one run's noise along each slope
    _floor: Floats
    drawn: Floats  # (m,) the share of that noise which comes from random draws
    _nuisance_noise: Floats  # (m,) the part of c that comes from nuisance parameters' slopes
    _remeasured: bool  # whether more fiducial boxes lessen that part
    _bias: Floats  # (m,) the allowance for the slopes' bias that will remain, as a share of 1/σ
    _covariance_reach: Floats  # (m,) in the logarithm of the information
    _settled_reach: Floats  # (m,) the same, less what is in doubt only because boxes are few
    _covariance_boxes: float  # the fiducial boxes that Hartlap's factor leaves free

    @property
    def converged(self) -> bool:
        return bool(self.quotable.all())

    def aimed_at(self, parameters: Sequence[str]) -> "ExpectedPrecision":
        """For only some of the errors."""
        kept = np.isin(self.parameters, parameters)
        arrays: dict[str, Any] = {
            key: value[kept]
            for key, value in vars(self).items()
            if isinstance(value, np.ndarray) and key != "fisher"
        }
        names = tuple(name for name in self.parameters if name in parameters)
        return replace(self, parameters=names, **arrays)

    def at_best_and_worst(self) -> list["ExpectedPrecision"]:
        """With the most and the least information that the pilot allows."""
        return [replace(self, _signal=limit) for limit in self._limits.T[::-1]]

    def repeated(self, times: float) -> "ExpectedPrecision":
        """With that many times the repeats of the random draws, in every run."""
        left = 1 - self.drawn + self.drawn / times
        drawn = self.drawn / times / left
        quieter = replace(self, gain=left * self.gain, _floor=left**2 * self._floor, drawn=drawn)
        if self.pilot.too_long:
            return quieter
        passes = quieter.excess(self.pilot.information, 0) <= AIM
        return replace(quieter, quotable=self.quotable | passes)

    def excess(self, information: Floats, fiducial: float) -> Floats:
        """(m,) the noise's reach over the room for it, with that M and so many more boxes."""
        noise, total = self._noise(information, fiducial), self._signal + self._prior
        variance = 4 * _LOWEST * self.gain * noise * self._signal + self._floor * noise**2
        derivatives = QUANTILE * divide(np.sqrt(variance), (1 - _LOWEST) * total)
        covariance = self._reach(fiducial) * divide(self._signal, total) / -np.log(_LOWEST)
        room = np.maximum(1 - self._bias / (1 - np.sqrt(_LOWEST)), 1e-3)  # that the bias leaves
        return np.asarray(np.hypot(derivatives, covariance) / room)

    def interval(self, information: Floats, fiducial: float) -> Floats:
        """(m, 2) the 90% intervals that are expected with that M and so many more boxes."""
        noise, q = self._noise(information, fiducial), self._signal
        quantile = np.full(len(q), QUANTILE)
        moments = Moments(q, self.gain * noise, self._floor * noise**2, quantile, quantile)
        ends = []
        for side in (+1, -1):
            with np.errstate(divide="ignore"):
                reach = np.hypot(
                    np.log(divide(moments.bound(q, side), q, 1.0)), self._reach(fiducial)
                )
            edge = q * np.maximum(np.exp(side * reach / 2) + side * self._bias, 0) ** 2
            ends.append(np.sqrt(divide(q + self._prior, edge + self._prior, np.inf)))
        return self.sigma[:, None] * np.column_stack(ends)

    def _noise(self, information: Floats, fiducial: float) -> Floats:
        growth = 1 + self._remeasured * fiducial / self.pilot.fiducial_boxes
        simulated = (self._moments * np.linalg.inv(information)).sum(axis=(1, 2))
        return simulated + self._nuisance_noise / growth

    def _reach(self, fiducial: float) -> Floats:
        settled = min(fiducial / max(FEWEST_BOXES - self.pilot.fiducial_boxes, 1), 1)
        reach = (1 - settled) * self._covariance_reach + settled * self._settled_reach
        return reach / np.sqrt(1 + fiducial / self._covariance_boxes)


def expected_precision(
    errors: CorrectedErrors, findings: Sequence[Finding], drawn_noise: Floats | None = None
) -> ExpectedPrecision | None:
    """For every error that decides a forecast's verdict, or None if no runs can be planned.

    `drawn_noise` is the noise that random draws leave in the suite's table, if that is known.
    """
    if not errors.inputs.simulated or errors.unassessed.any():
        return None
    inputs, quoted, pilot = errors.inputs, errors.quoted, pilot_of(errors)
    resolved = quoted.noise_interval[:, 1] < MEASURED * quoted.noise_interval[:, 0]
    debiased = errors.debiased if resolved.any() else in_smooth_modes(errors)[1]
    scale = debiased.scale
    least, data, most = map(debiased.from_modes, _allowed(debiased.mode_moments))
    total = data + inputs.prior / scale
    directions = least_directions(total, quoted.gradients)
    # A nuisance parameter's row is empty, since no run of a plan moves it.
    free = np.array([[a == b for b in pilot.parameters] for a in inputs.parameters], dtype=float)

    now = debiased.noise.moments(directions)
    if debiased is not errors.debiased:  # the slope points anywhere, so every mode's noise counts
        now = now._replace(gain=along(debiased.noise.term, directions) / debiased.noise.size)
    terms = directions**2 * np.diag(debiased.noise.term)
    share = divide(terms @ ~free.any(axis=1), terms.sum(axis=1)).clip(max=1 - 1e-6)
    noise = along(pilot.slope_covariance, directions @ free) / (1 - share)
    moments = np.zeros((len(directions), *pilot.slope_covariance.shape))
    for a, (u, gradient) in enumerate(zip(directions, quoted.gradients, strict=True)):
        spread = others(total, gradient, inputs.steps) @ free
        moments[a] = np.outer(u @ free, u @ free) + now.gain[a] * spread.T @ spread
    low, middle, _ = debiased.covariance.factors(directions, np.full(len(noise), len(total) - 1))
    kept = [bias.parameters[0] not in pilot.too_long for bias in errors.biases]
    objections = [finding for finding in findings if finding.withholds]
    curable = _CURABLE if pilot.too_long else ()
    measured = [k for k in inputs.nuisance if k not in inputs.settings.exact]
    boxes = [inputs.runs.count_seeds(inputs.runs.variation(k).realizations) for k in measured]
    # No further box of this suite adds to a covariance from elsewhere.
    own_boxes = pilot.fiducial_boxes if inputs.runs.source.rows is None else np.inf
    reach = np.log(middle / low)
    gaussian = debiased.covariance.reach if own_boxes < FEWEST_BOXES else np.inf
    return ExpectedPrecision(
        pilot=pilot,
        parameters=quoted.names,
        sigma=marginal_sigma(scale * total, quoted.gradients),
        resolved=resolved,
        quotable=quoted.known & (not objections),
        obstacles=tuple(finding for finding in objections if finding.check not in curable),
        fisher=free.T @ data @ free * debiased.covariance.hartlap,
        directions=directions @ free,
        _moments=moments,
        _signal=along(data, directions),
        _limits=np.column_stack([along(least, directions), along(most, directions)]),
        _prior=along(inputs.prior, directions) / scale,
        gain=divide(now.gain, noise),
        _floor=divide(now.floor, noise**2),
        drawn=0 * noise if drawn_noise is None else drawn_shares(errors, drawn_noise, directions),
        _nuisance_noise=share * noise,
        _remeasured=min(boxes, default=pilot.fiducial_boxes) >= pilot.fiducial_boxes,
        _bias=np.linalg.norm(quoted.biases[:, kept], axis=1),
        _covariance_reach=reach,
        _settled_reach=np.minimum(reach, gaussian),
        _covariance_boxes=own_boxes * debiased.covariance.freedom / inputs.covariance.realizations,
    )


def _allowed(moments: Moments) -> Floats:
    """(3, modes) percentiles of the true information, with a flat prior on the slope's length."""
    # The other modes have fitted away as many dimensions of each one's noise.
    fitted = (len(moments.gain) - 1) * moments.gain
    moments = moments._replace(information=moments.information + fitted)
    estimate, gain, floor, _, freedom = (values[:, None] for values in moments)
    most = np.maximum(moments.information, 0) + 5 * moments.scatter() + 25 * moments.gain
    least = np.maximum(moments.information - 5 * moments.scatter(), 0)
    grid = np.linspace(np.sqrt(least), np.sqrt(most), 200).T ** 2
    variance = 4 * gain * grid + floor + 1e-30
    student = (1 + (estimate - grid) ** 2 / (freedom * variance)) ** (-(freedom + 1) / 2)
    weights = np.cumsum(student / np.sqrt(variance), axis=1)
    places = [(weights < level * weights[:, -1:]).sum(axis=1) for level in LEVELS]
    return grid[np.arange(len(grid)), places]

"""The steps of a forecast in their order, and the result that they make."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.errors import InputError
from stablefisher.estimator.matrices import marginal_covariance, marginal_sigma
from stablefisher.fisher.errors import CorrectedErrors, regions_of_numbers, shifts_by
from stablefisher.fisher.inputs import Inputs, Problem, check
from stablefisher.fisher.options import ForecastOptions
from stablefisher.fisher.points import given_points
from stablefisher.fisher.regions import SummedNoise
from stablefisher.fisher.result import (
    Conditional,
    Derived,
    FigureOfMerit,
    Forecast,
    ForecastErrors,
    ForecastSupport,
    ForecastVector,
    OnDemand,
    Piece,
    Verdict,
    Volume,
)
from stablefisher.fisher.screening import fingerprints
from stablefisher.forecasts.held_out import HeldOut
from stablefisher.forecasts.selection import Draft, Selector
from stablefisher.forecasts.verdict import verdict
from stablefisher.paper.estimate import paper_method, papers_inputs
from stablefisher.suite.model import EXACT
from stablefisher.text.plain import listed

# Words for `{size}` numbers of each kind, made of a statistic's `{points}`.
PHRASES = {
    "all": "all {points} points",
    "modes": "the {size} smoothest modes of {points} points",
    "averages": "{size} averages of neighbours among {points} points",
    "picked": "{size} picked points of {points}",
    "paper": "the {size} points of {points} that Dhawalikar et al. would select",
    "given": "{size} given points",
}


class Assessed(NamedTuple):
    """A forecast, with the working from which it can be compared with another."""

    result: Forecast
    errors: CorrectedErrors
    selector: Selector


def assess(problem: Problem) -> Assessed:
    """Make the forecast."""
    inputs = check(problem)
    draft, judged = _judged(inputs)
    errors, held_out = draft.errors, HeldOut(draft.errors)
    result = Forecast(
        **vars(_errors(errors, judged)),
        **vars(_vector(draft, problem)),
        **vars(_support(errors)),
        scatter=draft.shapes.of_parameters(draft.without_outlying),
        recovery=held_out.recovery(),
        cross_checks=held_out.cross_checks(),
        settings=_with_volume(problem.settings, inputs),
        _conditional=OnDemand(partial(_conditional, draft, judged)),
        _paper=OnDemand(lambda: paper_method(*papers_inputs(problem, inputs))),
    )
    return Assessed(result, errors, draft.selector)


def _judged(inputs: Inputs) -> tuple[Draft, Verdict]:
    selector, settings = Selector(inputs), inputs.settings
    if settings.points is None:
        draft = Draft(selector.select(settings.selection), selector)
    else:
        draft = Draft(selector.given(given_points(inputs)), selector)
    return draft, verdict(draft)


def _conditional(whole: Draft, whole_verdict: Verdict) -> Conditional:
    """Each is the very forecast that `fixed` would give, so that one question has one answer."""
    inputs, draft, judged = whole.selector.with_kinks, whole, whole_verdict
    sigma, intervals, verdicts = [], [], {}
    for name in inputs.parameters:
        if len(inputs.parameters) > 1:
            draft, judged = _judged(inputs.with_only(name))
        sigma.append(draft.errors.estimate.sigma[0])
        intervals.append(_reported(draft.errors.interval[0], judged))
        verdicts[name] = judged.errors[name]
    return Conditional(np.array(sigma), np.array(intervals), verdicts)


def _errors(errors: CorrectedErrors, judged: Verdict) -> ForecastErrors:
    inputs, best = errors.inputs, errors.best_combination
    intervals = _reported(errors.every.interval, judged)
    lower_limits = any(finding.lower_limits for finding in judged.findings)
    return ForecastErrors(
        **vars(errors.estimate),
        parameters=inputs.parameters,
        steps=inputs.steps,
        fiducial_values=inputs.settings.fiducial_values,
        nuisance=inputs.nuisance,
        sigma_interval=intervals[: len(inputs.steps)],
        uncorrected_sigma=errors.standard.sigma,
        derived=_derived(errors, intervals),
        shifts={k: shifts_by(errors, v, lower_limits) for k, v in inputs.systematics.items()},
        prior=inputs.prior_account,
        prior_alone=inputs.prior_alone,
        best_combination=replace(best, sigma_interval=_reported(best.sigma_interval, judged)),
        one_combination=errors.one_combination,
        noise=errors.noise(),
        verdict=judged,
        figure_of_merit=_figure_of_merit(errors, judged),
    )


def _figure_of_merit(errors: CorrectedErrors, judged: Verdict) -> FigureOfMerit | None:
    """1/√det C = 1/(σ₊σ₋), for the errors along the two axes of the pair's ellipse.

    Each end of its interval has both errors at their own ends, as if they always erred together.
    """
    names, every = errors.inputs.settings.figure_of_merit, errors.every
    if not names or not set(names) <= set(every.names):  # a part of a forecast may lack one
        return None
    pair = every.only(names)
    if np.isinf(pair.sigma).any():
        return FigureOfMerit(names, 0.0, np.array([0.0, np.inf]), converged=False)
    # In units of their errors, the sum and the difference of two parameters are uncorrelated.
    first, second = pair.gradients / pair.sigma[:, None]
    if np.allclose(first, second, atol=0) or np.allclose(first, -second, atol=0):
        raise InputError(f"figure_of_merit: {listed(names)} are one quantity, so span no area")
    axes = errors.marginals(("sum", "difference"), np.array([first + second, first - second]))
    unit = pair.sigma.prod() / 2  # of area, between those axes and the parameters'
    low, high = unit * _reported(axes.interval, judged).prod(axis=0)
    converged = axes.known.all() and all(judged.errors[k].status == "converged" for k in names)
    value = 1 / (unit * axes.sigma.prod())
    return FigureOfMerit(names, float(value), np.array([1 / high, 1 / low]), bool(converged))


def _vector(draft: Draft, problem: Problem) -> ForecastVector:
    errors, inputs, runs = draft.errors, draft.inputs, problem.runs
    whitening, pieces, slopes = errors.whitening, _pieces(errors), errors.slopes

    def by_parameter(rows: Floats) -> dict[str, Floats]:
        return dict(zip(inputs.parameters, inputs.along_whole_vector(rows.T, 0.0).T, strict=True))

    rows = runs.fiducial if runs.source.rows is None else runs.source.rows
    return ForecastVector(
        mean=rows.mean(axis=0) if runs.source.has_mean else None,
        slopes=by_parameter(slopes.means.mean),
        slope_errors=by_parameter(np.linalg.norm(slopes.means.residuals, axis=0)),
        derivatives={k: "exact" if k in inputs.terms else v for k, v in slopes.names.items()},
        selection=inputs.settings.selection if inputs.settings.points is None else "given",
        projection=inputs.along_whole_vector(whitening.projection, 0.0),
        pieces=pieces,
        compression=_in_words(pieces),
        points=inputs.indices[whitening.used],
        point_covariance=whitening.covariance,
        in_range=inputs.in_range,
        set_aside=draft.set_aside,
    )


def _support(errors: CorrectedErrors) -> ForecastSupport:
    inputs = errors.inputs
    rows = [inputs.runs.variation(name).realizations for name in inputs.parameters]
    terms = [region.super_sample for region in inputs.regions]
    realizations = round(inputs.covariance.realizations)
    return ForecastSupport(
        hartlap=errors.debiased.covariance.hartlap,
        separate_volumes=_volumes(errors),
        super_sample=terms[0].origin if terms[0] and all(terms) else None,
        covariance_realizations=realizations if realizations < EXACT else None,
        derivative_realizations=np.array([len(own) for own in rows]),
        whole_seeds=np.array([len(np.unique(inputs.runs.groups[own])) < len(own) for own in rows]),
        simulations=_simulations(inputs),
    )


def _reported(intervals: Floats, judged: Verdict) -> Floats:
    """Without upper ends, if a check leaves the errors as lower limits."""
    lower_limits = any(finding.lower_limits for finding in judged.findings)
    return np.maximum(intervals, [0, np.inf]) if lower_limits else intervals


def _derived(errors: CorrectedErrors, intervals: Floats) -> dict[str, Derived]:
    """`intervals` are those of the parameters, and then of the derived ones."""
    inputs, every = errors.inputs, errors.every
    covariance = marginal_covariance(errors.estimate.fisher, every.gradients)
    uncorrected = marginal_sigma(errors.standard.fisher, every.gradients)
    return {
        name: Derived(
            expression=inputs.settings.derived[name],
            fiducial=one.fiducial,
            sigma=float(every.sigma[k]),
            sigma_interval=intervals[k],
            uncorrected_sigma=float(uncorrected[k]),
            gradient=one.gradient,
            covariance=covariance[k],
        )
        for k, (name, one) in enumerate(inputs.derived.items(), len(inputs.parameters))
    }


def _pieces(errors: CorrectedErrors) -> tuple[Piece, ...]:
    inputs, vector, kept = errors.inputs, errors.whitening.vector, errors.whitening.kept
    kinds = np.repeat([part.kind for part in vector.parts], [part.size for part in vector.parts])
    pieces = []
    for name, block in inputs.blocks.items():
        own = kinds[kept][np.isin(vector.anchors[kept], block)].tolist()
        usable, kind = int(np.isin(block, inputs.usable).sum()), [*own, vector.parts[0].kind][0]
        whole = kind == "picked" and len(own) == usable
        pieces.append(Piece(name, "all" if whole else kind, len(own), usable))
    return tuple(pieces)


def _with_volume(settings: ForecastOptions, inputs: Inputs) -> ForecastOptions:
    """A lone region may have a size of its own, which is then the forecast's."""
    if len(inputs.regions) > 1:
        return settings
    return settings.model_copy(update={"volume_ratio": inputs.volume_ratio})


def _volumes(errors: CorrectedErrors) -> tuple[Volume, ...]:
    noise, regions = errors.debiased.covariance, errors.inputs.regions
    if not isinstance(noise, SummedNoise):
        return ()
    sizes = np.bincount(regions_of_numbers(errors.inputs, errors.whitening), minlength=len(regions))
    hartlaps = np.ones(len(regions))
    hartlaps[sizes > 0] = noise.hartlaps
    each = zip(regions, sizes.tolist(), hartlaps.tolist(), strict=True)
    return tuple(Volume(one.statistics, one.volume_ratio, size, b) for one, size, b in each)


def _simulations(inputs: Inputs) -> int:
    """Every box once. Runs at offset 0 are often among the fiducial's, and shared by parameters."""
    runs, seen = inputs.runs, set(fingerprints(inputs.runs.fiducial))
    measured = [v for v in inputs.simulated if len(v.realizations) > 1 or len(v.steps) > 1]
    count = len(set(runs.fiducial_labels) - {""}) + runs.varied_simulations(measured)
    if runs.source.boxes is not None and not runs.source.stands_for:
        count += int(runs.source.boxes.max()) + 1
    for centre in (c for v in measured for c in v.cosmologies if not c.offsets.any()):
        marks = fingerprints(centre.values)
        count += runs.count_seeds(centre.realizations[[mark not in seen for mark in marks]])
        seen.update(marks)
    return count


def _in_words(pieces: Sequence[Piece]) -> str:
    """Such as "all 21 points from hmf and the 8 smoothest modes of 200 points from vvf"."""
    phrases = []
    for piece in pieces:
        phrase = PHRASES[piece.kind].format(size=piece.size, points=piece.points)
        phrase = phrase.replace("all 1 points", "the one point") if piece.size else "nothing"
        phrases.append(phrase + (f" from {piece.statistic}" if len(pieces) > 1 else ""))
    return listed(phrases)


class Columns(NamedTuple):
    """The errors of the free parameters, and then of the derived ones."""

    names: tuple[str, ...]
    sigma: Floats  # (m,)
    interval: Floats  # (m, 2)

    def unknown(self) -> "Columns":
        """The same columns for a forecast that can't be made."""
        size = len(self.names)
        return Columns(self.names, np.full(size, np.inf), np.tile([0, np.inf], (size, 1)))


def columns(result: Forecast) -> Columns:
    """A forecast's errors as the tables hold them."""
    derived = result.derived.values()
    return Columns(
        (*result.parameters, *result.derived),
        np.array([*result.sigma, *(one.sigma for one in derived)]),
        np.array([*result.sigma_interval, *(one.sigma_interval for one in derived)]),
    )

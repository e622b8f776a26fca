"""The steps of a forecast in their order, and the result that they make."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stablefisher.arrays import Floats, Ints
from stablefisher.errors import InputError, concerning
from stablefisher.fisher.checks.draft import Draft
from stablefisher.fisher.checks.listing import run_checks
from stablefisher.fisher.compression import choice
from stablefisher.fisher.copies import fingerprints
from stablefisher.fisher.estimate.cross_checks import HeldOut
from stablefisher.fisher.estimate.errors import CorrectedErrors
from stablefisher.fisher.estimate.marginals import marginal_covariance, marginal_sigma
from stablefisher.fisher.estimate.shifts import shifts
from stablefisher.fisher.extras import find_extras
from stablefisher.fisher.inputs import Inputs, check
from stablefisher.fisher.matrices import independent
from stablefisher.fisher.options import ForecastOptions
from stablefisher.fisher.paper.cuts import NoValidPoint
from stablefisher.fisher.paper.derivatives import axes_of
from stablefisher.fisher.paper.estimate import paper_estimate, paper_points, whole_diagnostics
from stablefisher.fisher.result import (
    Conditional,
    Derived,
    Forecast,
    OnDemand,
    PaperMethod,
    Piece,
    Verdict,
    Volume,
)
from stablefisher.fisher.runs import Runs
from stablefisher.fisher.selection import Selector
from stablefisher.fisher.verdict import verdict
from stablefisher.suite.model import EXACT
from stablefisher.text.plain import listed

_CHOSEN_POINTS = {
    "picked": "{size} picked points of {points}",
    "paper": "the {size} points of {points} that Dhawalikar et al. would select",
    "given": "{size} given points",
}


class Assessed(NamedTuple):
    """A forecast, with the working from which it can be compared with another."""

    result: Forecast
    errors: CorrectedErrors
    selector: Selector


def assess(
    runs: Runs,
    settings: ForecastOptions,
    coordinates: ArrayLike | None = None,
    blocks: Mapping[str, int] | None = None,
    baseline: Runs | None = None,
    extras: bool = False,
    bin_edges: Floats | None = None,
    announce: Callable[[Forecast], None] | None = None,
) -> Assessed:
    """The forecast from a suite. `baseline` is the same suite without sub-sampling.

    `announce` is given the result before the `extras` are found, which take longer.
    """
    inputs = check(runs, settings, coordinates, blocks, bin_edges)

    @cache
    def checked(other: str) -> Inputs:
        """The inputs of the paper's estimate, or of its unoptimised baseline."""
        if other == "paper":
            own = runs.unrepeated
            return check(own, settings, coordinates, blocks, bin_edges) if own else inputs
        if baseline is None:
            return checked("paper")
        with concerning("baseline"):
            found = check(baseline, settings, coordinates, blocks, bin_edges)
            if found.parameters != inputs.parameters:
                raise InputError("its parameters must be those of variations, in their order")
        return found

    draft, judged = _judged(inputs)
    errors, selector = draft.errors, draft.selector
    selection = settings.selection if settings.points is None else "given"
    projection, pieces = errors.whitening.projection, _pieces(errors)
    points = errors.whitening.vector.points
    points = points[np.isin(points, np.flatnonzero(projection.any(axis=1)))]
    interval, best = _reported(errors.every.interval, judged), errors.best_combination
    best = replace(best, sigma_interval=_reported(best.sigma_interval, judged))
    lower_limits = any(finding.lower_limits for finding in judged.findings)
    held_out, means = HeldOut(errors), errors.slopes.means
    rows = [inputs.runs.variation(name).realizations for name in inputs.parameters]
    terms = [region.super_sample for region in inputs.covariance.regions]
    realizations = round(inputs.covariance.realizations)
    result = Forecast(
        **vars(errors.estimate),
        parameters=inputs.parameters,
        steps=inputs.steps,
        fiducial_values=inputs.settings.fiducial_values,
        nuisance=inputs.nuisance,
        prior=inputs.prior_account,
        derived=_derived(errors, interval),
        shifts={k: shifts(errors, v, lower_limits) for k, v in inputs.systematics.items()},
        sigma_interval=interval[: len(inputs.steps)],
        prior_alone=inputs.prior_alone,
        _conditional=OnDemand(lambda: _conditional(inputs, draft, judged)),
        best_combination=best,
        uncorrected_sigma=errors.standard.sigma,
        noise=errors.noise(),
        verdict=judged,
        one_combination=errors.one_combination,
        scatter=draft.scatter,
        mean=(runs.fiducial if runs.source.rows is None else runs.source.rows).mean(axis=0),
        slopes=_by_parameter(inputs, means.mean),
        slope_errors=_by_parameter(inputs, np.linalg.norm(means.residuals, axis=0)),
        selection=selection,
        projection=inputs.along_whole_vector(projection, 0.0),
        pieces=pieces,
        compression=describe_pieces(pieces, {way.kind: way.phrase for way in choice.COMPRESSIONS}),
        points=inputs.indices[points],
        point_covariance=errors.whitening.covariance,
        in_range=inputs.in_range,
        set_aside=draft.set_aside,
        derivatives={
            name: "exact" if name in inputs.terms else kind
            for name, kind in errors.slopes.names.items()
        },
        hartlap=errors.debiased.covariance.hartlap,
        super_sample=terms[0].origin if terms[0] and all(terms) else None,
        covariance_realizations=realizations if realizations < EXACT else None,
        derivative_realizations=np.array(list(map(len, rows))),
        whole_seeds=np.array([len(np.unique(inputs.runs.groups[own])) < len(own) for own in rows]),
        simulations=_simulations(inputs),
        _paper=OnDemand(lambda: _paper(checked("paper"), checked("baseline"))),
        cross_checks=held_out.cross_checks(),
        recovery=held_out.recovery(),
        extras=None,
        plan=None,
        separate_volumes=_volumes(errors),
        scan=None,
        gains=None,
        alone={},
        settings=_with_volume(settings, inputs),
    )
    if announce:
        announce(result)
    if extras:
        other = selector if baseline is None else Selector(checked("baseline"))
        result = replace(result, extras=find_extras(errors, selection, selector, other))
    return Assessed(result, errors, selector)


def _judged(inputs: Inputs) -> tuple[Draft, Verdict]:
    selector, settings = Selector(inputs), inputs.settings
    if settings.points is None:
        draft = Draft(selector.select(settings.selection), selector)
    else:
        draft = Draft(selector.given(_given_points(inputs)), selector)
    return draft, verdict(draft.errors, run_checks(draft))


def _reported(intervals: Floats, judged: Verdict) -> Floats:
    """Without upper ends, if a check leaves the errors as lower limits."""
    lower_limits = any(finding.lower_limits for finding in judged.findings)
    return np.maximum(intervals, [0, np.inf]) if lower_limits else intervals


def _conditional(inputs: Inputs, *whole: Any) -> Conditional:
    """Each is the very forecast that `fixed` would give, so that one question has one answer."""
    sigma, intervals, verdicts = [], [], {}
    for name in inputs.parameters:
        draft, judged = whole if len(inputs.parameters) == 1 else _judged(inputs.with_only(name))
        sigma.append(draft.errors.estimate.sigma[0])
        intervals.append(_reported(draft.errors.interval[0], judged))
        verdicts[name] = judged.errors[name]
    return Conditional(np.array(sigma), np.array(intervals), verdicts)


def _by_parameter(inputs: Inputs, rows: Floats) -> dict[str, Floats]:
    return dict(zip(inputs.parameters, inputs.along_whole_vector(rows.T, 0.0).T, strict=True))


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


def _given_points(inputs: Inputs) -> Ints:
    points = [point for point in inputs.settings.points or () if point not in inputs.set_aside]
    return independent(inputs.covariance.sample, np.array(points))


def _paper(inputs: Inputs, unoptimised: Inputs) -> PaperMethod:
    axes = axes_of(inputs)
    baseline = axes if unoptimised is inputs else axes_of(unoptimised)
    if not axes or not baseline:
        return PaperMethod(None, {})
    try:
        given = inputs.settings.points is not None
        points, cuts = (_given_points(inputs), ()) if given else paper_points(axes)
    except NoValidPoint as error:
        return PaperMethod(None, whole_diagnostics(axes), str(error))
    return PaperMethod(paper_estimate(axes, points, cuts, baseline), whole_diagnostics(axes))


def _pieces(errors: CorrectedErrors) -> tuple[Piece, ...]:
    inputs, parts = errors.inputs, errors.whitening.vector.parts
    owners = np.repeat([part.statistic for part in parts], [part.size for part in parts])
    sizes = Counter(owners[errors.whitening.kept].tolist())
    kinds = {part.statistic: part.kind for part in parts}
    pieces = []
    for name, block in inputs.blocks.items():
        usable, kind = int(np.isin(block, inputs.usable).sum()), kinds.get(name, parts[0].kind)
        whole = kind == "picked" and sizes[name] == usable
        pieces.append(Piece(name, "all" if whole else kind, sizes[name], usable))
    return tuple(pieces)


def _with_volume(settings: ForecastOptions, inputs: Inputs) -> ForecastOptions:
    """A lone region may have a size of its own, which is then the forecast's."""
    if len(inputs.covariance.regions) > 1:
        return settings
    return settings.model_copy(update={"volume_ratio": inputs.volume_ratio})


def _volumes(errors: CorrectedErrors) -> tuple[Volume, ...]:
    regions, hartlaps = errors.inputs.covariance.regions, errors.debiased.covariance.hartlaps
    if len(regions) == 1:
        return ()
    sizes = np.bincount(errors.whitening.regions, minlength=len(regions)).tolist()
    return tuple(
        Volume(region.statistics, region.volume_ratio, sizes[k], hartlaps.get(k, 1.0))
        for k, region in enumerate(regions)
    )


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


def describe_pieces(pieces: Sequence[Piece], compressions: Mapping[str, str]) -> str:
    """Such as "all 21 points of hmf and the 8 smoothest modes of 200 points of vvf".

    `compressions` has the phrase for each kind of compression.
    """
    kinds, phrases = {**_CHOSEN_POINTS, **compressions}, []
    for piece in pieces:
        phrase = kinds[piece.kind].format(size=piece.size, points=piece.points)
        phrase = phrase.replace("all 1 points", "the one point") if piece.size else "nothing"
        phrases.append(phrase + (f" from {piece.statistic}" if len(pieces) > 1 else ""))
    return listed(phrases)

"""The steps of a forecast in their order, and the result that they make."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stablefisher.arrays import Floats, Ints
from stablefisher.errors import InputError, concerning
from stablefisher.fisher.checks.draft import Draft
from stablefisher.fisher.checks.listing import run_checks
from stablefisher.fisher.compression import choice
from stablefisher.fisher.copies import fingerprints
from stablefisher.fisher.estimate.cross_checks import cross_checks
from stablefisher.fisher.estimate.errors import CorrectedErrors
from stablefisher.fisher.estimate.marginals import marginal_covariance, marginal_sigma
from stablefisher.fisher.estimate.shifts import shifts
from stablefisher.fisher.extras import find_extras
from stablefisher.fisher.inputs import Inputs, check
from stablefisher.fisher.matrices import independent
from stablefisher.fisher.options import ForecastOptions
from stablefisher.fisher.paper.derivatives import axes_of
from stablefisher.fisher.paper.estimate import paper_estimate, paper_points, whole_diagnostics
from stablefisher.fisher.result import Derived, Diagnostics, Forecast, PaperEstimate, Piece, Volume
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
    inputs = papers = check(runs, settings, coordinates, blocks, bin_edges)
    if runs.unrepeated:
        papers = check(runs.unrepeated, settings, coordinates, blocks, bin_edges)
    unoptimised = papers
    if baseline is not None:
        with concerning("baseline"):
            unoptimised = check(baseline, settings, coordinates, blocks, bin_edges)
            if unoptimised.parameters != inputs.parameters:
                raise InputError("its parameters must be those of variations, in their order")
    given = None if settings.points is None else _given_points(inputs)
    paper, diagnostics = _paper(papers, unoptimised, given)

    selector, selection = Selector(inputs), settings.selection if given is None else "given"
    errors = selector.select(selection) if given is None else selector.given(given)
    draft = Draft(errors, selector)
    judged = verdict(errors, run_checks(draft))

    projection, pieces = errors.whitening.projection, _pieces(errors)
    points = errors.whitening.vector.points
    points = points[np.isin(points, np.flatnonzero(projection.any(axis=1)))]
    conditional_sigma, conditional_interval = errors.conditional(np.eye(len(inputs.steps)))
    interval, best = errors.every.interval, errors.best_combination
    lower_limits = any(finding.lower_limits for finding in judged.findings)
    if lower_limits:
        interval, conditional_interval = (
            np.maximum(ends, [0, np.inf]) for ends in (interval, conditional_interval)
        )
        best = replace(best, sigma_interval=np.maximum(best.sigma_interval, [0, np.inf]))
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
        conditional_sigma=conditional_sigma,
        conditional_interval=conditional_interval,
        best_combination=best,
        uncorrected_sigma=errors.standard.sigma,
        noise=errors.noise(),
        verdict=judged,
        one_combination=errors.one_combination,
        scatter=draft.scatter,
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
        paper=paper,
        diagnostics=diagnostics,
        cross_checks=cross_checks(errors),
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
        other = selector if baseline is None else Selector(unoptimised)
        result = replace(result, extras=find_extras(errors, selection, selector, other))
    return Assessed(result, errors, selector)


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


def _paper(
    inputs: Inputs, unoptimised: Inputs, given: Ints | None
) -> tuple[PaperEstimate | None, dict[str, Diagnostics]]:
    axes = axes_of(inputs)
    baseline = axes if unoptimised is inputs else axes_of(unoptimised)
    if not axes or not baseline:
        return None, {}
    points, cuts = paper_points(axes) if given is None else (given, ())
    return paper_estimate(axes, points, cuts, baseline), whole_diagnostics(axes)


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
    count = int(runs.fiducial_seeds.max()) + 1 + runs.varied_simulations(measured)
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

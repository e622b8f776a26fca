"""From realizations of a statistic to a forecast."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from stablefisher.arrays import Ints
from stablefisher.errors import InputError, concerning
from stablefisher.fisher.compression.holdout import rehearse_paper
from stablefisher.fisher.compression.information import information_points
from stablefisher.fisher.compression.spread import even_points, random_points
from stablefisher.fisher.estimate.cross_checks import cross_checks
from stablefisher.fisher.estimate.errors import CorrectedErrors, correct
from stablefisher.fisher.extras import covariance_growth, derivative_growth, summarise
from stablefisher.fisher.inputs import Inputs, Variations, check, read_options
from stablefisher.fisher.paper.estimate import diagnose, paper_estimate, paper_points
from stablefisher.fisher.result import Extras, Forecast
from stablefisher.fisher.slopes.order import in_words
from stablefisher.fisher.verdict import verdict


def forecast(
    fiducial: ArrayLike,
    variations: Variations,
    steps: Mapping[str, float],
    *,
    fiducial_seeds: ArrayLike | None = None,
    variation_seeds: ArrayLike | None = None,
    coordinates: ArrayLike | None = None,
    blocks: Mapping[str, int] | None = None,
    baseline: tuple[ArrayLike, Variations] | None = None,
    extras: bool = False,
    **options: Any,
) -> Forecast:
    """Forecast parameter errors, corrected for the noise of a finite suite of simulations.

    Args:
        fiducial: (realizations, points), for the covariance.
        variations: {parameter: {offset: (realizations, points)}}. Offsets are in the parameter's
            units, and 0.0 is the seed-matched fiducial. Row k is one seed and sub-box throughout;
            a parameter with fewer rows than another has the first of them, and all offsets of
            one parameter have as many rows. One row, or shape (points,), is a mean.
        steps: each parameter's Δ.
        fiducial_seeds: a label for the box of each row of `fiducial`.
        variation_seeds: the same for the rows of the parameter that has most.
        coordinates: (points,), such as percentiles, for `min_separation`.
        blocks: {statistic: number of points}, in order, if the vector joins several.
        baseline: `fiducial` and `variations` without sub-sampling, for the random baseline.
        extras: also find the errors against the number of realizations, and compare selections.
        options: any field of `ForecastSettings`.
    """
    settings = read_options(options)
    layout = (fiducial_seeds, variation_seeds, coordinates, blocks)
    inputs = unoptimised = check(fiducial, variations, steps, settings, *layout)
    if baseline is not None:
        with concerning("baseline"):
            unoptimised = check(baseline[0], baseline[1], steps, settings, *layout)
            if list(unoptimised.derivatives) != list(inputs.derivatives):
                raise InputError("its parameters must be those of variations, in their order")

    given = settings.points is not None
    points, cuts = (_given_points(inputs), ()) if given else paper_points(inputs)
    selection: Literal["paper", "information", "given"] = "given" if given else settings.selection
    corrected = _select(inputs, selection, points)
    dependent = set(settings.points or ()) - set(points.tolist())
    conditional_sigma, conditional_interval = corrected.conditional(np.eye(len(inputs.steps)))
    groups = inputs.variation_groups
    return Forecast(
        **vars(corrected.estimate),
        parameters=tuple(inputs.derivatives),
        steps=inputs.steps,
        sigma_interval=corrected.interval,
        conditional_sigma=conditional_sigma,
        conditional_interval=conditional_interval,
        best_combination=corrected.best_combination(),
        noise=corrected.noise(),
        verdict=verdict(corrected),
        selection=selection,
        points=corrected.points,
        point_covariance=inputs.point_covariance(corrected.points, settings.covariance),
        set_aside=dict.fromkeys(sorted(dependent), "fixed by earlier points") | inputs.set_aside,
        derivatives={name: in_words(kinds) for name, kinds in corrected.kinds.items()},
        hartlap=corrected.debiased.covariance.hartlap,
        covariance_realizations=len(inputs.fiducial),
        derivative_realizations=inputs.rows,
        whole_seeds=np.array([groups[:n].max() + 1 < n for n in inputs.rows]),
        paper=paper_estimate(inputs, points, cuts, unoptimised),
        diagnostics=diagnose(inputs),
        cross_checks=cross_checks(corrected),
        extras=_extras(corrected, selection, points, unoptimised) if extras else None,
        settings=settings,
    )


def _given_points(inputs: Inputs) -> Ints:
    points = [point for point in inputs.settings.points or () if point not in inputs.set_aside]
    return inputs.independent(np.array(points))


def _select(inputs: Inputs, selection: str, points: Ints) -> CorrectedErrors:
    """The forecast from a selection. `points` are the paper's or the given ones."""
    if selection == "information":
        return correct(inputs, *information_points(inputs))
    return correct(inputs, points, rehearse_paper(inputs) if selection == "paper" else [])


def _extras(
    corrected: CorrectedErrors, selection: str, points: Ints, unoptimised: Inputs
) -> Extras:
    inputs = corrected.inputs
    rivals = {
        name: corrected if name == selection else _select(inputs, name, points)
        for name in (["given"] if selection == "given" else ["paper", "information"])
    }
    rivals["even"] = correct(inputs, even_points(inputs, len(points)), [])
    rivals["random"] = correct(unoptimised, random_points(unoptimised, len(points)), [])
    return Extras(
        derivative_growth(corrected),
        covariance_growth(corrected),
        {name: summarise(rival) for name, rival in rivals.items()},
    )

"""From realizations of a statistic to a forecast: the public functions."""

from __future__ import annotations  # so that help() shows ArrayLike by its name

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, cast

from numpy.typing import ArrayLike

from stablefisher.errors import InputError, concerning
from stablefisher.fisher.option_types import plain_value
from stablefisher.fisher.options import ForecastOptions
from stablefisher.fisher.result import OnDemand
from stablefisher.forecasts.analysis import analyse
from stablefisher.forecasts.next_runs import plan_for, with_plan
from stablefisher.forecasts.record import record_on_demand
from stablefisher.public.result import Result
from stablefisher.suite.arrays import (
    Variations,
    from_offsets,
    from_runs,
    matrix_suite,
    statistics_of,
    table,
    with_baseline,
)
from stablefisher.suite.model import Suite
from stablefisher.suite.source import External


def forecast(
    fiducial: Suite | Mapping[str, Suite] | ArrayLike | None,
    variations: Variations | None = None,
    steps: Mapping[str, float] | None = None,
    *,
    fiducial_seeds: ArrayLike | None = None,
    variation_seeds: ArrayLike | None = None,
    coordinates: ArrayLike | None = None,
    blocks: Mapping[str, int] | None = None,
    baseline: tuple[ArrayLike, Variations] | None = None,
    extras: bool = False,
    **options: Any,
) -> Result:
    """Forecast parameter errors, corrected for the noise of a finite suite of simulations.

    Give it a suite from `read_summaries`, as in `forecast(suite, fixed=["Mnu"])`, or give it
    arrays. The arguments from `variations` to `baseline` are only for arrays.

    Args:
        fiducial: a `Suite`, or {statistic: Suite} for a joint forecast. With arrays, it is the
            (realizations, points) that give the covariance; with `covariance_from`, None will do.
        variations: {parameter: {offset: (realizations, points)}}. Offsets are in the parameter's
            units, and 0.0 is the seed-matched fiducial. Row k is one seed and sub-box throughout;
            a parameter with fewer rows than another has the first of them, and all offsets of
            one parameter have as many rows. One row, or shape (points,), is a mean.
        steps: each parameter's Δ for the paper's estimate. By default it is its middle offset.
        fiducial_seeds: a label for the box of each row of `fiducial`.
        variation_seeds: the same for the rows of the parameter that has most.
        coordinates: (points,), such as wavenumbers or percentiles. They say which points are
            neighbours: where they turn back, a new curve starts. Or (points, n), for several
            scales to each point, such as the sides of a triangle. A statistic of a joint vector
            that has fewer, or none, has NaN for the rest.
        blocks: {statistic: number of points}, in order, if the vector joins several.
        baseline: `fiducial` and `variations` without sub-sampling, for the random baseline.
        extras: also find the errors against the number of realizations, and compare selections.
            A joint forecast then has `gains` and `alone`, and one with a `range` has a `scan`.
        **options: any key of the config's `forecasts`, such as `fixed`, `range`, `priors`,
            `derived` or `survey_volume`. Arrays have no volume, so they take `volume_ratio`.
            `prior_covariance` and `prior_fisher` take (names, matrix), a file, or a list of those.
            `covariance_from` is a `Suite`, a list of them, or the pair (matrix, realizations).

    Returns:
        The corrected errors with their intervals and verdict. Print it, or `save` its report.

    Raises:
        InputError: if the arrays or options are inconsistent.

    Examples:
        Twelve points with unit noise, whose level is `a`. The error on it is near 1/√12 = 0.29.

        >>> import numpy as np
        >>> import stablefisher as sf
        >>> rng = np.random.default_rng(0)
        >>> fiducial = 5 + rng.normal(size=(2000, 12))
        >>> boxes = fiducial[:40]  # the seeds that were also run at other values of a
        >>> runs = {x: boxes + x + 0.01 * rng.normal(size=(40, 12)) for x in (-0.1, 0.1)}
        >>> result = sf.forecast(fiducial, {"a": runs})
        >>> result.converged, result.sigma.round(1)
        (True, array([0.3]))
    """
    suites = {"": fiducial} if isinstance(fiducial, Suite) else fiducial
    if isinstance(suites, Mapping):
        if not suites or not all(isinstance(suite, Suite) for suite in suites.values()):
            raise InputError("a joint forecast takes a mapping from names to suites")
        arrays = (variations, steps, fiducial_seeds, variation_seeds, coordinates, blocks, baseline)
        if any(given is not None for given in arrays):
            raise InputError(
                "a suite holds its own runs, steps, seeds and coordinates, so give only options "
                "with it; `read_summaries` takes its steps"
            )
        return _forecast(suites, extras, options)

    seeds = fiducial_seeds, variation_seeds
    suite = from_offsets(cast("ArrayLike | None", fiducial), variations, steps, *seeds)
    if baseline is not None:
        with concerning("baseline"):
            suite = with_baseline(suite, from_offsets(*baseline, steps, *seeds))
    return _forecast(statistics_of(suite, coordinates, blocks), extras, options)


def forecast_runs(
    values: ArrayLike,
    parameters: Mapping[str, ArrayLike],
    fiducial: Mapping[str, float],
    seeds: ArrayLike,
    *,
    steps: Mapping[str, float] | None = None,
    coordinates: ArrayLike | None = None,
    blocks: Mapping[str, int] | None = None,
    extras: bool = False,
    **options: Any,
) -> Result:
    """Forecast from runs at any parameter values, which may move several parameters at once.

    Args:
        values: (runs, points).
        parameters: {parameter: (runs,)}, each run's values.
        fiducial: each parameter's fiducial value. The runs there give the covariance. It may
            also hold parameters that no run varies, for use in expressions.
        seeds: (runs,) a label for each run's initial conditions. Different cosmologies may have
            different seeds. Rows of one cosmology and seed are sub-boxes, in one order throughout.
        steps: each parameter's Δ for the paper's estimate. By default it is the middle one of the
            offsets along its axis.
        coordinates: as for `forecast`.
        blocks: as for `forecast`.
        extras: as for `forecast`.
        **options: as for `forecast`.

    Returns:
        The same as `forecast`. Its `paper` is None unless runs move every free parameter alone.

    Raises:
        InputError: if the arrays or options are inconsistent.

    Examples:
        A straight line a + b·x with unit noise, from 500 fiducial boxes and 30 seeds at each of
        four cosmologies that move both parameters.

        >>> import numpy as np
        >>> import stablefisher as sf
        >>> rng = np.random.default_rng(0)
        >>> a = np.repeat([1.0, 1.1, 0.9, 1.1, 0.9], [500, 30, 30, 30, 30])
        >>> b = np.repeat([2.0, 2.1, 1.9, 1.9, 2.1], [500, 30, 30, 30, 30])
        >>> seeds = np.concatenate([np.arange(500), np.tile(np.arange(30), 4)])
        >>> x = np.linspace(-1, 1, 12)
        >>> noise = rng.normal(size=(500, 12))[seeds] + 0.01 * rng.normal(size=(620, 12))
        >>> values = a[:, None] + b[:, None] * x + noise
        >>> result = sf.forecast_runs(values, {"a": a, "b": b}, {"a": 1.0, "b": 2.0}, seeds)
        >>> result.parameters, result.converged, result.simulations
        (('a', 'b'), True, 620)
    """
    suite = from_runs(values, parameters, fiducial, seeds, steps)
    return _forecast(statistics_of(suite, coordinates, blocks), extras, options)


def _forecast(suites: Mapping[str, Suite], extras: bool, options: Mapping[str, Any]) -> Result:
    given = {key: value for key, value in options.items() if value is not None}
    others = _covariance_suites(given.get("covariance_from"))
    if others:
        given["covariance_from"] = tuple(others)
    settings = ForecastOptions.checked(**{"statistics": tuple(suites), **given})
    suites = {**suites, **others}
    analysis = analyse(suites, settings, extras)
    if analysis.precision:
        analysis = with_plan(analysis, plan_for({"": analysis}))
    name = " + ".join(settings.statistics) or _own_name(suites[""])
    return Result(
        **vars(analysis.result),
        _name=name,
        _record=OnDemand(partial(record_on_demand, analysis)),
        _source=(suites, settings),
    )


def _own_name(suite: Suite) -> str:
    """What a lone statistic is called in outputs: its file's stem, or else its kind."""
    kind = suite.provenance.get("statistic", {}).get("kind", "statistic")
    return Path(suite.provenance.get("source", kind)).stem


def _covariance_suites(given: Any) -> dict[str, Suite]:
    """The suites that `covariance_from` holds in place of names, by names of their own."""
    listed = list(given) if isinstance(given, list | tuple) else [given]
    if all(isinstance(one, Suite) for one in listed):
        return {f"covariance_from[{k}]": suite for k, suite in enumerate(listed)}
    if given is None or all(isinstance(one, str) for one in listed):
        return {}
    with concerning("covariance_from"):
        if len(listed) != 2:
            raise InputError("give a suite, or the pair (matrix, realizations)")
        count = External.checked(path="matrix", realizations=plain_value(listed[1])).realizations
        if not count:
            raise InputError("give the matrix's number of realizations, or 'exact'")
        return {"covariance_from": matrix_suite(table(listed[0], "the matrix"), count)}

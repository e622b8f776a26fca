"""From realizations of a statistic to a forecast: the public functions."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from stablefisher.errors import concerning
from stablefisher.fisher.arguments import Variations, from_offsets, from_runs
from stablefisher.fisher.assemble import forecast_of
from stablefisher.fisher.inputs import read_options
from stablefisher.fisher.result import Forecast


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
        coordinates: (points,), such as wavenumbers or percentiles. They say which points are
            neighbours: where they turn back, a new curve starts. A statistic of a joint vector
            that has none has NaN.
        blocks: {statistic: number of points}, in order, if the vector joins several.
        baseline: `fiducial` and `variations` without sub-sampling, for the random baseline.
        extras: also find the errors against the number of realizations, and compare selections.
        options: any field of `ForecastSettings`.

    Returns:
        The corrected errors with their intervals and verdict, and the paper's estimate.

    Raises:
        InputError: if the arrays or options are inconsistent.
    """
    settings, seeds = read_options(options), (fiducial_seeds, variation_seeds)
    runs, full = from_offsets(fiducial, variations, steps, *seeds), None
    if baseline is not None:
        with concerning("baseline"):
            full = from_offsets(*baseline, steps, *seeds)
    return forecast_of(runs, settings, coordinates, blocks, full, extras)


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
) -> Forecast:
    """Forecast from runs at any parameter values, which may move several parameters at once.

    Args:
        values: (runs, points).
        parameters: {parameter: (runs,)}, each run's values.
        fiducial: each parameter's fiducial value. The runs there give the covariance.
        seeds: (runs,) a label for each run's initial conditions. Different cosmologies may have
            different seeds. Rows of one cosmology and seed are sub-boxes, in one order throughout.
        steps: each parameter's Δ for the paper's estimate. By default it is the middle one of the
            offsets along its axis.
        coordinates: as for `forecast`.
        blocks: as for `forecast`.
        extras: as for `forecast`.
        options: any field of `ForecastSettings`.

    Returns:
        The same as `forecast`. Its `paper` is None unless runs move every free parameter alone.

    Raises:
        InputError: if the arrays or options are inconsistent.
    """
    runs = from_runs(values, parameters, fiducial, seeds, steps)
    return forecast_of(runs, read_options(options), coordinates, blocks, None, extras)

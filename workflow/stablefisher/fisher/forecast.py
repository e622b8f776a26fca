"""From realizations of a statistic to a forecast."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from stablefisher.fisher.result import Forecast

Variations = Mapping[str, Mapping[float, ArrayLike]]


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
    raise NotImplementedError

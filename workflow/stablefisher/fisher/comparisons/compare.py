"""A forecast with its scan, its gains and the forecast of each statistic alone."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import cache

from numpy.typing import ArrayLike

from stablefisher.arrays import Floats
from stablefisher.errors import InputError
from stablefisher.fisher.assemble import Assessed, assess
from stablefisher.fisher.comparisons.gains import gains_of
from stablefisher.fisher.comparisons.problem import End, Problem
from stablefisher.fisher.comparisons.scan import scan_of
from stablefisher.fisher.inputs import read_blocks, read_coordinates
from stablefisher.fisher.names import baseline_statistics
from stablefisher.fisher.options import ForecastOptions
from stablefisher.fisher.result import Forecast
from stablefisher.fisher.runs import Runs
from stablefisher.fisher.scale_cut import edges_of


def compared_forecast(
    runs: Runs,
    settings: ForecastOptions,
    coordinates: ArrayLike | None = None,
    blocks: Mapping[str, int] | None = None,
    baseline: Runs | None = None,
    extras: bool = False,
    small_scales: Mapping[str, End | None] | None = None,
    diagonal: Collection[str] = (),
    bin_edges: Floats | None = None,
    announce: Callable[[Forecast], None] | None = None,
) -> Assessed:
    """The forecast from a suite, with the comparisons that the settings or `extras` ask for.

    Any files that the settings name must have been read.

    `baseline` is the same suite without sub-sampling. `small_scales` has the end of each
    statistic's coordinate at which they lie, and `diagonal` names the statistics whose covariance
    the paper takes as diagonal. `bin_edges` (D, 2) has the edges of each point's bin, both of
    which a range must hold. `announce` is given the forecast itself as soon as it is known.
    """
    size = runs.fiducial.shape[1]
    x, spans = read_coordinates(coordinates, size), read_blocks(blocks, size)
    first = baseline_statistics(settings.gain_over, spans)
    whole = assess(runs, settings, coordinates, blocks, baseline, extras, bin_edges, announce)
    edges = edges_of(x, bin_edges)
    problem = Problem(runs, settings, x, edges, spans, small_scales or {}, diagonal)
    names = tuple(spans)

    def made(statistics: tuple[str, ...]) -> Assessed | str:
        try:
            return whole if statistics == names else problem.only(statistics).assess()
        except InputError as error:
            return str(error)

    # Only single statistics are asked for twice, and the others' slopes need not be kept.
    single = cache(made)

    def subset(statistics: tuple[str, ...]) -> Assessed | str:
        return single(statistics) if len(statistics) == 1 else made(statistics)

    result = replace(whole.result, scan=scan_of(problem, whole, extras))
    if len(names) > 1 and (extras or settings.gain_over):
        result = replace(result, gains=gains_of(names, first, subset, bool(settings.gain_over)))
    if len(names) > 1 and extras:
        each = {name: subset((name,)) for name in names}
        alone = {name: one if isinstance(one, str) else one.result for name, one in each.items()}
        result = replace(result, alone=alone)
    return whole._replace(result=result)

"""The checked inputs of a forecast, for the few tests that look inside one."""

import numpy as np

from stablefisher.fisher.inputs import Problem, check, edges_of, spans_of
from stablefisher.fisher.options import ForecastOptions
from stablefisher.fisher.runs import runs_of
from stablefisher.suite.arrays import from_offsets


def inputs_of(arrays, **options):
    """From the keywords of `stablefisher.forecast`."""
    suite = from_offsets(
        **{"steps": None} | {k: v for k, v in arrays.items() if k != "coordinates"}
    )
    x = np.reshape(arrays.get("coordinates", np.full(suite.n_points, np.nan)), (-1, 1))
    settings, spans = ForecastOptions(statistics="", **options), spans_of({"": len(x)})
    return check(Problem(runs_of(suite), settings, x, edges_of(x, None), spans, {}, ()))

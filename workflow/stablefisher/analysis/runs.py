"""From summaries to the runs that `fisher` works on."""

import numpy as np

from stablefisher.fisher.align import Rows, align
from stablefisher.fisher.runs import Runs
from stablefisher.summaries.model import Summaries


def runs_of(summaries: Summaries) -> Runs:
    """The suite of one statistic, or of a joint vector. A mean derivative becomes one row at ±Δ."""
    steps = {name: parameter.step for name, parameter in summaries.parameters.items()}
    others = [
        Rows({name: offset}, summaries.variation_seeds[name], values)
        for name, by_offset in summaries.variations.items()
        for offset, values in by_offset.items()
    ]
    for name, slope in summaries.mean_derivatives.items():
        steps[name] = step = steps[name] or _unit_step(summaries, name)
        others += [Rows({name: x}, [None], x * slope[np.newaxis]) for x in (-step, 0.0, step)]
    return align(Rows({}, summaries.fiducial_seeds, summaries.fiducial), others, steps)


def _unit_step(summaries: Summaries, name: str) -> float:
    """The shift that moves the most sensitive point by its scatter, which is as free of units."""
    varies = np.ptp(summaries.fiducial, axis=0) > 0
    scatter = summaries.fiducial.std(axis=0)[varies]
    response = np.abs(summaries.mean_derivatives[name][varies]) / scatter
    return float(f"{1 / (response.max(initial=0) or 1):.1e}")

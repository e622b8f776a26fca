"""From summaries to the runs that `fisher` works on."""

from dataclasses import replace

import numpy as np

from stablefisher.fisher.align import Rows, align
from stablefisher.fisher.runs import Runs
from stablefisher.suite.model import Summaries


def runs_of(summaries: Summaries, left_out: tuple[str, ...] = ()) -> Runs:
    """The suite of one statistic, or of a joint vector. `left_out` is that field of `Runs`."""
    steps = {name: parameter.step for name, parameter in summaries.parameters.items()}
    runs = align(Rows({}, summaries.fiducial_seeds, summaries.fiducial), rows_of(summaries), steps)
    return replace(runs, left_out=left_out)


def rows_of(summaries: Summaries) -> list[Rows]:
    """The rows at each cosmology. A mean derivative becomes one row at ±Δ, which has no seed."""
    rows = [
        Rows({name: offset}, summaries.variation_seeds[name], values)
        for name, by_offset in summaries.variations.items()
        for offset, values in by_offset.items()
    ]
    for name, slope in summaries.mean_derivatives.items():
        step = summaries.parameters[name].step or _unit_step(summaries, name)
        # Adding zero turns -0.0 into 0.0, so that rows of zeros are all alike.
        rows += [Rows({name: x}, [None], x * slope[np.newaxis] + 0.0) for x in (-step, 0.0, step)]
    # Displaced runs take their twins from wherever the fiducial cosmology has their seeds.
    centre = {name: 0.0 for runs in summaries.displaced for name in runs.offsets}
    if centre:
        rows += [
            Rows(runs.offsets or centre, runs.seeds, runs.values) for runs in summaries.displaced
        ]
        rows.append(Rows(centre, summaries.fiducial_seeds, summaries.fiducial))
    return rows


def _unit_step(summaries: Summaries, name: str) -> float:
    """The shift that moves the most sensitive point by its scatter, which is as free of units."""
    varies = np.ptp(summaries.fiducial, axis=0) > 0
    scatter = summaries.fiducial.std(axis=0)[varies]
    response = np.abs(summaries.mean_derivatives[name][varies]) / scatter
    return float(f"{1 / (response.max(initial=0) or 1):.1e}")

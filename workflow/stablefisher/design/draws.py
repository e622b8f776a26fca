"""How much of the slopes' noise comes from random draws."""

from dataclasses import replace

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.fisher.estimate.errors import CorrectedErrors
from stablefisher.fisher.matrices import along, divide
from stablefisher.fisher.runs import CosmologyRuns
from stablefisher.fisher.slopes.design import Design
from stablefisher.fisher.slopes.fit import Fit
from stablefisher.fisher.slopes.means import Means, join, stack
from stablefisher.fisher.slopes.noise import DerivativeNoise
from stablefisher.fisher.slopes.response import Response


def drawn_shares(errors: CorrectedErrors, noise: Floats, directions: Floats) -> Floats:
    """(m,) the draws' share of the slopes' noise along those directions (m, p).

    `noise` (rows, points) is one realization of their noise in the suite's table. It goes through
    the forecast's own fits and whitening.
    """
    inputs, fits = errors.inputs, errors.slopes.fits
    varied = [name for row in fits for name in row[0].design.variation.parameters]
    in_range = noise[:, inputs.in_range]
    slopes = stack([_slopes_of(in_range, row) for row in fits])
    slopes = slopes.rows([varied.index(name) for name in inputs.parameters])
    drawn = DerivativeNoise(slopes.transformed(errors.whitening)).term
    whole = errors.debiased.noise.term
    return divide(along(drawn, directions), along(whole, directions)).clip(0, 1)


def _slopes_of(table: Floats, fits: list[Fit]) -> Means:
    """For one variation, whose statistics have those fits, with that table for its values."""
    design = fits[0].design
    variation = design.variation

    def replaced(runs: CosmologyRuns) -> CosmologyRuns:
        values = np.zeros_like(runs.values) if runs.rows is None else table[runs.rows]
        return replace(runs, values=values)

    cosmologies = tuple(map(replaced, variation.cosmologies))
    own = Design(replace(variation, cosmologies=cosmologies), design.groups, design.count)
    return join([Response(own, fit.response.columns).sums(fit.weights) for fit in fits])

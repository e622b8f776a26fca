"""How much of the slopes' noise comes from random draws."""

from dataclasses import replace

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.fisher.estimate.errors import CorrectedErrors
from stablefisher.fisher.matrices import along, divide
from stablefisher.fisher.runs import CosmologyRuns, Runs
from stablefisher.fisher.slopes.design import Design
from stablefisher.fisher.slopes.fit import Fit
from stablefisher.fisher.slopes.means import Means, join, stack
from stablefisher.fisher.slopes.noise import DerivativeNoise
from stablefisher.fisher.slopes.response import Response


def drawn_shares(errors: CorrectedErrors, noise: Runs, directions: Floats) -> Floats:
    """(m,) the draws' share of the slopes' noise along those directions (m, p).

    `noise` has the forecast's runs, with the noise of their draws in place of their values. It goes
    through the forecast's own fits and whitening.
    """
    inputs, fits = errors.inputs, errors.slopes.fits
    varied = [name for row in fits for name in row[0].design.variation.parameters]
    slopes = stack([_slopes_of_noise(row, noise, errors) for row in fits])
    slopes = slopes.rows([varied.index(name) for name in inputs.parameters])
    drawn = DerivativeNoise(slopes.transformed(errors.whitening)).term
    whole = errors.debiased.noise.term
    return divide(along(drawn, directions), along(whole, directions)).clip(0, 1)


def _slopes_of_noise(fits: list[Fit], noise: Runs, errors: CorrectedErrors) -> Means:
    """For one variation, whose statistics have those fits."""
    design = fits[0].design
    variation = design.variation

    def of_noise(runs: CosmologyRuns) -> CosmologyRuns:
        # An amplitude or shot-noise term has no draws, and nor has a stand-in for offset 0.
        if runs.borrowed or variation.parameters[0] in errors.inputs.terms:
            return replace(runs, values=np.zeros_like(runs.values))
        every = noise.variation(variation.parameters[0]).cosmologies
        same = next(one for one in every if np.array_equal(one.offsets, runs.offsets))
        values = same.only(runs.realizations).values
        return replace(runs, values=values[:, errors.inputs.in_range])

    cosmologies = tuple(map(of_noise, variation.cosmologies))
    own = Design(replace(variation, cosmologies=cosmologies), design.groups, design.count)
    return join([Response(own, fit.response.columns).sums(fit.weights) for fit in fits])

"""The slopes' noise in the smoothest modes, and how much of it comes from random draws."""

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.design.tuning import SMOOTH_MODES
from stablefisher.estimator.compression import Vector, Whitening, modes
from stablefisher.estimator.derivative_noise import DerivativeNoise, Means, join, stack
from stablefisher.estimator.estimate import DebiasedFisher
from stablefisher.estimator.matrices import along, divide
from stablefisher.estimator.slopes import Response
from stablefisher.fisher.errors import CorrectedErrors, measure
from stablefisher.fisher.slopes import Fit


def in_smooth_modes(errors: CorrectedErrors) -> tuple[Whitening, DebiasedFisher]:
    """The same slopes in a vector that owes nothing to luck, if the forecast chose its own."""
    inputs, size = errors.inputs, max(SMOOTH_MODES, 2 * len(errors.inputs.parameters))
    made = [modes(curves, size) for curves in inputs.curves.values()]
    vector = Vector(tuple(filter(None, made)), len(inputs.coordinates))
    possible = inputs.covariance.compressible and inputs.affordable(vector.size) == vector.size
    if not (errors.trials and all(made) and possible):
        return errors.whitening, errors.debiased
    smooth = Whitening(inputs.covariance.matrix, vector)
    whitening, _, debiased = measure(inputs, smooth, errors.slopes.means, (), tails=False)
    return whitening, debiased


def drawn_shares(errors: CorrectedErrors, noise: Floats, directions: Floats) -> Floats:
    """(m,) along directions (m, p). `noise` is one realization of theirs in the suite's table."""
    inputs, fits = errors.inputs, errors.slopes.fits
    whitening, smooth = in_smooth_modes(errors)
    varied = [name for row in fits for name in row[0].variation.parameters]
    slopes = stack([_slopes_of(noise[:, inputs.in_range], row) for row in fits])
    slopes = slopes.rows([varied.index(name) for name in inputs.parameters])
    drawn = DerivativeNoise(slopes.transformed(whitening)).term
    return divide(along(drawn, directions), along(smooth.noise.term, directions)).clip(0, 1)


def _slopes_of(table: Floats, fits: list[Fit]) -> Means:
    """For one variation, whose statistics have those fits, with that table for its values."""
    tables = [
        np.zeros_like(one.values) if one.rows is None else table[one.rows]
        for one in fits[0].variation.cosmologies
    ]
    responses = [Response(fit.design, [own[:, fit.columns] for own in tables]) for fit in fits]
    return join([one.sums(fit.weights) for one, fit in zip(responses, fits, strict=True)])

"""The slopes' noise in the smoothest modes, and how much of it comes from random draws."""

from dataclasses import replace

from stablefisher.arrays import Floats
from stablefisher.design.tuning import SMOOTH_MODES
from stablefisher.fisher.compression.vector import Vector
from stablefisher.fisher.compression.ways import Modes
from stablefisher.fisher.estimate.debiased import DebiasedFisher
from stablefisher.fisher.estimate.errors import CorrectedErrors
from stablefisher.fisher.matrices import along, divide
from stablefisher.fisher.slopes.design import Design
from stablefisher.fisher.slopes.fit import Fit
from stablefisher.fisher.slopes.means import Means, join, stack
from stablefisher.fisher.slopes.noise import DerivativeNoise
from stablefisher.fisher.slopes.response import Response


def in_smooth_modes(errors: CorrectedErrors) -> DebiasedFisher:
    """The same slopes in a vector that owes nothing to luck, if the forecast chose its own."""
    inputs, size = errors.inputs, max(SMOOTH_MODES, 2 * len(errors.inputs.parameters))
    made = [Modes().make(inputs, name, size) for name in inputs.curves]
    vector = Vector(tuple(filter(None, made)), len(inputs.coordinates))
    possible = inputs.covariance.compressible and inputs.affordable(vector.size) == vector.size
    if errors.trials and all(made) and possible:
        return DebiasedFisher.of(inputs, vector, errors.slopes.means)
    return errors.debiased


def drawn_shares(errors: CorrectedErrors, noise: Floats, directions: Floats) -> Floats:
    """(m,) along directions (m, p). `noise` is one realization of theirs in the suite's table."""
    inputs, fits, smooth = errors.inputs, errors.slopes.fits, in_smooth_modes(errors)
    varied = [name for row in fits for name in row[0].design.variation.parameters]
    slopes = stack([_slopes_of(noise[:, inputs.in_range], row) for row in fits])
    slopes = slopes.rows([varied.index(name) for name in inputs.parameters])
    drawn = DerivativeNoise(slopes.transformed(smooth.whitening)).term
    return divide(along(drawn, directions), along(smooth.noise.term, directions)).clip(0, 1)


def _slopes_of(table: Floats, fits: list[Fit]) -> Means:
    """For one variation, whose statistics have those fits, with that table for its values."""
    design = fits[0].design
    cosmologies = tuple(
        replace(runs, values=0 * runs.values if runs.rows is None else table[runs.rows])
        for runs in design.variation.cosmologies
    )
    own = Design(replace(design.variation, cosmologies=cosmologies), design.groups, design.count)
    return join([Response(own, fit.response.columns).sums(fit.weights) for fit in fits])

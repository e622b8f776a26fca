"""Sums of exp(i k·x) over points, by a fast Fourier transform of their mesh."""

from collections.abc import Iterator
from math import ceil

import numpy as np
from scipy import fft

from stablefisher.arrays import Floats
from stablefisher.spectrum.bins import squared_distances
from stablefisher.spectrum.mesh import OVERSAMPLING, assigned_planes, window

# A smaller mesh would save no time, and a finer one is more accurate.
_LEAST_MESH = 32
# The most points in a cell on average. The mesh adds them up in single precision.
_CROWDING = 30


def ring_powers(positions: Floats, side: float, axis: int, reach: int) -> Iterator[Floats]:
    """|Σ exp(2πi n·x/side)|² of points x, summed over rings of whole vectors n.

    Args:
        positions: (points, 3) positions from 0 to `side`.
        side: The side of the periodic cube.
        axis: The column of `positions` that is the line of sight.
        reach: The largest component of n.

    Yields:
        For n = 0, 1, … `reach` along the line of sight, the sums indexed by the squared distance
        from it. Negative n would repeat them.
    """
    least = max(2 * OVERSAMPLING * reach, _LEAST_MESH, np.cbrt(len(positions) / _CROWDING))
    mesh = fft.next_fast_len(ceil(least), real=True)
    harmonics = np.arange(-reach, reach + 1)

    # The transform takes one axis at a time, and drops unwanted modes before the next.
    partial = np.zeros((reach + 1, mesh, len(harmonics)), np.complex64)
    done = 0
    for planes in assigned_planes(positions, side, [axis - 2, axis - 1, axis], mesh):
        for plane in fft.fft(fft.rfft(planes)[..., : reach + 1], axis=1)[:, harmonics]:
            partial[:, done % mesh] += plane.T
            done += 1

    factors = window(harmonics.astype(float), mesh) ** -2
    across, plane_factors = squared_distances(reach), np.outer(factors, factors)
    for plane, factor in zip(partial, factors[reach:], strict=True):
        modes = fft.fft(plane, axis=0)[harmonics]
        power = (modes.real**2 + modes.imag**2) * plane_factors
        yield factor * np.bincount(across, power.ravel())

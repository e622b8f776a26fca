"""Sums of exp(i k·x) over points, by FINUFFT's non-uniform fast Fourier transform.

FINUFFT spreads the points on a mesh with a kernel whose aliases fall below a given tolerance, and
divides the kernel's window out again. What it returns is the direct sum, to that tolerance.
"""

from collections.abc import Iterator
from math import isqrt

import finufft
import numpy as np

from stablefisher.arrays import Floats
from stablefisher.spectrum.bins import squared_distances

# Far below what the monopole needs, because a multipole can be a small part of the raw power.
_TOLERANCE = 1e-6
# Mesh cells per mode along each axis. The usual 2 has a narrower kernel but 4 times the mesh.
_OVERSAMPLING = 1.25
# The most modes in one transform, which then takes about 1 GB.
SLAB_MODES = 2**24


def ring_powers(angles: Floats, last: int) -> Iterator[Floats]:
    """|Σ exp(i n·x)|² of points x, summed over rings of the whole vectors n with n² ≤ `last`.

    Args:
        angles: (3, points) positions in a cube of side 2π, with the line of sight first.
        last: The largest n² that is needed.

    Yields:
        For n = 0, 1, … along the line of sight, the sums indexed by the squared distance from it.
        Negative n would repeat them.
    """
    first, planes = 0, isqrt(last) + 1
    while first < planes:
        reach = isqrt(last - first**2)
        width = 2 * reach + 1
        depth = min(planes - first, max(1, SLAB_MODES // width**2))
        # FINUFFT centres its modes on zero. These weights move the centre to the slab's.
        weights = np.exp(1j * (first + depth // 2) * angles[0])
        slab = finufft.nufft3d1(
            *angles,
            weights,
            (depth, width, width),
            eps=_TOLERANCE,
            isign=1,
            upsampfac=_OVERSAMPLING,
            nthreads=1,
        )
        across = squared_distances(reach)
        yield from [np.bincount(across, (p.real**2 + p.imag**2).ravel()) for p in slab]
        del slab
        first += depth

"""Sums of exp(i k·x) over points, by a fast Fourier transform of their mesh.

The points are assigned with a Kaiser–Bessel kernel, a few planes at a time. The kernel's transform
falls steeply beyond the wanted modes. So a mesh only a little finer than they need has negligible
aliases, without interlacing.
"""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from math import ceil, pi

import numba
import numpy as np
from numpy.typing import NDArray
from scipy import fft

from stablefisher.arrays import Floats, Singles

# A smaller mesh would save no time, and a finer one is more accurate.
_LEAST_MESH = 32
# The most points in a cell on average. The mesh adds them up in single precision.
_CROWDING = 30

# The least ratio of the mesh's Nyquist wavenumber to the highest wanted one.
OVERSAMPLING = 1.35
_WIDTH = 6  # of the kernel, in cells
_SHIFT = _WIDTH // 2 - 1  # cells by which the mesh is moved, so that no index is negative
# The kernel's shape. Its transform stops falling just where the nearest alias lies.
_BETA = 0.98 * pi * _WIDTH * (1 - 0.5 / OVERSAMPLING)
_STEPS = 4096  # places in a cell at which the kernel is tabulated
# The points of three layers of cells reach eight planes, which fill one vector register.
_LAYERS = 3
_PLANES = _LAYERS + _WIDTH - 1


def mode_planes(
    positions: Floats, side: float, axis: int, reach: int, weights: Floats | None = None
) -> Iterator[NDArray[np.complex128]]:
    """Σ w exp(−2πi n·x/side) of points x with weights w, for whole vectors n.

    Args:
        positions: (points, 3) positions from 0 to `side`.
        side: The side of the periodic cube.
        axis: The column of `positions` that is the line of sight.
        reach: The largest component of n.
        weights: (points,) weights of order 1, which are 1 by default.

    Yields:
        For n = 0, 1, … `reach` along the line of sight, the sums for the other two components from
        −`reach` to `reach`. Those of −n are their complex conjugates.
    """
    least = max(2 * OVERSAMPLING * reach, _LEAST_MESH, np.cbrt(len(positions) / _CROWDING))
    mesh = fft.next_fast_len(ceil(least), real=True)
    harmonics = np.arange(-reach, reach + 1)
    if weights is None:
        weights = np.ones(len(positions))

    # The transform takes one axis at a time, and drops unwanted modes before the next.
    partial = np.zeros((reach + 1, mesh, len(harmonics)), np.complex64)
    planes = np.zeros((_PLANES, mesh, mesh), np.float32)
    axes = np.array([axis - 2, axis - 1, axis])
    places, loads, starts = _sorted_places(positions, weights, float(side), axes, mesh)
    for stack, (start, stop) in enumerate(pairwise(starts)):
        _assign(places[start:stop], loads[start:stop], _kernel(), planes)
        # No later point reaches the first planes. Those beyond the last wrap round.
        finished = fft.fft(fft.rfft(planes[:_LAYERS])[..., : reach + 1], axis=1)[:, harmonics]
        for index, plane in enumerate(finished, stack * _LAYERS):
            partial[:, index % mesh] += plane.T
        planes[:-_LAYERS] = planes[_LAYERS:]
        planes[-_LAYERS:] = 0

    # Along each axis, assignment scales the modes by the kernel's transform, and shifts them.
    root = np.sqrt(_BETA**2 - (pi * _WIDTH * harmonics / mesh) ** 2)
    window = _WIDTH * np.sinh(root) / root / np.i0(_BETA)
    factors = np.exp(2j * pi * harmonics * _SHIFT / mesh) / window
    plane_factors = np.outer(factors, factors)
    for plane, factor in zip(partial, factors[reach:], strict=True):
        yield fft.fft(plane, axis=0)[harmonics] * (factor * plane_factors)


@cache
def _kernel() -> Singles:
    """The weight on each of the planes, for a point at each step through the layers."""
    places = (np.arange(_LAYERS * _STEPS) + 0.5) / _STEPS
    inside = 1 - ((np.arange(_PLANES) + 1 - places[:, None]) * 2 / _WIDTH - 1) ** 2
    weights = np.i0(_BETA * np.sqrt(inside.clip(min=0))) / np.i0(_BETA)
    return np.where(inside > 0, weights, 0).astype(np.float32)


@numba.njit(cache=True)
def _sorted_places(
    positions: Floats, weights: Floats, side: float, axes: NDArray[np.int64], mesh: int
) -> tuple[NDArray[np.uint32], Singles, NDArray[np.int64]]:
    """Positions in whole steps and their weights, grouped by stack, and where each group starts."""
    scale, depth = mesh * _STEPS / side, _LAYERS * _STEPS

    def steps(p: int, axis: int) -> int:
        return max(0, min(int(positions[p, axes[axis]] * scale), mesh * _STEPS - 1))

    stacks = ceil((mesh + _WIDTH - 1) / _LAYERS)  # the last hold no points, but are reached
    counts = np.zeros(stacks + 1, np.int64)
    for p in range(len(positions)):
        counts[steps(p, 0) // depth + 1] += 1
    starts = np.cumsum(counts)
    filled = starts.copy()
    places = np.empty((len(positions), 3), np.uint32)
    loads = np.empty(len(positions), np.float32)
    for p in range(len(positions)):
        stack, x = divmod(steps(p, 0), depth)
        row = filled[stack]
        places[row, 0], places[row, 1], places[row, 2] = x, steps(p, 1), steps(p, 2)
        loads[row] = weights[p]
        filled[stack] += 1
    return places, loads, starts


@numba.njit(cache=True, fastmath=True)
def _assign(places: NDArray[np.uint32], loads: Singles, kernel: Singles, planes: Singles) -> None:
    """Add the points of one stack of layers to the planes that they reach."""
    # With the plane as the last index, a point's weights lie in six unbroken runs, and the compiler
    # adds each run with vector instructions. Unsigned indices spare numba's test for negative ones.
    index, mesh = np.uint64, planes.shape[1]
    padded = mesh + _WIDTH - 1
    sums = np.zeros(padded * padded * _PLANES, np.float32)
    run = np.empty(_WIDTH * _PLANES, np.float32)
    for p in range(len(places)):
        x, y, z = places[p, 0], places[p, 1], places[p, 2]
        for k in range(_WIDTH):
            for i in range(_PLANES):
                run[k * _PLANES + i] = kernel[index(z % _STEPS), k] * kernel[x, i]
        for j in range(_WIDTH):
            weight = loads[p] * kernel[index(y % _STEPS), j]
            first = index(((y // _STEPS + j) * padded + z // _STEPS) * _PLANES)
            for k in range(_WIDTH * _PLANES):
                sums[first + index(k)] += weight * run[k]

    for j in range(padded):
        for i in range(_PLANES):
            row, first = planes[i, j % mesh], j * padded * _PLANES + i
            for k in range(mesh):
                row[k] += sums[index(first + k * _PLANES)]
            for k in range(mesh, padded):
                row[k - mesh] += sums[first + k * _PLANES]

"""Sums over closed triangles of modes, as sums over the cells of a grid (Scoccimarro 2015).

Let F_a(x) be the field of the modes in bin a alone. The mean of F_a F_b F_c over the cube is the
sum of the products of three amplitudes over the triangles with k₁ + k₂ + k₃ = 0 in those bins. On a
grid of over three times `reach` cells a side that is exact, since no triangle closes by an alias.

A field is written in real waves that are products of one wave along each axis. So three matrix
products make it, and they skip the harmonics beyond its own bin.
"""

from collections.abc import Sequence
from math import pi
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from stablefisher.arrays import Floats, Ints
from stablefisher.statistics.spectrum.bins import ModeBins

Reals = NDArray[np.floating[Any]]

_SLAB_CELLS = 2**15  # that are made at a time
_BLOCK_BYTES = 4096  # of each field at a time, so that all fields stay in the processor's cache


class ShellGrid:
    """A grid on which the modes of each bin make a field.

    Args:
        bins: The bins of modes.
        harmonics: The values of n along each axis of a cube of amplitudes, in order of |n|.
        waves: (cells, harmonics) the value of each wave at each cell along an axis.
    """

    def __init__(self, bins: ModeBins, harmonics: Ints, waves: Reals) -> None:
        self.harmonics = harmonics
        self._waves = waves
        squares = harmonics**2
        squared = squares[:, None, None] + squares[:, None] + squares
        self._bin = bins.bin_of(squared).astype(np.int8)
        self._sizes = [np.sum(abs(harmonics) <= bins.reach_of(i)) for i in range(len(bins))]
        # The cosine of each mode's angle to the first axis, which is the line of sight.
        self.mu = (harmonics[:, None, None] / np.sqrt(squared.clip(min=1))).astype(waves.dtype)

    @classmethod
    def whole(cls, bins: ModeBins) -> "ShellGrid":
        """For any real field, in Hartley's waves cos + sin and in single precision."""
        harmonics = np.array(sorted(range(-bins.reach, bins.reach + 1), key=abs))
        cells = 3 * bins.reach + 1
        phases = 2 * pi * np.outer(np.arange(cells), harmonics) / cells
        return cls(bins, harmonics, (np.cos(phases) + np.sin(phases)).astype(np.float32))

    @classmethod
    def octant(cls, bins: ModeBins) -> "ShellGrid":
        """For a field that is even along each axis, in cosines on an eighth of the cube."""
        harmonics = np.arange(bins.reach + 1)
        cells = 3 * bins.reach // 2 + 1
        phases = pi * np.outer(np.arange(cells) + 0.5, harmonics) / cells
        return cls(bins, harmonics, np.cos(phases))

    def triangle_sums(
        self, cubes: Sequence[Reals], choices: Sequence[tuple[int, int, int]], triangles: Ints
    ) -> Floats:
        """(choices, triangles) sums over closed triangles of the product of three amplitudes.

        Args:
            cubes: The amplitudes of the waves, each of shape (harmonics,) * 3.
            choices: For each sum, which cube each of the three sides takes its amplitude from.
            triangles: (triangles, 3) the bin of each side.
        """
        bins, cells = len(self._sizes), len(self._waves)
        shells = [self._along_first_axis(cube, index) for cube in cubes for index in range(bins)]
        triples = (bins * np.array(choices)[:, None] + triangles).reshape(-1, 3)
        # Triples that share their last two fields come together, and share that product.
        order = np.lexsort(triples.T)
        ordered = triples[order]

        sums = np.zeros(len(triples))
        depth = max(1, _SLAB_CELLS // cells**2)
        for start in range(0, cells, depth):
            fields = self._slab([shell[start : start + depth] for shell in shells])
            sums[order] += _product_sums(fields, ordered)
        return sums.reshape(len(choices), -1) / cells**3

    def _along_first_axis(self, cube: Reals, index: int) -> Reals:
        """One bin's amplitudes, summed over the waves of the first axis: (cells, size, size)."""
        size = self._sizes[index]
        corner = np.s_[:size, :size, :size]
        amplitudes = np.where(self._bin[corner] == index, cube[corner], 0)
        return np.tensordot(self._waves[:, :size], amplitudes.astype(self._waves.dtype), 1)

    def _slab(self, shells: Sequence[Reals]) -> Reals:
        """The fields in some planes, summed over the other two axes: (fields, cells in them)."""
        planes, cells = len(shells[0]), len(self._waves)
        fields = np.empty((len(shells), planes * cells, cells), self._waves.dtype)
        for field, shell in zip(fields, shells, strict=True):
            size = shell.shape[-1]
            waves = self._waves[:, :size]
            np.matmul((waves @ shell).reshape(-1, size), waves.T, out=field)
        return fields.reshape(len(shells), -1)


@numba.njit(cache=True, fastmath=True)
def _product_sums(fields: Reals, triples: Ints) -> Floats:
    """For each triple of rows of `fields`, the sum over the columns of their product."""
    sums = np.zeros(len(triples))
    block = _BLOCK_BYTES // fields.itemsize
    pair = np.empty(block, fields.dtype)
    zero = np.zeros(1, fields.dtype)[0]
    for start in range(0, fields.shape[1], block):
        stop = start + block
        for t in range(len(triples)):
            a, b, c = triples[t, 0], triples[t, 1], triples[t, 2]
            if t == 0 or b != triples[t - 1, 1] or c != triples[t - 1, 2]:
                second, third = fields[b, start:stop], fields[c, start:stop]
                for cell in range(len(second)):
                    pair[cell] = second[cell] * third[cell]
            first, total = fields[a, start:stop], zero
            for cell in range(len(first)):
                total += first[cell] * pair[cell]
            sums[t] += total
    return sums

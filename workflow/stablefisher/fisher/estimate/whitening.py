"""A vector of d numbers, turned so that they have unit covariance."""

from collections.abc import Mapping
from copy import copy

import numpy as np
from scipy.linalg.blas import dtrmm

from stablefisher.arrays import Floats, Ints
from stablefisher.fisher.compression.vector import Vector
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.matrices import whiten


class Whitening:
    """Numbers that are fixed by earlier ones, as in a constant total, are left out."""

    def __init__(self, inputs: Inputs, vector: Vector) -> None:
        self.inputs, self.vector = inputs, vector
        self.kept, self._white = whiten(self._covariance())
        self._scales = np.ones(len(self.kept))

    def __call__(self, values: Floats) -> Floats:
        """From (rows, D) to (rows, d)."""
        numbers = self.vector.apply(values)
        if len(self.kept) < self.vector.size:
            numbers = numbers[:, self.kept]
        if not numbers.size:
            return numbers
        return dtrmm(1.0, self._white, numbers.T, trans_a=True, overwrite_b=True).T

    def of_columns(self, columns: slice, values: Floats) -> Floats:
        """The same for rows of only some points, with the others at zero."""
        if values.shape[1] == self.vector.length:
            return self(values)
        full = np.zeros((len(values), self.vector.length))
        full[:, columns] = values
        return self(full)

    @property
    def regions(self) -> Ints:
        """(d,) the region that each number is measured in."""
        return self._regions[self.kept]

    def by_region(self) -> dict[int, "Whitening"]:
        """Of the numbers of each region by itself, with unit covariance."""
        return {k: self._of_region(k) for k in np.unique(self._regions).tolist()}

    def weighted(self, scales: Mapping[int, float]) -> "Whitening":
        """With these standard deviations, by region, in place of unit ones."""
        other = copy(self)
        other._scales = np.array([scales[k] for k in self.regions.tolist()])
        other._white = self._white * (other._scales / self._scales)
        return other

    def weights(self, white: Floats) -> Floats:
        """(D, m) the weights on the points that give dot products with the rows of `white`."""
        numbers = np.zeros((self.vector.size, len(white)))
        numbers[self.kept] = self._white @ white.T
        return self.vector.spread(numbers)

    @property
    def projection(self) -> Floats:
        """(D, d) from the points to the numbers, before they are whitened."""
        return self.vector.spread(np.eye(self.vector.size)[:, self.kept])

    @property
    def covariance(self) -> Floats:
        """(d, d) of the numbers, before they are whitened."""
        return self._covariance()[np.ix_(self.kept, self.kept)]

    @property
    def _regions(self) -> Ints:
        parts = self.vector.parts
        owners = self.inputs.covariance.regions_of([part.statistic for part in parts])
        return np.repeat(owners, [part.size for part in parts])

    def _of_region(self, region: int) -> "Whitening":
        statistics = self.inputs.covariance.regions[region].statistics
        parts = tuple(part for part in self.vector.parts if part.statistic in statistics)
        numbers = self.regions == region
        own = copy(self)
        own.vector = Vector(parts, self.vector.length)
        own.kept = np.searchsorted(np.flatnonzero(self._regions == region), self.kept[numbers])
        own._white = np.asfortranarray(self._white[np.ix_(numbers, numbers)])
        own._white /= self._scales[numbers]
        own._scales = np.ones(len(own.kept))
        return own

    def _covariance(self) -> Floats:
        covariance, vector = self.inputs.covariance, self.vector
        if all(part.weights is None for part in vector.parts):
            return covariance.of_points(vector.points)
        return vector.apply(vector.apply(covariance.matrix).T)

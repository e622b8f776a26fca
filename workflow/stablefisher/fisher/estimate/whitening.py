"""A vector of d numbers, turned so that they have unit covariance."""

import numpy as np
from scipy.linalg.blas import dtrmm

from stablefisher.arrays import Floats
from stablefisher.fisher.compression.vector import Vector
from stablefisher.fisher.covariance import whiten
from stablefisher.fisher.inputs import Inputs


class Whitening:
    """Numbers that are fixed by earlier ones, as in a constant total, are left out."""

    def __init__(self, inputs: Inputs, vector: Vector) -> None:
        self.inputs, self.vector = inputs, vector
        self.kept, self._white = whiten(self._covariance())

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

    def _covariance(self) -> Floats:
        inputs, vector = self.inputs, self.vector
        if all(part.weights is None for part in vector.parts):
            return inputs.point_covariance(vector.points, inputs.settings.covariance)
        full = inputs.settings.covariance == "full"
        return vector.apply(
            vector.apply(inputs.covariance if full else np.diag(inputs.scatter**2)).T
        )

"""The noise of a covariance whose effective number of realizations is not its number of rows.

The symbols are those of "Covariance noise" and "Shifted sub-boxes" in docs/estimator.md.
"""

import numpy as np
from scipy.special import ndtri

from stablefisher.arrays import Floats, Ints
from stablefisher.fisher.covariance.noise import (
    Whiten,
    WhitenedVector,
    chi_squared,
    hartlap,
    scores_of,
)
from stablefisher.fisher.matrices import along, divide
from stablefisher.fisher.tuning import TAIL


class WishartNoise:
    """That of N independent, Gaussian realizations.

    `split_realizations` is the number that a random split of the rows would suggest.
    """

    def __init__(
        self, rows: Floats, vector: WhitenedVector, realizations: float, split_realizations: float
    ) -> None:
        self._n, self._d, self._split = realizations, vector.size, split_realizations
        self.scores = scores_of(rows, vector)
        self.hartlap = hartlap(self._n, self._d)
        self.freedom = self._n - self._d
        self.reach = float(ndtri(1 - TAIL) * np.sqrt(2 / self.freedom))

    def influence(self, directions: Floats) -> Floats:
        """(rows, m) the change in ln q on counting a row twice, scaled to the true scatter."""
        squares = along(self.scores.T @ self.scores, directions)
        shares = divide((self.scores @ directions.T) ** 2, squares)
        return -shares * np.sqrt(self._split / self.freedom)

    @property
    def held_out(self) -> Floats:
        return self.scores / self.hartlap

    def measure_tails(self, whiten: Whiten) -> None:
        """Gaussian realizations have none."""

    def factors(self, directions: Floats, marginalised: Ints | Floats) -> Floats:
        """(3, m) k₋, k₀ and k₊: the percentiles of κχ²/(N − 1), true over estimated information."""
        spread = self._spread(directions)
        freedom = self.freedom + np.minimum(marginalised, self._d - 1)
        return spread * chi_squared(freedom / spread) / (self._n - 1)

    def _spread(self, directions: Floats) -> Floats:
        return np.ones(len(directions))

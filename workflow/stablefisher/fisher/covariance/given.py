"""A covariance matrix that the user gives, with the number of realizations behind it."""

from dataclasses import dataclass

from stablefisher.fisher.covariance.noise import WhitenedVector
from stablefisher.fisher.covariance.sample import Covariance
from stablefisher.fisher.covariance.wishart import WishartNoise


@dataclass(frozen=True, kw_only=True)
class GivenCovariance(Covariance):
    """Its rows only stand for the realizations, and are Gaussian whatever those were."""

    realizations_per_row: float

    @property
    def realizations(self) -> float:
        return round(self.realizations_per_row * len(self.rows))

    def noise(self, vector: WhitenedVector) -> WishartNoise:
        return WishartNoise(self.rows, vector, self.realizations, len(self.rows))

"""The kinds of covariance that the options `covariance` and `paper_covariance` can name."""

from typing import ClassVar

import numpy as np

from stablefisher.arrays import Floats, Ints
from stablefisher.fisher.covariance.sample import Covariance


class DiagonalCovariance(Covariance):
    """The variances alone. It is right only for independent points."""

    kind: ClassVar[str] = "diagonal"
    compressible: ClassVar[bool] = False

    def model(self, sample: Floats, points: Ints) -> Floats:
        return np.diag(np.diag(sample))

    def coupled(self, size: int) -> int:
        return 1


COVARIANCES: tuple[type[Covariance], ...] = (Covariance, DiagonalCovariance)


def kind_of_covariance(name: str) -> type[Covariance]:
    return next(kind for kind in COVARIANCES if kind.kind == name)

"""The regions that hold 68% and 95% of two parameters, with all others marginalised over."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.estimator.matrices import divide
from stablefisher.fisher.result import Estimate
from stablefisher.text.numbers import as_float

LEVELS = (0.68, 0.95)
_ROUNDING = 1e-9  # information below this share of a parameter's own is none


def radius(level: float) -> float:
    """The number of standard deviations within which that share of a 2D Gaussian lies.

    >>> round(radius(0.68) ** 2, 2), round(radius(0.95) ** 2, 2)
    (2.28, 5.99)
    """
    return math.sqrt(-2 * math.log1p(-level))


@dataclass(frozen=True)
class Gaussian:
    """A forecast's posterior, in which each parameter is a linear function of the free ones."""

    fisher: Floats  # (p, p) of the free parameters
    gradients: Mapping[str, Floats]  # (p,) for each free or derived parameter
    sigma: Mapping[str, float]  # in the same order
    covariance: Floats  # (m, m) in that order too; only its entries for bounded errors count

    @classmethod
    def of_estimate(cls, names: Sequence[str], estimate: Estimate) -> Self:
        """The posterior of the free parameters, which have those names."""
        arrays = {key: getattr(estimate, key).tolist() for key in ("fisher", "covariance", "sigma")}
        return cls.of_record({"parameters": names, **arrays})

    @classmethod
    def of_record(cls, record: Mapping[str, Any]) -> Self:
        """The posterior of the free and derived parameters of a record of forecast.json."""
        names = record["parameters"]
        gradients = dict(zip(names, np.eye(len(names)), strict=True))
        sigma = dict(zip(names, map(as_float, record["sigma"]), strict=True))
        derived, p = record.get("derived") or {}, len(names)
        covariance = np.zeros((p + len(derived),) * 2)
        covariance[:p, :p] = [list(map(as_float, row)) for row in record["covariance"]]
        for k, (name, one) in enumerate(derived.items(), p):
            gradients[name], sigma[name] = np.array(one["gradient"]), as_float(one["sigma"])
            covariance[k] = covariance[:, k] = list(map(as_float, one["covariance"]))
        return cls(np.array(record["fisher"], dtype=float), gradients, sigma, covariance)

    @classmethod
    def of_prior(cls, record: Mapping[str, Any]) -> Self:
        """The same parameters as the record's priors alone have them."""
        gradients, alone = cls.of_record(record).gradients, record["prior_alone"]
        sigma = dict(zip(gradients, map(as_float, alone["sigma"]), strict=True))
        covariance = np.array([list(map(as_float, row)) for row in alone["covariance"]])
        return cls(np.array(alone["fisher"], dtype=float), gradients, sigma, covariance)

    def conditional_sigma(self, name: str) -> float:
        """The error if each free parameter were measured with all the others fixed."""
        scale = divide(np.ones(1), np.sqrt(np.diag(self.fisher)))
        gradient = self.gradients[name]
        if (gradient[scale == 0] != 0).any():
            return math.inf
        return float(np.linalg.norm(gradient * scale))

    def correlation(self, pair: tuple[str, str]) -> float:
        """The correlation coefficient of two parameters whose errors are bounded."""
        a, b = map(list(self.sigma).index, pair)
        product = self.sigma[pair[0]] * self.sigma[pair[1]]
        return float(np.clip(self.covariance[a, b] / (product or 1), -1, 1))

    def contour(
        self, pair: tuple[str, str], level: float, view: tuple[float, float]
    ) -> Floats | None:
        """The (2, n) outline about 0 of the region that holds the share `level`.

        It is an ellipse or, if one direction is unbounded, a band that runs out of the half-widths
        `view`. It is None if both directions are unbounded.
        """
        sigma, reach = np.array([self.sigma[name] for name in pair]), radius(level)
        if np.isfinite(sigma).all():
            phases = np.array([[0.0], [math.acos(self.correlation(pair))]])
            return reach * sigma[:, np.newaxis] * np.cos(np.linspace(0, 2 * np.pi, 121) + phases)

        # The band is where |weights · shift| ≤ reach.
        weights = 1 / sigma if np.isfinite(sigma).any() else self._measured(pair)
        if weights is None:
            return None
        unit = np.array([width or 1.0 for width in view])
        normal = weights * unit
        across = reach * normal / (normal @ normal)
        along = 3 * np.array([-normal[1], normal[0]]) / np.hypot(*normal)
        corners = [across + along, across - along, -across - along, -across + along]
        return (np.array(corners) * unit).T

    def _measured(self, pair: tuple[str, str]) -> Floats | None:
        """The weights of the combination of two unbounded parameters that has unit error."""
        scale = divide(np.ones(1), np.sqrt(np.diag(self.fisher)), otherwise=1.0)
        values, modes = np.linalg.eigh(self.fisher * np.outer(scale, scale))
        gradients = np.array([self.gradients[name] for name in pair]) * scale
        lengths = np.linalg.norm(gradients, axis=1)
        moves, known = gradients / lengths[:, np.newaxis] @ modes, values > _ROUNDING
        # A combination is measured if no mode without information moves it.
        leaks, combinations = np.linalg.eigh(moves[:, ~known] @ moves[:, ~known].T)
        variance = ((combinations[:, 0] @ moves[:, known]) ** 2 / values[known]).sum()
        if leaks[0] > _ROUNDING or variance < _ROUNDING:
            return None
        return np.asarray(combinations[:, 0] / lengths / np.sqrt(variance))

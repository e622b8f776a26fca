"""A synthetic bispectrum in Quijote's usual 1,898 triangles, with its true errors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from synthetic import true_sigma

_VOLUME, _DENSITY = 1e9, 1.5e-4  # (Mpc/h)³, and haloes in each
_FUNDAMENTAL = 2 * np.pi / _VOLUME ** (1 / 3)
_FIDUCIAL = {"amplitude": 1.0, "tilt": 0.0, "b2": 0.5}
_STEPS = {"amplitude": 0.004, "tilt": 0.004, "b2": 0.02}


def _power(k, amplitude=1.0, tilt=0.0):
    """Roughly that of massive haloes."""
    return amplitude * 4.5e6 * k / (1 + (k / 0.03) ** 1.2) ** 2 * (k / 0.1) ** tilt


@dataclass(frozen=True)
class Triangles:
    """The tree-level bispectrum, with Gaussian scatter and three patterns that all triangles share.

    Half of each triangle's Gaussian variance is each simulation's own, as shot noise makes it.
    """

    fiducial: int = 600
    varied: int = 50
    bins: int = 26  # of each side, three fundamentals wide
    in_row_order: bool = False  # give each point's number as its coordinate, and not its sides

    @cached_property
    def sides(self):
        """(points, 3), from the longest."""
        a, b, c = np.indices((self.bins,) * 3) + 1
        return (np.argwhere((a >= b) & (b >= c) & (a <= b + c)) + 1) * 3 * _FUNDAMENTAL

    def _mean(self, amplitude, tilt, b2):
        total = 0.0
        for turn in range(3):
            k1, k2, k3 = np.roll(self.sides, turn, axis=1).T
            mu = (k3**2 - k1**2 - k2**2) / (2 * k1 * k2)
            f2 = 5 / 7 + mu / 2 * (k1 / k2 + k2 / k1) + 2 / 7 * mu**2
            total += (f2 + b2 / 4) * _power(k1, amplitude, tilt) * _power(k2, amplitude, tilt)
        return total

    @cached_property
    def slopes(self):
        """(p, points). The suite responds along these straight lines."""
        moved = [[_FIDUCIAL | {k: _FIDUCIAL[k] + x} for x in (1e-5, -1e-5)] for k in _STEPS]
        return np.array([(self._mean(**up) - self._mean(**down)) / 2e-5 for up, down in moved])

    @cached_property
    def scatter(self):
        """The Gaussian part. Equal sides double it or more, and flat triangles have fewer modes."""
        k1, k2, k3 = self.sides.T
        symmetry = np.array([1, 2, 6])[(k1 == k2).astype(int) + (k2 == k3)]
        count = 8 * np.pi**2 * k1 * k2 * k3 * 27 / _FUNDAMENTAL**3
        count /= np.where(np.isclose(k1, k2 + k3), 2, 1)
        powers = (_power(self.sides) + 1 / _DENSITY).prod(axis=1)
        return np.sqrt(symmetry * _VOLUME * powers / count)

    @cached_property
    def _patterns(self):
        k1, _, k3 = self.sides.T / self.sides.max()
        return 0.3 * np.array([k1, k1 * (1 - k3), k1 * np.cos(6 * k3)]) * self.scatter

    @cached_property
    def _covariance(self):
        return np.diag(self.scatter**2) + self._patterns.T @ self._patterns

    @cached_property
    def _best(self):
        return true_sigma(self.slopes, self._covariance, np.eye(len(self.sides)))

    def sigma(self, projection):
        if np.array_equal(projection, np.arange(len(self.sides))):
            return self._best
        return true_sigma(self.slopes, self._covariance, projection)

    def draw(self, seed):
        rng, size = np.random.default_rng(seed), len(self.sides)

        def half(rows):
            return rng.standard_normal((rows, size)) * self.scatter / np.sqrt(2)

        cosmic = self._mean(**_FIDUCIAL) + half(self.fiducial)
        cosmic += rng.standard_normal((self.fiducial, 3)) @ self._patterns
        variations = {
            name: {x: cosmic[: self.varied] + x * slope + half(self.varied) for x in (-step, step)}
            for (name, step), slope in zip(_STEPS.items(), self.slopes, strict=True)
        }
        return {
            "fiducial": cosmic + half(self.fiducial),
            "variations": variations,
            "steps": _STEPS,
            "coordinates": np.arange(size) if self.in_row_order else self.sides,
        }

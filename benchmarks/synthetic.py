"""Seed-matched suites with a known Fisher matrix, shaped like the VVF's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

OFFSETS = {7: (-2, -1, -0.5, 0, 0.5, 1, 2), 5: (-2, -1, 0, 1, 2), 3: (-1, 0, 1)}
# The steps of the paper's Table 1, so that units differ by eight orders of magnitude.
STEPS = {"Om": 0.01569, "ns": 0.048245, "h": 0.03368, "As": 2.0989e-10, "Ob": 0.00493, "Ok": 0.05}


def true_sigma(slopes, covariance, projection, conditional=False):
    """The errors from exact slopes (p, points) and an exact covariance, by plain numpy."""
    if np.ndim(projection) == 1:
        projection = np.eye(len(covariance))[:, projection]
    slopes = slopes @ projection
    fisher = slopes @ np.linalg.solve(projection.T @ covariance @ projection, slopes.T)
    if np.linalg.matrix_rank(slopes / (np.linalg.norm(slopes, axis=1)[:, None] + 1e-300)) < len(
        slopes
    ):
        return np.full(len(slopes), np.inf)
    return np.diag(fisher) ** -0.5 if conditional else np.sqrt(np.diag(np.linalg.inv(fisher)))


@dataclass(frozen=True)
class Suite:
    """A realization is mean + response + cosmic variance + noise of its own.

    Cosmic variance is the same at every offset of a seed. Each simulation's own noise is not, and
    the fiducial's is shared by all parameters. Sub-boxes of a box are correlated in both.
    """

    fiducial: int = 800  # realizations; if as many as `varied`, the same ones
    varied: int = 80
    subboxes: int = 8
    offsets: tuple[float, ...] = OFFSETS[7]
    parameters: int = 2
    points: int = 200
    noise: float = 0.1  # each simulation's own, over the total scatter of a point
    response: float = 0.5  # the typical change over one step, over the same scatter
    likeness: float = 0.0  # how much of the first parameter's response the last one has
    tails: float = np.inf  # degrees of freedom of Student's t, for every random term
    cubic: float = 0.0  # the cubic term at Δ, over the linear one
    quadratic: float = 0.05  # the same for the quadratic term
    shared: float = 0.1  # correlation between the rows of a box, if there are several boxes

    @cached_property
    def steps(self):
        return dict(list(STEPS.items())[: self.parameters])

    @cached_property
    def _x(self):
        return (np.arange(self.points) + 0.5) / self.points

    @cached_property
    def _scatter(self):
        return 0.01 * np.exp(3 * self._x**2)

    @cached_property
    def _cosmic(self):
        """Neighbours correlate at 0.97, and the two ends at -0.4."""
        tilt = np.cos(np.pi * self._x)
        local = np.exp(-abs(self._x[:, None] - self._x) / 0.12)
        return 0.4 * np.outer(tilt, tilt) + local * np.outer(*2 * [np.sqrt(1 - 0.4 * tilt**2)])

    @cached_property
    def _own(self):
        """Rougher than cosmic variance, and largest at both ends."""
        size = 0.8 + 0.6 * (2 * self._x - 1) ** 4
        return np.exp(-abs(self._x[:, None] - self._x) / 0.04) * np.outer(size, size)

    @cached_property
    def _roots(self):
        cosmic, own = np.sqrt(1 - self.noise**2), self.noise
        return [
            size * np.linalg.cholesky(matrix).T * self._scatter
            for size, matrix in ((cosmic, self._cosmic), (own, self._own))
        ]

    @cached_property
    def covariance(self):
        return sum(root.T @ root for root in self._roots)

    @cached_property
    def responses(self):
        """(p, points) change over one step: a shared tilt, and a wave of each parameter's own."""
        a = np.arange(self.parameters)[:, None]
        shapes = 0.5 * np.cos(np.pi * self._x) + 0.4 * np.sin(np.pi * (a + 2) * self._x + a)
        shapes[-1] = self.likeness * shapes[0] + (1 - self.likeness) * shapes[-1]
        return self.response * shapes * self._scatter

    def sigma(self, projection):
        """The true marginal errors of `values @ projection`, or of points given by index."""
        slopes = self.responses / np.array(list(self.steps.values()))[:, None]
        return true_sigma(slopes, self.covariance, projection)

    def draw(self, seed):
        """The keywords of `stablefisher.forecast` for one suite."""
        rng = np.random.default_rng(seed)
        cosmic, own = self._roots
        shared = 1 + self._random(rng, self.varied) @ cosmic
        matched = shared + self._random(rng, self.varied) @ own
        variations = {}
        for (name, step), response in zip(self.steps.items(), self.responses, strict=True):
            # Half of the curvature has another shape than the slope.
            bend = response * (1 + 0.5 * np.cos(5 * self._x))
            variations[name] = {
                x * step: shared
                + response * (x + self.quadratic * x**2)
                + self.cubic * bend * x**3
                + self._random(rng, self.varied) @ own
                if x
                else matched
                for x in self.offsets
            }
        fiducial = matched
        if self.fiducial != self.varied:
            fiducial = 1 + sum(self._random(rng, self.fiducial) @ root for root in self._roots)
        return {
            "fiducial": fiducial,
            "variations": variations,
            "steps": self.steps,
            "coordinates": self._x,
            "fiducial_seeds": np.arange(self.fiducial) // self.subboxes,
            "variation_seeds": np.arange(self.varied) // self.subboxes,
        }

    def _random(self, rng, rows):
        """(rows, points) with zero mean and unit covariance."""
        values = rng.standard_normal((rows, self.points))
        if rows > self.subboxes:
            boxes = np.arange(rows) // self.subboxes
            common = rng.standard_normal((boxes[-1] + 1, self.points))[boxes]
            values = np.sqrt(1 - self.shared) * values + np.sqrt(self.shared) * common
        if np.isfinite(self.tails):
            values *= np.sqrt((self.tails - 2) / rng.chisquare(self.tails, (rows, 1)))
        return values

"""Latin hypercubes with fiducial boxes: synthetic ones, and subsets of Quijote's."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from synthetic import true_sigma

# Each has the slope 1 at 0.
CURVES = {
    "straight": lambda t: t,
    "exponential": np.expm1,
    "logarithm": np.log1p,
    "saturating": np.tanh,
}


@dataclass(frozen=True)
class Hypercube:
    """Each point responds by a curve of its own mixture of the parameters, over [-1, 1] in each.

    The noise grows by half from one end of the first parameter's range to the other.
    """

    curve: str = "exponential"
    rate: float = 0.9  # the curve's argument at the farthest corner of a centred cube
    cosmologies: int = 1000
    parameters: int = 3
    response: float = 10.0  # the typical change over half of a range, over a point's scatter
    last: float = 0.1  # where the fiducial is in the last parameter; in the others it is at 0.1
    seeds: str = "own"  # or "numbered" from 0 but unrelated, "twins" of the fiducial's, "shared"
    per_cosmology: int = 1
    fiducial: int = 500
    points: int = 12
    own_noise: float = 0.2  # the share of the scatter that runs of one seed don't share
    shift: float = 0.0  # of the hypercube against the fiducial boxes, over a point's scatter

    @cached_property
    def _x(self):
        return (np.arange(self.points) + 0.5) / self.points

    @cached_property
    def covariance(self):
        return np.exp(-abs(self._x[:, None] - self._x) / 0.1)

    @cached_property
    def slopes(self):
        """(p, points): a shared tilt, and a wave of each parameter's own."""
        a = np.arange(self.parameters)[:, None]
        waves = 0.8 * np.sin(np.pi * (a + 1) * self._x + a)
        return self.response * (0.4 + 0.4 * self._x + waves)

    def sigma(self, projection):
        return true_sigma(self.slopes, self.covariance, projection)

    def draw(self, seed):
        """The keywords of `forecast_runs`."""
        rng, n = np.random.default_rng(seed), self.cosmologies
        slices = np.column_stack([rng.permutation(n) for _ in self.slopes])
        cube = 2 * (slices + rng.random(slices.shape)) / n - 1
        centre = [*[0.1] * (self.parameters - 1), self.last]
        offsets = np.repeat(cube - centre, self.per_cosmology, axis=0)
        labels = np.arange(len(offsets))
        if self.seeds == "shared":
            labels %= self.per_cosmology
        elif self.seeds == "own":
            labels += self.fiducial
        true = labels + self.fiducial * (self.seeds == "numbered")

        offsets = np.vstack([np.zeros((self.fiducial, self.parameters)), offsets])
        labels, true = (np.append(np.arange(self.fiducial), own) for own in (labels, true))
        cosmic = rng.standard_normal((true.max() + 1, self.points))[true]
        own = rng.standard_normal(cosmic.shape)
        noise = np.sqrt(1 - self.own_noise**2) * cosmic + self.own_noise * own
        noise = noise @ np.linalg.cholesky(self.covariance).T * (1 + 0.2 * offsets[:, :1])
        scale = abs(self.slopes).sum(axis=0) / self.rate
        values = scale * CURVES[self.curve](offsets @ self.slopes / scale) + noise
        values[self.fiducial :] += self.shift
        names = [f"p{k}" for k in range(self.parameters)]
        return {
            "values": values,
            "parameters": dict(zip(names, offsets.T, strict=True)),
            "fiducial": dict.fromkeys(names, 0.0),
            "seeds": labels,
            "coordinates": self._x,
        }


class QuijoteHypercube:
    """Some of Quijote's 2,000 cosmologies and 2,000 fiducial boxes, for the errors on Ωm and σ8.

    The truth is a plain fit of the fifth order to all of them. The skewed point 2 is left out.
    """

    NAMES = ("Om", "s8", "Ob", "h", "ns")

    def __init__(self, path, cosmologies, fiducial):
        self.path, self.sizes = path, (fiducial, cosmologies)

    @cached_property
    def _runs(self):
        file = np.load(self.path)
        offsets = np.column_stack([file[name] - file[name][0] for name in self.NAMES])
        return np.delete(file["values"], 2, axis=1), offsets, offsets.any(axis=1)

    @cached_property
    def _truth(self):
        values, offsets, varied = self._runs
        reach = abs(offsets).max(axis=0)
        x = offsets[varied] / reach
        powers = [c for n in range(6) for c in combinations_with_replacement(range(5), n)]
        terms = np.column_stack([x[:, list(power)].prod(axis=1) for power in powers])
        slopes = np.linalg.lstsq(terms, values[varied])[0][1:3] / reach[:2, None]
        return slopes, np.cov(values[~varied].T)

    def sigma(self, projection):
        return true_sigma(*self._truth, projection)

    def draw(self, seed):
        rng, (values, offsets, varied) = np.random.default_rng(seed), self._runs
        kinds = zip((~varied, varied), self.sizes, strict=True)
        rows = np.concatenate([rng.permutation(np.flatnonzero(kind))[:n] for kind, n in kinds])
        return {
            "values": values[rows],
            "parameters": dict(zip(self.NAMES, offsets[rows].T, strict=True)),
            "fiducial": dict.fromkeys(self.NAMES, 0.0),
            "seeds": rows,
            "fixed": self.NAMES[2:],
        }

"""Suites that nobody invented. A trial is a subset of the seeds, judged against the whole suite."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np


def _fisher(slopes, covariance, n, projection):
    """From each seed's slopes (seeds, p, points), and the covariance of n realizations.

    It has Hartlap's factor and the noise term, which are small for a whole suite.
    """
    if np.ndim(projection) == 1:
        projection = np.eye(len(covariance))[:, projection]
    root = np.linalg.cholesky(projection.T @ covariance @ projection)
    white = slopes @ np.linalg.solve(root, projection.T).T
    mean, scatter = white.mean(axis=0), white - white.mean(axis=0)
    noise = (scatter @ scatter.mT).sum(axis=0) / len(white) / (len(white) - 1)
    return (mean @ mean.T - noise) * (n - len(root) - 2) / (n - 1)


@dataclass(frozen=True, eq=False)
class Whole:
    """All the runs of a suite."""

    values: np.ndarray  # (runs, points)
    offsets: np.ndarray  # (runs, p), in steps
    seeds: np.ndarray
    order: int  # of the polynomial that gives the true slopes
    coordinates: np.ndarray | None = None

    @cached_property
    def fiducial(self):
        return ~self.offsets.any(axis=1)

    @cached_property
    def _truth(self):
        """The slopes (seeds, p, points) of a plain fit to each seed, and the covariance."""
        slopes, p = [], self.offsets.shape[1]
        powers = [
            c for n in range(self.order + 1) for c in combinations_with_replacement(range(p), n)
        ]
        for seed in np.unique(self.seeds[~self.fiducial]):
            x, y = self.offsets[self.seeds == seed], self.values[self.seeds == seed]
            terms = np.column_stack([x[:, list(power)].prod(axis=1) for power in powers])
            slopes.append(np.linalg.lstsq(terms, y)[0][1 : p + 1])
        return np.array(slopes), np.cov(self.values[self.fiducial].T)

    def fisher(self, projection):
        return _fisher(*self._truth, self.fiducial.sum(), projection)

    def sigma(self, projection, conditional=False):
        fisher = self.fisher(projection)
        return np.diag(fisher) ** -0.5 if conditional else np.sqrt(np.diag(np.linalg.inv(fisher)))


@dataclass(frozen=True)
class Subsets:
    """`fiducial` + `varied` seeds of a whole suite, at ± each of the offsets `pairs`, or at all."""

    whole: Whole
    fiducial: int
    varied: int
    pairs: tuple[tuple[float, ...], ...] = field(default=())

    @property
    def points(self):
        return self.whole.values.shape[1]

    def sigma(self, projection, conditional=False):
        return self.whole.sigma(projection, conditional)

    def draw(self, seed):
        """The keywords of `forecast_runs`. Successive trials share no seed, until all are used."""
        whole, (name, trial) = self.whole, seed
        varied = np.unique(whole.seeds[~whole.fiducial])
        others = np.setdiff1d(whole.seeds, varied)
        extra = self.fiducial - self.varied
        shuffle, part = divmod(trial, min(len(varied) // self.varied, len(others) // extra))
        rng = np.random.default_rng([name, shuffle])
        varied = rng.permutation(varied)[part * self.varied :][: self.varied]
        others = rng.permutation(others)[part * extra :][:extra]
        wanted = np.ones(len(whole.seeds), dtype=bool)
        if self.pairs:
            places = np.concatenate([self.pairs, np.negative(self.pairs)])
            wanted = np.isclose(whole.offsets[:, None], places, atol=0.01).all(axis=2).any(axis=1)
        rows = np.isin(whole.seeds, varied) & (wanted | whole.fiducial)
        rows |= np.isin(whole.seeds, others)
        names = [f"p{k}" for k in range(whole.offsets.shape[1])]
        return {
            "values": whole.values[rows],
            "parameters": dict(zip(names, whole.offsets[rows].T, strict=True)),
            "fiducial": dict.fromkeys(names, 0.0),
            "seeds": whole.seeds[rows],
            "coordinates": whole.coordinates,
        }


def quijote(path):
    """Quijote's matter power spectrum in the array layout, with the neutrino mass fixed."""
    file = np.load(path)
    names = ("Om", "Ob", "h", "ns", "s8")
    values = [file["fiducial"], *(rows for name in names for rows in file[name])]
    places = [np.zeros(5), *(side * axis for axis in np.eye(5) for side in (-1, 1))]
    return Whole(
        np.concatenate(values).astype(float),
        np.repeat(places, list(map(len, values)), axis=0),
        np.concatenate([np.arange(len(rows)) for rows in values]),
        1,
        file["coordinates"],
    )


class JointQuijote:
    """Quijote's power spectrum and wavelets, with the neutrino mass free.

    Its true slope is that of a cubic through the baseline and the three masses.
    """

    NAMES = ("Om", "Ob", "h", "ns", "s8", "Mnu")

    def __init__(self, folder, fiducial=1000, varied=350):
        pk, wst = (np.load(folder / f"quijote_{name}.npz") for name in ("pk", "wst"))
        self.sizes = fiducial, varied
        self.blocks = {"pk": pk["fiducial"].shape[1], "wst": wst["fiducial"].shape[1]}
        self.coordinates = np.append(pk["coordinates"], np.full(self.blocks["wst"], np.nan))
        self.fiducial = np.hstack([pk["fiducial"], wst["fiducial"]]).astype(float)
        self.offsets = {name: pk[f"{name}_offsets"] for name in self.NAMES}
        self.runs = {name: np.dstack([pk[name], wst[name]]).astype(float) for name in self.NAMES}

    @cached_property
    def _slopes(self):
        slopes = []
        for name, offsets in self.offsets.items():
            weights = np.linalg.inv(np.vander(offsets, increasing=True))[1]
            slopes.append(np.tensordot(weights, self.runs[name], axes=1))
        return np.stack(slopes, axis=1)

    def sigma(self, projection):
        fisher = _fisher(self._slopes, np.cov(self.fiducial.T), len(self.fiducial), projection)
        return np.sqrt(np.diag(np.linalg.inv(fisher)))

    def draw(self, seed):
        """The keywords of `forecast`, for a random subset whose varied seeds have their twins."""
        rng, (fiducial, varied) = np.random.default_rng(seed), self.sizes
        seeds = rng.permutation(len(self._slopes))[:varied]
        others = rng.permutation(np.setdiff1d(np.arange(len(self.fiducial)), seeds))
        return {
            "fiducial": self.fiducial[np.append(seeds, others)[:fiducial]],
            "variations": {
                name: dict(zip(offsets.tolist(), self.runs[name][:, seeds], strict=True))
                for name, offsets in self.offsets.items()
            },
            "steps": {name: x[x > 0].min() for name, x in self.offsets.items()},
            "coordinates": self.coordinates,
            "blocks": self.blocks,
        }


def particle_mesh(path, statistic):
    """3,000 boxes of 64³ particles from the built-in simulator, at 21 values of Ωm and ns."""
    file = np.load(path)
    offsets = (np.column_stack([file["Om"], file["ns"]]) - [0.3138, 0.9649]) / [0.01569, 0.048245]
    values = file[statistic].astype(float)
    return Whole(values, offsets.round(2), file["seeds"], 3, np.arange(values.shape[1]))


def both_statistics(path):
    """The same boxes' mass function, in six bins, followed by their VVF."""
    hmf, vvf = particle_mesh(path, "hmf"), particle_mesh(path, "vvf")
    values, x = np.hstack([hmf.values, vvf.values]), np.r_[hmf.coordinates, vvf.coordinates]
    return replace(hmf, values=values, coordinates=x)

"""The P³M suite of examples/p3m, and parts of it."""

from dataclasses import dataclass
from functools import cache

import numpy as np

import stablefisher as sf
from stablefisher.bundle import ROOT

STEPS = np.array([0.01569, 0.048245])


@cache
def whole(statistic):
    """All 554 boxes of `hmf` or `vvf`."""
    return sf.read_summaries(ROOT / f"examples/p3m/{statistic}.h5")


def papers(suite):
    """The paper's 221 boxes."""
    near = abs(suite.offsets / STEPS).max(axis=1) < 2.01
    return suite.only(~suite.moved | (near & (suite.seeds.astype(int) <= 10)))


def as_runs(suite):
    """The keywords of `forecast_runs`."""
    fiducial = {name: parameter.fiducial for name, parameter in suite.parameters.items()}
    values = suite.offsets + list(fiducial.values())
    return {
        "values": suite.values,
        "parameters": dict(zip(fiducial, values.T, strict=True)),
        "fiducial": fiducial,
        "seeds": suite.seeds,
        "coordinates": suite.x,
    }


@cache
def _slopes_of_halves(statistic):
    """(splits, 2, parameters, points) from plain fits, with an intercept for each seed."""
    suite, rng = whole(statistic), np.random.default_rng(0)
    (om, ns), seeds = (suite.offsets / STEPS).T, suite.seeds.astype(int)
    order = {"hmf": 3, "vvf": 2}[statistic]  # the VVF shows no cubic term
    terms = np.column_stack(
        [om ** (n - k) * ns**k for n in range(1, order + 1) for k in range(n + 1)]
    )
    values = suite.values.copy()
    for seed in np.unique(seeds):
        terms[seeds == seed] -= terms[seeds == seed].mean(axis=0)
        values[seeds == seed] -= values[seeds == seed].mean(axis=0)
    # One of each two successive seeds goes to each half, so that both have every cosmology.
    splits = [rng.integers(2, size=seeds.max())[(seeds - 1) // 2] == seeds % 2 for _ in range(40)]
    fits = [[np.linalg.lstsq(terms[h], values[h])[0][:2] for h in (one, ~one)] for one in splits]
    return np.array(fits) / STEPS[:, None]


@dataclass(frozen=True)
class Part:
    """A case of the calibration: some fiducial boxes, and `pairs` of {offsets in steps: seeds}."""

    statistic: str
    fiducial: int
    pairs: dict

    def sigma(self, projection, conditional=False):
        """From all boxes. The product of two halves' slopes has no noise term."""
        rows = whole(self.statistic).fiducial
        if np.ndim(projection) == 1:  # of all points, only what 554 boxes can measure
            x = (np.arange(rows.shape[1]) + 0.5) / rows.shape[1]
            smooth = np.cos(np.pi * np.outer(x, range(12))) / rows.std(axis=0)[:, None]
            projection = smooth if self.statistic == "vvf" else np.eye(len(x))[:, :21]
        slopes, covariance = (
            _slopes_of_halves(self.statistic) @ projection,
            np.cov((rows @ projection).T),
        )
        product = (slopes[:, 0] @ np.linalg.inv(covariance) @ slopes[:, 1].mT).mean(axis=0)
        fisher = (product + product.T) / 2 * (len(rows) - len(covariance) - 2) / (len(rows) - 1)
        variances = 1 / np.diag(fisher) if conditional else np.diag(np.linalg.inv(fisher))
        return np.sqrt(np.where(variances > 0, variances, np.inf))

    def draw(self, seed):
        """The keywords of `forecast`. Every varied run has its fiducial twin."""
        suite, rng = whole(self.statistic), np.random.default_rng(seed)
        seeds, kept = suite.seeds.astype(int), np.zeros(len(suite.seeds), dtype=bool)
        # Only the first ten seeds were run at every step.
        order = np.append(1 + rng.permutation(10), 11 + rng.permutation(91))
        for offsets, count in self.pairs.items():
            for side in (-1, 1):
                there = np.isclose(
                    suite.offsets / STEPS, np.multiply(side, offsets), atol=0.01
                ).all(axis=1)
                kept |= there & np.isin(seeds, order[np.isin(order, seeds[there])][:count])
        twins = np.isin(order, seeds[kept])
        fiducial = np.append(order[twins], order[~twins][::-1])[: self.fiducial]
        return {"fiducial": suite.only(kept | (~suite.moved & np.isin(seeds, fiducial)))}

"""A stand-in for the P³M suite, which gives any run that a plan asks for.

A run is the suite's fitted response, plus a real fiducial box, plus what the fit leaves of a real
run at a similar step. There are no shifted sub-boxes, and the noise at two steps is unrelated.
"""

from functools import cache

import numpy as np

import p3m

SUBBOXES = 8
# The response is kept in so many of the smoothest modes. In all others its fit is mostly noise.
MODES = {"vvf": 8, "hmf": 12}
# The steps in ns that make up for one in Om.
DEGENERACY = {"vvf": 0.9, "hmf": 1.5}
# The response's terms, as powers of the distances across and along the degeneracy. The VVF hardly
# bends, and the mass function turns over.
QUADRATIC = [(1, 0), (0, 1), (2, 0), (1, 1), (0, 2)]
POWERS = {"vvf": QUADRATIC, "hmf": [*QUADRATIC, (3, 0), (2, 1), (4, 0), (3, 1), (5, 0)]}
# The real pairs of runs, by their steps in Om and ns, in groups whose noise is alike.
ALIKE = [
    [(0.5, 0), (0, 0.5), (1, 0), (0, 1)],
    [(2, 0), (0, 2)],
    [(4, 0), (0, 3.5), (0, 4)],
    [(4, -3.6)],
]


class Fitted:
    """The response of one statistic of all 554 boxes, and what it leaves of each."""

    def __init__(self, statistic):
        self.suite = suite = p3m.whole(statistic)
        self.powers = np.array(POWERS[statistic])
        self.axes = np.array([[DEGENERACY[statistic], 1], [1, -DEGENERACY[statistic]]])
        self.mean = suite.fiducial.mean(axis=0)
        self.covariance = np.cov(suite.fiducial.T)
        self.fiducial = in_boxes(suite.fiducial - self.mean)

        rows = np.concatenate(suite.cosmologies)
        twins = suite.fiducial[suite.realizations[rows]] - self.mean
        offsets = suite.offsets[rows] / p3m.STEPS
        differences = suite.values[rows] - self.mean - twins
        # A twin has noise of its own, which is in the difference of each of its runs from it.
        design = np.hstack([self.terms(offsets), twins])
        fit = np.linalg.lstsq(design, differences)[0]
        coefficients, self.from_twin = np.split(fit, [len(self.powers)])
        left = differences - design @ fit
        weights = np.linalg.pinv(design)[: len(self.powers)]
        seeds = suite.seeds[rows]
        pulls = np.array(
            [weights[:, seeds == seed] @ left[seeds == seed] for seed in np.unique(seeds)]
        )
        self.coefficients = self.without_noise(coefficients, pulls, MODES[statistic])
        self.pairs = [np.vstack([paired(left, offsets, x) for x in group]) for group in ALIKE]

    def terms(self, offsets):
        return ((offsets @ self.axes.T)[..., None, :] ** self.powers).prod(axis=-1)

    def without_noise(self, coefficients, pulls, count):
        """With no information beyond the smoothest modes, nor that which each seed's pull adds."""
        usable = (self.suite.fiducial > 0).mean(axis=0) > 0.2
        places = (np.arange(usable.sum()) + 0.5) / usable.sum()
        modes = np.zeros((len(usable), count))
        modes[usable] = np.cos(np.pi * np.outer(places, range(count)))
        modes[usable] /= np.sqrt(np.diag(self.covariance))[usable, None]
        modes = modes @ np.linalg.inv(np.linalg.cholesky(modes.T @ self.covariance @ modes)).T
        white = coefficients @ modes
        noise = ((pulls @ modes) ** 2).sum(axis=(0, 2)) / (white**2).sum(axis=1)
        return np.sqrt(np.maximum(1 - noise, 0))[:, None] * white @ modes.T @ self.covariance

    def sigma(self, projection):
        """The true marginal errors of the numbers that a forecast takes."""
        slopes = self.axes.T @ self.coefficients[:2] @ projection / p3m.STEPS[:, None]
        covariance = projection.T @ self.covariance @ projection
        return np.sqrt(np.diag(np.linalg.inv(slopes @ np.linalg.solve(covariance, slopes.T))))


fitted = cache(Fitted)


def in_boxes(rows):
    return rows.reshape(-1, SUBBOXES, rows.shape[1])


def paired(rows, offsets, step):
    """(seeds, 2, sub-boxes, points) the rows of the runs at ± that step, less their mean."""
    up, down = (
        in_boxes(rows[np.isclose(side * offsets, step, atol=0.01).all(1)]) for side in (1, -1)
    )
    pairs = np.stack([up[: len(down)], down[: len(up)]], axis=1)
    return pairs - pairs.mean(axis=(0, 2), keepdims=True)


def dealt(residuals, rng):
    """Each real residual once, in a random order, and then Gaussian blends of them all."""
    yield from rng.permutation(residuals)
    while True:
        # Moving a periodic box by half a side exchanges its sub-boxes in one of these ways.
        orders = np.arange(SUBBOXES) ^ rng.integers(SUBBOXES, size=(len(residuals), 1))
        moved = [one[..., order, :] for one, order in zip(residuals, orders, strict=True)]
        weights = rng.standard_normal(len(moved))
        yield np.tensordot(weights / np.linalg.norm(weights), moved, 1)


class StandIn:
    """The boxes of one trial."""

    def __init__(self, statistic, trial):
        self.fit = fit = fitted(statistic)
        self.fiducial = {name: one.fiducial for name, one in fit.suite.parameters.items()}
        self.steps = {name: one.step for name, one in fit.suite.parameters.items()}
        self.sigma = fit.sigma
        rng = np.random.default_rng(trial)
        twins, decks = dealt(fit.fiducial, rng), [dealt(pairs, rng) for pairs in fit.pairs]
        self._twin = cache(lambda seed: next(twins))
        self._pair = cache(lambda step, seed: rng.choice([-1, 1]) * next(decks[nearest(step)]))

    def measure(self, values, seed):
        fit, twin = self.fit, self._twin(seed)
        x = np.array([values[name] - centre for name, centre in self.fiducial.items()]) / p3m.STEPS
        up, down = tuple(x.round(4)), tuple(-x.round(4))
        if up == down:
            return fit.mean + twin
        own = self._pair(max(up, down), seed)[int(up < down)]
        return fit.mean + fit.terms(x) @ fit.coefficients + twin + twin @ fit.from_twin + own

    def subboxes(self, seeds):
        return None


def nearest(step):
    """The group of real pairs that has one nearest to ± that step."""
    both = np.array([step, np.negative(step)])[:, None]
    return np.argmin([np.linalg.norm(both - group, axis=2).min() for group in ALIKE])

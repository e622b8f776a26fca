"""Synthetic suites that would mislead a forecast, each with its true errors."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from synthetic import OFFSETS, Suite, true_sigma

PLAIN = Suite(fiducial=400, varied=60, subboxes=1, offsets=OFFSETS[3], points=40, noise=0.05)


def binned(fiducial, variations, steps):
    """The keywords of `stablefisher.forecast` for points that are evenly spaced bins."""
    bins = np.arange(fiducial.shape[1])
    return {"fiducial": fiducial, "variations": variations, "steps": steps, "coordinates": bins}


@dataclass(frozen=True)
class Curved:
    """Counts in 12 bins, whose response is `shape` of a sum of two parameters' effects."""

    shape: str  # "exponential", "parabola", "logarithm" or "saturating"
    rate: float  # the argument of the shape at one step, in the last bin
    offsets: tuple[float, ...] = OFFSETS[3]
    varied: int = 60
    points: int = 12

    @cached_property
    def _mean(self):
        return np.geomspace(4000, 100, self.points)

    @cached_property
    def _rates(self):
        x = np.linspace(0, 1, self.points)
        return self.rate * np.array([0.3 + 0.7 * x**2, 0.5 + 0.3 * x])

    def _response(self, argument):
        shapes = {"exponential": np.expm1, "logarithm": np.log1p, "saturating": np.tanh}
        shapes["parabola"] = lambda x: x + x**2 / 2  # which starts as the exponential does
        return self._mean * shapes[self.shape](argument)

    def sigma(self, projection):
        return true_sigma(self._mean * self._rates, np.diag(self._mean), projection)

    def draw(self, seed):
        rng, scatter = np.random.default_rng(seed), np.sqrt(self._mean)
        fiducial = self._mean + scatter * rng.standard_normal((400, self.points))
        twins = fiducial[: self.varied]
        variations = {
            name: {
                x: twins + self._response(x * rates) + 0.2 * scatter * rng.normal(size=twins.shape)
                for x in self.offsets
            }
            for name, rates in zip("ab", self._rates, strict=True)
        }
        return binned(fiducial, variations, {"a": 1, "b": 1})


@dataclass(frozen=True)
class Kinked(Curved):
    """The first bin holds the edge of a sample: it falls whichever way `a` moves."""

    shape: str = "exponential"
    rate: float = 0.1

    def sigma(self, projection):
        """The kinked bin has no derivative, and so holds no information."""
        if np.ndim(projection) == 1:
            projection = np.eye(self.points)[:, projection]
        smooth = projection * (np.arange(self.points) > 0)[:, None]
        return super().sigma(smooth[:, smooth.any(axis=0)])

    def draw(self, seed):
        arrays = super().draw(seed)
        for x, values in arrays["variations"]["a"].items():
            values[:, 0] -= 5 * max(x, 0) * self._rates[0, 0] * self._mean[0]
        return arrays


@dataclass(frozen=True)
class Overlapping:
    """Two curved statistics. The second is mostly a copy of the first, and bends with it."""

    first: Curved
    rest: Curved  # what the second has of its own
    share: float = 0.1

    def sigma(self, projection):
        if np.ndim(projection) == 1:
            projection = np.eye(2 * self.first.points)[:, projection]
        mixing = np.kron([[1, 1], [0, self.share]], np.eye(self.first.points))
        slopes = np.hstack([one._mean * one._rates for one in (self.first, self.rest)])
        return true_sigma(slopes, np.diag(np.tile(self.first._mean, 2)), mixing @ projection)

    def draw(self, seed):
        def joined(first, rest):
            return np.hstack([first, first + self.share * rest])

        arrays, rest = self.first.draw([0, *np.ravel(seed)]), self.rest.draw([1, *np.ravel(seed)])
        for name, by_offset in arrays["variations"].items():
            for x, values in by_offset.items():
                by_offset[x] = joined(values, rest["variations"][name][x])
        return arrays | {
            "fiducial": joined(arrays["fiducial"], rest["fiducial"]),
            "coordinates": np.tile(arrays["coordinates"], 2),
            "blocks": {"first": self.first.points, "second": self.first.points},
        }


@dataclass(frozen=True)
class MassFunction:
    """Counts in 15 fixed bins of a Quijote-like box, in which Ωm and σ8 are nearly degenerate."""

    whole_particles: bool

    def _counts(self, lightest, om=1.0, s8=1.0):
        """Parameters are in units of their fiducial values, and masses in particles."""
        edges, height = np.geomspace(lightest, 7000, 16), s8 * om**0.55

        def above(mass):
            tail = np.exp(-((mass / (460 * height**3)) ** 0.8))
            return 4e5 * height**2 * om**0.05 * (mass / 20) ** -0.85 * tail

        if not self.whole_particles:
            return -np.diff(above(edges))
        n = np.arange(20, 8000)
        return np.histogram(n * om, edges, weights=above((n - 0.5) * om) - above((n + 0.5) * om))[0]

    def sigma(self, projection):
        smooth, tiny = replace(self, whole_particles=False), 1e-4
        moved = [[smooth._counts(30, **{k: 1 + x}) for x in (tiny, -tiny)] for k in ("om", "s8")]
        slopes = np.array([(up - down) / (2 * tiny) for up, down in moved])
        return true_sigma(slopes, np.diag(smooth._counts(30)), projection)

    def draw(self, seed):
        rng = np.random.default_rng(seed)
        lightest = rng.uniform(29, 31) if self.whole_particles else 30
        mean = self._counts(lightest)
        scatter = np.sqrt(mean) * rng.standard_normal((1000, 15))
        steps = {"om": 0.0315, "s8": 0.018}
        variations = {
            name: {
                x: self._counts(lightest, **{name: 1 + x})
                + scatter[:200]
                + 0.1 * np.sqrt(mean) * rng.standard_normal((200, 15))
                for x in (-step, 0, step)
            }
            for name, step in steps.items()
        }
        return binned(mean + scatter, variations, steps)


@dataclass(frozen=True)
class Altered:
    """A plain suite with one fault in its rows."""

    fault: str
    suite: Suite = PLAIN

    @cached_property
    def _order(self):
        order = np.random.default_rng(0).permutation(self.suite.points)
        return order if self.fault == "shuffled" else np.sort(order)

    def sigma(self, projection):
        if np.ndim(projection) == 1:
            return self.suite.sigma(self._order[projection])
        return self.suite.sigma(projection[np.argsort(self._order)])

    def draw(self, seed):
        arrays, rng = self.suite.draw(seed), np.random.default_rng(seed)
        varied = arrays["variations"]
        if self.fault == "copies":
            arrays |= {"fiducial": np.tile(arrays["fiducial"], (3, 1)), "fiducial_seeds": None}
        elif self.fault == "shuffled":
            arrays |= {"fiducial": arrays["fiducial"][:, self._order], "coordinates": None}
            for name, by_offset in varied.items():
                varied[name] = {x: values[:, self._order] for x, values in by_offset.items()}
        elif self.fault == "no seeds":
            arrays |= {"fiducial_seeds": None, "variation_seeds": None}
        else:
            everything = [(name, x) for name, by_offset in varied.items() for x in by_offset]
            for name, x in everything if self.fault == "unmatched" else everything[:1]:
                varied[name][x] = rng.permutation(varied[name][x])
        return arrays


@dataclass(frozen=True)
class Skewed:
    """Ten Gaussian points, and two informative ones that are mostly near a ceiling."""

    points: int = 12

    @cached_property
    def _slopes(self):
        return np.array([[1.0] * 10 + [3, 3], [*np.linspace(-1, 1, 10), 3, -3]])

    def sigma(self, projection):
        return true_sigma(self._slopes, np.eye(self.points), projection)

    def draw(self, seed):
        rng = np.random.default_rng(seed)
        skewed = (0.25 - rng.gamma(0.25, size=(800, 2))) / 0.5
        fiducial = np.hstack([rng.standard_normal((800, 10)), skewed])
        variations = {
            name: {x: fiducial[:40] + x * s + rng.normal(0, 0.2, (40, 12)) for x in (-1, 0, 1)}
            for name, s in zip("ab", self._slopes, strict=True)
        }
        return {"fiducial": fiducial, "variations": variations, "steps": {"a": 1, "b": 1}}


@dataclass(frozen=True)
class Independent:
    """Many independent points in no order, of which `informative` respond."""

    fiducial: int
    informative: int
    noise: float
    points: int = 150

    @cached_property
    def _slopes(self):
        slopes = np.random.default_rng(0).choice([-1.0, 1.0], (2, self.points))
        return slopes * (np.arange(self.points) % (self.points // self.informative) == 0)

    def sigma(self, projection):
        return true_sigma(self._slopes, np.eye(self.points), projection)

    def draw(self, seed):
        rng = np.random.default_rng(seed)
        fiducial = rng.standard_normal((self.fiducial, self.points))
        twins = fiducial[:20]
        variations = {
            name: {x: twins + x * s + rng.normal(0, self.noise, twins.shape) for x in (-1, 0, 1)}
            for name, s in zip("ab", self._slopes, strict=True)
        }
        return {"fiducial": fiducial, "variations": variations, "steps": {"a": 1, "b": 1}}


class Buried:
    """The slope of `b` is far below its noise, and nearly parallel to that of `a`."""

    def __init__(self):
        self._x = np.linspace(-1, 1, 20)
        _, tilt, bow = np.linalg.qr(np.vander(self._x, 3, increasing=True)).Q.T
        self._slopes = np.array([5 * tilt, 0.02 * (0.9 * tilt + np.sqrt(0.19) * bow)])

    def sigma(self, projection):
        return true_sigma(self._slopes, np.eye(20), projection)

    def draw(self, seed):
        rng = np.random.default_rng(seed)
        fiducial = 100 + rng.normal(size=(600, 20))
        variations = {
            name: {
                x: fiducial[:20] + x * slope + noise * rng.normal(size=(20, 20)) for x in (-1, 1)
            }
            for name, slope, noise in zip("ab", self._slopes, (0.02, 0.3), strict=True)
        }
        return {"fiducial": fiducial, "variations": variations, "coordinates": self._x}

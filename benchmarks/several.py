"""Suites of several statistics, and of separate volumes, made from those of one."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from measured import Subsets
from synthetic import Suite, true_sigma


def _combined(combine, *draws):
    """The keywords of a forecast, with `combine` applied to the values of several draws."""
    first = dict(draws[0])
    if "values" in first:
        return first | {"values": combine(*(one["values"] for one in draws))}
    first["fiducial"] = combine(*(one["fiducial"] for one in draws))
    first["variations"] = {
        name: {x: combine(*(one["variations"][name][x] for one in draws)) for x in by_offset}
        for name, by_offset in first["variations"].items()
    }
    return first


def first_alone(arrays):
    """The keywords of a forecast from only the statistic `a` of a draw."""
    size = arrays["blocks"]["a"]
    arrays = _combined(lambda values: values[:, :size], arrays)
    return arrays | {
        "coordinates": arrays["coordinates"][:size],
        "blocks": None,
        "independent": False,
    }


def repeated(arrays, times):
    """The same for one statistic that is given several times, as `z0`, `z1` and so on."""
    arrays, x = _combined(lambda values: np.tile(values, times), arrays), arrays["coordinates"]
    blocks = {f"z{k}": len(x) for k in range(times)}
    return arrays | {"coordinates": np.tile(x, times), "blocks": blocks}


@dataclass(frozen=True)
class Split:
    """A suite whose points are shared out among the statistics `a` and `b`."""

    suite: Suite | Subsets
    a: slice
    b: slice

    @property
    def _columns(self):
        return [np.arange(self.suite.points)[own] for own in (self.a, self.b)]

    def draw(self, seed):
        arrays, (a, b) = self.suite.draw(seed), self._columns
        arrays = _combined(lambda values: values[:, np.r_[a, b]], arrays)
        x = arrays["coordinates"][np.r_[a, b]]
        return arrays | {"coordinates": x, "blocks": {"a": len(a), "b": len(b)}}

    def _whole(self, projection):
        """A projection of both statistics, or of `a` alone, as one of the suite's points."""
        columns = np.concatenate(self._columns)
        if np.ndim(projection) == 1:
            projection = np.eye(len(columns))[:, projection]
        return np.eye(self.suite.points)[:, columns[: len(projection)]] @ projection

    def sigma(self, projection):
        return self.suite.sigma(self._whole(projection))


class SplitVolumes(Split):
    """The same for a measured suite, with the two statistics taken as separate volumes."""

    def draw(self, seed):
        return super().draw(seed) | {"independent": True}

    def sigma(self, projection):
        whole = self._whole(projection)
        in_a = whole[self._columns[0]].any(axis=0)
        fisher = sum(self.suite.whole.fisher(whole[:, own]) for own in (in_a, ~in_a) if own.any())
        return np.sqrt(np.diag(np.linalg.inv(fisher)))


@dataclass(frozen=True)
class Snapshots:
    """Two statistics of the same seeds, all of whose noise correlates by `link`.

    The second responds `strength` times as much. Unless it is `alike`, it responds to the
    parameters in the reverse order.
    With a `volume`, it is measured in a separate volume that is so many times the first's.
    """

    suite: Suite
    link: float
    strength: float = 1.0
    volume: float | None = None
    alike: bool = False

    def draw(self, seed):
        suite, still = self.suite, replace(self.suite, response=0.0)
        first, points = suite.draw(seed), suite.points
        second = _combined(
            lambda same, other: self.link * same + np.sqrt(1 - self.link**2) * other,
            still.draw(seed),
            still.draw([*seed, 1]),
        )
        for (name, step), response in zip(suite.steps.items(), self._responses[1], strict=True):
            runs = second["variations"][name]
            second["variations"][name] = {x: runs[x] + response * x / step for x in runs}
        arrays = _combined(lambda *both: np.hstack(both), first, second)
        arrays["coordinates"] = np.tile(first["coordinates"], 2)
        arrays["blocks"] = {"a": points, "b": points}
        if self.volume:
            arrays["independent"] = ["a", {"statistics": "b", "volume_ratio": self.volume}]
            arrays["periodic"] = True  # or the errors would be mere lower limits
        return arrays

    @property
    def _responses(self):
        first = self.suite.responses
        return first, self.strength * (first if self.alike else first[::-1])

    def sigma(self, projection):
        """For a projection of both statistics, or of `a` alone."""
        one, size = self.suite.covariance, len(projection)
        both = np.kron([[1, self.link], [self.link, 1]], one)
        if self.volume:
            both = block_diag(one, one / self.volume)
        slopes = np.hstack(self._responses) / np.array(list(self.suite.steps.values()))[:, None]
        return true_sigma(slopes[:, :size], both[:size, :size], projection)


class ManyVolumes:
    """Eight volumes of different boxes, each with few realizations for its six parameters."""

    slopes = np.random.default_rng(0).normal(size=(6, 64))

    def draw(self, seed):
        rng = np.random.default_rng(seed)
        fiducial, variations = rng.normal(size=(24, 64)), {}
        for k, slope in enumerate(self.slopes):
            noise = 1e-3 * rng.normal(size=(2, 4, 64))
            variations[f"p{k}"] = {-1: fiducial[:4] - slope + noise[0], 0: fiducial[:4]}
            variations[f"p{k}"][1] = fiducial[:4] + slope + noise[1]
        blocks = {f"z{k}": 8 for k in range(8)}
        arrays = {"fiducial": fiducial, "variations": variations}
        return arrays | {"blocks": blocks, "independent": True}

    def sigma(self, projection):
        return true_sigma(self.slopes, np.eye(64), projection)

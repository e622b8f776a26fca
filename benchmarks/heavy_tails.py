"""Moments of a skewed field in a few boxes, with their shifted sub-boxes and a known slope."""

import runpy
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from pathlib import Path

import numpy as np
from scipy.ndimage import uniform_filter

from stablefisher.statistics.measurement import Tiled, shifts_needed
from stablefisher.suite.join import joined_tilings
from stablefisher.suite.model import Parameter, Rows, suite_of
from synthetic import true_sigma

CELLS, SUBBOXES, STEP = 18, 3, 0.02


@cache
def lognormal(boxes=1000):
    """Overdensities whose logarithm has the spectrum k^-1.5 and the scatter 0.7."""
    k = np.linalg.norm(np.meshgrid(*3 * [np.fft.fftfreq(CELLS)]), axis=0)
    power = np.divide(1, k**1.5, out=np.zeros_like(k), where=k > 0)
    white = np.random.default_rng(0).normal(size=(boxes, *k.shape))
    modes = np.fft.fftn(white, axes=(1, 2, 3)) * np.sqrt(power / power.mean())
    return np.exp(0.7 * np.fft.ifftn(modes, axes=(1, 2, 3)).real - 0.7**2 / 2) - 1


@cache
def haloes(folder, weight=None):
    """Overdensities of the haloes in the fiducial P³M boxes, by number or by a column."""
    catalogues = runpy.run_path(str(Path(folder, "unpack.py")))["catalogues"]
    fields = []
    for offsets, _, box in catalogues(Path(folder, "haloes.npz")):
        if not offsets.any():
            positions, weights = [box[axis] for axis in "xyz"], weight and box[weight]
            fields.append(np.histogramdd(positions, CELLS, 3 * [(0, 200)], weights=weights)[0])
    return np.array(fields) / np.mean(fields) - 1


@dataclass(frozen=True, eq=False)
class Moments:
    """A case of the calibration. The parameter is the field's amplitude."""

    fields: np.ndarray  # (boxes, cells, cells, cells)
    orders: tuple[int, ...]
    boxes: int = 1

    @cached_property
    def _sliding(self):
        """(boxes, cells, cells, cells, orders) the moments of a sub-box at every origin."""
        powers = self.fields[..., None] ** np.array(self.orders)
        return uniform_filter(powers, CELLS // SUBBOXES, mode="wrap", axes=(1, 2, 3))

    @cached_property
    def _slope(self):
        return np.array(self.orders) * self._sliding.mean(axis=(0, 1, 2, 3))

    def _tiled(self, box, shifts):
        side = CELLS // SUBBOXES
        origins = product(range(0, side, side // shifts), repeat=3)
        values = [self._sliding[box, x::side, y::side, z::side] for x, y, z in origins]
        values = np.reshape(values, (shifts**3, SUBBOXES**3, -1))
        return Tiled(values, np.zeros(values.shape[:2]), 0.0)

    def sigma(self, projection):
        covariance = np.atleast_2d(np.cov(self._sliding.reshape(-1, len(self.orders)).T))
        return true_sigma(self._slope[None], covariance, projection)

    def draw(self, seed):
        """Successive trials share no box, until all are used."""
        name, trial = seed
        shuffle, part = divmod(trial, len(self.fields) // self.boxes)
        order = np.random.default_rng([name, shuffle]).permutation(len(self.fields))
        shifts = shifts_needed(SUBBOXES, self.boxes)
        tiled = [self._tiled(box, shifts) for box in order[part * self.boxes :][: self.boxes]]
        seeds = [str(box) for box in range(self.boxes) for _ in range(SUBBOXES**3)]
        suite = suite_of(
            [Rows({}, seeds)],
            np.concatenate([one.values[0] for one in tiled]),
            {"A": Parameter(STEP, 1.0)},
            mean_derivatives={"A": self._slope},
            subboxes=joined_tilings(tiled, 600.0, of_whole_boxes=False),
        )
        return {"fiducial": suite, "exact": ["A"]}

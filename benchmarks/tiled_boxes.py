"""Suites of simulated boxes as the workflow measures them, with their shifted sub-boxes."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from boxes import haloes
from stablefisher.statistics.hmf import MassFunction
from stablefisher.statistics.measurement import (
    FULL,
    draw_members,
    in_halves,
    in_tilings,
    shifts_needed,
)
from stablefisher.statistics.voronoi.volumes import subsample_volumes
from stablefisher.suite.join import joined_tilings
from stablefisher.suite.model import Parameter, Rows, suite_of

FIDUCIAL = {"Om": 0.3138, "s8": 0.811}
SPACING, PARTICLES = 3.125, 64  # boxes of 200 Mpc/h
STEP = 0.05  # as a share of the fiducial value
LIGHTEST = 10**13.5  # Msun/h, which is 12 particles
MASS_FUNCTION = MassFunction(log_mass=(13.6, 14.6), bin_width=0.2, units="Msun/h")


@cache
def measured(statistic, subboxes, shifts, seed, moved=(), particles=PARTICLES):
    """(sub-boxes, points) of one box, and its `Tiled`. `moved` is (parameter, side), if any."""
    values = FIDUCIAL | ({moved[0]: FIDUCIAL[moved[0]] * (1 + STEP * moved[1])} if moved else {})
    box = haloes(values, seed, particles, SPACING)
    box = box.take(box.masses > LIGHTEST)
    draws = range(1, statistic.subsamples + 1) or [FULL]
    members = draw_members(box.positions, draws, statistic.fraction, seed, str(moved))
    if hasattr(statistic, "of_cells"):
        cells = subsample_volumes(box.positions, box.box_size, members, "clip")

    def measure(one, tracers, per_side):
        if hasattr(one, "of_cells"):
            return one.of_cells(cells, tracers, per_side).mean(axis=0)
        return one.measure_draws(tracers, members, per_side).mean(axis=0)

    aligned = measure(statistic, box, subboxes)
    if moved:
        return aligned, None
    if subboxes == 1:
        return aligned, in_halves(statistic, box, measure)
    return aligned, in_tilings(statistic, box, measure, aligned, shifts)


def suite(statistic, subboxes, fiducial, varied, parameters, shifts=None):
    """The `Suite` of those seeds."""
    shifts = shifts or shifts_needed(subboxes, len(fiducial))
    fiducial, rows, tables = sorted(fiducial), [], []
    for moved in [(), *((name, side) for name in parameters for side in (-1, 1))]:
        seeds = varied if moved else fiducial
        offsets = {moved[0]: moved[1] * STEP * FIDUCIAL[moved[0]]} if moved else {}
        rows.append(Rows(offsets, [str(seed) for seed in seeds for _ in range(subboxes**3)]))
        tables += [measured(statistic, subboxes, 1, seed, moved)[0] for seed in seeds]
    tiled = [measured(statistic, subboxes, shifts, seed)[1] for seed in fiducial]
    side = SPACING * PARTICLES
    drawn = (haloes(FIDUCIAL, 0, PARTICLES, SPACING).masses > LIGHTEST).sum()
    drawn *= statistic.fraction if statistic.subsamples else 1
    return suite_of(
        rows,
        np.concatenate(tables),
        {name: Parameter(STEP * FIDUCIAL[name], FIDUCIAL[name]) for name in parameters},
        coordinates=statistic.points(),
        volume=(side / subboxes) ** 3,
        unscalable=statistic.unscalable(drawn / subboxes**3),
        constants=FIDUCIAL,
        paper_skips_first=True,
        subboxes=joined_tilings(tiled, side, of_whole_boxes=subboxes == 1),
    )


@dataclass(frozen=True)
class FewBoxes:
    """A case of the calibration: σ(Ωm) from a few seeds, judged against all of them."""

    statistic: object
    boxes: int  # at the fiducial cosmology
    varied: int  # at each side of it; beyond `boxes`, they are without a twin
    subboxes: int = 3
    seeds: int = 100

    def draw(self, seed):
        chosen = np.random.default_rng(seed).permutation(self.seeds).tolist()
        fiducial, varied = chosen[: self.boxes], chosen[: self.varied]
        return {"fiducial": suite(self.statistic, self.subboxes, fiducial, varied, ["Om"])}

    def sigma(self, projection):
        slopes, rows = self._whole
        if np.ndim(projection) == 1:
            projection = np.eye(rows.shape[1])[:, projection]
        inverse = np.linalg.pinv(np.atleast_2d(np.cov((rows @ projection).T)))
        own = slopes @ projection
        mean, noise = own.mean(axis=0), np.atleast_2d(np.cov(own.T)) / len(own)
        hartlap = 1 - (len(inverse) + 1) / len(rows)
        return np.array([hartlap * (mean @ inverse @ mean - np.trace(inverse @ noise))]) ** -0.5

    @cached_property
    def _whole(self):
        """Each seed's slope, and the aligned sub-boxes of twice as many fiducial boxes."""
        every = suite(
            self.statistic, self.subboxes, range(2 * self.seeds), range(self.seeds), ["Om"], 1
        )
        (low, down), *_, (high, up) = every.along("Om").items()
        slopes = (up - down).reshape(self.seeds, self.subboxes**3, -1).mean(axis=1) / (high - low)
        return slopes, every.fiducial

"""Errors for a survey from small periodic boxes, against sub-boxes of much larger boxes.

    python benchmarks/survey.py [--boxes 60] [--large 3] [--only NAME ...]

The small boxes are of 200 Mpc/h, and the survey is a cube of a third of 800 Mpc/h. Both have the
same resolution. Every error uses the same slopes, so that only the covariance differs.
"""

import argparse
from dataclasses import replace

import numpy as np

import stablefisher as sf
from stablefisher.statistics.fourier import Bispectrum, PowerSpectrum
from stablefisher.statistics.radial import CorrelationFunction, NearestNeighbours
from stablefisher.statistics.vvf import VoronoiVolumeFunction
from tables import heading, line
from tiled_boxes import FIDUCIAL, MASS_FUNCTION, SPACING, measured, suite

LARGE, CUT, SLOPE_SEEDS = 256, 3, 30
SURVEY = (SPACING * LARGE / CUT) ** 3
RADIAL = {"radii": (6.0, 24.0), "bins": 5, "units": "Mpc/h", "subsamples": 0}
STATISTICS = {
    "hmf": MASS_FUNCTION,
    "vvf": VoronoiVolumeFunction(subsamples=3),
    "2pcf": CorrelationFunction(**RADIAL),
    "knn": NearestNeighbours(**RADIAL, neighbours=(1, 4), queries_per_side=24),
    "pk": PowerSpectrum(edges=(0.07, 0.17, 0.27, 0.37, 0.47), multipoles=(0,)),
    "bk": Bispectrum(edges=(0.07, 0.2, 0.33, 0.46), multipoles=(0,)),
}


def true_covariance(statistic, boxes):
    if hasattr(statistic, "queries_per_side"):  # the same spacing of the queries
        statistic = statistic.model_copy(update={"queries_per_side": 96})
    tilings = [measured(statistic, CUT, 2, 1000 + seed, (), LARGE)[1] for seed in range(boxes)]
    rows = np.concatenate([one.values.reshape(-1, one.values.shape[-1]) for one in tilings])
    aligned = boxes * CUT**3
    return np.cov(rows.T, ddof=0) * aligned / (aligned - 1)


def in_smooth_modes(small, truth):
    """A long vector as four modes of the points that a survey's forecast may use.

    The slopes of more would be mostly noise. If there are no such points, all are taken.
    """
    if small.n_points < 20:
        return small, truth
    usable = ~small.unscalable | small.unscalable.all()
    modes = np.zeros((small.n_points, 4))
    modes[usable] = np.cos(
        np.pi * np.outer((np.arange(usable.sum()) + 0.5) / usable.sum(), range(4))
    )
    modes /= small.fiducial.std(axis=0)[:, None]
    subboxes = replace(
        small.subboxes, values=small.subboxes.values @ modes, samples=np.zeros(4, int)
    )
    shorter = replace(
        small,
        values=small.values @ modes,
        subboxes=subboxes,
        coordinates=None,
        unscalable=np.full(4, small.unscalable.all()),
    )
    return shorter, modes.T @ truth @ modes


def against_truth(small, truth, name):
    """The error on one parameter over the true scatter of the same estimator, and the verdict."""
    options = {"parameters": [name], "survey_volume": SURVEY, "selection": "all", "kl_draws": 1}
    result = sf.forecast(small, **options)
    (_, down), *_, (_, up) = small.along(name).items()
    slope = (up - down).mean(axis=0) @ result.projection
    weights = np.linalg.solve(result.point_covariance, slope)
    stated = weights @ result.point_covariance @ weights * small.volume / SURVEY
    true = weights @ result.projection.T @ truth @ result.projection @ weights
    return np.sqrt(stated / true), result.converged


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--boxes", type=int, default=60, help="small fiducial ones")
    parser.add_argument("--large", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=STATISTICS, default=list(STATISTICS))
    arguments = parser.parse_args()

    print("The error over the truth. Without the super-sample term it is in brackets.")
    print("A star marks a forecast that is `converged`.\n")
    heading("Statistic", "Error on", "Whole boxes", "2³ sub-boxes", "3³ sub-boxes")
    for tag in arguments.only:
        statistic = STATISTICS[tag]
        truth = true_covariance(statistic, arguments.large)
        seeds = range(arguments.boxes), range(SLOPE_SEEDS)
        suites = [suite(statistic, side, *seeds, list(FIDUCIAL)) for side in (1, 2, 3)]
        for name in FIDUCIAL:
            cells = []
            for small, true in (in_smooth_modes(one, truth) for one in suites):
                ratio, converged = against_truth(small, true, name)
                periodic, _ = against_truth(replace(small, subboxes=None), true, name)
                cells.append(f"{ratio:.2f}{'*' if converged else ''} ({periodic:.2f})")
            line(tag, name, *cells)


if __name__ == "__main__":
    main()

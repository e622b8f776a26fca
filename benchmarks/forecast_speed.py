"""Time and memory of the default forecast of a large suite, on one core.

    OMP_NUM_THREADS=1 python benchmarks/forecast_speed.py [POINTS ...]

The suite has 15,000 fiducial realizations, and 500 at three offsets of each of 6 parameters.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import stablefisher as sf
from tables import heading, line

FIDUCIAL, VARIED, PARAMETERS = 15_000, 500, 6


def suite(points):
    """Independent points plus one mode that all share, and a cosine for each parameter."""
    rng, x = np.random.default_rng(0), (np.arange(points) + 0.5) / points
    fiducial = rng.standard_normal((FIDUCIAL, points))
    fiducial += 10 + rng.standard_normal((FIDUCIAL, 1))
    twins, variations = fiducial[:VARIED], {}
    for k in range(PARAMETERS):
        # A fine wave holds information too, so that few compressions can do without it.
        slope = (np.cos((k + 1) * np.pi * x) + np.cos((k + 1) * points * x / 8)) / points**0.5
        moved = {s: twins + s * slope + 0.01 * rng.standard_normal(twins.shape) for s in (-1, 1)}
        variations[f"p{k}"] = moved | {0: twins}
    return fiducial, variations, dict.fromkeys(variations, 1), x


def measure(points):
    fiducial, variations, steps, x = suite(points)
    start = time.process_time()
    np.cov(fiducial[:1000].T)
    covariance = (time.process_time() - start) * FIDUCIAL / 1000
    start = time.process_time()
    result = sf.forecast(fiducial, variations, steps, coordinates=x)
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return f"{seconds:.1f}", f"{seconds / covariance:.0f}", f"{peak:.2f}", result.compression


def main():
    heading("Points", "CPU seconds", "Over `numpy.cov`", "Peak GB, with the input", "Vector")
    for points in map(int, sys.argv[1:] or (200, 5000)):
        with ProcessPoolExecutor(1) as fresh:
            line(f"{points:,}", *fresh.submit(measure, points).result())


if __name__ == "__main__":
    main()

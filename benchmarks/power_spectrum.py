"""The power spectrum's speed and accuracy beside abacusutils, on one core.

    python benchmarks/power_spectrum.py [--reach 32 80 160]

An error is the largest of any multipole in any bin, as a share of that bin's monopole. Ours is
against a direct sum, over as many of the tracers as that can afford. That of abacusutils is against
ours, and it gets its fastest mesh, assignment and interlacing that come within 0.5%.
"""

import os

os.environ.update(NUMBA_NUM_THREADS="1", OMP_NUM_THREADS="1")

import argparse
import sys
import time
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from abacusnbody.analysis.power_spectrum import calc_power
from scipy.fft import next_fast_len

import stablefisher as sf
from point_sets import clustered
from tables import heading, line

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from direct_sums import bin_means, direct_multipoles

BOX, TRACERS, ALLOWED = 1000.0, 400_000, 0.005
NYQUIST_RATIOS = (1.0, 1.1, 1.2, 1.35, 1.5, 1.75, 2.0, 2.5)


def seconds(function):
    """The least CPU time of three calls."""
    times = []
    for _ in range(3):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def error(found, right):
    return np.max(np.abs(found - right) / np.abs(right[0]))


def abacus(positions, edges, mesh, paste, interlaced):
    table = calc_power(
        positions, BOX, edges, 1, None, False, paste, mesh, True, interlaced,
        poles=[0, 2, 4], nthread=1,
    )  # fmt: skip
    return np.array(table["poles"]).T


def fastest_abacus(positions, harmonics, right):
    """(seconds, error, description) of the fastest setting that is accurate enough."""
    edges, singles = harmonics * 2 * np.pi / BOX, positions.astype(np.float32)
    shot_noise = bin_means(np.full((2 * int(harmonics[-1]) + 1,) * 3, BOX**3 / TRACERS), harmonics)
    passed = []
    for paste, interlaced in product(("TSC", "CIC"), (True, False)):
        for ratio in NYQUIST_RATIOS:
            mesh = 2 * next_fast_len(int(np.ceil(ratio * harmonics[-1])), real=True)
            run = partial(abacus, singles, edges, mesh, paste, interlaced)
            if (wrong := error(run() - shot_noise, right)) <= ALLOWED:
                passed.append(
                    (seconds(run), wrong, f"{mesh}³ {paste}{', interlaced' * interlaced}")
                )
                break
    return min(passed, default=(np.nan, np.nan, "none is within 0.5%"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reach", type=int, nargs="+", default=[32, 80, 160], help="k_max L/2π")
    warnings.simplefilter("ignore")
    positions = clustered(TRACERS) * BOX
    heading("k_max, h/Mpc", "Ours, s", "Error", "abacusutils, s", "Error", "Its setting", "Ratio")
    for reach in parser.parse_args().reach:
        harmonics = np.arange(0.5, reach + 1, 2)
        ours = partial(sf.power_spectrum, box_size=BOX, edges=harmonics * 2 * np.pi / BOX)
        some = positions[: int(TRACERS * (32 / reach) ** 3)]
        our_error = error(ours(some), direct_multipoles(some, BOX, harmonics))
        their_time, their_error, setting = fastest_abacus(positions, harmonics, ours(positions))
        our_time = seconds(partial(ours, positions))
        line(
            f"{reach * 2 * np.pi / BOX:.1f}",
            f"{our_time:.2f}",
            f"{our_error:.0e}",
            f"{their_time:.2f}",
            f"{their_error:.0e}",
            setting,
            f"{their_time / our_time:.1f}",
        )


if __name__ == "__main__":
    main()

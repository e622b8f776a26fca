"""The power spectrum's speed and accuracy beside abacusutils, on one core.

    python benchmarks/power_spectrum.py [--reach 32 80 160]

An error is the largest of any multipole in any bin, as a share of that bin's monopole with its shot
noise. Ours is against a direct sum, over as many of the tracers as that can afford. That of
abacusutils is against ours, and it gets its fastest setting that comes within each allowed error.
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

BOX, TRACERS, ALLOWED = 1000.0, 400_000, (0.005, 0.0005)
LARGEST_MESH = 640
NYQUIST_RATIOS = (1.0, 1.1, 1.2, 1.35, 1.5, 1.75, 2.0, 2.5, 3.0)


def seconds(function):
    """The least CPU time of three calls."""
    times = []
    for _ in range(3):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def error(found, right, tracers=TRACERS):
    return np.max(np.abs(found - right) / (right[0] + BOX**3 / tracers))


def abacus(positions, edges, mesh, paste, interlaced):
    table = calc_power(
        positions, BOX, edges, 1, None, False, paste, mesh, True, interlaced,
        poles=[0, 2, 4], nthread=1,
    )  # fmt: skip
    return np.array(table["poles"]).T


def abacus_trials(positions, harmonics, right):
    """(seconds, error, description) of settings, with meshes that grow until accurate enough."""
    edges, singles = harmonics * 2 * np.pi / BOX, positions.astype(np.float32)
    shot_noise = bin_means(np.full((2 * int(harmonics[-1]) + 1,) * 3, BOX**3 / TRACERS), harmonics)
    for paste, interlaced in product(("TSC", "CIC"), (True, False)):
        unmet = list(ALLOWED)
        for ratio in NYQUIST_RATIOS:
            mesh = 2 * next_fast_len(int(np.ceil(ratio * harmonics[-1])), real=True)
            if not unmet or mesh > LARGEST_MESH:
                break
            run = partial(abacus, singles, edges, mesh, paste, interlaced)
            if (wrong := error(run() - shot_noise, right)) <= max(unmet):
                yield seconds(run), wrong, f"{mesh}³ {paste}{', interlaced' * interlaced}"
                unmet = [allowed for allowed in unmet if allowed < wrong]


def fastest(trials, allowed):
    passed = [trial for trial in trials if trial[1] <= allowed]
    return f"{min(passed)[0]:.3f} ({min(passed)[2]})" if passed else "not reached"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reach", type=int, nargs="+", default=[32, 80, 160], help="k_max L/2π")
    warnings.simplefilter("ignore")
    positions = clustered(TRACERS) * BOX
    theirs = (f"abacusutils to {allowed:.2%}, s" for allowed in ALLOWED)
    heading("k_max, h/Mpc", "Our error", "Our time, s", *theirs)
    for reach in parser.parse_args().reach:
        harmonics = np.arange(0.5, reach + 1, 2)
        ours = partial(sf.power_spectrum, box_size=BOX, edges=harmonics * 2 * np.pi / BOX)
        some = positions[: int(TRACERS * (32 / reach) ** 3)]
        our_error = error(ours(some), direct_multipoles(some, BOX, harmonics), len(some))
        trials = list(abacus_trials(positions, harmonics, ours(positions)))
        line(
            f"{reach * 2 * np.pi / BOX:.1f}",
            f"{our_error:.4%}",
            f"{seconds(partial(ours, positions)):.3f}",
            *(fastest(trials, allowed) for allowed in ALLOWED),
        )


if __name__ == "__main__":
    main()

"""The bispectrum's accuracy, and its speed beside the usual method, on one core.

    python benchmarks/bispectrum.py [--bins 8 17 26]

The bins are Quijote's, three fundamentals wide. The usual method takes one FFT for each bin and one
product of three grids for each triangle. Its time leaves out the mesh, the counts of triangles and
the shot noise. Ours includes the mesh and the shot noise.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import argparse
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
from scipy import fft

import stablefisher as sf
from point_sets import clustered
from tables import heading, line

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from direct_sums import direct_bispectrum

BOX, TRACERS = 1000.0, 400_000
FUNDAMENTAL = 2 * np.pi / BOX


def seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def usual_method(positions, harmonics, triangles):
    cells = fft.next_fast_len(3 * int(harmonics[-1]) + 1, real=True)
    modes = fft.rfftn(np.histogramdd(positions, cells)[0].astype(np.float32))
    n = fft.fftfreq(cells, 1 / cells)
    length = np.sqrt(n[:, None, None] ** 2 + n[:, None] ** 2 + n[: cells // 2 + 1] ** 2)
    bins = np.digitize(length, harmonics) - 1

    def sums():
        fields = [fft.irfftn(modes * (bins == i), (cells,) * 3) for i in range(len(harmonics) - 1)]
        return [np.vdot(fields[a] * fields[b], fields[c]) for a, b, c in triangles]

    return seconds(sums)


def worst_error(positions):
    """Of either multipole in any triangle, as a share of the monopole with its shot noise."""
    harmonics = np.arange(1.5, 10, 2)
    direct = np.transpose(list(direct_bispectrum(positions, BOX, harmonics, (0, 2)).values()))
    _, ours = sf.bispectrum(positions, BOX, harmonics * FUNDAMENTAL, (0, 2))
    return np.max(np.abs(ours - direct) / (np.abs(direct[0]) + (BOX**3 / len(positions)) ** 2))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bins", type=int, nargs="+", default=[8, 17, 26])
    options = parser.parse_args()
    positions = clustered(TRACERS) * BOX
    print(f"The largest error against a direct sum is {worst_error(positions[:5000]):.4%}.\n")

    heading("k_max, h/Mpc", "Triangles", "B₀, s", "B₀ and B₂, s", "B₀ and B₂, MB", "Usual B₀, s")
    for bins in options.bins:
        harmonics = 1.5 + 3 * np.arange(bins + 1)
        edges = harmonics * FUNDAMENTAL
        tracemalloc.start()
        triangles, _ = sf.bispectrum(positions, BOX, edges, (0, 2))
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        line(
            f"{edges[-1]:.2f}",
            len(triangles),
            f"{seconds(sf.bispectrum, positions, BOX, edges):.2f}",
            f"{seconds(sf.bispectrum, positions, BOX, edges, (0, 2)):.2f}",
            f"{peak / 1e6:.0f}",
            f"{usual_method(positions, harmonics, triangles):.2f}",
        )


if __name__ == "__main__":
    main()

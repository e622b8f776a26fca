"""Time and memory of reading summaries measured elsewhere, beside numpy.loadtxt.

    python benchmarks/reading_summaries.py [--realizations 20000] [--folder DIR]

Each reading has a process of its own. Times are CPU time, with the files in the page cache, and
memory is the process's peak. numpy reads the columns that are numbers, and nothing else.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from stablefisher.suite.read import read_summaries
from tables import heading, line

POINTS = 1000  # of the wide table; the others have fewer, to come to a like size


def runs(count):
    """The parameter, offset, cosmology and seed of each realization. Nine tenths are fiducial."""
    varied = [("Om", -0.01, "Om_m"), ("Om", 0.01, "Om_p")]
    return [(*run, seed) for run in varied for seed in range(count // 20)] + [
        ("fiducial", 0, "fiducial", seed) for seed in range(count - 2 * (count // 20))
    ]


def spectra(points):
    """The wavenumbers, and a hundred spectra to take turns, all as text."""
    k = np.linspace(0.01, 1, points)
    power = np.random.default_rng(0).normal(1, 0.02, (100, points)) * 300 / k
    return [f"{x:.5f}" for x in k], [[f"{value:.8g}" for value in row] for row in power]


def write_wide(folder, count):
    k, power = spectra(POINTS)
    with (folder / "table.csv").open("w") as file:
        print("parameter,offset,seed", *k, sep=",", file=file)
        for row, (name, offset, _, seed) in enumerate(runs(count)):
            print(f"{name},{offset},{seed}", ",".join(power[row % 100]), sep=",", file=file)
    return folder / "table.csv"


def write_long(folder, count):
    k, power = spectra(POINTS * 3 // 10)
    with (folder / "table.csv").open("w") as file:
        file.write("parameter,offset,seed,k,P\n")
        for row, (name, offset, _, seed) in enumerate(runs(count)):
            bins = zip(k, power[row % 100], strict=True)
            file.write("".join(f"{name},{offset},{seed},{x},{p}\n" for x, p in bins))
    return folder / "table.csv"


def write_files(folder, count):
    k, power = spectra(POINTS // 2)
    texts = ["".join(f"{x} {p}\n" for x, p in zip(k, row, strict=True)) for row in power]
    for row, (_, _, cosmology, seed) in enumerate(runs(count)):
        (folder / f"{cosmology}_{seed}.txt").write_text(texts[row % 100])
    return folder / "{cosmology}_{seed}.txt"


def by_numpy(path):
    if path.suffix == ".txt":
        return np.array([np.loadtxt(file)[:, 1].copy() for file in path.parent.iterdir()])
    with path.open() as file:
        columns = range(1, file.readline().count(",") + 1)
    return np.loadtxt(path, delimiter=",", skiprows=1, usecols=columns)


def by_stablefisher(path):
    return read_summaries(path, steps={"Om": 0.01})


def cost(read, path):
    start = time.process_time()
    read(path)
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def alone(read, path):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(cost, read, path).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--realizations", type=int, default=20_000)
    parser.add_argument("--folder", help="for the files, which are deleted after use")
    options = parser.parse_args()
    heading("Layout", "Size", "numpy.loadtxt", "stablefisher", "Ratio of times", "Ratio of memory")
    layouts = {"Wide table": write_wide, "Long table": write_long, "Text files": write_files}
    for name, write in layouts.items():
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            path = write(Path(folder), options.realizations)
            size = sum(file.stat().st_size for file in Path(folder).iterdir())
            theirs, ours = alone(by_numpy, path), alone(by_stablefisher, path)
        costs = [f"{seconds:.1f} s, {memory:.0f} MB" for seconds, memory in (theirs, ours)]
        ratios = [f"{one / other:.1f}" for one, other in zip(ours, theirs, strict=True)]
        line(name, f"{size / 1e6:.0f} MB", *costs, *ratios)


if __name__ == "__main__":
    main()

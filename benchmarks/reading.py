"""Time and memory of selecting tracers from a large catalogue, beside numpy.loadtxt.

    python benchmarks/reading.py [--rows 20000000] [--folder DIR]

Each file is one block of haloes, repeated with other decimals in x, and is deleted after use; the
largest takes 150 bytes a row. Each reading has a process of its own. Times are CPU time, with the
file in the page cache.
"""

import argparse
import gzip
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import h5py
import numpy as np

from stablefisher.catalogs.expected import Expected
from stablefisher.catalogs.formats.request import ReadSettings
from stablefisher.catalogs.samples import TracerSettings
from stablefisher.catalogs.tracers import describe, select_tracers

BLOCK = 200_000
SAHYADRI = Expected(box_size=200, particles=2048, omega_m=0.3138, h=0.6736, redshift=0)
NEEDED = ["pid", "x", "y", "z", "M200b", "T/|U|", "Vpeak"]


def haloes(columns):
    """A block with the columns that selection needs, and others up to that many."""
    rng = np.random.default_rng(0)
    names = NEEDED + [f"other{index}" for index in range(columns - len(NEEDED))]
    block = np.empty(BLOCK, [(name, ">i8" if name == "pid" else ">f4") for name in names])
    for name in names:
        block[name] = rng.uniform(0, 200, BLOCK)
    block["pid"] = np.where(rng.random(BLOCK) < 0.85, -1, 12345678)
    block["M200b"] = 1.6e9 * (1 + rng.pareto(0.9, BLOCK))
    block["T/|U|"] = rng.normal(0.6, 0.1, BLOCK)
    block["Vpeak"] = np.cbrt(block["M200b"] / 1e5) * rng.lognormal(0, 0.05, BLOCK)
    return block


def copies(block, repeats):
    """The block again and again, each time moved, since repeated rows are refused."""
    for k in range(repeats):
        block["x"] = np.floor(block["x"]) + k / repeats
        yield block


def write_hlist(path, block, repeats):
    names = block.dtype.names
    formats = {"pid": "%8d", "x": "%d.@", "M200b": "%.5e"}
    row = " ".join(formats.get(name, "%.5f") for name in names) + "\n"
    text = "".join(row % values for values in block.tolist())
    with path.open("w") as file:
        file.write(f"#{' '.join(names)}\n#Full box size = 200.000000 Mpc/h\n")
        file.writelines(text.replace("@", f"{k * 10**5 // repeats:05d}") for k in range(repeats))


def write_fits(path, block, repeats):
    from astropy.io import fits

    header = fits.BinTableHDU(block).header
    header["NAXIS2"] = BLOCK * repeats
    head = (fits.PrimaryHDU().header.tostring() + header.tostring()).encode()
    with path.open("wb") as file:
        file.write(gzip.compress(head))
        file.writelines(gzip.compress(copy.tobytes(), 6) for copy in copies(block, repeats))


def write_hdf5(path, block, repeats):
    with h5py.File(path, "w") as file:
        for name in NEEDED:
            ours = name.replace("T/|U|", "t_over_u")
            dataset = file.create_dataset(
                ours, BLOCK * repeats, block[name].dtype.newbyteorder("<")
            )
            for k, copy in enumerate(copies(block, repeats)):
                dataset[k * BLOCK : (k + 1) * BLOCK] = copy[name]


def select(path, rows):
    """The paper's two Sahyadri samples, thinned in step with a smaller file."""
    densities = np.array([2e-2, 2e-3]) * min(rows / 2e7, 1)
    samples = {str(density): TracerSettings(density=density) for density in densities}
    select_tracers(path, samples, SAHYADRI, ReadSettings())


def inspect(path, rows):
    describe(path, ReadSettings(), SAHYADRI)


def loadtxt(path, rows):
    np.loadtxt(path, usecols=range(len(NEEDED)))


def measure(task, path, rows):
    """CPU seconds and the process's peak memory in MB."""
    start = time.process_time()
    task(path, rows)
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def alone(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=lambda text: int(float(text)), default=20_000_000)
    parser.add_argument("--folder", help="where to write the files")
    options = parser.parse_args()
    cases = [
        ("hlist, 83 columns", write_hlist, 83, options.rows // 10, [select, loadtxt]),
        ("hlist, 16 columns", write_hlist, 16, options.rows, [select, loadtxt]),
        ("gzipped FITS, 21 columns", write_fits, 21, options.rows, [select]),
        ("HDF5, 7 columns", write_hdf5, 7, options.rows, [select, inspect]),
    ]
    labels = {select: "selecting two samples", loadtxt: "`numpy.loadtxt`", inspect: "`inspect`"}
    print("| File | Rows | MB | Task | Seconds | MB/s | Peak memory, MB |")
    print("|---|--:|--:|---|--:|--:|--:|")
    for name, write, columns, rows, tasks in cases:
        repeats = max(rows // BLOCK, 1)
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            path = Path(folder) / "haloes"
            alone(write, path, haloes(columns), repeats)
            size = path.stat().st_size / 1e6
            for task in tasks:
                seconds, memory = alone(measure, task, path, repeats * BLOCK)
                print(
                    f"| {name} | {repeats * BLOCK:,} | {size:,.0f} | {labels[task]} "
                    f"| {seconds:.1f} | {size / seconds:,.0f} | {memory:,.0f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()

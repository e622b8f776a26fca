"""Cell volumes by every method, side by side.

    python benchmarks/tessellation.py [--sizes 5000 50000 500000 5000000] [--sets Poisson]
    python benchmarks/tessellation.py --clumps

The first needs g++ and Debian's voro++-dev. Each of its measurements has a process of its own,
and one thread. Prints Markdown tables.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import scipy.spatial  # noqa: F401, so that this import isn't timed

import stablefisher as sf
from point_sets import POINT_SETS, one_clump, poisson, sheet
from stablefisher.statistics.measurement import draw_members
from stablefisher.statistics.voronoi.tiles import SIDE
from stablefisher.statistics.voronoi.volumes import ranks, subsample_volumes
from tables import heading, line

RANDOMS_PER_TRACER, RANDOMS_TIMED = 5000, 1_000_000
LARGEST_SUBSAMPLED = 50_000


def plain_freud(points, _):
    import freud

    with freud.parallel.NumThreads(1):
        # Scaled by a power of two, which is exact: freud's tolerances are absolute.
        box = freud.Box.cube(2**14)
        return freud.locality.Voronoi().compute((box, (points - 0.5) * 2**14)).volumes / 2**42


def ours(engine, draws):
    def tessellate(points, comm):
        members = draw_members(points, draws, 0.7, 0, "benchmark")
        volumes = subsample_volumes(points, 1.0, members, engine, comm=comm)
        return None if volumes is None else volumes[0]

    return tessellate


def ten_freud_calls(points, _):
    for members in draw_members(points, range(1, 11), 0.7, 0, "benchmark"):
        plain_freud(points[members], None)


METHODS = {
    "plain freud": plain_freud,
    "freud": ours("freud", [0]),
    "clip": ours("clip", [0]),
    "ten freud calls": ten_freud_calls,
    "ten by freud": ours("freud", range(1, 11)),
    "ten by clip": ours("clip", range(1, 11)),
}


def monte_carlo(points):
    """Seconds for the authors' method, from a sample of its randoms."""
    from scipy.spatial import KDTree

    start = time.perf_counter()
    tree = KDTree(points, boxsize=1)
    built = time.perf_counter()
    nearest = tree.query(np.random.default_rng(0).random((RANDOMS_TIMED, 3)))[1]
    np.bincount(nearest, minlength=len(points))
    scale = RANDOMS_PER_TRACER * len(points) / RANDOMS_TIMED
    return built - start + (time.perf_counter() - built) * scale


def worker(method, folder, rank_count):
    """Print the best of some timings, and the peak memory of the hungriest rank."""
    points = np.fromfile(folder / "points").reshape(-1, 3)
    with ranks(rank_count) as comm:
        METHODS[method](points[:: len(points) // 1000], comm)  # imports and compiles
        timings = []
        for _ in range(repeats(points)):
            if comm:
                comm.barrier()
            start = time.perf_counter()
            volumes = METHODS[method](points, comm)
            timings.append(time.perf_counter() - start)
        status = Path("/proc/self/status").read_text()
        peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9
        peak = max(comm.allgather(peak)) if comm else peak
        if volumes is not None:
            volumes.tofile(folder / method)
        if not comm or comm.rank == 0:
            print(json.dumps([min(timings), peak]))


def repeats(points):
    return int(np.clip(20_000 // len(points), 1, 3))


def measure(method, folder, rank_count=1):
    """Seconds, and gigabytes a rank."""
    launcher = [Path(sys.executable).with_name("mpiexec"), "-n", "2"] * (rank_count > 1)
    command = [*launcher, sys.executable, __file__, "--worker", method, folder, str(rank_count)]
    threads = {f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "NUMBA")}
    return json.loads(subprocess.check_output(command, env=os.environ | threads))


def voro(folder, points):
    command = [folder / "voro", folder / "points", folder / "voro++"]
    return min(float(subprocess.check_output(command)) for _ in range(repeats(points)))


def compare(points, folder):
    """One row of each table."""
    # All methods get the same distinct lattice points, in random order.
    points = np.unique(np.round(points * SIDE) % SIDE, axis=0) / SIDE
    points = np.random.default_rng(0).permutation(points)
    points.tofile(folder / "points")
    plain, freud, clip = (measure(method, folder) for method in ("plain freud", "freud", "clip"))
    reference = np.fromfile(folder / "plain freud")
    off = [abs(np.fromfile(folder / name) / reference - 1).max() for name in ("freud", "clip")]
    two, alone = measure("freud", folder, 2), voro(folder, points)
    off.append(abs(np.fromfile(folder / "voro++") / reference - 1).max())
    ten = ["–", "–"]
    if len(points) <= LARGEST_SUBSAMPLED:
        calls, by_clip, by_one, by_two = (
            measure(method, folder, rank_count)[0]
            for method, rank_count in (
                *(("ten freud calls", 1), ("ten by clip", 1)),
                *(("ten by freud", 1), ("ten by freud", 2)),
            )
        )
        ten = [f"{by_one / by_two:.2f}", f"{calls / by_clip:.1f}"]

    seconds = (monte_carlo(points), plain[0], alone, freud[0], two[0], clip[0])
    ratios = (plain[0] / freud[0], freud[0] / two[0], plain[0] / clip[0], alone / clip[0])
    return (
        [f"{float(f'{len(points) / s:.3g}'):,.0f}" for s in seconds],
        [*(f"{ratio:.2f}" for ratio in ratios), *ten],
        [*(f"{m[1]:.2f}" for m in (plain, freud, two, clip)), *(f"{x:.0e}" for x in off)],
    )


TABLES = {
    "Cells a second": ("Monte Carlo", "plain freud", "voro++", "`freud`", "on 2 ranks", "`clip`"),
    "Ratios of speed": (
        *("`freud` / plain", "2 ranks / 1", "`clip` / plain", "`clip` / voro++"),
        *("Ten draws: 2 ranks / 1", "Ten draws: `clip` / plain"),
    ),
    "Peak GB a rank, and the largest relative difference from plain freud": (
        *("plain freud", "`freud`", "on 2 ranks", "`clip`"),
        *("`freud` differs", "`clip` differs", "voro++ differs"),
    ),
}


def kl_seconds():
    """What 10,000 KL draws add to a forecast."""
    from synthetic import Suite

    arrays, seconds = Suite().draw(0), []
    for draws in (1, 1, 10_000):
        start = time.process_time()
        sf.forecast(**arrays, points=range(5, 200, 15), kl_draws=draws)
        seconds.append(time.process_time() - start)
    return seconds[2] - seconds[1]


def clumps():
    """The default engine where freud alone takes a time that grows as the square of the count."""

    def seconds(method, points):
        start = time.process_time()
        METHODS[method](points, None)
        return time.process_time() - start

    for method in ("freud", "clip"):
        seconds(method, poisson(1000))  # imports and compiles
    heading("Points", "Count", "plain freud, s", "`freud`, s", "`freud` / Poisson points")
    for name, make in {"one clump": one_clump, "sheet": sheet}.items():
        for count in (10_000, 20_000, 200_000):
            points = np.unique(np.round(make(count) * SIDE) % SIDE, axis=0) / SIDE
            points = np.random.default_rng(0).permutation(points)
            plain = f"{seconds('plain freud', points):.1f}" if count <= 20_000 else "–"
            ours, usual = seconds("freud", points), seconds("freud", poisson(count))
            line(name, f"{count:,}", plain, f"{ours:.2f}", f"{ours / usual:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[5000 * 10**k for k in range(4)])
    parser.add_argument("--sets", nargs="+", choices=POINT_SETS, default=list(POINT_SETS))
    parser.add_argument("--clumps", action="store_true", help=clumps.__doc__)
    parser.add_argument("--worker", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.worker:
        method, folder, rank_count = arguments.worker
        worker(method, Path(folder), int(rank_count))
        return
    if arguments.clumps:
        clumps()
        return

    rows = {}
    with tempfile.TemporaryDirectory() as name:
        source, folder = Path(__file__).with_name("voro.cpp"), Path(name)
        subprocess.run(["g++", "-O3", source, "-lvoro++", "-o", folder / "voro"], check=True)
        for size in arguments.sizes:
            for kind in arguments.sets:
                rows[kind, size] = compare(POINT_SETS[kind](size), folder)
                print(kind, size, rows[kind, size], file=sys.stderr)
    for place, (title, columns) in enumerate(TABLES.items()):
        print(f"{title}:\n")
        heading("Points", "Count", *columns)
        for (kind, size), cells in sorted(rows.items()):
            line(kind, f"{size:,}", *cells[place])
        print()
    print(f"10,000 KL draws, with their baseline: {kl_seconds():.2f} s")


if __name__ == "__main__":
    main()

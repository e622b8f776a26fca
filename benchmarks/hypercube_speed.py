"""The cost of a forecast against the number of a hypercube's cosmologies, in five parameters.

    python benchmarks/hypercube_speed.py

With Quijote's files in the folder that STABLEFISHER_TEST_DATA names, it also times the command on
its hypercube against its power spectrum.
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import stablefisher as sf
from hypercubes import Hypercube
from stablefisher.suite.quijote import FIDUCIAL_VALUES
from tables import heading, line


def command_seconds(*arguments):
    before = os.times()
    with tempfile.TemporaryDirectory() as folder:
        command = ["stablefisher", "forecast", *arguments, "--output", f"{folder}/report"]
        subprocess.run(command, check=True, capture_output=True)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def main():
    heading("Cosmologies", "CPU seconds", "For each 1,000")
    for count in (3_277, 32_768):
        arrays = Hypercube(cosmologies=count, parameters=5, fiducial=2000).draw(0)
        start = time.process_time()
        sf.forecast_runs(**arrays)
        seconds = time.process_time() - start
        line(f"{count:,}", f"{seconds:.1f}", f"{1000 * seconds / count:.2f}")

    data = Path(os.environ.get("STABLEFISHER_TEST_DATA", "."))
    if (data / "quijote_lh_betti.npz").exists():
        names = ("Om", "Ob", "h", "ns", "s8")
        fiducial = [f"--fiducial={name}={FIDUCIAL_VALUES[name]}" for name in names]
        cube = command_seconds(data / "quijote_lh_betti.npz", *fiducial)
        steps = command_seconds(data / "quijote_pk.npz")
        print(f"\nThe command: {cube:.1f} s for the hypercube, and {steps:.1f} s for P(k).")


if __name__ == "__main__":
    main()

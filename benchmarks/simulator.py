"""Time and accuracy of the built-in simulator: `python benchmarks/simulator.py`."""

import resource
import time

import numpy as np

from stablefisher.simulations.builtin.accuracy import SimulatorSettings
from stablefisher.simulations.builtin.box import simulate_box
from stablefisher.simulations.builtin.cosmology import Cosmology
from stablefisher.simulations.builtin.power import linear_power

# Haloes above each M200b (Msun/h) in the paper's fiducial Gadget-4 box of 200 Mpc/h.
SINHAGAD_COUNTS = {1e13: 4200, 3e13: 1280, 1e14: 260}
SEEDS = (1, 2, 3)
GROUP_SIZES = (10, 20, 32, 40)


def main() -> None:
    settings = SimulatorSettings()
    linear_power(Cosmology())  # imports CAMB
    start = time.process_time()
    power = linear_power(Cosmology())
    print(f"A power spectrum takes {time.process_time() - start:.1f} s.\n")
    simulate_box(power, 0, 25.0, 16, 0.0, settings)  # compiles the kernels

    sizes = " | ".join(f"Groups of ≥ {size}" for size in GROUP_SIZES)
    print(f"| Particles | Box (Mpc/h) | CPU time (s) | Peak memory (MB) | {sizes} |")
    print("|---" * (4 + len(GROUP_SIZES)) + "|")
    for particles, box_size in [(32, 50.0), (64, 100.0), (128, 200.0)]:
        start = time.process_time()
        boxes = [simulate_box(power, seed, box_size, particles, 0.0, settings) for seed in SEEDS]
        seconds = (time.process_time() - start) / len(SEEDS)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        members = np.concatenate([np.rint(box["mfof"] / box.particle_mass) for box in boxes])
        counts = " | ".join(f"{np.sum(members >= size) / len(SEEDS):,.0f}" for size in GROUP_SIZES)
        print(f"| {particles}³ | {box_size:g} | {seconds:.2f} | {peak:.0f} | {counts} |")

    print(f"\n| Mass (Msun/h) | Haloes above it, mean of {len(SEEDS)} boxes | Sinhagad | Ratio |")
    print("|---" * 4 + "|")
    for mass, reference in SINHAGAD_COUNTS.items():
        count = np.mean([np.sum(box["mfof"] > mass) for box in boxes])
        print(f"| {mass:.0e} | {count:,.0f} | {reference:,} | {count / reference:.2f} |")


if __name__ == "__main__":
    main()

"""How much quieter an HOD's derivatives are for matching its random draws halo by halo.

    python benchmarks/galaxies.py

Each entry is the variance from box to box of a central difference with fresh draws at its two ends,
over that with matched draws. It is how many times more boxes the same precision would take.
"""

from dataclasses import replace

import numpy as np

import stablefisher as sf
from stablefisher.catalogs.galaxies import populate
from stablefisher.catalogs.ranking import row_hashes
from stablefisher.catalogs.samples import HODSettings
from stablefisher.simulations.builtin.accuracy import SimulatorSettings
from stablefisher.simulations.builtin.box import simulate_box
from stablefisher.simulations.builtin.cosmology import Cosmology
from stablefisher.simulations.builtin.power import linear_power
from tables import heading, line

BOX, PARTICLES, SEEDS = 100.0, 64, 60
HOD = HODSettings(log_m_min=13.3, sigma_log_m=0.2, log_m0=13.3, log_m1=14.0, alpha=1.0)
STEPS = {"log_m_min": 0.05, "sigma_log_m": 0.02, "log_m0": 0.1, "log_m1": 0.05, "alpha": 0.05}
EDGES = np.arange(0.5, 8) * 2 * np.pi / BOX


def measure(haloes, name, step, draws):
    """The number of galaxies, and then P₀ and P₂ in redshift space."""
    tags = row_hashes([*haloes.positions.T, np.array([draws])])
    hod = HOD.model_copy(update={name: getattr(HOD, name) + step})
    tagged = replace(haloes, columns=haloes.columns | {"tag": tags})
    galaxies = populate(tagged, "mfof", hod, haloes["mfof"].min())
    positions = galaxies.positions + np.outer(galaxies["vz"] / 100, [0, 0, 1])
    return np.append(len(galaxies), sf.power_spectrum(positions, BOX, EDGES, (0, 2)))


def main():
    power, settings = linear_power(Cosmology()), SimulatorSettings()
    boxes = [simulate_box(power, seed, BOX, PARTICLES, 0.0, settings) for seed in range(SEEDS)]
    heading("Parameter", "Step", "Number of galaxies", "P₀, median bin", "P₂, median bin")
    for name, step in STEPS.items():
        below, matched, fresh = (
            np.array([measure(haloes, name, offset, draws) for haloes in boxes])
            for offset, draws in ((-step, 0), (step, 0), (step, 1))
        )
        gain = (fresh - below).var(axis=0) / (matched - below).var(axis=0)
        gains = gain[0], *np.median(gain[1:].reshape(2, -1), axis=1)
        line(f"`{name}`", f"±{step}", *(f"{value:.2g}" for value in gains))


if __name__ == "__main__":
    main()

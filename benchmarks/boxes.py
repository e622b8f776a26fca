"""Haloes of boxes from the built-in simulator. Each is kept in `results/`."""

from functools import cache
from pathlib import Path

import numpy as np

from stablefisher import Catalog
from stablefisher.simulations.builtin.accuracy import SimulatorSettings
from stablefisher.simulations.builtin.box import simulate_box
from stablefisher.simulations.builtin.cosmology import Cosmology
from stablefisher.simulations.builtin.power import linear_power

STORE = Path("results/benchmark-boxes")
SPACING = 100 / 64  # Mpc/h between particles


@cache
def _power(values):
    return linear_power(Cosmology(**dict(values)))


def haloes(values, seed, particles, spacing=SPACING):
    """The haloes, heaviest first, for a cosmology given as {parameter: value}."""
    name = "_".join(f"{key}={value:.6g}" for key, value in values.items())
    size = spacing * particles
    path = STORE / f"{size:g}-{particles}" / name / f"{seed}.npy"
    if not path.exists():
        power = _power(tuple(values.items()))
        box = simulate_box(power, seed, size, particles, 0.0, SimulatorSettings())
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, np.column_stack([box.positions, box["mfof"], box["id"]]))
    table = np.load(path)
    columns = dict(zip(("mfof", "id"), table[:, 3:].T, strict=False))
    return Catalog(table[:, :3].copy(), size, columns, h=0.6736, mass_column="mfof")


def masses(values, seed, particles):
    """Those haloes' masses, in Msun/h."""
    return haloes(values, seed, particles).masses


def counts(values, seed, particles, log_edges):
    """The number of haloes between those edges, in log₁₀ of Msun/h."""
    return np.histogram(np.log10(masses(values, seed, particles)), log_edges)[0].astype(float)

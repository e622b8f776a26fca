"""Write one box of the built-in simulator as text for Rockstar.

The arguments are a JSON file that describes the run, the table of its linear power spectrum, and
the file to write.
"""

import json
import sys
from pathlib import Path

import numpy as np

from stablefisher.catalogs.expected import particle_mass
from stablefisher.simulations.builtin.accuracy import SimulatorSettings
from stablefisher.simulations.builtin.box import simulate_particles
from stablefisher.simulations.builtin.cosmology import Cosmology
from stablefisher.simulations.builtin.power import LinearPower

description, spectrum, output = sys.argv[1:]
run = json.loads(Path(description).read_text(encoding="utf-8"))
cosmology = Cosmology.from_values(run.pop("parameters"))
power = LinearPower(cosmology, *np.loadtxt(spectrum, unpack=True))
# Rockstar keeps only bound particles, so it needs finer forces than friends-of-friends does.
settings = SimulatorSettings(mesh_per_particle=3, steps=20)
positions, velocities = simulate_particles(power, settings=settings, **run)

# After the position and velocity, Rockstar reads a mass, an energy, an ID and a type.
mass = particle_mass(cosmology.Om, run["box_size"], run["particles"])
rows = np.column_stack([positions, velocities, np.arange(len(positions))])
np.savetxt(output, rows, fmt=f"%.5f %.5f %.5f %.2f %.2f %.2f {mass:.6e} 0 %d 0")

"""Particles from 2LPT to the final redshift, by FastPM steps (Feng et al. 2016)."""

import numba
import numpy as np

from stablefisher.simulate.cosmology import Cosmology
from stablefisher.simulate.gravity import Mesh
from stablefisher.simulate.grids import Modes, Singles
from stablefisher.simulate.growth import Growth, growth_history
from stablefisher.simulate.initial import displacements
from stablefisher.simulate.settings import SimulatorSettings

_HUBBLE_CONSTANT = 100.0  # km/s per Mpc/h


def evolve(
    density: Modes,
    cosmology: Cosmology,
    box_size: float,
    redshift: float,
    settings: SimulatorSettings,
) -> tuple[Singles, Singles]:
    """Positions (Mpc/h, in [0, L] once rounded) and peculiar velocities (km/s), each (n, 3).

    There is one particle for each grid point of `density`, the linear overdensity at z = 0. The
    steps are a leapfrog whose kicks and drifts are scaled by the growth factor and its momentum, so
    that large scales grow as linear theory says however few the steps.
    """
    growth = growth_history(cosmology)
    final = 1 / (1 + redshift)
    times = np.linspace(1 / (1 + settings.initial_redshift), final, 2 * settings.steps + 1)
    history = [growth(a) for a in times]
    # The force is known at whole steps, and the momenta at the half steps between them.
    whole = history[::2]
    half = [history[0], *history[1::2], history[-1]]

    mesh = Mesh(len(density) * settings.mesh_per_particle)
    positions, momenta = _start(density, whole[0], mesh.side)
    for step, now in enumerate(whole):
        if step > 0:
            _drift(positions, momenta, (now.d1 - whole[step - 1].d1) / half[step].p1, mesh.side)
        mesh.kick(positions, momenta, (half[step + 1].p1 - half[step].p1) / now.d1)

    cell = box_size / mesh.side
    positions *= cell
    momenta *= cell * _HUBBLE_CONSTANT / final
    return positions, momenta


def _start(density: Modes, growth: Growth, mesh_side: int) -> tuple[Singles, Singles]:
    """2LPT positions in mesh cells, and momenta a² (dx/dt) / H₀."""
    side = len(density)
    spacing = mesh_side / side
    first, second = displacements(density)
    # The lattice sits at cell centres: on the nodes, cloud-in-cell has a kink.
    lattice = np.indices((side,) * 3, np.float32).reshape(3, -1).T * spacing + 0.5
    positions = np.ascontiguousarray(lattice)
    _drift(positions, growth.d1 * first + growth.d2 * second, spacing, mesh_side)
    momenta = spacing * (growth.p1 * first + growth.p2 * second)
    return positions, momenta.astype(np.float32, copy=False)


@numba.njit(cache=True)
def _drift(positions: Singles, momenta: Singles, factor: float, side: int) -> None:
    """Move by `factor` × momenta, and wrap into [0, side)."""
    for p in range(len(positions)):
        for axis in range(3):
            x = positions[p, axis] + factor * momenta[p, axis]
            wrapped = np.float32(x if 0 <= x < side else x % side)
            positions[p, axis] = wrapped if wrapped < side else 0

import numpy as np
import pytest

from stablefisher.simulations.builtin.accuracy import SimulatorSettings
from stablefisher.simulations.builtin.box import displacements, evolve, linear_density
from stablefisher.simulations.builtin.cosmology import Cosmology

SIDE = 32


def largest_scales(values):
    """The modes of a value per particle, up to twice the box's fundamental along each axis."""
    low = [0, 1, 2, -2, -1]
    return np.fft.fftn(values.reshape(SIDE, SIDE, SIDE, -1), axes=(0, 1, 2))[np.ix_(low, low, low)]


def amplitude(values, template):
    values, template = largest_scales(values), largest_scales(template)
    return np.vdot(template, values).real / np.vdot(template, template).real


def displaced(positions, box_size, settings):
    lattice = np.indices((SIDE,) * 3).reshape(3, -1).T + 0.5 / settings.mesh_per_particle
    return (positions - lattice * box_size / SIDE + box_size / 2) % box_size - box_size / 2


@pytest.mark.parametrize(
    ("cosmology", "redshift", "settings"),
    [
        (Cosmology(), 0.0, SimulatorSettings()),
        (Cosmology(), 1.0, SimulatorSettings()),
        (Cosmology(Ok=0.1), 0.0, SimulatorSettings()),
        (Cosmology(Ok=-0.1, Om=0.25), 0.5, SimulatorSettings()),
        (Cosmology(), 0.0, SimulatorSettings(steps=2, initial_redshift=4)),
    ],
)
def test_large_scales_move_as_linear_theory_says(
    fiducial_power, growing_mode, cosmology, redshift, settings
):
    box_size = 2000.0
    density = linear_density(fiducial_power, np.random.default_rng(3), box_size, SIDE)
    positions, velocities = evolve(density, cosmology, box_size, redshift, settings)

    a = 1 / (1 + redshift)
    today = growing_mode(cosmology, 1.0)
    growth = growing_mode(cosmology, a) / today
    slope = (growing_mode(cosmology, a + 1e-4) - growing_mode(cosmology, a - 1e-4)) / 2e-4 / today
    zeldovich = displacements(density)[0] * box_size / SIDE
    moved = displaced(positions, box_size, settings)
    assert amplitude(moved, zeldovich) == pytest.approx(growth, rel=0.01)
    speed = 100 * cosmology.hubble(a) * a**2 * slope
    assert amplitude(velocities, zeldovich) == pytest.approx(speed, rel=0.01)


def test_the_steps_continue_second_order_growth():
    """The part of the motion that is even in δ is D₂ψ₂, with D₂ = −3/7 when Om = 1."""
    x, y, _ = np.indices((SIDE,) * 3) * 2 * np.pi / SIDE
    density = np.fft.rfftn(0.3 * (np.cos(x) + np.cos(y))).astype(np.complex64)
    settings = SimulatorSettings(mesh_per_particle=1)
    even = sum(
        displaced(evolve(sign * density, Cosmology(Om=1.0), SIDE, 0.0, settings)[0], SIDE, settings)
        for sign in (1, -1)
    )
    assert amplitude(even / 2, displacements(density)[1]) == pytest.approx(-3 / 7, rel=0.05)

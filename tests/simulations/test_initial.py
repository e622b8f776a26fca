import numpy as np
import pytest

from stablefisher.simulations.builtin.box import displacements, growth_history, linear_density
from stablefisher.simulations.builtin.cosmology import Cosmology
from stablefisher.simulations.builtin.power import LinearPower


def wavenumbers(box_size, side):
    k = 2 * np.pi * np.fft.fftfreq(side, box_size / side)
    return np.sqrt(k[:, None, None] ** 2 + k[:, None] ** 2 + k[: side // 2 + 1] ** 2)


@pytest.mark.parametrize("side", [63, 64])
def test_the_field_has_the_spectrum_it_was_given(fiducial_power, side):
    box_size = 300.0
    modes = linear_density(fiducial_power, np.random.default_rng(1), box_size, side)
    k = wavenumbers(box_size, side)
    measured = np.abs(modes) ** 2 * box_size**3 / side**6
    assert modes[0, 0, 0] == 0
    for low, high in [(0.01, 0.1), (0.1, 0.2), (0.2, 0.4), (0.4, 0.65)]:
        shell = (k > low) & (k < high)
        ratio = measured[shell] / np.interp(k[shell], fiducial_power.k, fiducial_power.power)
        assert ratio.mean() == pytest.approx(1, abs=4 / np.sqrt(shell.sum()))


def test_one_seed_gives_every_spectrum_the_same_noise(fiducial_power):
    tilted = LinearPower(Cosmology(), fiducial_power.k, fiducial_power.power * fiducial_power.k**2)
    first, second = (
        linear_density(power, np.random.default_rng(7), 100.0, 16)
        for power in (fiducial_power, tilted)
    )
    np.testing.assert_allclose(second, first * wavenumbers(100.0, 16), rtol=1e-5)


def test_two_crossed_waves_have_the_closed_form_displacements():
    """For δ = A cos(a·q) + B cos(b·q), ∇·ψ₂ = AB sin²θ cos(a·q) cos(b·q), θ between a and b."""
    side = 16
    q = np.indices((side,) * 3).reshape(3, -1).T
    a, b = 2 * np.pi / side * np.array([[1, 2, -1], [3, -1, 2]])
    density = (0.3 * np.cos(q @ a) + 0.5 * np.cos(q @ b)).reshape(side, side, side)

    def diverging_as_cosine(k):
        return np.outer(np.sin(q @ k), k / (k @ k))

    first, second = displacements(np.fft.rfftn(density).astype(np.complex64))
    expected = -0.3 * diverging_as_cosine(a) - 0.5 * diverging_as_cosine(b)
    np.testing.assert_allclose(first, expected, atol=1e-6)
    strength = 0.3 * 0.5 * (1 - (a @ b) ** 2 / (a @ a) / (b @ b)) / 2
    expected = strength * (diverging_as_cosine(a + b) + diverging_as_cosine(a - b))
    np.testing.assert_allclose(second, expected, atol=1e-6)


def test_growth_in_an_einstein_de_sitter_universe():
    a = 0.37
    expected = (a, a**1.5, -3 / 7 * a**2, -6 / 7 * a**2.5)
    assert growth_history(Cosmology(Om=1.0))(a) == pytest.approx(expected, rel=1e-7)


def test_second_order_growth_follows_bouchets_fit():
    today = growth_history(Cosmology())(1.0)
    assert today.d2 == pytest.approx(-3 / 7 * Cosmology().Om ** (-1 / 143), rel=1e-3)

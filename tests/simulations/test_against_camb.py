"""σ8 and w0, held against what CAMB computes by its own means."""

import camb
import numpy as np
import pytest

from stablefisher.errors import InputError
from stablefisher.simulations.builtin.accuracy import SimulatorSettings
from stablefisher.simulations.builtin.box import growth_history, linear_density, simulate_particles
from stablefisher.simulations.builtin.cosmology import Cosmology
from stablefisher.simulations.builtin.power import linear_power, read_power, write_power
from workflows import shipped

REDSHIFTS = [3.0, 1.0, 0.0]
QUIJOTE = shipped("quijote")["fiducial"]


@pytest.fixture(scope="module", params=[-1.3, -0.7])
def both(request):
    """Our spectrum for Quijote's cosmology with another w, and CAMB's results for any As."""
    h, baryons, matter = QUIJOTE["h"], QUIJOTE["Ob"], QUIJOTE["Om"]
    parameters = camb.set_params(
        H0=100 * h,
        ombh2=baryons * h**2,
        omch2=(matter - baryons) * h**2,
        mnu=0,
        ns=QUIJOTE["ns"],
        w=request.param,
        redshifts=REDSHIFTS,
        kmax=3,
        WantCls=False,
    )
    ours = linear_power(Cosmology.from_values(QUIJOTE | {"w": request.param}))
    return ours, camb.get_results(parameters)


def test_the_spectrum_is_cambs_at_the_given_sigma8(both):
    power, results = both
    k = np.geomspace(0.002, 2, 50)
    theirs = results.get_matter_power_interpolator(nonlinear=False).P(0, k)
    theirs *= (QUIJOTE["s8"] / results.get_sigma8_0()) ** 2
    np.testing.assert_allclose(power(k), theirs, rtol=2e-3)


def test_growth_and_its_rate_are_cambs(both):
    power, results = both
    cosmology, sigma8 = power.cosmology, results.get_sigma8()
    for z, amplitude, rate in zip(REDSHIFTS, sigma8, results.get_fsigma8() / sigma8, strict=True):
        a = 1 / (1 + z)
        growth = growth_history(cosmology)(a)
        assert growth.d1 == pytest.approx(amplitude / sigma8[-1], rel=2e-3)
        assert growth.p1 / (a**2 * cosmology.hubble(a) * growth.d1) == pytest.approx(rate, rel=2e-3)


def test_particles_grow_as_camb_says(both):
    """At z = 1, w = -1.3 and w = -0.7 differ from Λ by 3% and 4% in growth."""
    power, results = both
    side, box_size, redshift = 32, 2000.0, 1.0
    positions, velocities = simulate_particles(
        power, 5, box_size, side, redshift, SimulatorSettings()
    )
    linear = linear_density(power, np.random.default_rng(5), box_size, side)
    lattice = (np.indices((side,) * 3).reshape(3, -1).T + 0.25) * box_size / side
    moved = (positions - lattice + box_size / 2) % box_size - box_size / 2

    def divergence(vectors):
        """Minus the divergence in the three longest waves, over their linear density today."""
        waves = ((1, 0, 0), (0, 1, 0), (0, 0, 1))
        modes = [np.fft.rfftn(vectors[:, i].reshape((side,) * 3))[k] for i, k in enumerate(waves)]
        today = np.array([linear[k] for k in waves])
        return (np.vdot(today, modes) / np.vdot(today, today) * -2j * np.pi / box_size).real

    index, today = REDSHIFTS.index(redshift), results.get_sigma8_0()
    assert divergence(moved) == pytest.approx(results.get_sigma8()[index] / today, rel=0.01)
    expansion = results.hubble_parameter(redshift) / QUIJOTE["h"] / (1 + redshift)
    speed = expansion * results.get_fsigma8()[index] / today
    assert divergence(velocities) == pytest.approx(speed, rel=0.01)


def test_a_stored_spectrum_keeps_both(both, tmp_path):
    write_power(tmp_path / "power.h5", both[0])
    assert read_power(tmp_path / "power.h5").cosmology == both[0].cosmology


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"As": 2e-9, "s8": 0.8}, "As and s8 set the same thing"),
        ({"w": -1.0, "w0": -0.9}, "w and w0 set the same thing"),
        ({"Mnu": 0.1}, "Mnu = 0.1, but must be 0"),
        ({"w": 1.0}, "w0 = 1 is not between"),
        ({"Om": 0.1, "Ok": -0.3, "w0": -1.5}, "no big bang"),
    ],
)
def test_values_that_cannot_be_simulated_are_refused(values, cause):
    with pytest.raises(InputError, match=cause):
        Cosmology.from_values(values)

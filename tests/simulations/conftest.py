import pytest
from scipy.integrate import quad

from stablefisher.simulations.builtin.cosmology import Cosmology
from stablefisher.simulations.builtin.power import linear_power


@pytest.fixture(scope="session")
def fiducial_power():
    return linear_power(Cosmology())


@pytest.fixture(scope="session")
def growing_mode():
    """Heath's integral for the linear growth factor, which tends to `a` at early times."""

    def growth(cosmology, a):
        def hubble(a):
            omega_lambda = 1 - cosmology.Om - cosmology.Ok
            return (cosmology.Om * a**-3 + cosmology.Ok * a**-2 + omega_lambda) ** 0.5

        integral, _ = quad(lambda x: (x * hubble(x)) ** -3, 0, a, epsabs=0, epsrel=1e-12)
        return 2.5 * cosmology.Om * hubble(a) * integral

    return growth

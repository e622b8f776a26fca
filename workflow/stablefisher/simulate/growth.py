"""The growth of perturbations, to first and second order, in a flat or curved universe."""

from collections.abc import Callable
from typing import NamedTuple

from scipy.integrate import solve_ivp

from stablefisher.arrays import Floats
from stablefisher.simulate.cosmology import Cosmology

_EARLY = 1e-5  # a scale factor at which only matter counts


class Growth(NamedTuple):
    """Growth factors D, with D₁ = 1 today and D₂ ≈ −3/7 D₁², and their momenta a² (dD/dt) / H₀."""

    d1: float
    p1: float
    d2: float
    p2: float


def growth_history(cosmology: Cosmology) -> Callable[[float], Growth]:
    """The growth as a function of the scale factor, up to 1."""

    def rates(a: float, state: Floats) -> list[float]:
        d1, p1, d2, p2 = state
        drift = 1 / (a**3 * cosmology.hubble(a))
        kick = 1.5 * cosmology.Om * a * drift
        return [drift * p1, kick * d1, drift * p2, kick * (d2 - d1**2)]

    momentum = _EARLY**3 * cosmology.hubble(_EARLY)
    start = [_EARLY, momentum, -3 / 7 * _EARLY**2, -6 / 7 * _EARLY * momentum]
    solution = solve_ivp(rates, (_EARLY, 1), start, "DOP853", dense_output=True, rtol=1e-9, atol=0)
    today = float(solution.y[0, -1])

    def growth(a: float) -> Growth:
        d1, p1, d2, p2 = solution.sol(a).tolist()
        return Growth(d1 / today, p1 / today, d2 / today**2, p2 / today**2)

    return growth

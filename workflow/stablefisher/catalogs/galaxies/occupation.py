"""The mean numbers of galaxies in a halo, and the masses of halo that they need."""

from math import log, log2

import numpy as np
from scipy.special import erfc

from stablefisher.arrays import Floats
from stablefisher.catalogs.galaxies.settings import HODSettings
from stablefisher.errors import InputError

# The share of the galaxies that may belong in haloes which the catalogue lacks. That share rises
# steeply with the particle mass and with sigma_log_m, so derivatives are off by about ten times it.
MAX_MISSING = 1e-3
# The range of −dlnN(>M)/dlnM over the masses and redshifts of real catalogues.
_SLOPES = (0.8, 3.0)


def mean_occupation(masses: Floats, hod: HODSettings) -> tuple[Floats, Floats]:
    """The mean numbers of central and of satellite galaxies in haloes of those masses, in Msun/h.

    >>> hod = HODSettings(log_m_min=13, sigma_log_m=0.2, log_m0=0, log_m1=13, alpha=1)
    >>> [mean.round(3).tolist() for mean in mean_occupation(np.array([1e13, 1e14]), hod)]
    [[0.5, 1.0], [0.5, 10.0]]
    """
    centrals = erfc((hod.log_m_min - np.log10(masses.clip(min=1e-30))) / hod.sigma_log_m) / 2
    excess = (masses - 10**hod.log_m0).clip(min=0)
    return centrals, centrals * (excess / 10**hod.log_m1) ** hod.alpha


def lightest_host(hod: HODSettings) -> float:
    """A mass, in Msun/h, below which all haloes together host under 10⁻⁵ of the galaxies."""
    # Lighter haloes are more common, which moves the galaxies down the error function's tail.
    widths = 3.3 + _SLOPES[1] * log(10) * hod.sigma_log_m / 2
    return float(10 ** (hod.log_m_min - widths * hod.sigma_log_m))


def missing_share(masses: Floats, hod: HODSettings, least_mass: float) -> float:
    """Roughly the share of the HOD's galaxies whose hosts would be lighter than `least_mass`.

    The mass function is continued downwards as the power law that it follows over the factor of 2
    above that mass. Real ones flatten, so this errs on the high side.
    """
    if least_mass <= lightest_host(hod):
        return 0.0
    resolved = masses[masses >= least_mass]
    if not len(resolved):
        return 1.0
    heavier = max(1, int(np.sum(resolved >= 2 * least_mass)))
    slope = np.clip(log2(len(resolved) / heavier), *_SLOPES)
    edges = np.geomspace(lightest_host(hod), least_mass, 500)
    haloes = -len(resolved) * np.diff((edges / least_mass) ** -slope)
    missing = haloes @ np.add(*mean_occupation(np.sqrt(edges[:-1] * edges[1:]), hod))
    return float(missing / (missing + np.sum(mean_occupation(resolved, hod))))


def check_resolved(masses: Floats, hod: HODSettings, least_mass: float) -> None:
    """Refuse an HOD that needs haloes lighter than the catalogue has."""
    share = missing_share(masses, hod, least_mass)
    if share > MAX_MISSING:
        raise InputError(
            f"the HOD with log_m_min = {hod.log_m_min:g} and sigma_log_m = {hod.sigma_log_m:g} "
            f"would put about {100 * share:.3g}% of its galaxies in haloes lighter than "
            f"{least_mass:.3g} Msun/h (log₁₀ = {np.log10(least_mass):.2f}), which are unresolved "
            f"or absent. At most {MAX_MISSING:.1%} may be: raise log_m_min or lower sigma_log_m"
        )

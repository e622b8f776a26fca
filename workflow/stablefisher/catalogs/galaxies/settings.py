"""The parameters of the halo occupation distribution."""

from pydantic import Field

from stablefisher.settings import Settings


class HODSettings(Settings):
    """The five-parameter halo occupation distribution of Zheng, Coil and Zehavi (2007).

    A halo of mass M has a central galaxy with probability
    N_cen = [1 + erf((log M − log_m_min)/sigma_log_m)]/2, and a Poisson number of satellites with
    mean N_cen ((M − M0)/M1)^alpha. Logarithms are to base 10, and masses are in Msun/h.
    """

    log_m_min: float = Field(ge=6, le=17)
    """log₁₀ of the halo mass, in Msun/h, at which half of the haloes have a central galaxy."""

    sigma_log_m: float = Field(gt=0, le=2)
    """The width, in log₁₀ of halo mass, over which the share of haloes with a central galaxy
    rises from 0 to 1. It divides the argument of the error function, with no factor of √2."""

    log_m0: float = Field(ge=0, le=17)
    """log₁₀ of the halo mass M0, in Msun/h, below which a halo has no satellite galaxies."""

    log_m1: float = Field(ge=6, le=20)
    """log₁₀ of the mass M1, in Msun/h, that sets the number of satellite galaxies: a halo of
    mass M0 + M1 has one on average, if it is sure to have a central galaxy."""

    alpha: float = Field(gt=0, le=3)
    """The power of (M − M0)/M1 that gives the mean number of satellite galaxies in a halo."""

    concentration: float = Field(default=7.0, ge=1, le=100)
    """The concentration of the NFW profile that satellite galaxies follow: a halo's radius over
    its scale radius. It is the same for every halo."""

    overdensity: float = Field(default=200.0, ge=50, le=10_000)
    """The mean density inside a halo's radius, in units of the mean matter density. It turns a
    halo's mass into the radius that bounds its satellites, and so sets their velocities too."""

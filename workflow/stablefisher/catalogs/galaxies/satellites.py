"""Where satellite galaxies lie in their hosts, and how they move."""

import numpy as np
from scipy.special import ndtri

from stablefisher.arrays import Floats
from stablefisher.catalogs.galaxies.draws import Draw, Tags, uniform
from stablefisher.catalogs.header import CRITICAL_DENSITY

_GRAVITY = 4.30092e-9  # Newton's constant, in Mpc (km/s)² / Msun


def halo_radii(masses: Floats, overdensity: float, omega_m: float) -> Floats:
    """The comoving radii, in Mpc/h, that hold those masses at `overdensity` times the mean."""
    return np.cbrt(masses / (4 / 3 * np.pi * overdensity * omega_m * CRITICAL_DENSITY))


def nfw_offsets(tags: Tags, concentration: float) -> Floats:
    """(n, 3) places on an NFW profile that ends at radius 1."""
    radii = np.linspace(0, 1, 4097) ** 2
    enclosed = np.log1p(concentration * radii) - concentration * radii / (1 + concentration * radii)
    # The root of the enclosed mass is linear in radius at the centre, and so interpolates well.
    radius = np.interp(uniform(tags, Draw.RADIUS) ** 0.5, (enclosed / enclosed[-1]) ** 0.5, radii)
    height, azimuth = 2 * uniform(tags, Draw.HEIGHT) - 1, 2 * np.pi * uniform(tags, Draw.AZIMUTH)
    ring = np.sqrt(1 - height**2)
    return np.transpose(radius * np.array([ring * np.cos(azimuth), ring * np.sin(azimuth), height]))


def virial_velocities(
    tags: Tags, component: str, masses: Floats, radii: Floats, redshift: float
) -> Floats:
    """One component, such as `vx`, of Gaussian velocities in km/s, with a variance of GM/2R.

    R is the proper radius, which is the comoving one of `radii` over 1 + z.
    """
    dispersions = np.sqrt(_GRAVITY * masses * (1 + redshift) / (2 * radii))
    return dispersions * ndtri(uniform(tags, Draw[component.upper()]))

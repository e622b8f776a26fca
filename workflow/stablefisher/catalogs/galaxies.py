"""Galaxies from the halo occupation distribution of Zheng, Coil and Zehavi (2007)."""

from dataclasses import replace
from math import log, log2

import numpy as np
from scipy.special import erfc, ndtri
from scipy.stats import poisson

from stablefisher.arrays import Floats, Ints
from stablefisher.catalogs.catalog import Catalog, wrap
from stablefisher.catalogs.expected import CRITICAL_DENSITY
from stablefisher.catalogs.ranking import Draw, Tags, row_hashes, uniform
from stablefisher.catalogs.samples import HODSettings
from stablefisher.errors import InputError, concerning

MAX_GALAXIES = 50_000_000  # in one box
MAX_SATELLITES = 100_000  # in one halo

# The share of the galaxies that may belong in haloes which the catalogue lacks. That share rises
# steeply with the particle mass and with sigma_log_m, so derivatives are off by about ten times it.
MAX_MISSING = 1e-3
# The range of −dlnN(>M)/dlnM over the masses and redshifts of real catalogues.
_SLOPES = (0.8, 3.0)

_GRAVITY = 4.30092e-9  # Newton's constant, in Mpc (km/s)² / Msun


def populate(haloes: Catalog, mass: str, hod: HODSettings, least_mass: float) -> Catalog:
    """Galaxies in those haloes.

    A central galaxy has its halo's position and velocity. Satellites follow an NFW profile, and
    have virial velocities about the halo's. Their mean number is modulated by the mean central
    occupation, as in Zheng et al., but is drawn whether or not the halo got its central.

    Every random number is fixed by a halo's tag. A small change to the HOD thus adds or removes a
    few galaxies and leaves the rest in place, which keeps the noise out of derivatives.

    Args:
        haloes: Host haloes in real space, with `omega_m` and a uint64 column `tag` that is a
            pseudo-random identity for each. If they have any of the columns `vx`, `vy` and `vz`,
            they need `redshift` too.
        mass: The column of halo masses, in Msun/h.
        hod: The halo occupation distribution.
        least_mass: The mass, in Msun/h, below which the catalogue is unresolved or empty.

    Returns:
        The galaxies, those of the heaviest host first, with their host's columns. The velocities
        and the `tag` are their own, and a galaxy has the same tag at every HOD.

    Raises:
        InputError: If the HOD needs haloes below `least_mass`, or gives no galaxy or too many.

    Examples:
        >>> columns = {"m200b": np.array([1e14, 1e11]), "tag": np.array([7, 8], np.uint64)}
        >>> haloes = Catalog(np.full((2, 3), 50.0), 100.0, columns, omega_m=0.3)
        >>> hod = HODSettings(log_m_min=13, sigma_log_m=0.2, log_m0=15, log_m1=14, alpha=1)
        >>> populate(haloes, "m200b", hod, least_mass=1e11).positions
        array([[50., 50., 50.]])
    """
    masses, tags = haloes[mass].astype(np.float64), haloes["tag"].astype(np.uint64)
    velocities = [name for name in ("vx", "vy", "vz") if name in haloes]
    with concerning(haloes.source):
        if haloes.omega_m is None:
            raise InputError("an HOD needs Om for the haloes' radii, and the file doesn't state it")
        if velocities and haloes.redshift is None:
            raise InputError(
                "satellites' velocities need the redshift, which the file doesn't state"
            )
        if not np.isfinite(masses).all():
            raise InputError(f"some of the masses in {mass!r} are NaN or infinite")
        check_resolved(masses, hod, least_mass)
        hosts, numbers = _members(masses, tags, hod)

    # Taking rows makes copies, which are ours to change.
    galaxies, own_tags = haloes.take(hosts), row_hashes([numbers], tags[hosts])
    moved = np.flatnonzero(numbers)
    satellite_tags, host_masses = own_tags[moved], masses[hosts[moved]]
    radii = halo_radii(host_masses, hod.overdensity, haloes.omega_m)
    positions = galaxies.positions.astype(np.float64, copy=False)
    positions[moved] += radii[:, None] * nfw_offsets(satellite_tags, hod.concentration)
    columns = galaxies.columns | {"tag": own_tags}
    for name in velocities:
        assert haloes.redshift is not None
        columns[name] = columns[name].astype(np.float64, copy=False)
        columns[name][moved] += virial_velocities(
            satellite_tags, name, host_masses, radii, haloes.redshift
        )
    return replace(galaxies, positions=wrap(positions, haloes.box_size), columns=columns)


def _members(masses: Floats, tags: Tags, hod: HODSettings) -> tuple[Ints, Ints]:
    """Each galaxy's host, and its number there: 0 for the central, and from 1 for satellites."""
    mean_centrals, mean_satellites = mean_occupation(masses, hod)
    total, most = mean_centrals.sum() + mean_satellites.sum(), mean_satellites.max(initial=0)
    if total > MAX_GALAXIES or most > MAX_SATELLITES:
        raise InputError(
            f"the HOD would give {total:.3g} galaxies, with {most:.3g} in one halo; the limits are "
            f"{MAX_GALAXIES:,} and {MAX_SATELLITES:,}. Are log_m_min and log_m1 log₁₀ of Msun/h?"
        )
    centrals = uniform(tags, Draw.CENTRAL) < mean_centrals
    counts = centrals + _poisson_quantiles(uniform(tags, Draw.SATELLITES), mean_satellites)
    occupied = np.flatnonzero(counts)
    if not len(occupied):
        raise InputError(
            f"the HOD with log_m_min = {hod.log_m_min:g} puts no galaxy in any of the "
            f"{len(masses):,} haloes. Are their masses in Msun/h?"
        )
    occupied = occupied[np.lexsort((tags[occupied], -masses[occupied]))]
    counts = counts[occupied]
    hosts = np.repeat(occupied, counts)
    places = np.arange(len(hosts)) - np.repeat(np.cumsum(counts) - counts, counts)
    return hosts, places + ~centrals[hosts]


def _poisson_quantiles(shares: Floats, means: Floats) -> Ints:
    """The inverse of the Poisson distribution. It is slow, so the many zeros are found first."""
    counts, some = np.zeros(len(means), np.int64), shares > np.exp(-means)
    counts[some] = poisson.ppf(shares[some], means[some])
    return counts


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

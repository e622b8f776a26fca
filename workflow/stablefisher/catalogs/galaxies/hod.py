"""Galaxies from the halo occupation distribution of Zheng, Coil and Zehavi (2007)."""

from dataclasses import replace

import numpy as np
from scipy.stats import poisson

from stablefisher.arrays import Floats, Ints
from stablefisher.catalogs.catalog import Catalog
from stablefisher.catalogs.galaxies.draws import Draw, Tags, galaxy_tags, uniform
from stablefisher.catalogs.galaxies.occupation import check_resolved, mean_occupation
from stablefisher.catalogs.galaxies.satellites import halo_radii, nfw_offsets, virial_velocities
from stablefisher.catalogs.galaxies.settings import HODSettings
from stablefisher.errors import InputError, concerning
from stablefisher.geometry import wrap

MAX_GALAXIES = 50_000_000  # in one box
MAX_SATELLITES = 100_000  # in one halo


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
    galaxies, own_tags = haloes.take(hosts), galaxy_tags(tags[hosts], numbers)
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

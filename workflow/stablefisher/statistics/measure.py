"""From a statistic's settings to its values on a tracer sample."""

from collections.abc import Callable

import numpy as np

from stablefisher.arrays import Bools, Floats
from stablefisher.catalogs.catalog import Catalog
from stablefisher.errors import InputError
from stablefisher.statistics.custom import CustomStatistic
from stablefisher.statistics.hmf import mass_function, sample_edge
from stablefisher.statistics.settings import (
    CorrelationSettings,
    FunctionSettings,
    HMFSettings,
    KNNSettings,
    StatisticSettings,
    VVFSettings,
)
from stablefisher.statistics.subsamples import draw_members
from stablefisher.statistics.vvf import PERCENTILES, volume_percentiles
from stablefisher.voronoi.settings import Engine
from stablefisher.voronoi.volumes import subsample_volumes

# From tracers and sub-boxes per side to (subboxes³, points).
Estimator = Callable[[Catalog, int], Floats]


def estimator(settings: StatisticSettings, mass: str | None) -> Estimator:
    """The estimator of any statistic but the VVF, which starts from cell volumes."""
    if isinstance(settings, FunctionSettings):
        return CustomStatistic(settings)
    assert not isinstance(settings, VVFSettings)

    def estimate(tracers: Catalog, subboxes: int) -> Floats:
        h = unit_of(tracers, settings.units)
        positions, box_size = tracers.positions / h, tracers.box_size / h
        if isinstance(settings, HMFSettings):
            if mass is None:
                raise InputError("the mass function needs a mass column")
            masses = tracers[mass].astype(float) / h
            particle_mass = tracers.particle_mass and tracers.particle_mass / h
            edges, spread = mass_edges(settings), not settings.plain_counts
            return mass_function(
                positions, box_size, masses, edges, subboxes, spread, particle_mass
            )
        if isinstance(settings, CorrelationSettings):
            from stablefisher.statistics.correlation import correlation_function

            return correlation_function(positions, box_size, _pair_edges(settings), subboxes)
        from stablefisher.statistics.knn import knn_cdf

        radii, queries = _knn_radii(settings), settings.queries_per_side
        return knn_cdf(positions, box_size, radii, settings.neighbours, subboxes, queries)

    return estimate


def measure_draws(estimate: Estimator, tracers: Catalog, members: Bools, subboxes: int) -> Floats:
    """(draws, subboxes³, points), for the (draws, n) `members`."""
    return np.array([estimate(tracers.take(rows), subboxes) for rows in members])


def measure_sample(
    tracers: Catalog,
    settings: StatisticSettings,
    mass: str | None,
    subboxes: int,
    seed: int,
    engine: Engine,
) -> Floats:
    """Any statistic in one step: (draws, subboxes³, points), the full sample first."""
    positions, box_size = tracers.positions, tracers.box_size
    members = draw_members(positions, range(settings.subsamples + 1), settings.fraction, seed)
    if not isinstance(settings, VVFSettings):
        return measure_draws(estimator(settings, mass), tracers, members, subboxes)
    volumes = subsample_volumes(positions, box_size, members, engine)
    assert volumes is not None
    return volume_percentiles(volumes, positions, box_size, subboxes, settings.normalize)


def coordinates(settings: StatisticSettings) -> Floats | None:
    """Each point's percentile, log₁₀ mass or distance; None for a user's statistic."""
    match settings:
        case VVFSettings():
            return PERCENTILES
        case HMFSettings():
            return np.round(mass_edges(settings)[:-1] + settings.bin_width / 2, 10)
        case CorrelationSettings():
            edges = _pair_edges(settings)
            return np.sqrt(edges[:-1] * edges[1:])
        case KNNSettings():
            return np.tile(_knn_radii(settings), len(settings.neighbours))
    return None


def complete_above(tracers: Catalog, settings: HMFSettings, mass: str) -> float:
    """The mass, in the mass function's units, above which bins are clear of the sample's cut."""
    masses, spread = tracers[mass].astype(float), not settings.plain_counts
    return sample_edge(masses, spread, tracers.particle_mass) / unit_of(tracers, settings.units)


def unit_of(tracers: Catalog, units: str) -> float:
    """What to divide the catalogue's Mpc/h and Msun/h by."""
    if units.endswith("/h"):
        return 1.0
    if tracers.h is None:
        raise InputError(f"{units} needs h, which neither the file nor the settings give")
    return tracers.h


def mass_edges(settings: HMFSettings) -> Floats:
    return settings.log_mass[0] + settings.bin_width * np.arange(settings.bins + 1.0)


def _pair_edges(settings: CorrelationSettings) -> Floats:
    return np.geomspace(*settings.radii, settings.bins + 1)


def _knn_radii(settings: KNNSettings) -> Floats:
    return np.geomspace(*settings.radii, settings.bins)

"""What a try can tell before any job runs: of a catalogue, a user's function, a prior, or whether
the particles resolve the tracer samples."""

import math
import os
import sys
from collections.abc import Iterator, Mapping
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.catalogs.catalog import Catalog
from stablefisher.catalogs.expected import particle_mass
from stablefisher.catalogs.files import catalog_stats
from stablefisher.catalogs.samples import MASS_ROUNDING, TracerSettings
from stablefisher.errors import InputError
from stablefisher.fisher.option_types import ScanSettings, statistics_named
from stablefisher.fisher.options import ForecastOptions
from stablefisher.pipeline.config.design import expected
from stablefisher.pipeline.config.model import Config
from stablefisher.pipeline.config.sources import source_of
from stablefisher.pipeline.config.suite import SimulationList, axis_cosmologies
from stablefisher.simulations.builtin.cosmology import Cosmology
from stablefisher.simulations.builtin.power import halo_densities
from stablefisher.statistics.custom import OwnStatistic, split
from stablefisher.statistics.statistic import Record, Statistic
from stablefisher.suite.source import FIDUCIAL

_USUAL_TRACERS, _MOST_TRACERS = 5_000, 20_000  # that a function is tried on
_EDGES = np.geomspace(1e8, 1e16, 161)  # Msun/h
_MASSES = np.sqrt(_EDGES[:-1] * _EDGES[1:])
# The simulator's rare haloes are up to this much heavier than estimated. Particles beside separate
# baryons are up to as much lighter than Ωm implies.
_DOUBT = 1.2
_OVERESTIMATE = 1.15  # at most, of the number of the simulator's haloes
_SIGMAS = 3  # of a box's count of haloes below the mean


def column_faults(config: Config, suite: SimulationList) -> Iterator[str]:
    """What the header of the first fiducial catalogue lacks, or contradicts, for each sample."""
    assert config.catalogs is not None
    for sample in config.measured_samples:
        redshift = config.redshift_of(sample)
        path = suite.paths.get((FIDUCIAL, min(suite.seeds[FIDUCIAL], default=0), redshift))
        if not path or not any(stat.st_size for stat in catalog_stats(path).values()):
            continue
        from stablefisher.catalogs.tracers import check_header  # slow to import

        box = replace(expected(config, config.fiducial), redshift=redshift)
        try:
            check_header(
                Path(path).expanduser(), sample, config.tracers[sample], box, config.catalogs
            )
        except InputError as error:
            yield str(error)


def tried_statistics(config: Config, faults: list[str]) -> dict[str, Statistic]:
    """By `<sample>/<statistic>`, those whose points are known. Failures are added to `faults`."""
    known: dict[str, Statistic] = {}
    for sample, name in config.measured:
        statistic = config.statistic(sample, name)
        if not isinstance(statistic, OwnStatistic):
            if not any(statistic.faults(config.tracers[sample], config.box)):
                known[f"{sample}/{name}"] = statistic
        elif statistic.trial and Path(statistic.path).is_file():
            tracers = _random_tracers(config, sample)
            try:
                # In a process of its own, which keeps the function's imports and crashes to itself.
                with ProcessPoolExecutor(1, get_context("fork")) as process:
                    layout = process.submit(_layout, statistic, tracers, config.subboxes).result()
                known[f"{sample}/{name}"] = statistic.as_measured([layout])
            except (InputError, BrokenProcessPool, SystemExit) as error:
                cause = error if isinstance(error, InputError) else "it ended its process"
                faults.append(
                    f"statistics.{name}: on random points, {cause}. If it can run only in a job, "
                    "or only on real tracers, give it `trial: false`"
                )
    return known


def _layout(statistic: OwnStatistic, tracers: Catalog, subboxes: int) -> Record:
    """What the function says of its points. Its values may be NaN, since the tracers are unreal."""
    sys.dont_write_bytecode = True
    os.dup2(2, 1)  # Snakemake's own output may be a graph or a table
    statistic.curves(next(split(tracers, subboxes)))
    return statistic.layout_record()


def _random_tracers(config: Config, sample: str) -> Catalog:
    """Unclustered points in the fiducial box, with the columns that the sample will have."""
    assert config.box_size and config.particles
    settings, box = config.tracers[sample], expected(config, config.fiducial)
    omega_m, h = box.omega_m or 0.3, box.h or 0.7
    count = min(settings.size(config.box_size, h) or _USUAL_TRACERS, _MOST_TRACERS)
    rng = np.random.default_rng(0)
    columns: dict[str, Any] = {name: rng.uniform(1, 1000, count) for name in settings.kept}
    columns |= {name: np.arange(count) for name in ("id", "pid", "particles") if name in columns}
    one_particle = particle_mass(omega_m, config.box_size, config.particles)
    if settings.mass:
        lightest = settings.min_mass or max(settings.min_particles, 1) * one_particle
        columns[settings.mass] = lightest * count / np.arange(1, count + 1)
    positions = rng.uniform(0, config.box_size, (count, 3))
    redshift = config.redshift_of(sample)
    tracers = Catalog(
        positions,
        config.box_size,
        columns,
        f"the sample {sample}",
        omega_m,
        h,
        redshift,
        one_particle,
    )
    sight = settings.redshift_space and settings.redshift_space[-1]
    return replace(settings.describe(tracers), line_of_sight=sight)


def forecast_faults(
    config: Config, forecast: ForecastOptions, statistics: Mapping[str, Statistic]
) -> Iterator[str]:
    """What would stop a forecast, which `Config.analysis` has completed, once it has its boxes."""
    from stablefisher.fisher.inputs import check_options  # slow to import

    for name in statistics.keys() & forecast.statistics:
        try:
            _check_scales(forecast, name, statistics[name])
        except InputError as error:
            yield str(error)
    if config.summaries:
        return  # those files name their own parameters
    nuisance: dict[str, float] = {}
    for name in forecast.statistics:
        nuisance |= {key: one.fiducial for key, one in config.nuisances(*name.split("/")).items()}
    values = nuisance | forecast.fiducial_values
    settings = forecast.model_copy(update={"fiducial_values": values})
    try:
        check_options(settings, [*config.parameters, *nuisance], nuisance)
    except InputError as error:
        yield str(error)


def _check_scales(forecast: ForecastOptions, name: str, statistic: Statistic) -> None:
    """Refuse a `range` or a `scan` that the statistic's points don't allow."""
    from stablefisher.fisher.inputs import edges_of, in_range

    scanned = forecast.scan.statistics if isinstance(forecast.scan, ScanSettings) else ()
    limits, x = forecast.ranges(forecast.statistics).get(name), statistic.points()
    if x is None:
        if limits or statistics_named(scanned, [name]):
            raise InputError(f"its range or scan needs coordinates, but {name} has none")
    elif limits:
        own = forecast.model_copy(update={"range": limits})
        in_range(own, edges_of(x, statistic.bin_edges()), {name: np.arange(len(x))})


class Reach(NamedTuple):
    """The mass of the lightest haloes that a sample needs, over the lightest resolved mass."""

    at_worst: float  # from 1 up, the sample is surely resolved
    at_best: float  # below 1, it surely is not
    resolved: float  # Msun/h


def resolves(config: Config, values: Mapping[str, float]) -> bool:
    """Whether every sample can be measured at those values. The others are the fiducial's.

    Where that is in doubt, they must do as well as one of the config's own cosmologies.
    """
    for sample in config.measured_samples:
        try:
            reach = _least_reach(config, sample, config.fiducial | dict(values))
        except InputError:  # the simulator has no such cosmology
            return False
        own = (_least_reach(config, sample, c.values) for c in axis_cosmologies(config).values())
        if reach < 1 and reach < min(own):
            return False
    return True


def _least_reach(config: Config, sample: str, values: Mapping[str, float]) -> float:
    return min(_reach(config, sample, one, values).at_worst for one in _with_steps(config, sample))


def resolution_faults(config: Config, suite: SimulationList) -> Iterator[str]:
    """One fault for each sample that some cosmology of the suite surely doesn't resolve."""
    for sample in config.measured_samples:
        reach, name, settings = min(
            (
                (_reach(config, sample, settings, cosmology.values), name, settings)
                for settings in _with_steps(config, sample)
                for name, cosmology in suite.cosmologies.items()
            ),
            key=lambda found: found[0].at_best,
        )
        if reach.at_best >= 1:
            continue
        assert config.particles
        needed = math.sqrt(reach.at_worst * reach.at_best) * reach.resolved
        stepped = ", with its nuisance steps," if config.nuisances(sample) else ""
        particles = math.ceil(config.particles / reach.at_worst ** (1 / 3))
        smaller = _smaller_sample(config, sample, settings, suite.cosmologies[name].values)
        yield (
            f"tracers.{sample}: this sample{stepped} needs haloes down to about {needed:.3g} "
            f"Msun/h, but in the boxes of {name} those of `min_particles` weigh "
            f"{reach.resolved:.3g}. Give it {smaller}, or the boxes `particles: {particles}`"
        )


def _smaller_sample(
    config: Config, sample: str, stepped: TracerSettings, values: Mapping[str, float]
) -> str:
    """A setting of the sample at which its `stepped` form would be resolved."""
    settings, heavier = config.tracers[sample], 1 / _reach(config, sample, stepped, values).at_worst
    if settings.min_mass:
        return f"`min_mass: {1.01 * heavier * settings.min_mass:.2e}`"
    if settings.hod:
        return f"`log_m_min: {settings.hod.log_m_min + math.log10(heavier):.2f}`"
    assert config.box_size
    count = stepped.size(config.box_size, Cosmology.from_values(values).h) or 1
    while count > 1 and heavier > 1:
        count = int(0.9 * count)
        fewer = stepped.model_copy(update={"density": None, "count": count})
        heavier = 1 / _reach(config, sample, fewer, values).at_worst
    return f"`count: {count}`" + (" in place of its density" if settings.density else "")


def _with_steps(config: Config, sample: str) -> Iterator[TracerSettings]:
    """A sample's settings, and then those at each step of its nuisance parameters."""
    settings = config.tracers[sample]
    yield settings
    for varied in config.nuisances(sample).values():
        yield varied.moved(settings, -1)
        yield varied.moved(settings, +1)


def _reach(
    config: Config, sample: str, settings: TracerSettings, values: Mapping[str, float]
) -> Reach:
    assert config.catalogs and config.box_size and config.particles
    simulator, background = config.catalogs.simulate, expected(config, values)
    fewest = settings.min_particles * (1 - MASS_ROUNDING)
    if simulator:
        fewest = max(fewest, simulator.min_particles - 0.5)
    resolved = fewest * particle_mass(background.omega_m or 0, config.box_size, config.particles)
    cosmology = Cosmology.from_values(values) if simulator else Cosmology()
    redshift = config.redshift_of(sample)

    if resolved and settings.min_mass:
        lowest = highest = settings.min_mass
    elif resolved and settings.hod:
        highest = _lightest_host(settings, cosmology, redshift)
        lowest = highest / _DOUBT
    elif simulator and settings.is_ranked:
        count, volume = settings.size(config.box_size, cosmology.h) or 1, config.box_size**3
        unlucky = _OVERESTIMATE * count + _SIGMAS * math.sqrt(count)
        linked = simulator.linking_length / 0.2  # a group's mass grows about in proportion to it
        lowest = linked * _lightest_ranked(settings, cosmology, redshift, unlucky / volume)
        highest = linked * _DOUBT * _lightest_ranked(settings, cosmology, redshift, count / volume)
    else:  # there is no cut, or only the catalogues can tell
        return Reach(math.inf, math.inf, resolved)
    if not source_of(config).makes_boxes:
        highest *= _DOUBT
    return Reach(lowest / resolved, highest / resolved, resolved)


@cache
def _lightest_host(settings: TracerSettings, cosmology: Cosmology, redshift: float) -> float:
    from stablefisher.catalogs.galaxies import MAX_MISSING, mean_occupation  # slow to import

    assert settings.hod
    centrals, satellites = mean_occupation(_MASSES, settings.hod)
    galaxies = halo_densities(cosmology, redshift, _EDGES) * (centrals + satellites)
    return _mass_above(galaxies, (1 - MAX_MISSING) * galaxies.sum())


@cache
def _lightest_ranked(
    settings: TracerSettings, cosmology: Cosmology, redshift: float, density: float
) -> float:
    """For the top haloes, at that density in (h/Mpc)³."""
    haloes = halo_densities(cosmology, redshift, _EDGES)
    if not settings.scatter:
        return _mass_above(haloes, density)
    from scipy.special import ndtr  # slow to import

    # By threshold and by mass, the haloes that scatter lifts over the threshold.
    taken = haloes * ndtr(np.log10(_MASSES / _MASSES[:, None]) / settings.scatter)
    sample = taken[abs(taken.sum(axis=1) - density).argmin()]
    return _mass_above(sample, (1 - settings.max_unresolved) * sample.sum())


def _mass_above(in_bins: Floats, total: float) -> float:
    """The mass above which the bins hold that total."""
    heavier = np.cumsum(in_bins[::-1])
    return float(np.interp(total, heavier, _EDGES[-2::-1]))

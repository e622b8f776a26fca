"""What a try can tell before any job runs: of a catalogue, a user's function, or a prior."""

import os
import sys
from collections.abc import Iterator, Mapping
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from stablefisher.catalogs.catalog import Catalog
from stablefisher.catalogs.expected import particle_mass
from stablefisher.catalogs.files import catalog_stats
from stablefisher.errors import InputError
from stablefisher.fisher.names import statistics_named
from stablefisher.fisher.option_types import ScanSettings
from stablefisher.fisher.options import ForecastOptions
from stablefisher.pipeline.config.background import expected
from stablefisher.pipeline.config.model import Config
from stablefisher.pipeline.config.suite import SimulationList
from stablefisher.statistics.custom import OwnStatistic, split
from stablefisher.statistics.statistic import Record, Statistic
from stablefisher.suite.source import FIDUCIAL

_USUAL_TRACERS, _MOST_TRACERS = 5_000, 20_000  # that a function is tried on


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
    from stablefisher.fisher.problem import edges_of, in_range

    scanned = forecast.scan.statistics if isinstance(forecast.scan, ScanSettings) else ()
    limits, x = forecast.ranges(forecast.statistics).get(name), statistic.points()
    if x is None:
        if limits or statistics_named(scanned, [name]):
            raise InputError(f"its range or scan needs coordinates, but {name} has none")
    elif limits:
        own = forecast.model_copy(update={"range": limits})
        in_range(own, edges_of(x, statistic.bin_edges()), {name: np.arange(len(x))})

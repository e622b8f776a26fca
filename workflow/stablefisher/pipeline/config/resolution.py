"""Whether a cosmology's particles resolve the tracer samples, told before any box is made."""

import math
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.catalogs.expected import particle_mass
from stablefisher.catalogs.samples import MASS_ROUNDING, TracerSettings
from stablefisher.errors import InputError
from stablefisher.pipeline.config.background import expected
from stablefisher.pipeline.config.model import Config
from stablefisher.pipeline.config.sources import source_of
from stablefisher.pipeline.config.suite import SimulationList, axis_cosmologies
from stablefisher.simulations.builtin.abundance import halo_densities
from stablefisher.simulations.builtin.cosmology import Cosmology

_EDGES = np.geomspace(1e8, 1e16, 161)  # Msun/h
_MASSES = np.sqrt(_EDGES[:-1] * _EDGES[1:])
# The simulator's rare haloes are up to this much heavier than estimated. Particles beside separate
# baryons are up to as much lighter than Ωm implies.
_DOUBT = 1.2
_OVERESTIMATE = 1.15  # at most, of the number of the simulator's haloes
_SIGMAS = 3  # of a box's count of haloes below the mean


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

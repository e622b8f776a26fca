"""The views of each tracer sample: by line of sight, repeat of the draws and nuisance offset.

The jobs treat a view as a sample of its own, of only those boxes that derivatives are taken on.
"""

from collections.abc import Iterator
from itertools import product

from stablefisher.pipeline.config.model import Config
from stablefisher.pipeline.config.suite import SimulationList
from stablefisher.pipeline.stages.recipes import SampleRecipe, View
from stablefisher.suite.cosmology_names import FIDUCIAL


def views(config: Config, sample: str, statistic: str | None = None) -> Iterator[SampleRecipe]:
    """Those that one statistic is measured on, or else any. The sample itself is the first."""
    settings = config.tracers[sample]
    averaged = settings.redshift_space == "xyz"
    shifts = {("", 0): settings}
    for name, varied in config.nuisances(sample, statistic).items():
        shifts |= {(name, offset): varied.moved(settings, offset) for offset in (-1, 1)}
    sights = ("", "x", "y") if averaged else ("",)
    for (nuisance, offset), moved in shifts.items():
        for repeat, sight in product(range(config.repeats_of(sample, statistic)), sights):
            view = View(sight=sight, repeat=repeat, nuisance=nuisance, offset=offset)
            seen = moved.model_copy(update={"redshift_space": sight or "z"} if averaged else {})
            yield SampleRecipe(name=view.name(sample), settings=seen, view=view).current()


def sample_of(name: str) -> str:
    """The sample that a view is of.

    >>> sample_of(View(sight="x", nuisance="Mmin", offset=1).name("main"))
    'main'
    """
    return name.partition("+")[0]


def nuisance_seeds(config: Config, suite: SimulationList, name: str) -> list[int]:
    """The fiducial seeds on which a nuisance parameter's derivative is taken."""
    return suite.seeds[FIDUCIAL][: config.nuisance[name].seeds]


def fiducial_seeds(config: Config, suite: SimulationList, recipe: SampleRecipe) -> set[int]:
    """The fiducial seeds that a view is needed for."""
    if recipe.view.nuisance:
        return set(nuisance_seeds(config, suite, recipe.view.nuisance))
    if recipe.view == View():
        return set(suite.seeds[FIDUCIAL])
    twins = [seeds for cosmology, seeds in suite.seeds.items() if cosmology != FIDUCIAL]
    twins += [
        nuisance_seeds(config, suite, name) for name in config.nuisances(sample_of(recipe.name))
    ]
    return set().union(*twins).intersection(suite.seeds[FIDUCIAL])

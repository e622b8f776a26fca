"""Dividing the config into the parts of recipes.

A tracer sample has views: by line of sight, repeat of the draws and nuisance offset. The jobs treat
a view as a sample of its own, of only those boxes that derivatives are taken on.
"""

from collections.abc import Iterator
from itertools import product

from stablefisher.catalogs.formats.request import ReadSettings
from stablefisher.pipeline.config.design import expected
from stablefisher.pipeline.config.model import Config
from stablefisher.pipeline.config.runs import offsets_from_fiducial
from stablefisher.pipeline.config.sources import (
    CommandSource,
    source_of,
    summaries_source,
    summaries_stats,
)
from stablefisher.pipeline.config.suite import SimulationList
from stablefisher.pipeline.stages.recipes import (
    CatalogRecipe,
    DerivativesRecipe,
    ExternalRecipe,
    ForecastRecipe,
    MeasurementRecipe,
    Recipe,
    ReportRecipe,
    RobustnessRecipe,
    RunGroup,
    SampleRecipe,
    StepRecipe,
    SuiteRecipe,
    View,
    files_stamp,
)
from stablefisher.simulations.builtin.cosmology import with_defaults
from stablefisher.statistics.measurement import ENOUGH_BOXES, shifts_needed
from stablefisher.statistics.vvf import VoronoiVolumeFunction
from stablefisher.suite.model import Parameter
from stablefisher.suite.source import FIDUCIAL
from stablefisher.text.ranges import format_ranges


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


def nuisance_seeds(config: Config, suite: SimulationList, name: str) -> tuple[int, ...]:
    """The fiducial seeds on which a nuisance parameter's derivative is taken."""
    return tuple(suite.seeds[FIDUCIAL][: config.nuisance[name].seeds])


def fiducial_seeds(config: Config, suite: SimulationList, recipe: SampleRecipe) -> set[int]:
    """The fiducial seeds that a view is needed for."""
    if recipe.view.nuisance:
        return set(nuisance_seeds(config, suite, recipe.view.nuisance))
    if recipe.view == View():
        return set(suite.seeds[FIDUCIAL])
    twins: set[int] = set()
    twins.update(*(seeds for cosmology, seeds in suite.seeds.items() if cosmology != FIDUCIAL))
    for name in config.nuisances(sample_of(recipe.name)):
        twins.update(nuisance_seeds(config, suite, name))
    return twins.intersection(suite.seeds[FIDUCIAL])


def sample_recipes(config: Config) -> dict[str, SampleRecipe]:
    """Every view of every sample that is measured, by name."""
    return {view.name: view for sample, _ in config.measured for view in views(config, sample)}


def shifts_of(config: Config, suite: SimulationList) -> int:
    """The shifts a side of the fiducial sub-boxes. Boxes that the loop adds don't change them."""
    seeds = config.seeds.fiducial if config.seeds else suite.seeds[FIDUCIAL]
    return config.shifts or shifts_needed(config.subboxes, len(seeds))


def external_recipe(config: Config, name: str) -> ExternalRecipe:
    source = summaries_source(config.summaries[name], config)
    return ExternalRecipe(stamp=files_stamp(summaries_stats(source)), source=source).current()


def config_parts(config: Config, suite: SimulationList | None) -> dict[str, Recipe]:
    """By its name, each recipe that needs no look at the user's data."""
    parts: dict[str, Recipe] = {"derivatives": DerivativesRecipe()}
    if suite:
        parts.update(_steps(config, suite))
        parts.update(_catalogs(config, suite))
        parts.update(_measurements(config, suite))
        parts["suite"] = _suite(config, suite)
    for name, settings in config.analyses.items():
        forecast = ForecastRecipe(name=name, settings=settings, all_figures=config.all_figures)
        parts[f"forecasts/{name}"] = forecast
    about = tuple(_about(config, suite)) if suite else ()
    parts["report"] = ReportRecipe(
        title=config.name, about=about, forecasts=tuple(config.analyses), figures=config.figures
    )
    parts["robustness"] = RobustnessRecipe(title=config.name)
    return {name: recipe.current() for name, recipe in parts.items()}


def _steps(config: Config, suite: SimulationList) -> Iterator[tuple[str, Recipe]]:
    source = source_of(config)
    if isinstance(source, CommandSource):
        for cosmology in suite.cosmologies:
            for command in source.commands(suite, cosmology):
                yield f"steps/{command.step}/{cosmology}", StepRecipe(**dict(command))


def _catalogs(config: Config, suite: SimulationList) -> Iterator[tuple[str, Recipe]]:
    assert config.catalogs is not None
    simulator = config.catalogs.simulate
    reader = ReadSettings(**config.catalogs.model_dump(include=set(ReadSettings.model_fields)))
    for name, cosmology in suite.cosmologies.items():
        recipe = CatalogRecipe(
            cosmology=name,
            expected=expected(config, cosmology.values),
            reader=reader,
            simulator=simulator,
            values=with_defaults(cosmology.values) if simulator else None,
        )
        yield f"catalogs/{name}", recipe


def _measurements(config: Config, suite: SimulationList) -> Iterator[tuple[str, Recipe]]:
    # More seeds leave this as it is, so that they don't have the others measured again.
    first = sorted(suite.seeds[FIDUCIAL])[:ENOUGH_BOXES]
    tiled_up_to = max(first[0] + ENOUGH_BOXES - 1, first[-1])
    for sample, name in config.measured:
        statistic = config.statistic(sample, name)
        itself, *others = views(config, sample, name)
        recipe = MeasurementRecipe(
            sample=itself,
            name=name,
            statistic=statistic.model_copy(update={"tracers": None}),
            subboxes=config.subboxes,
            shifts=shifts_of(config, suite),
            tiled_up_to=tiled_up_to,
            seed=config.subsample_seed,
            engine=config.engine if isinstance(statistic, VoronoiVolumeFunction) else None,
            code=statistic.code_digest(),
        )
        for view in (itself, *others):
            yield f"measurements/{view.name}/{name}", recipe.model_copy(update={"sample": view})


def _suite(config: Config, suite: SimulationList) -> SuiteRecipe:
    assert config.box_size is not None
    parameters, groups = [], []
    for name, varied in config.parameters.items():
        parameters.append((name, Parameter(varied.step, config.fiducial[name], varied.label)))
        seeds, axis = tuple(suite.axis_seeds.get(name, ())), suite.offsets(name)
        for steps, cosmology in axis.items():
            if seeds and cosmology != FIDUCIAL:
                offsets = {name: steps * (varied.step or 0)}
                groups.append(RunGroup(cosmology, seeds, offsets, axis=name, twin=axis[0]))
    for cosmology, further in suite.further_seeds().items():
        offsets = offsets_from_fiducial(config, suite.cosmologies[cosmology].values)
        groups.append(RunGroup(cosmology, tuple(further), offsets))
    for name, nuisance in config.nuisance.items():
        setting, seeds = nuisance.of(name, config.tracers), nuisance_seeds(config, suite, name)
        parameters.append((name, Parameter(setting.step, setting.fiducial, nuisance.label, True)))
        for side in (-1, 1):
            view = View(nuisance=name, offset=side)
            groups.append(RunGroup(FIDUCIAL, seeds, {name: side * setting.step}, view=view))
    return SuiteRecipe(
        box_size=config.box_size,
        fiducial=config.fiducial,
        redshift=config.redshift,
        fiducial_seeds=format_ranges(suite.seeds[FIDUCIAL]),
        parameters=tuple(parameters),
        varied=tuple(groups),
    )


def _about(config: Config, suite: SimulationList) -> Iterator[tuple[str, str]]:
    """Facts on the suite, for the report."""
    assert config.catalogs is not None
    yield (
        "Suite",
        f"{suite.size:,} boxes ({len(suite.seeds[FIDUCIAL]):,} fiducial) of "
        f"{config.box_size:g} Mpc/h with {config.particles}³ particles, at z = "
        + ", ".join(f"{redshift:g}" for redshift in config.redshifts),
    )
    yield "Catalogues", source_of(config).description
    yield "Fiducial", ", ".join(f"{name} = {value:g}" for name, value in config.fiducial.items())
    for name, sample in config.tracers.items():
        when = f", at z = {config.redshift_of(name):g}" if len(config.redshifts) > 1 else ""
        yield f"Tracers: {name}", sample.description + when
    for name, nuisance in config.nuisance.items():
        varied, boxes = nuisance.of(name, config.tracers), len(nuisance_seeds(config, suite, name))
        yield (
            f"Nuisance: {name}",
            f"the {varied.setting} of {varied.sample}, {varied.fiducial:g} ± {varied.step:g}, "
            f"varied on {boxes:,} fiducial boxes",
        )

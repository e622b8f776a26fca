"""Checking a config, with every fault reported at once and before any job runs.

Its text is checked first, since Snakemake passes over some faults, or reports them without a line.
"""

import copy
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError

from stablefisher.errors import InputError, concerning, listing
from stablefisher.fisher.options import ForecastOptions
from stablefisher.pipeline.config.design import (
    SuiteDesign,
    background_faults,
    expansion_faults,
    expected,
)
from stablefisher.pipeline.config.model import Config
from stablefisher.pipeline.config.runs import DESIGN, PlannedRuns
from stablefisher.pipeline.config.sources import (
    catalog_faults,
    path_faults,
    repeated_catalogs,
    source_of,
    summaries_source,
    summaries_stats,
)
from stablefisher.pipeline.config.suite import SimulationList, build_suite
from stablefisher.pipeline.config.trials import (
    column_faults,
    forecast_faults,
    resolution_faults,
    tried_statistics,
)
from stablefisher.settings import faults as validation_faults
from stablefisher.simulations.builtin.accuracy import COLUMNS
from stablefisher.suite.source import FIDUCIAL
from stablefisher.text.ranges import format_ranges

_FEWEST_IN_A_STEP = 5  # haloes; rounding to whole ones then changes a derivative by under 10%

Design = TypeVar("Design", bound=SuiteDesign)


def describes_a_suite(given: Mapping[str, Any]) -> bool:
    """Whether a config stands by itself, rather than changing a few keys of the demo's."""
    return not given.keys().isdisjoint({"catalogs", "summaries", "fiducial", "parameters"})


def load_config(
    given: Mapping[str, Any],
    source: str,
    check_catalogs: bool = True,
    planned: PlannedRuns | None = None,
) -> tuple[Config, SimulationList | None]:
    """The checked config and its suite, which is None if it starts from summaries alone.

    Args:
        given: The config, as it was read.
        source: Its name, for errors.
        check_catalogs: Whether the files that it names must exist, and are tried.
        planned: The runs to add to the config's own. By default, those in its results folder.
    """
    config, faults = _validated(Config, given)
    design = config or _validated(SuiteDesign, given)[0]
    suite = None
    if config:
        faults += _config_faults(config)
    if design and design.catalogs:
        lacking = list(_design_faults(design))
        faults += lacking
        if not lacking:
            try:
                if config:
                    config, suite = _with_planned(config, planned)
                else:
                    suite = build_suite(design)
                faults += _suite_faults(design, suite, check_catalogs)
            except InputError as error:
                faults.append(str(error))
    if config and check_catalogs:
        faults += _summaries_faults(config)
        if suite:
            faults += _trial_faults(config, suite)

    if faults:
        raise InputError(f"{source}:\n" + listing(list(dict.fromkeys(faults))))
    assert config is not None
    return config, suite


def _validated(model: type[Design], given: Mapping[str, Any]) -> tuple[Design | None, list[str]]:
    """The settings and their faults. Unknown keys are left out, so that the rest is checked too."""
    try:
        return model.model_validate(given), []
    except ValidationError as error:
        faults, kept = validation_faults(error), copy.deepcopy(dict(given))
        unknown = [fault["loc"] for fault in error.errors() if fault["type"] == "extra_forbidden"]
    for *blocks, key in unknown:
        block: Any = kept
        for name in blocks:
            with suppress(LookupError, TypeError):  # the tag of a union is no key of the config
                block = block[name]
        block.pop(key, None)
    with suppress(ValidationError):
        return model.model_validate(kept), faults
    return None, faults


def _with_planned(config: Config, planned: PlannedRuns | None) -> tuple[Config, SimulationList]:
    """The config and its suite, with the repeats and the runs that the loop has planned."""
    path = config.folder / DESIGN
    planned = planned or PlannedRuns.read(path)
    if planned.repeats and not config.repeats:
        config = config.model_copy(update={"repeats": planned.repeats})
    own = build_suite(config)
    if own.faults or not planned.rounds:
        return config, own
    changes = list(planned.changes(config))
    if not changes:
        suite = build_suite(config, planned.boxes(config))
        # A planned run is compared with the fiducial box of its seed.
        lost = _further_seeds(suite) - _further_seeds(own) - set(suite.seeds[FIDUCIAL])
        changes = suite.faults
        if lost:
            changes = [f"the fiducial no longer has seed {format_ranges(lost)}"]
    if changes:
        raise InputError(
            f"{path}: its runs were planned for another suite ({'; '.join(changes)}). Undo the "
            "change, or give the config another `name`, or delete that file to plan afresh"
        )
    return config, suite


def _further_seeds(suite: SimulationList) -> set[int]:
    return {seed for seeds in suite.further_seeds().values() for seed in seeds}


def _suite_faults(
    design: SuiteDesign, suite: SimulationList, check_catalogs: bool
) -> Iterator[str]:
    """`design` is the whole config, unless some other part of that has a fault."""
    assert design.catalogs is not None
    yield from suite.faults
    yield from source_of(design).faults(suite)
    if isinstance(design, Config):
        yield from _statistic_faults(design, suite)
        yield from _density_step_faults(design)
    if check_catalogs:
        yield from catalog_faults(suite, downloadable=bool(design.catalogs.url))
        yield from repeated_catalogs(suite.paths)


def _trial_faults(config: Config, suite: SimulationList) -> list[str]:
    """Those that take a second or two to find, and that a job on a cluster need not look for."""
    faults = list(column_faults(config, suite))
    statistics = tried_statistics(config, faults)
    if any(_nuisance_faults(config)):
        return faults
    with suppress(InputError):  # `_suite_faults` tells of a cosmology that can't be simulated
        faults += resolution_faults(config, suite)
    for name, given in config.forecasts.items():
        if not any(_forecast_faults(config, given)):
            found = forecast_faults(config, config.analysis(given), statistics)
            faults += (f"forecasts.{name}: {fault}" for fault in found)
    return faults


def _design_faults(design: SuiteDesign) -> Iterator[str]:
    assert design.catalogs is not None
    needed = ["box_size", "particles", "parameters"]
    if design.catalogs.sheet is None:
        needed.append("seeds")
    elif design.seeds:
        yield "seeds: the sample sheet lists the seeds, so leave this block out"
    for key in needed:
        if not getattr(design, key):
            yield f"{key}: is required with catalogs"
    yield from background_faults(design)
    for name, parameter in design.parameters.items():
        if name not in design.fiducial:
            yield f"fiducial: {name} is varied, but has no value here"
        if {-1, 1}.isdisjoint(parameter.offsets):
            yield f"parameters.{name}.offsets: they are in units of the step, and need 1 or -1"


def _config_faults(config: Config) -> Iterator[str]:
    if not config.catalogs and not config.summaries:
        yield "give catalogs, or summaries measured elsewhere"
    if bool(config.catalogs) != bool(config.tracers):
        yield "catalogs and tracers go together: give both or neither"
    if config.runs and not config.catalogs:
        yield "runs: these go with catalogs; summaries have a key `runs` of their own"
    for name, parameter in config.parameters.items():
        if name in config.fiducial and not parameter.allows(config.fiducial[name]):
            yield f"parameters.{name}.allowed: give [lowest, highest], around the fiducial value"
    yield from path_faults("output", str(config.folder))
    for name, function in config.functions.items():
        for path in (function.path, *function.depends_on):
            yield from _file_faults(f"statistics.{name}", path)
    for name, external in config.summaries.items():
        for path in external.code_files:
            yield from _file_faults(f"summaries.{name}", path)
    for name, statistic in config.statistics.items():
        for sample in set(statistic.tracers or ()) - config.tracers.keys():
            yield f"statistics.{name}.tracers: there is no sample {sample}"
    for name in config.measured_samples:
        if config.tracers[name].redshift_space:
            yield from expansion_faults(config, name, config.redshift_of(name))
    if config.catalogs and config.catalogs.simulate:
        for name in config.measured_samples:
            for column, purpose in config.tracers[name].columns.items():
                if column not in COLUMNS:
                    yield f"tracers.{name}: the simulator's haloes have no {column!r} {purpose}"
    yield from _nuisance_faults(config)
    for name, forecast in config.forecasts.items():
        yield from (f"forecasts.{name}{fault}" for fault in _forecast_faults(config, forecast))
    yield from _aim_faults(config)


def _statistic_faults(config: Config, suite: SimulationList) -> Iterator[str]:
    h = max(expected(config, cosmology.values).h or 0 for cosmology in suite.cosmologies.values())
    box = config.box._replace(h=h or None)
    for sample, name in config.measured:
        for fault in config.statistic(sample, name).faults(config.tracers[sample], box):
            yield f"statistics.{name}.{fault}"


def _nuisance_faults(config: Config) -> Iterator[str]:
    names: dict[tuple[str, str], str] = {}
    for name, nuisance in config.nuisance.items():
        if name in config.fiducial or name in config.parameters:
            yield f"nuisance.{name}: a cosmological parameter has this name"
        try:
            varied = nuisance.of(name, config.tracers)
            for offset in (-1, 1):
                with concerning(f"a step of {offset * varied.step:+g}"):
                    varied.moved(config.tracers[varied.sample], offset)
        except InputError as error:
            yield f"nuisance.{name}: {error}"
            continue
        first = names.setdefault((varied.sample, varied.setting), name)
        if first != name:
            yield f"nuisance.{name}: {first} already varies the {varied.setting} of {varied.sample}"


def _density_step_faults(config: Config) -> Iterator[str]:
    """A sample holds a whole number of haloes, so a step of very few is spoilt by rounding."""
    box = config.box
    for name, nuisance in config.nuisance.items():
        with suppress(InputError):  # `_nuisance_faults` tells of it
            varied = nuisance.of(name, config.tracers)
            h = box.h if config.tracers[varied.sample].needs_h else 1
            if varied.setting == "density" and h:
                volume = (box.size / h) ** 3
                if varied.step * volume < _FEWEST_IN_A_STEP:
                    yield (
                        f"nuisance.{name}: a step of {varied.step:g} is only "
                        f"{varied.step * volume:.2g} haloes in a box; give a `step` of at least "
                        f"{1.1 * _FEWEST_IN_A_STEP / volume:.2g}"
                    )


def _aim_faults(config: Config) -> Iterator[str]:
    names = config.forecasts or config.analyses
    named = {f"figures.{name}": figure.forecasts for name, figure in config.figures.items()}
    for key, forecasts in (named | {"plan": config.plan.forecasts}).items():
        for name in forecasts:
            if name not in names:
                yield f"{key}.forecasts: {name} is not one of {', '.join(names)}"
    if config.summaries:
        return  # those files name their own parameters
    derived = (name for forecast in config.forecasts.values() for name in forecast.derived)
    known = {*config.parameters, *derived}
    for name in config.plan.parameters:
        if name not in known:
            yield f"plan.parameters: {name} is not a varied or derived cosmological parameter"


def _summaries_faults(config: Config) -> Iterator[str]:
    for name, external in config.summaries.items():
        try:
            summaries_stats(summaries_source(external, config))
        except InputError as error:
            yield f"summaries.{name}: {error}"


def _file_faults(key: str, path: str) -> Iterator[str]:
    yield from path_faults(key, path)
    if not Path(path).is_file():
        yield f"{key}: there is no file {path}"


def _forecast_faults(config: Config, forecast: ForecastOptions) -> Iterator[str]:
    """Each fault of one forecast, in words that follow its name."""
    unknown = [name for name in forecast.summaries if len(config.summaries_named(name)) != 1]
    if unknown:
        listed = ", ".join(config.summary_names)
        for name in unknown:
            key = "statistics" if name in forecast.statistics else "covariance_from"
            yield f".{key}: {name} is not exactly one of {listed}"
        return
    varied = [*config.parameters, *config.nuisance]
    try:
        forecast = config.analysis(forecast)
        if config.summaries:
            return  # those files name their own parameters
        forecast.check_parameters(varied)
        forecast.check_units(config.box_size and (config.box_size / config.subboxes) ** 3)
    except InputError as error:
        yield f": {error}"
        return
    for parameter in forecast.parameters or ():
        if parameter not in (*varied, *forecast.terms(forecast.statistics)):
            yield f".parameters: {parameter} is not a varied parameter"


def check_syntax(path: str | Path) -> None:
    """Refuse a config that can't be parsed, or that gives a key twice in one block."""
    try:
        faults = _faults(Path(path).read_text(encoding="utf-8"))
    except FileNotFoundError:
        return  # Snakemake says so, if it needs the file
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        faults = [f"line {line}: this is not UTF-8 text; save the file as UTF-8"]
    if faults:
        raise InputError(f"{path}:\n{listing(faults)}")


def _faults(text: str) -> list[str]:
    # Snakemake also takes JSON, which is YAML unless it is indented with tabs.
    with suppress(ValueError):
        json.loads(text)
        text = text.replace("\t", " ")
    try:
        yaml.full_load(text)  # which also meets unknown tags, and blocks that are used as keys
        return list(_repeated_keys(yaml.compose(text), set()))
    except yaml.YAMLError as error:
        return [_syntax_fault(error, text)]


def _syntax_fault(error: yaml.YAMLError, text: str) -> str:
    if isinstance(error, yaml.reader.ReaderError):
        line = text.count("\n", 0, error.position) + 1
        return f"line {line}: {error.reason}"
    assert isinstance(error, yaml.MarkedYAMLError) and error.problem_mark
    fault = f"line {error.problem_mark.line + 1}: {error.problem}"
    if error.context_mark:
        fault += f" ({error.context} that starts on line {error.context_mark.line + 1})"
    return fault


def _repeated_keys(node: yaml.Node | None, seen: set[int]) -> Iterator[str]:
    """`seen` are the nodes already visited, since an alias stands for an earlier one."""
    if not isinstance(node, yaml.CollectionNode) or id(node) in seen:
        return
    seen.add(id(node))
    lines: dict[str, int] = {}
    for item in node.value:
        if isinstance(node, yaml.MappingNode):
            key, item = item
            line = key.start_mark.line + 1
            if key.value in lines and key.value != "<<":
                yield f"line {line}: {key.value} is given twice, first on line {lines[key.value]}"
            lines.setdefault(key.value, line)
        yield from _repeated_keys(item, seen)

"""The runs that a workflow has made, and the next ones: in its suite, in words and as a table."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.errors import InputError
from stablefisher.fisher.options import ForecastOptions
from stablefisher.forecasts.next_runs import (
    NextRuns,
    PlannedBox,
    distinctly_named,
    next_runs,
    plan_record,
)
from stablefisher.pipeline.config.model import Aims, Config, Range, narrowed
from stablefisher.pipeline.config.sources import source_of
from stablefisher.pipeline.config.suite import CosmologyIndex, SimulationList
from stablefisher.pipeline.config.trials import resolves
from stablefisher.suite.hdf5 import read_hdf5
from stablefisher.suite.source import FIDUCIAL
from stablefisher.text.numbers import interval, with_interval
from stablefisher.text.plain import paragraph, table


class AimedForecasts:
    """The forecasts of a config that a plan aims at, and the summaries that they are made from."""

    def __init__(
        self, config: Config, aims: Aims, allowed: Mapping[str, Range] | None = None
    ) -> None:
        every = config.analyses
        unknown = [name for name in aims.forecasts if name not in every]
        if unknown:
            raise InputError(f"there is no forecast {unknown[0]}; there are {', '.join(every)}")
        measured = [name for name, one in every.items() if _is_measured(config, one)]
        self._config, self._parameters = config, aims.parameters
        self._forecasts = {
            name: with_ranges(every[name], allowed or {})
            for name in aims.forecasts or measured or every
        }

    @property
    def files(self) -> dict[str, Path]:
        """The summaries, by name."""
        names = (name for one in self._forecasts.values() for name in one.summaries)
        return {name: self._config.folder / f"summaries/{name}.h5" for name in names}

    @property
    def is_measured(self) -> bool:
        """Whether the workflow measures all of them on its own catalogues."""
        return all(_is_measured(self._config, one) for one in self._forecasts.values())

    @property
    def can_grow(self) -> bool:
        """Whether the workflow can also make further catalogues."""
        config = self._config
        return bool(self.is_measured and config.catalogs and source_of(config).makes_boxes)

    def plan(self, budget: int | None, one_round: bool) -> NextRuns:
        parts = {name: read_hdf5(path) for name, path in self.files.items()}
        forecasts = {
            name: ({part: parts[part] for part in settings.summaries}, settings)
            for name, settings in self._forecasts.items()
        }
        measurable = partial(resolves, self._config) if self.is_measured else None
        return next_runs(forecasts, self._parameters, budget, one_round, measurable)


def with_ranges(settings: ForecastOptions, allowed: Mapping[str, Range]) -> ForecastOptions:
    """A forecast's settings, whose planned runs must lie within these ranges too."""
    return settings.model_copy(update={"allowed": narrowed(settings.allowed, dict(allowed))})


def named(
    runs: Sequence[PlannedBox], config: Config | None, suite: SimulationList | None
) -> list[PlannedBox]:
    """The runs, with one name for each cosmology: the suite's if it has one, or else a new one."""
    in_use = list(suite.cosmologies) if suite else []
    if config and config.catalogs:
        in_use += config.catalogs.names.values()
    existing = CosmologyIndex(suite, config).at if config and suite else None
    return distinctly_named(runs, in_use, existing)


def _is_measured(config: Config, forecast: ForecastOptions) -> bool:
    return config.summaries.keys().isdisjoint(forecast.statistics)


def what_to_do(table: Path, config: Config | None) -> str:
    """How those runs join the suite. `config` is that of a workflow that measures them."""
    catalogs = config.catalogs if config else None
    if not catalogs:
        return (
            f"Run the boxes in {table}, add their statistics to your summaries with their "
            "parameter values, and forecast again."
        )
    if catalogs.sheet:
        return (
            f"Run the boxes in {table}, and give that table a column `path` with each one's "
            f"catalogue. Then add {table} to the config's `runs`, and run the workflow again."
        )
    if catalogs.path:
        theirs = catalogs.names.get(FIDUCIAL)
        renamed = f", with {theirs} for {FIDUCIAL}" if theirs else ""
        return (
            f"Run the boxes in {table}, and put their catalogues at {catalogs.path}{renamed}. "
            f"Then add {table} to the config's `runs`, and run the workflow again."
        )
    return (
        f"To run these boxes, add {table} to the config's `runs`, and run the workflow again. Or "
        "let `stablefisher run --until-converged --max-simulations N` plan and run in rounds."
    )


def plan_in_words(found: NextRuns, runs: Sequence[PlannedBox]) -> str:
    """What is expected, and the tables of the steps and of the intervals."""
    blocks = [paragraph(plan_record(found)["text"])]
    if runs:
        steps = [
            (name, *(f"{value:.6g}" for value in own[0].values.values()), f"{len(own):,}")
            for name, own in by_cosmology(runs).items()
        ]
        blocks.append(table(("cosmology", *runs[0].values, "boxes"), steps))
        plan, rows = found.plan, []
        expected = zip(found.planned.items(), plan.intervals, plan.at_present_steps, strict=True)
        for (name, precision), planned, present in expected:
            for parameter, *intervals in zip(precision.parameters, planned, present, strict=True):
                now = _error(found, name, parameter)[1]
                rows.append((name, parameter, *(interval(ends).text for ends in (now, *intervals))))
        heading = ("forecast", "error on", "now", "with this plan", "at the present steps")
        blocks.append(
            "The errors' 90% intervals, and those expected after as many more boxes:\n"
            + table(heading, rows)
        )
    return "\n\n".join(blocks)


def progress(found: NextRuns, round_number: int, boxes: int) -> str:
    """One line, with the least certain of the errors that are aimed at."""
    errors = [
        (name, parameter, *_error(found, name, parameter))
        for name, precision in found.precisions.items()
        for parameter in precision.parameters
        if found.converged or not precision.converged
    ]
    name, parameter, sigma, ends = min(errors, key=lambda error: _narrowness(error[3]))
    error, within = with_interval(sigma, ends)
    stage = f"Round {round_number}" if round_number else "Pilot"
    return (
        f"{stage}: {boxes:,} boxes; {name} gives "
        f"σ({parameter}) = {error.text} ({within.text}); "
        f"{'converged' if found.converged else 'not converged'}"
    )


def errors_aimed_at(found: NextRuns) -> str:
    """A table of them, with their intervals."""
    rows = []
    for name, precision in found.precisions.items():
        for parameter in precision.parameters:
            error, within = with_interval(*_error(found, name, parameter))
            rows.append((name, parameter, error.text, within.text))
    return table(("forecast", "parameter", "corrected error", "90% interval"), rows)


def _error(found: NextRuns, forecast: str, parameter: str) -> tuple[float, Floats]:
    return found.analyses[forecast].result.error(parameter)


def _narrowness(ends: Floats) -> float:
    return float(ends[0] / ends[1]) if np.isfinite(ends[1]) else 0.0


def by_cosmology(runs: Sequence[PlannedBox]) -> dict[str, list[PlannedBox]]:
    """In the order in which they first appear."""
    groups: dict[str, list[PlannedBox]] = {}
    for run in runs:
        groups.setdefault(run.cosmology, []).append(run)
    return groups

"""A forecast that is still to be made, and the smaller ones that can be made from its runs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from stablefisher.arrays import Floats, Ints
from stablefisher.errors import InputError
from stablefisher.fisher.assemble import Assessed, assess
from stablefisher.fisher.options import ForecastOptions
from stablefisher.fisher.result import Forecast
from stablefisher.fisher.runs import Runs
from stablefisher.fisher.scale_cut import cut_runs, cut_settings
from stablefisher.fisher.volumes import separate_volumes

End = Literal["low", "high"]


@dataclass(frozen=True)
class Problem:
    """The runs and settings of a forecast of D points, before any range is applied."""

    runs: Runs
    settings: ForecastOptions
    x: Floats  # (D, n) the coordinates, NaN where a statistic has fewer, or none
    edges: Floats  # (D, 2) of each point's bin; without one, its least and greatest coordinate
    spans: dict[str, Ints]  # each statistic's points
    small_scales: Mapping[str, End | None]  # the end at which they lie, where that is known
    diagonal: Collection[str]  # statistics whose covariance the paper takes as diagonal

    def assess(self) -> Assessed:
        """Make the forecast, but for the shifts and the paper's test, which no table shows."""
        settings = self.changed(kl_draws=1, systematics={}).settings
        blocks = {name: len(span) for name, span in self.spans.items()}
        return assess(self.runs, settings, self.x, blocks, bin_edges=self.edges)

    def changed(self, **settings: Any) -> "Problem":
        """With those settings in place of its own."""
        return replace(self, settings=self.settings.model_copy(update=settings))

    def only(self, statistics: Sequence[str]) -> "Problem":
        """Of those statistics, with the same parameters."""
        settings = self.settings
        names = tuple(name for name in self.spans if name in statistics)
        kept = np.isin(np.arange(len(self.x)), np.concatenate([self.spans[n] for n in names]))
        if settings.points and not kept[list(settings.points)].any():
            raise InputError("none of the given points is in this statistic")

        def among(these: Sequence[str]) -> tuple[str, ...]:
            return tuple(name for name in these if name in names)

        volumes = separate_volumes(settings.independent, self.spans, settings.volume_ratio)
        changes: dict[str, Any] = {
            "statistics": names,
            "range": settings.ranges(names),
            "independent": tuple(
                volume.model_copy(update={"statistics": among(volume.statistics)})
                for volume in volumes
                if among(volume.statistics)
            ),
            "amplitude": {},
            "shot_noise": {},
        }
        for name, term in settings.terms(list(self.spans)).items():
            changes[term.kind][name] = among(term.statistics)
        if len(names) == 1 and names[0] in self.diagonal:
            changes["paper_covariance"] = settings.paper_covariance or "diagonal"
        runs, places = cut_runs(self.runs, kept), np.cumsum(kept) - 1
        # Another statistic's nuisance parameter has a slope of exactly zero in these points.
        idle = [name for name in settings.nuisance if name in runs.parameters and _idle(runs, name)]
        changes["exact"] = (*settings.exact, *idle)
        return replace(
            self,
            runs=runs,
            settings=cut_settings(settings, kept).model_copy(update=changes),
            x=self.x[kept],
            edges=self.edges[kept],
            spans={name: places[self.spans[name]] for name in names},
        )


def _idle(runs: Runs, parameter: str) -> bool:
    first, *others = (c.values for c in runs.variation(parameter).cosmologies if not c.borrowed)
    return all(np.array_equal(first, values) for values in others)


class Columns(NamedTuple):
    """The errors of the free parameters, and then of the derived ones."""

    names: tuple[str, ...]
    sigma: Floats  # (m,)
    interval: Floats  # (m, 2)

    def unknown(self) -> "Columns":
        """The same columns for a forecast that can't be made."""
        size = len(self.names)
        return Columns(self.names, np.full(size, np.inf), np.tile([0, np.inf], (size, 1)))


def columns(result: Forecast) -> Columns:
    """A forecast's errors as the tables hold them."""
    derived = result.derived.values()
    return Columns(
        (*result.parameters, *result.derived),
        np.array([*result.sigma, *(one.sigma for one in derived)]),
        np.array([*result.sigma_interval, *(one.sigma_interval for one in derived)]),
    )

"""The whole config: the one source of its schema, defaults and reference page."""

import math
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args

from pydantic import (
    Field,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    ValidationInfo,
    field_validator,
)

from stablefisher.catalogs.samples import TracerSettings
from stablefisher.errors import InputError
from stablefisher.fisher.option_types import by_redshift, statistics_named
from stablefisher.fisher.options import ForecastOptions
from stablefisher.forecasts.option_files import resolved
from stablefisher.pipeline.config.design import SuiteDesign, expected
from stablefisher.pipeline.config.sources import source_of
from stablefisher.report.comparison import FigureSettings
from stablefisher.settings import Names, Settings
from stablefisher.statistics.custom import OwnStatistic
from stablefisher.statistics.hmf import MassFunction
from stablefisher.statistics.listing import AnyStatistic
from stablefisher.statistics.statistic import Box, Statistic
from stablefisher.statistics.voronoi.volumes import Engine
from stablefisher.statistics.vvf import VoronoiVolumeFunction
from stablefisher.suite.model import MAX_REPEATS
from stablefisher.suite.source import External

Setting = Literal[
    "min_mass",
    "density",
    "count",
    "scatter",
    "log_m_min",
    "sigma_log_m",
    "log_m0",
    "log_m1",
    "alpha",
]

_USUAL_STEP = 0.05

# These name folders and fill wildcards, where `+` and `@` are separators.
NAME = r"\w[\w.-]*"
Name = Annotated[str, StringConstraints(pattern=f"^{NAME}$", max_length=60)]

Range = tuple[float, float]


class Nuisance(Settings):
    """A setting of a tracer sample that forecasts marginalise over. It costs no simulations."""

    setting: Setting | None = None
    """The key of the sample, or of its `hod`, that is varied. It is needed only if you give the
    nuisance parameter another name."""

    tracers: str | None = None
    """The tracer sample whose setting is varied. It is needed only if several samples have that
    setting."""

    step: PositiveFloat | None = None
    """The setting is lowered and raised by this much, in its own units. The default is 5% of
    `min_mass`, `density`, `count` or `scatter`, and 0.05 for a parameter of the HOD."""

    seeds: int = Field(default=500, ge=2)
    """The derivative is taken on the first fiducial boxes, up to this number of them."""

    label: str | None = None
    r"""The parameter's symbol in figures and tables, as LaTeX without dollar signs, such as
    `M_{\rm min}`."""

    def of(self, name: str, samples: Mapping[str, TracerSettings]) -> "VariedSetting":
        """This parameter with its defaults filled in. An `InputError` says why it can't be."""
        setting = self.setting or name
        if setting not in get_args(Setting):
            raise InputError(f"give its `setting`, one of {', '.join(get_args(Setting))}")
        if self.tracers and self.tracers not in samples:
            raise InputError(f"there is no tracer sample {self.tracers}")
        values, of_hod = {}, setting not in TracerSettings.model_fields
        for sample in [self.tracers] if self.tracers else samples:
            value = getattr(samples[sample].hod if of_hod else samples[sample], setting, None)
            if value is not None:
                values[sample] = value
        if not values:
            raise InputError(f"{self.tracers or 'each tracer sample'} lacks a {setting} to vary")
        if len(values) > 1:
            raise InputError(
                f"{' and '.join(values)} each have a {setting}; name one in `tracers`, and give "
                "any other a nuisance parameter of its own"
            )
        ((sample, value),) = values.items()
        usual = _USUAL_STEP * (1 if of_hod else value)
        if setting == "count":
            usual = math.ceil(usual)
        return VariedSetting(sample, setting, value, self.step or float(f"{usual:.10g}"))


class VariedSetting(NamedTuple):
    """Which setting of which sample a nuisance parameter varies."""

    sample: str
    setting: str
    fiducial: float
    step: float

    def moved(self, sample: TracerSettings, offset: int) -> TracerSettings:
        """The sample with this setting moved by that many steps."""
        keys = sample.model_dump()
        block = keys if self.setting in keys else keys["hod"]
        block[self.setting] = self.fiducial + offset * self.step
        return TracerSettings.checked(**keys)


def _blocks(given: Any) -> Any:
    """Blocks by name, from a list of names too. A block that is left empty takes the defaults."""
    if isinstance(given, list) and all(isinstance(name, str) for name in given):
        given = dict.fromkeys(given)
    if not isinstance(given, dict):
        return given
    return {name: block or {} for name, block in given.items()}


class Aims(Settings):
    """The errors that `stablefisher plan` and `--until-converged` bring to convergence."""

    forecasts: Names = ()
    """The names of the forecasts that planned runs should make converge. The default is all of
    them."""

    parameters: Names = ()
    """The varied or derived parameters whose errors planned runs should make converge. The default
    is all of them. Any others stay free in the forecasts."""


class Jobs(Settings):
    """How the work is cut into jobs. No result depends on it; the defaults follow its size."""

    simulations: PositiveInt | None = None
    """The number of simulations that one job makes, reads or measures."""

    subsamples: PositiveInt | None = None
    """The number of random sub-samples that one job tessellates. The full sample counts as one."""

    subboxes: PositiveInt | None = None
    """The number of sub-boxes that one job tessellates."""

    ranks: PositiveInt | None = None
    """The number of MPI ranks of one tessellation job. On your own computer it is capped at
    `--cores`."""

    keep_volumes: bool = False
    """Whether to keep the files of cell volumes, which are otherwise deleted once the VVF is
    stored."""


class Config(SuiteDesign):
    """What stablefisher measures and forecasts."""

    name: str = Field(pattern=r"^[^/.][^/]*$")
    """The title of the report, which also names the results folder. Give each config its own
    name."""

    output: str | None = Field(default=None, min_length=1)
    """The folder for the results. The default is `results/<name>`."""

    tracers: dict[Name, TracerSettings] = Field(default_factory=dict, max_length=24)
    """The tracer samples that are selected from each catalogue, by name. At least one is required
    with `catalogs`."""

    subboxes: int = Field(default=2, ge=1, le=16)
    """The number of sub-boxes along each side of a box. Each sub-box counts as one realization, and
    errors are for its volume."""

    shifts: int | None = Field(default=None, ge=1, le=4)
    """The number of origins along each side at which the fiducial boxes are cut into sub-boxes.
    The overlapping sub-boxes give the covariance up to three times as many realizations, and take
    the cube of this number times as long to measure. The default is 3 for up to 120 fiducial
    sub-boxes, 2 for up to 250, and otherwise 1."""

    statistics: dict[Name, AnyStatistic] = Field(
        default={"vvf": VoronoiVolumeFunction(), "hmf": MassFunction()}, min_length=1
    )
    """The statistics to measure, each with its settings, by name. A list of names takes the default
    settings. The default is `[vvf, hmf]`."""

    subsample_seed: int = 0
    """The seed of the random sub-samples of the tracers. Each simulation's name is mixed into
    it."""

    repeats: int | None = Field(default=None, ge=1, le=MAX_REPEATS)
    """The number of times that sub-samples, scatter and galaxies are drawn for the slopes. The
    covariance and the paper's estimate take the first alone. The default is 2 for a sample with
    `scatter` or an `hod`, and otherwise 1. `--until-converged` may raise that default."""

    engine: Engine = "freud"
    """The program that computes the Voronoi cells. `clip` is faster than `freud`, and gives the
    same volumes."""

    summaries: dict[Name, External] = Field(default_factory=dict)
    """The statistics that you have measured elsewhere, by name. Each is a block of settings, or
    just a path."""

    nuisance: dict[Name, Nuisance] = Field(default_factory=dict, max_length=20)
    """The settings of tracer samples that forecasts marginalise over, such as a mass threshold, by
    the name of each parameter. A list of the settings' own names will do."""

    forecasts: dict[Name, ForecastOptions] = Field(default_factory=dict)
    """The forecasts to make, by name. The default is one for each statistic of each tracer
    sample."""

    figures: dict[Name, FigureSettings] = Field(default_factory=dict)
    """The corner plots and tables that compare forecasts, by name. The default is one, named `all`,
    of all forecasts."""

    all_figures: bool = True
    """Whether to draw every figure of each forecast. With false, only the corner plots, the scan
    and the figure that explains the verdict are drawn, which saves a few seconds for each."""

    plan: Aims = Aims()
    """The forecasts and parameters that further runs are planned for. The default is all of
    them."""

    jobs: Jobs = Jobs()
    """How the work is divided into jobs. No result depends on it."""

    @field_validator("tracers", mode="before")
    @classmethod
    def _for_the_simulators_haloes(cls, given: Any, info: ValidationInfo) -> Any:
        samples, catalogs = _blocks(given), info.data.get("catalogs")
        if not (isinstance(samples, dict) and catalogs and catalogs.simulate):
            return samples
        usual = catalogs.simulate.tracer_defaults
        return {n: usual | keys if isinstance(keys, dict) else keys for n, keys in samples.items()}

    @field_validator("statistics", mode="before")
    @classmethod
    def _kind_from_name(cls, given: Any) -> Any:
        """A statistic's name is also its kind, unless it states a kind or a function."""
        blocks = _blocks(given)
        if not isinstance(blocks, dict):
            return given
        for name, block in blocks.items():
            if isinstance(block, dict) and "function" not in block:
                blocks[name] = {"kind": name} | block
        return blocks

    _bare_names = field_validator("nuisance", mode="before")(_blocks)

    @field_validator("summaries", mode="before")
    @classmethod
    def _bare_paths(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: {"path": v} if isinstance(v, str) else v for name, v in given.items()}

    @property
    def folder(self) -> Path:
        return Path(self.output or f"results/{self.name}").expanduser()

    @property
    def functions(self) -> dict[str, OwnStatistic]:
        """The user's own statistics."""
        return {name: s for name, s in self.statistics.items() if isinstance(s, OwnStatistic)}

    @property
    def box(self) -> Box:
        """The fiducial box, of a config that has catalogues."""
        assert self.box_size is not None
        return Box(self.box_size, self.subboxes, expected(self, self.fiducial).h)

    def statistic(self, sample: str, name: str) -> Statistic:
        """A statistic as it is measured on a sample."""
        return self.statistics[name].for_sample(self.tracers[sample], self.box)

    def repeats_of(self, sample: str, statistic: str | None = None) -> int:
        """The repeats that one statistic of a sample has, or the most that any has."""
        if self.tracers[sample].is_drawn:
            return self.repeats or 2  # the fewest that show how much noise the draws cause
        names = [statistic] if statistic else [name for s, name in self.measured if s == sample]
        subsampled = any(self.statistics[name].subsamples for name in names)
        return (self.repeats or 1) if subsampled else 1

    def redshift_of(self, sample: str) -> float:
        """The redshift of a tracer sample."""
        own = self.tracers[sample].redshift
        return self.redshift if own is None else own

    @property
    def redshifts(self) -> list[float]:
        return sorted({*map(self.redshift_of, self.measured_samples)} or [self.redshift])

    @property
    def states_redshift(self) -> bool:
        return super().states_redshift or all(s.redshift is not None for s in self.tracers.values())

    def nuisances(self, sample: str, statistic: str | None = None) -> dict[str, VariedSetting]:
        """The nuisance parameters of a sample that one of its statistics, or any, responds to."""
        names = [statistic] if statistic else [name for s, name in self.measured if s == sample]
        every = {name: block.of(name, self.tracers) for name, block in self.nuisance.items()}
        return {
            name: varied
            for name, varied in every.items()
            if varied.sample == sample
            and any(
                self.statistics[n].responds_to(self.tracers[sample], varied.setting) for n in names
            )
        }

    @property
    def measured(self) -> list[tuple[str, str]]:
        """Each pair of a tracer sample and a statistic that is measured on it."""
        return [
            (sample, name)
            for sample in self.tracers
            for name, statistic in self.statistics.items()
            if sample in (statistic.tracers or self.tracers)
        ]

    @property
    def measured_samples(self) -> list[str]:
        return list(dict.fromkeys(sample for sample, _ in self.measured))

    @property
    def summary_names(self) -> list[str]:
        """What a forecast can use: `<sample>/<statistic>`, and the keys of `summaries`."""
        return [f"{sample}/{name}" for sample, name in self.measured] + list(self.summaries)

    def summaries_named(self, name: str) -> list[str]:
        """The summaries that a name can mean; the sample may be left out."""
        return statistics_named([name], self.summary_names)

    @cached_property
    def analyses(self) -> dict[str, ForecastOptions]:
        """The forecasts to make, by name, each as `analysis` completes it."""
        forecasts = self.forecasts or {
            name.replace("/", "-"): ForecastOptions(statistics=(name,))
            for name in self.summary_names
        }
        return {name: self.analysis(forecast) for name, forecast in forecasts.items()}

    def analysis(self, forecast: ForecastOptions) -> ForecastOptions:
        """A forecast with its statistics' full names, its allowed ranges and its files' content."""
        statistics = tuple(self.summaries_named(name)[0] for name in forecast.statistics)
        # Beside catalogues, summaries from elsewhere may be of any other suite.
        all_external = all(name in self.summaries for name in statistics)
        ours = not (self.catalogs and all_external)
        allowed = narrowed(allowed_ranges(self) if ours else {}, forecast.allowed)
        changes: dict[str, Any] = {"statistics": statistics, "allowed": allowed}
        changes["covariance_from"] = tuple(
            self.summaries_named(n)[0] for n in forecast.covariance_from
        )
        changes |= self._without_unused_nuisance(forecast, statistics)
        if "independent" not in forecast.model_fields_set:
            known = {f"{sample}/{name}": self.redshift_of(sample) for sample, name in self.measured}
            changes["independent"] = by_redshift({name: known.get(name) for name in statistics})
        return resolved(forecast.model_copy(update=changes), self.fiducial if ours else {})

    def _without_unused_nuisance(
        self, forecast: ForecastOptions, statistics: tuple[str, ...]
    ) -> dict[str, Any]:
        """The keys of a forecast without the nuisance parameters that change none of its points.

        Forecasts often share one block of keys, and such a parameter has no say in their errors.
        """
        if not self.summaries.keys().isdisjoint(statistics):
            return {}  # those files name their own parameters
        used = (self.nuisances(*name.split("/")) for name in statistics)
        unused = set(self.nuisance).difference(*used)
        listed = tuple(name for name in forecast.parameters or () if name not in unused)
        return {
            "priors": {
                name: width for name, width in forecast.priors.items() if name not in unused
            },
            "fixed": tuple(name for name in forecast.fixed if name not in unused),
            "parameters": listed or forecast.parameters,
        }


def allowed_ranges(design: SuiteDesign) -> dict[str, Range]:
    """What both the config and its source of catalogues allow, for the parameters with limits."""
    ranges = {name: varied.allowed for name, varied in design.parameters.items() if varied.allowed}
    limits = source_of(design).limits() if design.catalogs else {}
    if not limits:
        return ranges
    ranges = narrowed(ranges, {name: limits[name] for name in design.parameters if name in limits})
    # Om includes Ob, so both stay on their own side of a value between their fiducial values.
    between = (design.fiducial.get("Om", math.inf) + 3 * design.fiducial.get("Ob", 0)) / 4
    if math.isfinite(between):
        apart = {"Om": (between, math.inf), "Ob": (0, 0.99 * between)}
        ranges = narrowed(ranges, {name: apart[name] for name in apart if name in ranges})
    return ranges


def narrowed(ranges: dict[str, Range], others: dict[str, Range]) -> dict[str, Range]:
    """What both allow.

    >>> narrowed({"Om": (0.2, 0.5)}, {"Om": (0.1, 0.4), "h": (0.6, 0.8)})
    {'Om': (0.2, 0.4), 'h': (0.6, 0.8)}
    """
    both = ranges | others
    for name in ranges.keys() & others.keys():
        both[name] = max(ranges[name][0], others[name][0]), min(ranges[name][1], others[name][1])
    return both

"""What a user can choose about a forecast."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from keyword import iskeyword
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from stablefisher.errors import InputError
from stablefisher.fisher.option_types import (
    OTHER_NAMES,
    Arithmetic,
    Independent,
    Indices,
    Points,
    PriorFiles,
    PriorMatrices,
    PriorMatrix,
    Range,
    Ranges,
    ScanChoice,
    ScanSettings,
    Systematic,
    TermStatistics,
    baseline_statistics,
    by_full_name,
    check_statistics,
    plain_value,
    read_point_name,
    separate_volumes,
    statistics_named,
)
from stablefisher.settings import Names, Settings, one_or_several

Selection = Literal["auto", "all", "paper", "information"]
Stencil = Literal["auto", "line", "quadratic", "cubic", "polynomial", "difference"]

# The options whose values or keys are names of parameters.
_BY_PARAMETER = (
    "priors",
    "fixed",
    "lines",
    "exact",
    "derivative",
    "nuisance",
    "prior_independent_of",
    "allowed",
    "figure_of_merit",
)
# No box or survey is under the first in (Mpc/h)³, or over the second in (Gpc/h)³.
_IN_GPC, _IN_MPC = 1e3, 1e4


class Term(NamedTuple):
    """A free nuisance term."""

    kind: Literal["amplitude", "shot_noise"]
    statistics: tuple[str, ...]

    @property
    def fiducial(self) -> float:
        return 1.0 if self.kind == "amplitude" else 0.0


class Line(Settings):
    """A cut in the X–Y plane: points with Y ≤ intercept + slope·X are kept."""

    intercept: float
    """The line's Y at X = 0, in the X–Y plane of Dhawalikar et al. Y is log₁₀ of an error in the
    parameter's own units."""
    slope: float = 0.0
    """The line's change of Y per unit of X."""


class ForecastOptions(Settings):
    """One forecast: which summaries it is made from, and how."""

    # Each field is a key of the config, a flag of the command and a keyword in Python.
    statistics: tuple[str, ...] = Field(min_length=1)
    """Names of summaries, such as `main/vvf`. Several make a joint forecast with their
    cross-covariance, unless they are `independent`. They must have been measured on the same
    realizations."""
    parameters: tuple[str, ...] | None = Field(default=None, min_length=1)
    """The parameters to forecast, by default all. The others are held at their fiducial values,
    but for nuisance parameters."""
    survey_volume: PositiveFloat | None = None
    """The volume of a survey to give the errors for, in (Mpc/h)³. They include its super-sample
    covariance if the workflow measured the boxes, or if there are separate-universe runs. By
    default they are for one realization. With `independent`, this is the size of each volume that
    doesn't give its own."""
    periodic: bool = False
    """Whether the survey is meant as that many periodic boxes, so that it has no super-sample
    covariance. Otherwise a survey's errors that have no super-sample term are lower limits."""
    selection: Selection = "auto"
    """What the corrected forecast is made from. `auto` chooses among all points, averages of
    neighbours, smooth modes and picked points, for the smallest error that the simulations can
    support. `all` takes every point, `paper` takes those of Dhawalikar et al., and `information`
    picks points for their information. Their own estimate always uses their points."""
    range: Ranges | None = None
    """Use only the points whose coordinate lies from `low` to `high`, ends included, as in
    `[0.01, 0.2]`. An end that is null is open. Give one range for all statistics, or one for each
    by its name, as in `{pk: [null, 0.2]}`. It applies to every curve of a statistic, to every
    selection and to the estimate of Dhawalikar et al. A bin of a built-in statistic is used only if
    the whole of it lies within the range."""
    points: Annotated[Indices, Field(min_length=1)] | None = None
    """Indices of points to use as they are, in place of any selection, as in `[0, 4, 7]` or
    `"0-9,12"`. They count from 0 along the whole vector, whatever the `range`."""
    exclude: Points = ()
    """Points that no selection may use, by statistic and coordinate, as in
    `[pk at 0.1, vvf at 90 to 99, pk at 0.05 of curve 2]`, or by index as for `points`."""
    n_points: PositiveInt | None = None
    """How many points the selections `paper` and `information` take. By default the first takes
    what the covariance supports (7 for 27 realizations, at most 13), and the second finds the
    best number."""
    z_max: PositiveFloat | None = None
    """The threshold on Z, the scatter of a slope over its mean, for the selection `paper`. By
    default the smallest value, from 1 up, that leaves twice the points needed."""
    lines: dict[str, Line] = Field(default_factory=dict)
    """For the selection `paper`: a line in its plane of X against Y, by parameter. Points
    above the line, which constrain that parameter poorly, are cut."""
    automatic_lines: bool = True
    """Whether a parameter without an entry in `lines` gets a line that cuts off outliers."""
    min_separation: float = Field(default=0.0, ge=0)
    """Thin the valid points of the selection `paper` to this distance, in the statistic's own
    coordinate (percentiles for the VVF), or in indices if it has none."""
    search: Literal["stride", "exhaustive"] = "stride"
    """Which sets of valid points the selection `paper` tries: the equally spaced ones, or all
    (at most 200,000 sets)."""
    covariance: Literal["full", "diagonal"] = "full"
    """The covariance of the corrected forecast. `diagonal` is right only for independent points."""
    paper_covariance: Literal["full", "diagonal"] | None = None
    """The covariance of Dhawalikar et al.'s estimate, by default the same as `covariance`. They
    take `diagonal` for the mass function."""
    paper_estimate: bool | None = None
    """Whether the terminal and the first tables show the estimate of Dhawalikar et al. By default
    they do for the VVF and the mass function, and with the selection `paper`."""
    covariance_from: Names = ()
    """Summaries whose fiducial realizations, or whose matrix, give the covariance in place of the
    suite's own. Their points, end to end, must be those of `statistics`. The errors are then for
    their volume, unless you give a `survey_volume`."""
    separate_universe: str = "DC"
    """The parameter of any separate-universe runs, which is their linear overdensity today. It is
    not forecast, but gives the super-sample covariance of a `survey_volume`."""
    polynomial_order: int = Field(default=3, ge=1, le=8)
    """The order of the polynomial in a parameter whose linear coefficient is the "accurate" slope
    of Dhawalikar et al., with five or more offsets."""
    derivative: Stencil | dict[str, Stencil] = "auto"
    """The slope in the corrected forecast, for all parameters or by parameter, as in
    `{Mnu: cubic}`. `auto` takes the polynomial of lowest order that the runs don't contradict.
    `line` asserts that the response is straight, `polynomial` has the order `polynomial_order`,
    and `difference` is the finite difference at ±Δ."""
    exact: Names = ()
    """Parameters whose derivative is known exactly, as a shot-noise term's is. One mean
    derivative is then enough for a verdict."""
    sharp_features: bool = False
    """Whether the statistic really responds differently from one point to the next. By default
    a point that bends unlike its neighbours is set aside, and a result that hangs on
    point-to-point jitter is not called converged."""
    priors: dict[str, PositiveFloat] = Field(default_factory=dict)
    """Standard deviations of Gaussian priors, by parameter, in the parameter's units. A derived
    parameter or a nuisance term may have one too."""
    prior_file: PriorFiles = ()
    """A `.covmat` file of Cobaya, CosmoMC, MontePython or GetDist, with the covariance of a
    Gaussian prior. Its parameters are translated into ours, and those that the suite doesn't vary
    are marginalised over. Give a list for several. All priors add, as independent."""
    prior_covariance: PriorMatrices = ()
    """The covariance of a Gaussian prior, or a list of several. Each is a text file with a line of
    names, a block such as `{file: bao.npy, names: [Om, h]}`, or its `names` and its `matrix`."""
    prior_fisher: PriorMatrices = ()
    """The Fisher matrix of another experiment, or a list of several. Each may be singular, and is
    given as for `prior_covariance`."""
    prior_names: dict[str, Arithmetic | None] = Field(default_factory=dict)
    """What names in the priors' files mean, as expressions of our parameters, as in
    `{Omega_matter: Om, H0: 100*h}`. Null marginalises over a name, and `{"*": null}` over all that
    are unknown. The usual names of CAMB and CLASS, such as `omegam`, `sigma8`, `H0`, `logA`,
    `ombh2` and `theta_s_100`, need no entry."""
    prior_independent_of: Names = ()
    """Free parameters that the prior's chain didn't vary, and that you take its errors not to
    depend on. Without this, a chain that held a free parameter fixed is refused as too narrow."""
    derived: dict[str, Arithmetic] = Field(default_factory=dict, max_length=100)
    """Further parameters to give errors for, as in `{S8: "s8*(Om/0.3)**0.5"}`. An expression may
    use any parameter that has a fiducial value, and earlier derived ones. Where the suite varies
    `As`, `sigma8` is computed by CAMB."""
    figure_of_merit: Names = ()
    """Two free or derived parameters to give a figure of merit for. With `[w0, wa]` it is 1/√det
    of the covariance of those two, with all others marginalised over."""
    fiducial_values: dict[str, float] = Field(default_factory=dict)
    """Fiducial values for expressions, by parameter, varied or not. Those of the config and of the
    summaries are known already."""
    systematics: dict[str, Systematic] = Field(default_factory=dict, max_length=100)
    """Changes of the data vector, by name, for each of which the shift in every parameter is given.
    Each is a text or .npy file, or its numbers: a value for every point, or a table of the
    coordinate and one column for each curve, which is interpolated. A table's header, or a first
    row of names, is matched to the names of the curves. `{feedback: {pk: file}}` changes only one
    statistic of a joint forecast."""
    amplitude: TermStatistics = False
    """Statistics that are each multiplied by a free factor, whose fiducial value is 1. `[pk]` adds
    the nuisance parameter `amplitude_pk`, and for a lone statistic `true` adds `amplitude`.
    `{b2: [pk, 2pcf]}` gives a factor your own name, and shares it between statistics."""
    shot_noise: TermStatistics = False
    """Statistics whose first curve, such as the monopole, has a free constant added, in the
    statistic's units. They are named as for `amplitude`: `[pk]` adds `shot_noise_pk`."""
    nuisance: Names = ()
    """Parameters whose runs are the fiducial boxes measured again, as with another mass threshold.
    They cost no simulations, no plan moves them, and their own errors don't decide the verdict.
    They stay free unless they are `fixed`. Those of the config's `nuisance` block are known
    already."""
    fixed: Names = ()
    """Parameters held at their fiducial values, and so left out of the forecast."""
    volume_ratio: PositiveFloat = 1.0
    """The volume that the errors are for, over the volume of one realization."""
    independent: Independent = False
    """Whether the statistics are measured in separate volumes, such as redshift bins. Their Fisher
    matrices then add, with no cross-covariance. `true` gives each statistic a volume of its own.
    A list gives the statistics of each volume, as in `[[near/pk, near/vvf], far/pk]`. Tracer
    samples at different redshifts are separate volumes, unless this is `false`."""
    scan: ScanChoice | None = None
    """Also give each error against a scale cut, such as k_max. Give `true`, the name of the
    statistic whose cut moves, or a block. By default a report has a scan if there is a `range`
    and the forecast is small. `false` turns that off."""
    gain_over: Names = ()
    """The baseline statistic or statistics of a joint forecast, for the table of what each other
    statistic gains over it. By default a report takes the first."""
    kl_draws: int = Field(default=10_000, ge=1, le=1_000_000)
    """The number of random subsets of the realizations that the KL test of convergence
    draws."""
    kl_realizations: PositiveInt | None = None
    """The number of realizations in each random subset of the KL test of convergence. The
    default is 60% of them, such as 48 of 80."""
    allowed: dict[str, tuple[float, float]] = Field(default_factory=dict)
    """The lowest and highest value that planned runs may give a parameter, as in
    `{Om: [0.2, 0.4]}`. By default a parameter keeps its sign."""
    seed: NonNegativeInt = 0
    """The seed of every random choice that the forecast makes."""

    def free(self, names: Sequence[str], nuisance: Collection[str] = ()) -> list[str]:
        """The parameters to forecast, for summaries that have those and call some `nuisance`."""
        usual = [name for name in names if name != self.separate_universe]
        declared = [name for name in usual if name in self.nuisance or name in nuisance]
        wanted = dict.fromkeys([*(self.parameters or usual), *declared])
        for name in self.priors:
            if name in usual and name not in wanted:
                raise InputError(
                    f"{name} has a prior, but is held fixed; add it to `parameters` to "
                    "marginalise over it"
                )
        return [name for name in wanted if name not in self.fixed]

    @property
    def prior_matrices(self) -> tuple[PriorMatrix, ...]:
        """The priors' covariances, and then their Fisher matrices."""
        return (*self.prior_covariance, *self.prior_fisher)

    @property
    def summaries(self) -> tuple[str, ...]:
        """The names of all the summaries that the forecast reads."""
        return tuple(dict.fromkeys([*self.statistics, *self.covariance_from]))

    def without_comparisons(self) -> Self:
        """For a forecast of which only the errors are needed, and no scan or gains."""
        return self.model_copy(update={"scan": False, "gain_over": (), "figure_of_merit": ()})

    def stencil(self, parameter: str) -> Stencil:
        """The kind of slope that is asked for one parameter."""
        if isinstance(self.derivative, dict):
            return self.derivative.get(parameter, "auto")
        return self.derivative

    def ranges(self, statistics: Collection[str]) -> dict[str, Range]:
        """The range of each of those statistics that has one, by its full name."""
        if isinstance(self.range, dict):
            ranges = by_full_name(self.range, statistics)
        else:
            ranges = dict.fromkeys(statistics, self.range or (None, None))
        return {name: ends for name, ends in ranges.items() if ends != (None, None)}

    def check_parameters(self, varied: Sequence[str]) -> None:
        """Refuse an option that names a parameter other than those and the nuisance terms."""
        for option in _BY_PARAMETER:
            names, known = getattr(self, option), [*varied, *self.terms(self.statistics)]
            if option in ("priors", "figure_of_merit"):
                known += self.derived
            unknown = [] if isinstance(names, str) else [k for k in names if k not in known]
            if unknown:
                raise InputError(
                    f"{option} names {unknown[0]!r}, but the parameters are {', '.join(known)}"
                )

    def check_units(self, realization: float | None) -> None:
        """Ask about a survey's volume that seems not to be in the unit of one realization's."""
        groups = self.independent if isinstance(self.independent, tuple) else ()
        for survey in (self.survey_volume, *(group.survey_volume for group in groups)):
            if not survey or not realization:
                continue
            smaller, larger = sorted([survey, realization])
            if smaller < _IN_GPC and larger > _IN_MPC:
                raise InputError(
                    f"survey_volume is {survey:g} and one realization's volume is {realization:g}, "
                    f"but both must be in (Mpc/h)³. For {smaller:g} (Gpc/h)³, give {smaller:g}e9. "
                    "If they are right, give `volume_ratio` instead"
                )

    @property
    def input_files(self) -> list[Path]:
        """The files that the settings name."""
        vectors = (
            vector
            for given in self.systematics.values()
            for vector in (given.values() if isinstance(given, dict) else [given])
        )
        priors = (*self.prior_file, *(prior.file for prior in self.prior_matrices))
        names = [name for name in (*priors, *vectors) if isinstance(name, str)]
        return [Path(name).expanduser() for name in dict.fromkeys(names)]

    def terms(self, statistics: Sequence[str]) -> dict[str, Term]:
        """The nuisance terms, fixed or free, by name, for a vector of those statistics."""
        terms: dict[str, Term] = {}
        for name, term in self._terms(statistics):
            if name in terms or name in self.derived:
                raise InputError(f"{term.kind}: the name {name} is given twice")
            terms[name] = term
        return terms

    def _terms(self, statistics: Sequence[str]) -> Iterator[tuple[str, Term]]:
        for kind in ("amplitude", "shot_noise"):
            given = getattr(self, kind)
            if given is True and len(statistics) > 1:
                raise InputError(f"{kind}: say which of {', '.join(statistics)} it is for")
            if isinstance(given, bool):
                given = {kind: statistics} if given else {}
            elif not isinstance(given, dict):
                keys = [given] if isinstance(given, str) else given
                given = {re.sub(r"\W", "_", f"{kind}_{key}"): [key] for key in keys}
            for name, keys in given.items():
                check_statistics(kind, keys, statistics)
                found = [statistics_named([key], statistics) for key in keys]
                for names in found:
                    if len(names) > 1:
                        raise InputError(f"{kind}: give the full name of {' or '.join(names)}")
                yield name, Term(kind, tuple(names[0] for names in found))

    @model_validator(mode="before")
    @classmethod
    def _plain_values(cls, given: object) -> object:
        """Python's keywords may be numpy's arrays and scalars."""
        if not isinstance(given, dict):
            return given
        return {key: plain_value(value) for key, value in given.items()}

    _one_or_several = field_validator("statistics", "parameters", mode="before")(one_or_several)

    @field_validator("statistics", "parameters")
    @classmethod
    def _distinct(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        for name, count in Counter(names).items():
            if count > 1:
                raise ValueError(f"{name} is named twice")
        return names

    @field_validator("figure_of_merit")
    @classmethod
    def _a_pair(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if names and not len(names) == len(set(names)) == 2:
            raise ValueError("name two different parameters")
        return names

    @model_validator(mode="after")
    def _one_volume(self) -> Self:
        if self.survey_volume is not None and self.volume_ratio != 1:
            raise ValueError("give survey_volume or volume_ratio, not both")
        return self

    @model_validator(mode="after")
    def _statistics_are_known(self) -> Self:
        if isinstance(self.range, dict):
            check_statistics("range", self.range, self.statistics)
        for name, given in self.systematics.items():
            if isinstance(given, dict):
                check_statistics(f"systematic {name}", given, self.statistics)
        if isinstance(self.scan, ScanSettings):
            check_statistics("scan", self.scan.statistics, self.statistics)
        for name in (point for point in self.exclude if isinstance(point, str)):
            statistic = read_point_name(name).statistic
            if statistic:
                check_statistics("exclude", [statistic], self.statistics)
            elif len(self.statistics) > 1:
                raise ValueError(f"exclude: name the statistic, as in {self.statistics[0]} {name}")
        separate_volumes(self.independent, self.statistics, self.volume_ratio)
        baseline_statistics(self.gain_over, self.statistics)
        self.terms(self.statistics)
        return self

    @field_validator("derived")
    @classmethod
    def _usable_in_expressions(cls, derived: dict[str, str]) -> dict[str, str]:
        for name in derived:
            if not name.isidentifier() or iskeyword(name):
                raise ValueError(f"{name!r} is not a name of letters, digits and underscores")
        return derived

    @model_validator(mode="after")
    def _names_have_a_prior(self) -> Self:
        for key in ("prior_names", "prior_independent_of"):
            if getattr(self, key) and not (self.prior_file or self.prior_matrices):
                raise ValueError(f"{key} is for a prior_file, but there is none")
        if self.prior_names.get(OTHER_NAMES):
            raise ValueError(f"prior_names: {OTHER_NAMES} stands for many names, so must be null")
        return self

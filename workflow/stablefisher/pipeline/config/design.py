"""The part of the config that says which simulations there are, and what their parameters' names
mean for reading a catalogue."""

import math
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    Tag,
    WithJsonSchema,
    model_validator,
)

from stablefisher.catalogs.expected import Expected
from stablefisher.catalogs.formats.request import ReadSettings
from stablefisher.settings import Names, Settings
from stablefisher.simulations.builtin.accuracy import SimulatorSettings
from stablefisher.simulations.builtin.cosmology import NAMES, defaults_beside
from stablefisher.simulations.command.model import CommandSettings
from stablefisher.suite.source import Column

MAX_SIMULATIONS = 200_000
# Each field of `Expected`, and its usual names as `_spelling` gives them.
_USUAL_NAMES = {
    "omega_m": ("om", "om0", "omegam", "omegam0", "omega0", "Ωm"),
    "omega_k": ("ok", "ok0", "omegak", "omegak0", "omk", "Ωk"),
    "w0": ("w", "w0", "w0fld", "wde", "w0de"),
    "wa": ("wa", "wafld", "wade"),
    "h": ("h", "h0"),
}
# The field that each value of the config's `expansion` stands for.
_STATED_MEANINGS = {"Om": "omega_m", "Ok": "omega_k", "OL": "omega_lambda", "w0": "w0", "wa": "wa"}
# These leave H(z)/H₀ alone: the initial spectrum, reionization, and the baryons' share of Ωm.
_NO_EFFECT = {
    *("s8", "sigma8", "σ8", "as", "loga", "lnas", "ln(as)", "ln10as", "ln1e10as", "ln10^{10}as"),
    *("ns", "nrun", "alphas", "fnl", "tau", "taureio"),
    *("ob", "ob0", "omegab", "omegab0", "omegabaryon", "Ωb", "ωb", "ombh2", "obh2", "omegabh2"),
}
# These act only through Ωm, so each catalogue's own header accounts for them.
_DARK_MATTER_DENSITIES = {
    *("oc", "ocdm", "omegac", "omegacdm", "omch2", "och2", "omegach2", "omh2", "ommh2"),
    *("omegamh2", "Ωc", "ωc", "ωcdm", "ωm"),
}
# The config's Ωm includes massive neutrinos, but a header's may not.
_NEUTRINO_MASSES = {"mnu", "summnu", "mncdm", "Mν"}


def _seed_list(given: Any) -> Any:
    if isinstance(given, str):
        first, dash, last = given.partition("-")
        if not (dash and first.strip().isdecimal() and last.strip().isdecimal()):
            raise ValueError("give a count, a range such as 0-499, or a list")
        given = range(int(first), int(last) + 1)
    elif type(given) is int:
        given = range(1, given + 1)
    if isinstance(given, range) and given.stop - given.start > MAX_SIMULATIONS:
        raise ValueError(f"over the limit of {MAX_SIMULATIONS:,} simulations")
    return given


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if not values:
        raise ValueError("none is given")
    if len(set(values)) < len(values):
        raise ValueError("one is given twice")
    return tuple(sorted(values))


SeedList = Annotated[
    tuple[Annotated[int, Field(ge=0, lt=2**63)], ...],
    BeforeValidator(_seed_list),
    AfterValidator(_distinct),
    WithJsonSchema({"type": ["integer", "string", "array"], "items": {"type": "integer"}}),
]


class Seeds(Settings):
    """The seeds of the initial conditions. A sample sheet lists its own."""

    fiducial: SeedList
    """The seeds of the simulations at the fiducial cosmology, which give the covariance. Give a
    count, which means seeds 1 to n, a range such as `0-499`, or a list."""

    variations: SeedList | None = None
    """The seeds that are also run with each parameter moved, which give the derivatives. Give a
    count, which means the first n fiducial seeds, a range or a list. The default is all of them."""

    @model_validator(mode="before")
    @classmethod
    def _first_n(cls, given: Any) -> Any:
        """A count of variations means the first so many of the fiducial seeds."""
        if not isinstance(given, dict) or type(given.get("variations")) is not int:
            return given
        count, fiducial = given["variations"], _seed_list(given.get("fiducial"))
        valid = isinstance(fiducial, range | list) and all(type(seed) is int for seed in fiducial)
        if valid and 0 < count <= len(fiducial):
            return given | {"variations": sorted(fiducial)[:count]}
        return given


class VariedParameter(Settings):
    """A parameter that is varied: along its own axis, by `runs`, or both."""

    step: PositiveFloat | None = None
    """The step Δ by which the parameter is moved, in its own units. Without a step it has no
    variations along its own axis, and only `runs` move it."""

    offsets: Annotated[tuple[float, ...], AfterValidator(_distinct)] = (-1.0, 1.0)
    """The offsets from the fiducial value at which the parameter is simulated, in units of its
    step. They may all be on one side."""

    allowed: tuple[float, float] | None = None
    """The lowest and the highest value that planned runs may give the parameter. By default it only
    keeps its sign."""

    seeds: PositiveInt | None = None
    """The number of seeds that this parameter's variations have, if that is fewer than the other
    parameters have. They are the first of `seeds.variations`."""

    baseline: str | None = Field(default=None, pattern=r"^\w[\w.-]*$")
    """The name of a cosmology that the parameter's variations are compared with in place of the
    fiducial, such as Quijote's `fiducial_ZA`."""

    label: str | None = None
    r"""The parameter's symbol in figures and tables, as LaTeX without dollar signs, such as
    `\Omega_{\rm m}`."""

    def allows(self, value: float) -> bool:
        """Whether a planned run may have this value."""
        return self.allowed is None or self.allowed[0] <= value <= self.allowed[1]

    @model_validator(mode="after")
    def _axis_has_a_step(self) -> "VariedParameter":
        keys = {"offsets", "seeds", "baseline"} & self.model_fields_set
        if keys and not self.step:
            raise ValueError(f"step is required with {', '.join(sorted(keys))}")
        return self


class RunsAt(Settings):
    """The runs at one set of parameter values."""

    values: dict[str, float] = Field(min_length=1)
    """The value of each parameter that is moved. The others are at their fiducial values."""

    seeds: SeedList
    """The seeds that are run at these parameter values. Give a count, which means seeds 1 to n, a
    range such as `0-499`, or a list."""

    name: str | None = None
    """The name that `{cosmology}` stands for in these runs' paths. The default is made from the
    values, as in `Om_0.35_ns_0.9`."""


# A table's path, or the runs themselves.
Runs = Annotated[
    Annotated[str, Tag("<table>")] | Annotated[RunsAt, Tag("<values>")],
    Discriminator(lambda given: "<table>" if isinstance(given, str) else "<values>"),
]


class Catalogs(ReadSettings):
    """Where the halo catalogues come from: one of path, sheet, simulate and command."""

    path: str | None = None
    """The path of each catalogue, as a pattern with `{cosmology}` and `{seed}`, and with
    `{snapshot}` for several redshifts. A number may have a format, as in `{seed:03d}`."""

    sheet: str | None = None
    """The path of a sample sheet, which is a table that lists the catalogues. It has the columns
    `seed` and `path`, and either `cosmology`, or a column for each varied parameter, or both."""

    simulate: SimulatorSettings | None = None
    """The settings of the built-in simulator, which then makes the catalogues. Give `{}` to take
    its defaults."""

    command: CommandSettings | None = None
    """The commands of [your own programs](../docs/own-simulations.md), which then make the
    catalogues."""

    names: dict[str, str] = Field(default_factory=dict)
    """The names that your files give the cosmologies, by our names for them, as in `{fiducial:
    default}`. Ours are `fiducial`, `Om_m` and `Om_p` at ∓Δ, `Om_p2` at +2Δ, and so on."""

    snapshots: dict[NonNegativeFloat, int | str] = Field(default_factory=dict)
    """For tracer samples at several redshifts: what `{snapshot}` stands for in a path at each
    redshift, as in `{0: 4, 0.5: 3}`. With `command`, it is the name of the catalogue that the last
    step writes at each further redshift."""

    url: str | None = Field(default=None, pattern=r"^https?://")
    """The web address of each catalogue, as a pattern like `path`. The `fetch` target downloads the
    missing catalogues from there."""

    @model_validator(mode="after")
    def _one_source(self) -> "Catalogs":
        if [self.path, self.sheet, self.simulate, self.command].count(None) != 3:
            raise ValueError("give exactly one of path, sheet, simulate and command")
        if self.url and not self.path:
            raise ValueError("url needs a path to download to")
        return self


class SuiteDesign(Settings):
    """A seed-matched suite."""

    box_size: PositiveFloat | None = None
    """The side of the periodic box, in Mpc/h. It is required with `catalogs`."""

    particles: PositiveInt | None = Field(default=None, le=100_000)
    """The number of particles along a side of the box, such as 256 for 256³. It is required with
    `catalogs`."""

    redshift: float = Field(default=0.0, ge=0)
    """The redshift of the catalogues, unless a tracer sample has its own. It must agree with what
    their files state or imply."""

    fiducial: dict[str, float] = Field(default_factory=dict)
    """The fiducial value of each varied parameter, by name. Give `Om` and `h` even if they aren't
    varied, since reading a catalogue needs them. The built-in simulator fills in its own values."""

    parameters: dict[str, VariedParameter] = Field(default_factory=dict)
    """The parameters that the simulations vary, each with its step. They may have any names."""

    expansion: dict[str, Literal["Om", "Ok", "OL", "w0", "wa"] | None] = Field(default_factory=dict)
    """What a parameter of an unusual name does to H(z), which redshift space needs at z > 0, as in
    `{w_now: w0, A_SN1: null}`. `OL` is the density of dark energy. `null` says that the parameter
    leaves H(z)/H0 alone when those five are fixed."""

    seeds: Seeds | None = None
    """The seeds of the fiducial simulations and of their variations. They are required with
    `catalogs`, unless a sample sheet lists them."""

    runs: Annotated[
        tuple[Runs, ...], BeforeValidator(lambda given: [given] if type(given) is str else given)
    ] = ()
    """Further runs, at any parameter values. Each entry is either `values` and `seeds`, or the path
    of a table such as `stablefisher plan` writes, with `seed` and a column for each parameter."""

    run_columns: dict[str, Column] = Field(default_factory=dict)
    """Which column of the sample sheet and of the tables of runs holds a parameter, the `cosmology`
    or the `seed`, by name or by number from 0, as in `{Om: Omega_m, cosmology: Name}`. If a table
    lacks one of the last two, give its text, in which `{row}` counts the rows from 0, as in
    `{cosmology: latin_hypercube, seed: "{row}"}`."""

    ignore_columns: Names = ()
    """The columns of the sample sheet and of the tables under `runs` that are only remarks. Any
    other column must be `cosmology`, `seed`, `path` or a parameter under `fiducial`."""

    catalogs: Catalogs | None = None
    """Where the halo catalogues come from, and how they are read. This is required unless the
    workflow starts from `summaries`."""

    @model_validator(mode="after")
    def _simulators_own_values(self) -> Self:
        """Priors and derived parameters may need those that the user has left to the simulator."""
        if self.catalogs and self.catalogs.simulate and self.fiducial.keys() <= NAMES.keys():
            self.fiducial.update(defaults_beside(self.fiducial, self.parameters))
        return self

    @property
    def redshifts(self) -> list[float]:
        """Those of the snapshots that are read."""
        return [self.redshift]

    @property
    def states_redshift(self) -> bool:
        """Whether the user has said at which redshifts the catalogues are."""
        return "redshift" in self.model_fields_set or bool(
            self.catalogs and self.catalogs.snapshots
        )

    def other_redshift(self, redshift: float | None) -> float | None:
        """That redshift, or None if it is the design's own."""
        return None if redshift == self.redshift else redshift


def _spelling(name: str) -> str:
    # In Greek the case matters: ωm is Ωm h².
    return (name.lower() if name.isascii() else name).replace("_", "")


def _usual_field(name: str) -> str | None:
    return next((field for field, names in _USUAL_NAMES.items() if _spelling(name) in names), None)


def _field(design: SuiteDesign, name: str) -> str | None:
    """The field of `Expected` that a parameter sets, if any."""
    if name not in design.expansion:
        return _usual_field(name)
    stated = design.expansion[name]
    return _STATED_MEANINGS[stated] if stated else None


def _in_our_units(name: str, value: float) -> float:
    return value * 0.01 if _spelling(name) == "h0" else value


def background_faults(design: SuiteDesign) -> Iterator[str]:
    """Names that would be taken for what they are not, such as ωm for Ωm."""
    first: dict[str, tuple[str, float]] = {}
    for name, given in design.fiducial.items():
        field = _field(design, name)
        if field is None:
            continue
        value = _in_our_units(name, given)
        other, known = first.setdefault(field, (name, value))
        if not math.isclose(known, value, rel_tol=1e-3):
            yield (
                f"fiducial: {other} and {name} are both taken for {field}, but differ; "
                "name a physical density like Omh2"
            )
    for name in design.expansion:
        if name not in design.fiducial:
            yield f"expansion.{name}: `fiducial` has no such parameter"
        elif _usual_field(name) in ("omega_m", "h"):
            yield f"expansion.{name}: this name always means {_usual_field(name)}; leave it out"
    if "omega_k" in first and "omega_lambda" in first:
        yield (
            f"expansion: {first['omega_k'][0]} and {first['omega_lambda'][0]} both set the "
            "curvature; give `null` for the one that follows from the other"
        )


def expansion_faults(design: SuiteDesign, sample: str, redshift: float) -> Iterator[str]:
    """The parameters that may change H(z), for a sample in redshift space, in an unknown way."""
    if redshift == 0:  # where H is 100 h km/s/Mpc in every model
        return
    omega_m_given = expected(design, design.fiducial).omega_m is not None
    accounted_for = _NO_EFFECT | (_NEUTRINO_MASSES if omega_m_given else _DARK_MATTER_DENSITIES)
    unknown = []
    for name, value in design.fiducial.items():
        spelling = _spelling(name)
        massless = spelling in _NEUTRINO_MASSES and value == 0 and name not in design.parameters
        known = name in design.expansion or _field(design, name) or spelling in accounted_for
        if not known and not massless:
            unknown.append(name)
    if unknown:
        example = ", ".join(f"{name}: null" for name in unknown)
        yield (
            f"expansion: the sample {sample} is in redshift space at z = {redshift:g}, which needs "
            f"H(z), and it is not known what {', '.join(unknown)} may do to it. Say which of "
            f"{', '.join(_STATED_MEANINGS)} each one is, or give null if it leaves H(z)/H0 alone "
            f"when those are fixed, as in `expansion: {{{example}}}`. Other expansion histories "
            "can be measured only in real space"
        )


def expected(design: SuiteDesign, values: Mapping[str, float]) -> Expected:
    """What the catalogues of the cosmology with these parameter values should say."""
    background = {}
    for name, value in values.items():
        field = _field(design, name)
        # Of two names for one quantity, such as h and H0, the one that is varied counts.
        if field and (field not in background or name in design.parameters):
            background[field] = _in_our_units(name, value)
    return Expected(design.box_size, design.particles, redshift=design.redshift, **background)

"""Where summaries measured elsewhere are, what their cosmologies are called, and what their files
don't say about themselves."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    WithJsonSchema,
    model_validator,
)

from stablefisher.errors import InputError
from stablefisher.settings import Coordinates, FunctionName, Settings, script_of
from stablefisher.suite.quijote import FIDUCIAL_VALUES
from stablefisher.text import ranges

FIDUCIAL = "fiducial"
LAYOUTS = (
    "Summaries are one table, with the columns parameter, offset and seed, or with seed and a "
    "column for each parameter whose fiducial value you give; or one .npz file, with the arrays "
    "fiducial, P and P_offsets for each parameter P, or with seeds, values and an array for each "
    "parameter; or one text or .npy file for each simulation, given by a pattern such as "
    "'Pk/{cosmology}/{seed}/Pk.npy'; or one for each cosmology, such as 'Pk/{cosmology}.npy'. "
    "For a covariance matrix, give its number of realizations"
)

_FOR_PATTERNS = {
    "runs": "--runs",
    "names": "--name",
    "offsets": "--offsets",
    "baselines": "--baseline",
    "fiducial_seeds": "--fiducial-seeds",
    "varied_seeds": "--varied-seeds",
}
_Seeds = Annotated[str, Field(pattern=f"^({ranges.PATTERN})?$")]
# A column's name, or its number from 0.
Column = NonNegativeInt | str


def cosmology_name(parameter: str, offset: float) -> str:
    """The name of the cosmology that moves one parameter by `offset` steps.

    >>> cosmology_name("Om", -1), cosmology_name("Om", 0.5), cosmology_name("ln(As)", 2)
    ('Om_m', 'Om_p0.5', 'ln_As__p2')
    """
    size = "" if abs(offset) == 1 else f"{abs(offset):f}".rstrip("0").rstrip(".")
    return re.sub(r"\W", "_", parameter) + ("_m" if offset < 0 else "_p") + size


def _listed(given: Any) -> Any:
    items = [given] if isinstance(given, str | int | Path) else given
    if not isinstance(items, list | tuple):
        return items
    return [str(item) if isinstance(item, Path) else item for item in items]


_ONE_OR_SEVERAL = BeforeValidator(_listed)
_OneOrSeveralColumns = Annotated[
    tuple[Column, ...],
    _ONE_OR_SEVERAL,
    WithJsonSchema({"type": ["integer", "string", "array"]}),
]


class External(Settings):
    """Summaries measured elsewhere."""

    path: str = Field(min_length=1)
    """The path of the summaries: a table, an `.npz` file or one of our HDF5 files. For one text or
    `.npy` file for each simulation, it is a pattern with `{cosmology}` and `{seed}`. For one text,
    `.npy` or HDF5 file for each cosmology, it has `{cosmology}` alone."""

    volume: PositiveFloat | None = None
    """The volume of one realization, in (Mpc/h)³."""

    realizations: Annotated[int, Field(ge=4, lt=10**9)] | Literal["exact"] | None = None
    """For a text or `.npy` file that holds a covariance matrix: the number of realizations that it
    was measured from, or `exact` if it has no noise. Name it in a forecast's `covariance_from`."""

    x: _OneOrSeveralColumns | None = None
    """The column that holds the coordinates, in files whose rows are bins, by name or by number
    from 0. By default it is the only unchanging column that can be. Give several for points such as
    triangles, as in `[k1, k2, k3]`. With `none`, bins are matched by their order alone."""

    y: _OneOrSeveralColumns = ()
    """The columns that hold the statistic, by name or by number from 0. A star stands for any text.
    You are asked for them if several columns could be the statistic and no known layout says which.
    In an `.npz` file of runs, give the names of arrays."""

    axes: tuple[str, str] | None = None
    """The labels of the coordinate and of the statistic in figures, as in `["$k$ [h/Mpc]", "$P$"]`.
    By default the coordinate is called by the name of its column `x`."""

    runs: Annotated[
        tuple[str, ...], _ONE_OR_SEVERAL, WithJsonSchema({"type": ["string", "array"]})
    ] = ()
    """The paths of tables that list runs at any parameter values, for a `path` that is a pattern.
    `stablefisher plan` writes such tables, with the columns `cosmology`, `seed`, and one for each
    parameter."""

    names: dict[str, str] = Field(default_factory=dict)
    """The names that your files give the cosmologies, by our names for them, for a `path` that is a
    pattern. By default they are those of `catalogs.names`."""

    suite: Literal["quijote"] | None = None
    """Set this to `quijote` for summaries of that suite, with a `path` that is a pattern. Its
    folders, steps and fiducial values are then known."""

    function: FunctionName | None = None
    """A function of yours, as `file.py:name`, for a pattern of files that are not yet summaries,
    such as snapshots or maps. It takes the path of one, and returns a vector, or a row for each
    realization."""

    options: dict[str, Any] = Field(default_factory=dict)
    """The keyword arguments that the `function` is called with."""

    depends_on: tuple[str, ...] = ()
    """Other files that the `function` reads. When one changes, all are measured again."""

    coordinates: Coordinates | None = None
    """The coordinate of each point that the `function` returns, or a list of several for each."""

    @model_validator(mode="after")
    def _keys_of_a_function(self) -> Self:
        if not self.function and (self.options or self.depends_on or self.coordinates):
            raise ValueError("`options`, `depends_on` and `coordinates` go with a `function`")
        if self.function and (self.x or self.y or self.realizations or not self.is_pattern):
            raise ValueError(
                "a `function` needs a path with {cosmology} and {seed}, and takes no `x`, `y` or "
                "`realizations`"
            )
        return self

    @property
    def code_files(self) -> tuple[str, ...]:
        """The function's file and its data, if there is one."""
        return (script_of(self.function), *self.depends_on) if self.function else ()

    @property
    def is_pattern(self) -> bool:
        """Whether the path stands for one file for each simulation."""
        return "{cosmology" in self.path or "{seed" in self.path


class SummariesSource(External):
    """All that is needed to find and read one statistic. Its dictionaries are by parameter."""

    fiducial: dict[str, float] = Field(default_factory=dict)
    steps: dict[str, PositiveFloat] = Field(default_factory=dict)
    labels: dict[str, str] = Field(default_factory=dict)

    # The rest concern patterns only. What is not given is taken from the files that exist.
    offsets: dict[str, tuple[float, ...]] = Field(default_factory=dict)  # in steps
    baselines: dict[str, str] = Field(default_factory=dict)
    seed_counts: dict[str, PositiveInt] = Field(default_factory=dict)
    run_columns: dict[str, Column] = Field(default_factory=dict)  # of the tables of runs
    ignore_columns: tuple[str, ...] = ()  # likewise
    fiducial_seeds: _Seeds | None = None
    varied_seeds: _Seeds | None = None

    def check_options(self) -> None:
        """Refuse an option that this path has no use for."""
        for key, flag in _FOR_PATTERNS.items():
            if getattr(self, key) and not self.is_pattern:
                raise InputError(f"`{key}` (or {flag}) are for a pattern with {{cosmology}}")

    @property
    def run_tables(self) -> list[Path]:
        return [Path(path).expanduser() for path in self.runs]

    @property
    def values(self) -> dict[str, float]:
        """Every fiducial value that is known."""
        return (FIDUCIAL_VALUES if self.suite else {}) | self.fiducial

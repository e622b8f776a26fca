"""The formats, and what each one's reader is given: the files, and what the user says of them.

The config's choices, `--format` and detection all follow from `FORMATS`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import Field, NonNegativeInt, field_validator

from stablefisher.catalogs.units import parse_unit
from stablefisher.settings import Settings


@dataclass(frozen=True)
class Format:
    """One file format, and how to find its reader."""

    name: str
    """The value of `format` in a config."""

    reader: str
    """`module:function`, for a module in this folder. The function turns a `Request` into a
    `Source`. It is named rather than imported, since astropy and pyarrow are slow to load."""

    signature: bytes | None = None
    """The bytes with which every such file starts, after any gzip is undone."""

    chunks: bool = False
    """Whether one catalogue may be spread over several files."""

    options: tuple[str, ...] = ("velocity units",)
    """Which of `objects` and `velocity units` the user may set for such a file."""


FORMATS = (
    Format("native", "hdf5:open_native"),
    Format("rockstar", "finders:open_rockstar", chunks=True),
    Format("ahf", "finders:open_ahf", chunks=True),
    Format("gadget", "gadget:open_gadget", chunks=True, options=("objects",)),
    Format("quijote", "gadget:open_quijote", chunks=True, options=()),
    Format("abacus", "finders:open_abacus", signature=b"#ASDF", chunks=True),
    Format("fits", "astropy_tables:open_fits", signature=b"SIMPLE  =", chunks=True),
    Format("text", "text:open_table"),
    Format("ecsv", "astropy_tables:open_ecsv", signature=b"# %ECSV"),
    Format("parquet", "binary_tables:open_parquet", signature=b"PAR1"),
    Format("hdf5", "hdf5:open_datasets"),
    Format("npy", "binary_tables:open_npy", signature=b"\x93NUMPY"),
)

if TYPE_CHECKING:
    FormatName = str
else:
    FormatName = Literal[tuple(format.name for format in FORMATS)]


class ReadSettings(Settings):
    """What a catalogue's file doesn't say about itself."""

    format: FormatName | None = None
    """The format of the catalogue files. By default it is recognised from each file."""

    columns: dict[str, str | NonNegativeInt] = Field(default_factory=dict)
    """The file's name for a column, or its number from 0, by our name for it, as in `{m200b: Mass,
    x: 0}`. `position` and `velocity` name a column of 3-vectors. `is_host` or `is_subhalo` names a
    flag of 0 and 1, which takes the place of `pid`."""

    units: dict[str, str] = Field(default_factory=dict)
    """The units that the file's columns are in, by our name for a column or for all of a kind
    (`position`, `velocity`, `mass`), as in `{position: kpc/h, mass: 1e10 Msun/h}`. By default
    they are those that the file states, or else Mpc/h, km/s and Msun/h."""

    objects: Literal["groups", "subhaloes"] = "groups"
    """Which table of a Gadget-4 or AREPO catalogue is read as the haloes."""

    @field_validator("units")
    @classmethod
    def _known_units(cls, units: dict[str, str]) -> dict[str, str]:
        for text in units.values():
            parse_unit(text)
        return {name.lower(): text for name, text in units.items()}


@dataclass(frozen=True)
class Request:
    """A catalogue to be opened."""

    files: Sequence[Path]
    """Its files, in order. There is only one unless the format has chunks."""

    read: ReadSettings
    """What the user says of its columns and units."""

    @property
    def path(self) -> Path:
        """The first file."""
        return self.files[0]

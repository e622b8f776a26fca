"""The catalogue formats. The config's choices, `--format` and detection follow from this list."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal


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
    Format("native", "native:open_native"),
    Format("rockstar", "rockstar:open_rockstar", chunks=True),
    Format("ahf", "ahf:open_ahf", chunks=True),
    Format("gadget", "gadget:open_gadget", chunks=True, options=("objects",)),
    Format("quijote", "quijote:open_quijote", chunks=True, options=()),
    Format("abacus", "abacus:open_abacus", signature=b"#ASDF", chunks=True),
    Format("fits", "fits:open_fits", signature=b"SIMPLE  =", chunks=True),
    Format("text", "text:open_table"),
    Format("ecsv", "astropy_tables:open_ecsv", signature=b"# %ECSV"),
    Format("parquet", "parquet:open_parquet", signature=b"PAR1"),
    Format("hdf5", "hdf5:open_datasets"),
    Format("npy", "npy:open_npy", signature=b"\x93NUMPY"),
)

if TYPE_CHECKING:
    FormatName = str
else:
    FormatName = Literal[tuple(format.name for format in FORMATS)]

"""What every format's reader gives: a header, column names and rows in blocks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from stablefisher.catalogs.units import Unit

Block = dict[str, NDArray[Any]]
# Each block comes with the share of the catalogue that has been read by its end.
Blocks = Iterator[tuple[Block, float]]

BLOCK_ROWS = 2**17
BLOCK_BYTES = 2**22


@dataclass(frozen=True)
class Header:
    """What is known of a simulation, in our units."""

    box_size: float | None = None
    omega_m: float | None = None
    h: float | None = None
    redshift: float | None = None
    particle_mass: float | None = None


@dataclass(frozen=True)
class Source:
    """An opened catalogue, with the names and units that its file uses."""

    names: Sequence[str]
    blocks: Callable[[Sequence[str]], Blocks]  # reads those columns
    header: Header = field(default_factory=Header)
    units: Mapping[str, Unit | str] = field(default_factory=dict)  # where the file states them


def row_slices(rows: int) -> Iterator[slice]:
    """The blocks of a table of that many rows."""
    for start in range(0, rows, BLOCK_ROWS):
        yield slice(start, min(start + BLOCK_ROWS, rows))


def component_names(name: str, shape: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
    """The columns in a field whose entries have that shape, each with its index in an entry.

    >>> component_names("mass", ()), component_names("pos", (2,))
    ({'mass': ()}, {'pos[0]': (0,), 'pos[1]': (1,)})
    """
    if not shape:
        return {name: ()}
    return {f"{name}[{i}]": (i,) for i in range(shape[0])} if len(shape) == 1 else {}

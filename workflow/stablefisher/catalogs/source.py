"""What every format's reader gives: a header, column names and rows in blocks."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablefisher.catalogs.units import Cgs, Unit

Block = dict[str, NDArray[Any]]
# Each block comes with the share of the catalogue that has been read by its end.
Blocks = Iterator[tuple[Block, float]]

BLOCK_ROWS = 2**17
BLOCK_BYTES = 2**20
MAX_COLUMNS = 1000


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
    units: Mapping[str, Unit | Cgs | str] = field(default_factory=dict)  # as the file states them
    extras: Collection[str] = ()  # of the names, those that are read only if asked for
    notes: Sequence[str] = ()  # its free text, in which another unit makes us ask
    # The unit that a field of the format gives to every position, velocity or mass.
    family_units: Mapping[str, str] = field(default_factory=dict)
    default_units: Mapping[str, Unit] = field(default_factory=dict)  # those of its program
    aliases: Mapping[str, str] = field(default_factory=dict)  # its program's names, by ours


def joined(parts: Sequence[Source]) -> Source:
    """The rows of these parts one after another, under the first one's header."""

    def blocks(names: Sequence[str]) -> Blocks:
        for index, part in enumerate(parts):
            for block, done in part.blocks(names):
                yield block, (index + done) / len(parts)

    return replace(parts[0], blocks=blocks)


def row_slices(rows: int, row_bytes: int = 1) -> Iterator[slice]:
    """The blocks of a table of that many rows."""
    step = min(BLOCK_ROWS, 16 * BLOCK_BYTES // row_bytes + 1)
    for start in range(0, rows, step):
        yield slice(start, min(start + step, rows))


def component_names(name: str, shape: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
    """The columns in a field whose entries have that shape, each with its index in an entry.

    >>> component_names("mass", ()), component_names("pos", (2,))
    ({'mass': ()}, {'pos[0]': (0,), 'pos[1]': (1,)})
    """
    if not shape:
        return {name: ()}
    return {f"{name}[{i}]": (i,) for i in range(shape[0])} if len(shape) == 1 else {}


def record_columns(record: np.dtype[Any]) -> dict[str, tuple[str, tuple[Any, ...]]]:
    """The numeric columns of a structured type, each with its field and its index in that."""
    return {
        column: (name, (..., *index))
        for name in record.names or ()
        if record[name].base.kind in "biuf"
        for column, index in component_names(name, record[name].shape).items()
    }


def unpack(records: NDArray[Any], names: Sequence[str]) -> Block:
    """Those of the `record_columns` of a structured array."""
    columns = record_columns(records.dtype)
    return {name: records[columns[name][0]][columns[name][1]] for name in names}


def common_particle_mass(masses: NDArray[Any], counts: NDArray[Any]) -> float | None:
    """The mass of a particle, if all these groups are made of particles of one mass."""
    each = masses[counts > 0] / counts[counts > 0]
    return float(np.median(each)) if each.size and np.ptp(each) < 1e-3 * each.max() else None


def concatenate(blocks: list[Block]) -> Block:
    """Join blocks, emptying them on the way so that only one column is ever held twice."""
    joined = {}
    for name in list(blocks[0]):
        parts = [block.pop(name) for block in blocks]
        # numpy would join signed and unsigned IDs as floats, which round them.
        unsigned = {part.dtype.kind for part in parts} == {"i", "u"}
        joined[name] = np.concatenate(parts, dtype="u8" if unsigned else None, casting="unsafe")
    return joined

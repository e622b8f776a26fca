"""Any catalogue as a stream of checked blocks, in our names and units."""

import sys
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablefisher.arrays import Floats
from stablefisher.catalogs.catalog import Catalog
from stablefisher.catalogs.columns import map_columns, unit_of
from stablefisher.catalogs.expected import Expected
from stablefisher.catalogs.files import catalog_files
from stablefisher.catalogs.formats.detect import detect_format, open_source
from stablefisher.catalogs.header import reconcile
from stablefisher.catalogs.settings import ReadSettings
from stablefisher.catalogs.source import Block, Blocks
from stablefisher.catalogs.units import Unit
from stablefisher.errors import InputError
from stablefisher.geometry import wrap
from stablefisher.tables import name_key

# Columns that tell one snapshot of a merger tree from another.
_EPOCHS = ("scale", "snap_num", "snap_idx", "snapnum")
# Halo finders leave centres a little outside the box; this share of its side is wrapped back.
_OVERHANG = 0.01
_WHERE_TO_SET = {
    "box_size": "the box size (box_size, or --box-size)",
    "h": "h (the cosmology, or --h)",
    "omega_m": "Ωm (the cosmology, or --omega-m)",
    "redshift": "the redshift (redshift, or --redshift)",
    "particle_mass": "the particle mass (particles and Ωm, or --particles and --omega-m)",
}


class Stream:
    """An opened catalogue: `format`, `files`, `columns` by our names, and `header`."""

    def __init__(self, path: str | Path, read: ReadSettings, expected: Expected) -> None:
        self.path = Path(path)
        with self._reading():
            self.files = catalog_files(self.path)
            if not self.files:
                folder = "a folder, but not of one catalogue's chunks"
                raise InputError(f"{path}: {folder if self.path.is_dir() else 'no such file'}")
            for file in self.files:
                if not file.stat().st_size:
                    raise InputError(f"{file}: the file is empty")
            self.format = read.format or detect_format(self.files[0], read)
            self._source = open_source(self.files, self.format, read)
            self.columns = map_columns(self.path, self._source, read)
            header = self._source.header
            if header.redshift is None and "scale" in self.columns:
                header = replace(header, redshift=self._redshift_of_first_row())
        self.header = reconcile(self.path, header, expected)

    def require(self, purposes: Mapping[str, str]) -> None:
        """Refuse a catalogue that lacks any of these columns, saying what each is needed for."""
        missing = [
            f"no column {name!r} {purpose}"
            for name, purpose in purposes.items()
            if name not in self.columns
        ]
        if missing:
            raise InputError(
                f"{self.path}: "
                + ",\n  and ".join(missing)
                + f".\n  The columns are {', '.join(self.columns)}; `columns` can rename them"
            )

    def usual_columns(self) -> list[str]:
        """The columns to read when none are named."""
        return [
            name
            for name, column in self.columns.items()
            if column.written not in self._source.extras or name != name_key(column.written)
        ]

    def count_rows(self) -> int:
        """The number of rows, even of a table whose positions are yet to be mapped."""
        names = [self.columns[name].written for name in self.usual_columns()[:1]]
        with self._reading():
            blocks = self._with_progress(self._source.blocks(names))
            return sum(len(block[name]) for block in blocks for name in names)

    def known(self, name: str, purpose: str) -> float:
        """A value of the header that is needed. `purpose` says for what."""
        value: float | None = getattr(self.header, name)
        if value is None:
            raise InputError(
                f"{self.path}: give {_WHERE_TO_SET[name]}, which the file doesn't state; "
                f"it is needed {purpose}"
            )
        return value

    def blocks(self, names: Iterable[str], finite: bool = True) -> Iterator[Block]:
        """Those columns, and x, y and z wrapped into the box, a block of rows at a time.

        NaN and infinity are refused in the positions and, if `finite`, in the other columns; but
        never in T/|U|, which Rockstar leaves undefined for some haloes.
        """
        self.require(dict.fromkeys("xyz", "for the positions"))
        box_size = self.known("box_size", "for the positions")
        epoch = next((name for name in _EPOCHS if name in self.columns), None)
        names = list(dict.fromkeys([*"xyz", *names, *filter(None, [epoch])]))
        written = {name: self.columns[name].written for name in names}
        units = {name: unit_of(self.path, name, self.columns[name]) for name in names}
        rows, first_epoch, lowest, highest = 0, None, np.inf, -np.inf
        with self._reading():
            for raw in self._with_progress(self._source.blocks(list(set(written.values())))):
                block = {name: self._convert(raw[written[name]], units[name]) for name in names}
                for name in names if finite else "xyz":
                    if name != "t_over_u":
                        self._check_finite(name, block[name], rows)
                if epoch:
                    first_epoch = block[epoch][0] if first_epoch is None else first_epoch
                    self._check_one_snapshot(epoch, block[epoch], first_epoch)
                for axis in "xyz":
                    values = block[axis].astype(np.float64, copy=False)
                    low, high = values.min(), values.max()
                    lowest, highest = min(lowest, low), max(highest, high)
                    block[axis] = values if low >= 0 and high < box_size else wrap(values, box_size)
                self._check_extent(lowest, highest, box_size)
                rows += len(block["x"])
                yield block
        if not rows:
            raise InputError(f"{self.path}: the catalogue has no rows")

    def _check_finite(self, name: str, values: NDArray[Any], rows_before: int) -> None:
        if not (finite := np.isfinite(values)).all():
            row = int(finite.argmin())
            raise InputError(f"{self.path}: {name} is {values[row]} in row {rows_before + row + 1}")

    def catalog(self, block: Block) -> Catalog:
        """Rows of this stream as a catalogue."""
        return Catalog(
            positions=np.column_stack([block[axis] for axis in "xyz"]),
            columns={name: block[name] for name in block if name not in ("x", "y", "z")},
            source=str(self.path),
            **asdict(self.header),
        )

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except EOFError as error:
            raise InputError(f"{self.path}: the file is truncated ({error})") from error
        except (OSError, zlib.error) as error:
            raise InputError(f"{self.path}: cannot be read ({error})") from error

    def _with_progress(self, blocks: Blocks) -> Iterator[Block]:
        if not sys.stderr.isatty():
            yield from (block for block, _ in blocks)
            return
        from tqdm import tqdm

        layout = "{l_bar}{bar}| {elapsed}<{remaining}"
        with tqdm(desc=self.path.name, total=1.0, bar_format=layout, leave=False) as bar:
            for block, done in blocks:
                bar.update(done - bar.n)
                yield block

    def _redshift_of_first_row(self) -> float | None:
        name = self.columns["scale"].written
        for block, _ in self._source.blocks([name]):
            scale: Floats = block[name]
            if not scale[0] > 0:
                raise InputError(f"{self.path}: the scale factor is {scale[0]} in row 1")
            self._check_one_snapshot("scale", scale, scale[0])
            return 1 / float(scale[0]) - 1
        return None

    def _convert(self, values: NDArray[Any], unit: Unit | None) -> NDArray[Any]:
        if unit is None:
            return values.astype(np.float64 if values.dtype.kind == "f" else np.int64, copy=False)
        factor = unit.factor
        if unit.times == "1 + z":
            factor *= 1 + self.known("redshift", "for the velocities")
        elif unit.times:
            factor *= self.known(unit.times, "to convert the file's units")
        values = values.astype(np.float64, copy=False)
        return factor * (10**values if unit.logarithmic else values)

    def _check_one_snapshot(self, name: str, values: NDArray[Any], first: float) -> None:
        if (other := values[values != first]).size:
            raise InputError(
                f"{self.path}: holds more than one snapshot ({name} = {first:g} and "
                f"{other[0]:g}), as a merger tree does. Give one snapshot's halo list"
            )

    def _check_extent(self, lowest: float, highest: float, box_size: float) -> None:
        # A box may be centred on the origin.
        margin = _OVERHANG * box_size
        starts = (0.0, -box_size / 2)
        if not any(s - margin <= lowest and highest <= s + box_size + margin for s in starts):
            raise InputError(
                f"{self.path}: positions run from {lowest:g} to {highest:g}, outside the box of "
                f"{box_size:g} Mpc/h. Is the box size wrong, or are they in other units (`units`)?"
            )


def concatenate(blocks: list[Block]) -> Block:
    """Join blocks, emptying them on the way so that only one column is ever held twice."""
    return {name: np.concatenate([block.pop(name) for block in blocks]) for name in list(blocks[0])}

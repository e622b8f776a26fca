"""Reading a catalogue of any format, whole or in checked blocks, in our names and units."""

import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from stablefisher.catalogs.catalog import Catalog, wrap
from stablefisher.catalogs.columns import EPOCHS, FLAGS, ColumnMap, Epochs, Parents
from stablefisher.catalogs.expected import Expected, reconcile
from stablefisher.catalogs.files import catalog_files, extension_of, open_bytes
from stablefisher.catalogs.formats.finders import AHF_SIGNATURE, radius_units, read_header
from stablefisher.catalogs.formats.request import FORMATS, FormatName, ReadSettings, Request
from stablefisher.catalogs.formats.text import text_layout
from stablefisher.catalogs.source import (
    Block,
    Blocks,
    Header,
    Source,
    common_particle_mass,
    concatenate,
)
from stablefisher.catalogs.units import Unit
from stablefisher.errors import InputError, concerning
from stablefisher.storage import open_hdf5

# Halo finders leave centres a little outside the box; this share of its side is wrapped back.
_OVERHANG = 0.01
_WHERE_TO_SET = {
    "box_size": "the box size (box_size, or --box-size)",
    "h": "h (the cosmology, or --h)",
    "omega_m": "Ωm (the cosmology, or --omega-m)",
    "redshift": "the redshift (redshift, or --redshift)",
    "particle_mass": "the particle mass (particles and Ωm, or --particles and --omega-m)",
}


def read_catalog(
    path: str | Path,
    box_size: float | None = None,
    *,
    format: str | None = None,
    columns: Mapping[str, str | int] | None = None,
    units: Mapping[str, str] | None = None,
    objects: str = "groups",
    keep: Sequence[str] | None = None,
    h: float | None = None,
    redshift: float | None = None,
) -> Catalog:
    """Read every row of a halo catalogue, in the file's order and with no cuts.

    Use `box_size`, `h` and `redshift` to supply what the file does not state. If it does state
    them, your values must agree with it.

    Args:
        path: The file. For a catalogue in several files, give any one of them or their folder.
        box_size: The side of the periodic box, in Mpc/h.
        format: The file's format, such as `"rockstar"` or `"fits"`. By default it is recognised
            from the file.
        columns: For each of our column names, the file's own name for that column or its number
            from 0, as in `{"m200b": "Mass"}`.
        units: The unit in which the file gives a column, or every `position`, `velocity` or
            `mass`, as in `{"position": "kpc/h"}`. By default these are the units that the file
            states, or else Mpc/h, km/s and Msun/h.
        objects: Whether to read the `groups` or the `subhaloes` of a Gadget-4 or AREPO catalogue.
        keep: The names of the columns to return besides the positions. By default you get every
            numeric column, or only the commonly used ones from CompaSO, SOAP and Gadget.
        h: The Hubble constant in units of 100 km/s/Mpc.
        redshift: The snapshot's redshift.

    Returns:
        A `Catalog`. Its positions have shape (n, 3) and are in comoving Mpc/h. Its columns have
        shape (n,) and lower-case names, with velocities in km/s and masses in Msun/h.

    Raises:
        InputError: If the file is damaged or incomplete, or contradicts the arguments.

    Examples:
        >>> import tempfile
        >>> from pathlib import Path
        >>> import stablefisher as sf
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = Path(folder, "haloes.csv")
        ...     _ = path.write_text("x,y,z,Mass\\n1000,2000,3000,1e13\\n50000,500,9000,4e13\\n")
        ...     haloes = sf.read_catalog(
        ...         path, box_size=100, columns={"m200b": "Mass"}, units={"position": "kpc/h"}
        ...     )
        >>> haloes.positions.tolist()
        [[1.0, 2.0, 3.0], [50.0, 0.5, 9.0]]
        >>> haloes["m200b"]
        array([1.e+13, 4.e+13])
    """
    with concerning(path):
        read = ReadSettings.checked(
            format=format, columns=columns or {}, units=units or {}, objects=objects
        )
    stream = Stream(path, read, Expected(box_size=box_size, h=h, redshift=redshift))
    names = stream.columns.usual() if keep is None else [name.lower() for name in keep]
    stream.require(dict.fromkeys(names, "to keep"))
    return stream.catalog(concatenate(list(stream.blocks(names, finite=False))))


class Stream:
    """An opened catalogue: `format`, `files`, `columns` by our names, and `header`."""

    def __init__(self, path: str | Path, read: ReadSettings, expected: Expected) -> None:
        self.path = Path(path)
        with self._reading():
            self.files = catalog_files(self.path)
            if not self.files:
                folder = "a folder, but not of one catalogue's chunks"
                raise InputError(f"{path}: {folder if self.path.is_dir() else 'no such file'}")
            # AHF writes nothing at all for a later chunk that has no haloes.
            for file in self.files[: 1 if ".AHF_halos" in self.files[0].name else None]:
                if not file.stat().st_size:
                    raise InputError(f"{file}: the file is empty")
            self.format = read.format or detect_format(self.files[0], read)
            self._source = open_source(self.files, self.format, read)
            self.columns = ColumnMap(self.path, self._source, read)
            self._flag = self._take_flag_as_pid(read)
            self._epochs = self._find_epochs()
            header = self._source.header
            if header.redshift is None:
                header = replace(header, redshift=self._epochs.redshift())
            self.header = reconcile(self.path, header, expected)
            mass = self._mass_of_counted_particles() if header.particle_mass is None else None
            if mass:
                self.header = reconcile(self.path, replace(header, particle_mass=mass), expected)

    def require(self, purposes: Mapping[str, str]) -> None:
        """Refuse a catalogue that lacks any of these columns, saying what each is needed for."""
        missing = [
            f"no column {name!r} {purpose}"
            for name, purpose in purposes.items()
            if name not in self.columns
        ]
        if missing:
            other = extension_of(self.path)
            raise InputError(
                f"{self.path}: "
                + ",\n  and ".join(missing)
                + f".\n  The columns are {', '.join(self.columns)}; `columns` can rename them"
                + (f". Others may be in {other}" if other and not other.exists() else "")
            )

    def count_rows(self) -> int:
        """The number of rows, even of a table whose positions are yet to be mapped."""
        names = [self.columns[name] for name in self.columns.usual()[:1]]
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
        names = list(dict.fromkeys([*"xyz", *names]))
        units = {name: self.columns.unit(name) for name in names}
        written = [*(self.columns[name] for name in names), *self._epochs.written.values()]
        rows, lowest, highest = 0, np.inf, -np.inf
        with self._reading():
            parents = None
            if "pid" in names:
                parents = Parents(self.path, self.columns, self._flag, self._raw)
                written += parents.written
            for raw in self._with_progress(self._source.blocks(list(dict.fromkeys(written)))):
                self._epochs.check(raw)
                block = {n: self._convert(raw[self.columns[n]], units[n]) for n in names}
                if parents:
                    block["pid"] = parents.of(raw)
                for name in names if finite else "xyz":
                    if name != "t_over_u":
                        self._check_finite(name, block[name], rows)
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
        finite = np.isfinite(values)
        if not finite.all():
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
        from tqdm import tqdm

        layout: dict[str, Any] = {"bar_format": "{l_bar}{bar}| {elapsed}<{remaining}"}
        with tqdm(desc=self.path.name, total=1.0, leave=False, disable=None, **layout) as bar:
            for block, done in blocks:
                bar.update(done - bar.n)
                yield block

    def _raw(self, written: Sequence[str]) -> Iterator[Block]:
        return (block for block, _ in self._source.blocks(list(dict.fromkeys(written))))

    def _take_flag_as_pid(self, read: ReadSettings) -> str | None:
        """The flag that marks hosts: one that the user names, or any in a file with no `pid`."""
        names = self.columns if "pid" not in self.columns else map(str.lower, read.columns)
        flag = next((name for name in names if name in FLAGS), None)
        if flag:
            self.columns["pid"] = self.columns[flag]
        return flag

    def _find_epochs(self) -> Epochs:
        written = {name: self.columns[name] for name in self.columns.usual() if name in EPOCHS}
        first = next(self._raw(list(written.values())), {}) if written else {}
        return Epochs(self.path, written if first else {}, first)

    def _mass_of_counted_particles(self) -> float | None:
        """The particle mass, if the haloes' masses are their counts of particles times one mass."""
        count = next((name for name in ("particles", "npart") if name in self.columns), None)
        mass = next((n for n in ("mfof", "msub", "mvir", "mass") if n in self.columns), None)
        if not count or not mass or self.format in ("gadget", "native"):
            return None
        for block in self._raw([self.columns[count], self.columns[mass]]):
            # A mass whose unit is not known is refused only if it is asked for.
            with suppress(InputError):
                masses = self._convert(block[self.columns[mass]], self.columns.unit(mass))
                counts = block[self.columns[count]]
                return common_particle_mass(masses, counts) if np.ptp(counts) else None
            break
        return None

    def _convert(self, values: NDArray[Any], unit: Unit | None) -> NDArray[Any]:
        if unit is None:
            if values.dtype.kind == "u" and values.max() >= 2**63:
                return values.astype(np.uint64, copy=False)
            return values.astype(np.float64 if values.dtype.kind == "f" else np.int64, copy=False)
        factor = unit.factor
        if unit.h_power:
            factor *= self.known("h", "to convert the file's units") ** unit.h_power
        if unit.redshift_power:
            factor *= (1 + self.known("redshift", f"for each {unit.kind}")) ** unit.redshift_power
        if unit.of_box:
            factor *= self.known("box_size", "for the positions")
        values = values.astype(np.float64, copy=False)
        values = 10**values if unit.logarithmic else values
        return values if factor == 1 else factor * values

    def _check_extent(self, lowest: float, highest: float, box_size: float) -> None:
        # A box may be centred on the origin.
        margin = _OVERHANG * box_size
        starts = (0.0, -box_size / 2)
        if not any(s - margin <= lowest and highest <= s + box_size + margin for s in starts):
            raise InputError(
                f"{self.path}: positions run from {lowest:g} to {highest:g}, outside the box of "
                f"{box_size:g} Mpc/h. Is the box size wrong, or are they in other units (`units`)?"
            )


def detect_format(path: Path, read: ReadSettings) -> FormatName:
    """From the file's contents, or from its name where they have no signature."""
    if h5py.is_hdf5(path):
        with open_hdf5(path) as file:
            if str(file.attrs.get("format")).startswith("stablefisher."):
                return "native"
            has_groups = "Header" in file and "Ngroups_Total" in file["Header"].attrs
            return "gadget" if has_groups or "TreeHalos" in file else "hdf5"
    with open_bytes(path) as (file, _):
        start = file.read(256).removeprefix(b"\xef\xbb\xbf")
    for format in FORMATS:
        if format.signature and start.startswith(format.signature):
            return format.name
    if "group_tab_" in path.name:
        return "quijote"
    layout = text_layout(path, read.columns.values())
    if AHF_SIGNATURE.issubset(layout.names) or path.name.endswith((".AHF_halos", ".AHF_halos.gz")):
        return "ahf"
    return "text" if read_header(layout) == Header() else "rockstar"


def open_source(files: Sequence[Path], name: FormatName, read: ReadSettings) -> Source:
    """Open these files with the reader of the format of that name."""
    format = next(format for format in FORMATS if format.name == name)
    if "velocity units" not in format.options and {"velocity", "vx", "vy", "vz"} & set(read.units):
        raise InputError(
            f"{files[0]}: the format fixes its velocities' unit; take it out of `units`"
        )
    if "objects" not in format.options and read.objects != "groups":
        raise InputError(f"{files[0]}: `objects` is for Gadget-4 and AREPO, but this is {name}")
    if len(files) > 1 and not format.chunks:
        raise InputError(f"{files[0]}: named as one of {len(files)} chunks, but {name} has none")
    reader = resolve_name(f"stablefisher.catalogs.formats.{format.reader}")
    source: Source = reader(Request(files, read))
    if name != "native" and "t/|u|" in map(str.lower, source.names):
        # A copy of a Rockstar catalogue, such as Sahyadri's, has Rockstar's units.
        return replace(source, default_units=radius_units(source.names))
    return source

"""Read a whole catalogue."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import ValidationError

from stablefisher.catalogs.catalog import Catalog
from stablefisher.catalogs.expected import Expected
from stablefisher.catalogs.settings import ReadSettings
from stablefisher.catalogs.stream import Stream, concatenate
from stablefisher.errors import InputError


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
    options = {"format": format, "columns": columns or {}, "units": units or {}, "objects": objects}
    try:
        read = ReadSettings.model_validate(options)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{path}: {problem['loc'][0]}: {problem['msg']}") from error
    stream = Stream(path, read, Expected(box_size=box_size, h=h, redshift=redshift))
    names = stream.columns.usual() if keep is None else [name.lower() for name in keep]
    stream.require(dict.fromkeys(names, "to keep"))
    return stream.catalog(concatenate(list(stream.blocks(names, finite=False))))

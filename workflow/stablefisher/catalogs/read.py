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
    """Every row of a catalogue in any format, with no cuts, in the file's order.

    `box_size`, `h` and `redshift` supply what the file doesn't state, and must agree with what it
    does.

    Args:
        path: The file, or for a catalogue in chunks any one of them or their folder.
        box_size: The side of the periodic box, in Mpc/h.
        format: The file's format. By default it is told from the file.
        columns: The file's name for a column, or its number from 0, by our name for it.
        units: The unit of a column, or of every `position`, `velocity` or `mass`.
        objects: Whether to read the `groups` or the `subhaloes` of a Gadget-4 or AREPO catalogue.
        keep: The columns to hold beside the positions. By default they are all the numeric ones,
            or the usual ones of CompaSO, SOAP and Gadget.
        h: H0 in units of 100 km/s/Mpc.
        redshift: The snapshot's redshift.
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

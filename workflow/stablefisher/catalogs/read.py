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

    `box_size` (Mpc/h), `h` and `redshift` supply what the file doesn't state, and must agree with
    what it does. `format`, `columns`, `units` and `objects` are those of `ReadSettings`. `keep`
    names the columns to hold beside the positions; by default, all the numeric ones.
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

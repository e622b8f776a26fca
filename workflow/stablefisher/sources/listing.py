"""The list of the sources of catalogues."""

from typing import TYPE_CHECKING

from stablefisher.sources.command import Command
from stablefisher.sources.files import Files
from stablefisher.sources.simulator import Simulator
from stablefisher.sources.source import CatalogSource

if TYPE_CHECKING:
    from stablefisher.config.design import Design

SOURCES: tuple[type[CatalogSource], ...] = (Files, Simulator, Command)


def source_of(design: "Design") -> CatalogSource:
    """The source of a design that has `catalogs`."""
    given = {key for key, value in design.catalogs or () if value is not None}
    (source,) = (source for source in SOURCES if given.intersection(source.keys))
    return source(design)

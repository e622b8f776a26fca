"""The catalogues that the workflow itself stores."""

from stablefisher.catalogs.formats.request import Request
from stablefisher.catalogs.native import open_native
from stablefisher.catalogs.source import Source


def open_stored(request: Request) -> Source:
    return open_native(request.path)

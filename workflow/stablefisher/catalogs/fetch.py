"""Download a catalogue."""

import gzip
import http.client
import shutil
import urllib.request
import zlib
from pathlib import Path

from stablefisher.errors import InputError
from stablefisher.storage import atomic

_SILENCE = 120  # seconds
_BUFFER = 2**20


def fetch(url: str, path: str | Path) -> None:
    """Save `url` as `path`, which appears only if the download is whole."""
    if not url.lower().startswith(("http://", "https://")):
        raise InputError(f"{url}: only http:// and https:// addresses can be downloaded")
    try:
        with atomic(path) as scratch:
            _download(url, scratch)
            if scratch.suffix == ".gz":
                # Its checksum also catches an error page, and a cut that no length gave away.
                with gzip.open(scratch) as file:
                    while file.read(_BUFFER):
                        pass
    except (OSError, EOFError, ValueError, zlib.error, http.client.HTTPException) as error:
        raise InputError(f"{url}: the download to {path} failed: {error}") from error


def _download(url: str, path: Path) -> None:
    with urllib.request.urlopen(url, timeout=_SILENCE) as response, path.open("wb") as file:
        promised = response.length
        shutil.copyfileobj(response, file, _BUFFER)
        received = file.tell()
    if not received:
        raise EOFError("the file is empty")
    if promised not in (None, received):
        raise EOFError(f"only {received:,} of {promised:,} bytes came")

"""Download a catalogue, and put it in place only once it is seen to be one."""

import gzip
import re
import shutil
import zlib
from pathlib import Path

from stablefisher.catalogs.download import DownloadError, download
from stablefisher.catalogs.expected import Expected
from stablefisher.catalogs.files import extension_of
from stablefisher.catalogs.formats.fits import missing_extension
from stablefisher.catalogs.settings import ReadSettings
from stablefisher.catalogs.stream import Stream
from stablefisher.errors import InputError
from stablefisher.storage import writing

_BUFFER = 2**20


def fetch(url: str, path: Path, read: ReadSettings, box_size: float | None) -> None:
    """Save `url` as `path`. A download that is cut off waits in a hidden folder for the next call.

    Args:
        url: The catalogue's address.
        path: Where it is to be.
        read: How it is read.
        box_size: The side of its box in Mpc/h, if the file doesn't state it.
    """
    folder = path.with_name(f".{path.name}.download")
    resumable = True
    try:
        with writing(path):
            folder.mkdir(parents=True, exist_ok=True)
            # The catalogue itself comes last, since its presence says that nothing is missing.
            for file in reversed(_checked_files(url, folder / path.name, read, box_size)):
                target = path.with_name(file.name)
                if not target.exists():
                    file.replace(target)
        resumable = False
    except DownloadError:
        raise
    except InputError as error:
        resumable = False
        cause = str(error).removeprefix(f"{folder}/")
        raise InputError(f"{url}: the download was not kept: {cause}") from error
    finally:
        if folder.is_dir() and not (resumable and any(folder.iterdir())):
            shutil.rmtree(folder)


def _checked_files(url: str, path: Path, read: ReadSettings, box_size: float | None) -> list[Path]:
    """Download the files of a catalogue, and read every row of it."""
    files = [path]
    _download_intact(url, path)
    # Sahyadri may keep Vpeak in a second file.
    extension = extension_of(path)
    if extension and (extension.exists() or missing_extension(path)):
        files.append(extension)
        _download_intact("_extended.fits".join(url.rsplit("_basic.fits", 1)), extension)
    for _ in Stream(path, read, Expected(box_size)).blocks([]):
        pass
    return files


def _download_intact(url: str, path: Path) -> None:
    download(url, path)
    with path.open("rb") as file:
        if re.match(rb"(\xef\xbb\xbf)?\s*<(!doctype|html|head|\?xml)", file.read(200).lower()):
            raise InputError(f"{path}: the server sent a web page in its place")
    if path.suffix == ".gz":
        # A reader may stop before the checksum, which is at the end.
        try:
            with gzip.open(path) as content:
                while content.read(_BUFFER):
                    pass
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{path}: {error}") from error

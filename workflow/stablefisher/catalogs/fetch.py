"""Download a catalogue, and put it in place only once it is seen to be one."""

import gzip
import re
import shutil
import zlib
from contextlib import suppress
from pathlib import Path

import requests
import tenacity
from urllib3.exceptions import HTTPError as BrokenTransfer

from stablefisher.catalogs.expected import Expected
from stablefisher.catalogs.files import extension_of
from stablefisher.catalogs.formats.astropy_tables import missing_extension
from stablefisher.catalogs.formats.request import ReadSettings
from stablefisher.catalogs.read import Stream
from stablefisher.errors import InputError
from stablefisher.storage import read_json, write_json, writing

_BUFFER = 2**20

SILENCE = 120  # seconds
FIRST_PAUSE = 1.0  # seconds; it doubles at each attempt
_ATTEMPTS = 7
_BUSY = {408, 425, 429, 500, 502, 503, 504}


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


class DownloadError(InputError):
    """A download could not be finished. What has come may be resumed."""


class _UnconfirmedError(Exception):
    """The server gave no length, so only another request can show that nothing is missing."""


def download(url: str, path: Path) -> None:
    """Save `url` as `path`, going on from whatever an earlier call left there.

    urllib3 holds the bytes that come against the length that was promised, and tenacity retries.
    """
    if not url.lower().startswith(("http://", "https://")):
        raise DownloadError(f"{url}: only http:// and https:// addresses can be downloaded")
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(_is_passing),
        wait=tenacity.wait_exponential(multiplier=FIRST_PAUSE),
        stop=tenacity.stop_after_attempt(_ATTEMPTS),
        before_sleep=_announce,
        reraise=True,
    )
    # A poor line may break many times in a large file, so the attempts start afresh if bytes came.
    while True:
        before = _size(path)
        try:
            return retrying(_transfer, url, path)
        except (requests.RequestException, BrokenTransfer, _UnconfirmedError) as error:
            if not _is_passing(error) or _size(path) <= before:
                raise DownloadError(f"{url}: {_cause(error)}") from error


def _transfer(url: str, path: Path) -> None:
    """One request, for all that `path` lacks."""
    note, have = path.with_name(f"{path.name}.json"), _size(path)
    known = [url]  # then the length, ETag and date of the file that was begun, where stated
    with suppress(OSError, ValueError):
        known = read_json(note, "download")["source"]
    headers = {"Accept-Encoding": "identity"}
    if have and any(known[1:]):
        # Asking for the last byte again gets an answer even if the file is whole.
        headers["Range"] = f"bytes={have - 1}-"
    with requests.get(url, headers=headers, stream=True, timeout=SILENCE) as response:
        start, length = _extent(response)
        source = [url, length, *map(response.headers.get, ("ETag", "Last-Modified"))]
        resumed = response.status_code in (206, 416) and "Range" in headers
        same = all(was in (None, now) for was, now in zip(known, source, strict=False))
        if resumed and not (same and start == have - 1):
            path.unlink()  # the server's file is no longer the one that was begun
            return _transfer(url, path)
        response.raise_for_status()
        write_json(note, "download", {"source": source})
        with path.open("r+b" if start else "wb") as file:
            file.seek(start)
            shutil.copyfileobj(response.raw, file)
    if length is None and not response.raw.chunked and _size(path) != have:
        raise _UnconfirmedError("the server states no length, and sends another amount each time")
    if length is not None and _size(path) < length:
        raise BrokenTransfer(f"only {_size(path):,} of {length:,} bytes came")
    return None


def _extent(response: requests.Response) -> tuple[int, int | None]:
    """Where in the file a response starts, and the whole file's length if it is stated."""
    part = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", ""))
    if part and response.status_code == 206:
        return int(part[1]), int(part[2])
    return 0, response.raw.length_remaining


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _is_passing(error: BaseException) -> bool:
    if isinstance(error, requests.HTTPError):
        return error.response is not None and error.response.status_code in _BUSY
    passing = (requests.ConnectionError, requests.Timeout, BrokenTransfer, _UnconfirmedError)
    return isinstance(error, passing) and not isinstance(error, requests.exceptions.SSLError)


def _cause(error: BaseException) -> str:
    """The innermost error's words, since those around it are the libraries' own bookkeeping."""
    inner = error.__cause__ or error.__context__
    return _cause(inner) if inner else str(error)


def _announce(state: tenacity.RetryCallState) -> None:
    error = state.outcome.exception() if state.outcome else None
    if error and not isinstance(error, _UnconfirmedError):
        print(f"  {_cause(error)}; trying again in {state.upcoming_sleep:g} s", flush=True)

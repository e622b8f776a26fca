"""Download a catalogue, and put it in place only once it is seen to be one."""

import re
import shutil
import time
from contextlib import suppress
from pathlib import Path

import requests
from urllib3.exceptions import HTTPError as BrokenTransfer

from stablefisher.catalogs.expected import Expected
from stablefisher.catalogs.files import extension_of
from stablefisher.catalogs.formats.request import ReadSettings
from stablefisher.catalogs.read import Stream
from stablefisher.errors import InputError
from stablefisher.storage import read_json, write_json, writing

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
    _download_catalog(url, path)
    # Sahyadri may keep Vpeak in a second file.
    extension, plain = extension_of(path), ReadSettings()
    if extension and (extension.exists() or "vpeak" not in Stream(path, plain, Expected()).columns):
        files.append(extension)
        _download_catalog("_extended.fits".join(url.rsplit("_basic.fits", 1)), extension)
    # A reader goes on to the end of each file that it needs, where gzip keeps its checksum.
    stream = Stream(path, read, Expected(box_size))
    for _ in stream.blocks({"vpeak"} & set(stream.columns), finite=False):
        pass
    return files


def _download_catalog(url: str, path: Path) -> None:
    download(url, path)
    with path.open("rb") as file:
        if re.match(rb"(\xef\xbb\xbf)?\s*<(!doctype|html|head|\?xml)", file.read(200).lower()):
            raise InputError(f"{path}: the server sent a web page in its place")


class DownloadError(InputError):
    """A download could not be finished. What has come may be resumed."""


class _UnconfirmedError(Exception):
    """The server gave no length, so only another request can show that nothing is missing."""


def download(url: str, path: Path) -> None:
    """Save `url` as `path`, going on from whatever an earlier call left there.

    urllib3 holds the bytes that come against the length that was promised.
    """
    if not url.lower().startswith(("http://", "https://")):
        raise DownloadError(f"{url}: only http:// and https:// addresses can be downloaded")
    failures, most = 0, _size(path)
    while True:
        try:
            return _transfer(url, path)
        except (requests.RequestException, BrokenTransfer, _UnconfirmedError) as error:
            # A poor line may break many times in a large file, so new bytes restart the count.
            failures = 1 if _size(path) > most else failures + 1
            most = max(most, _size(path))
            if failures == _ATTEMPTS or not _is_passing(error):
                raise DownloadError(f"{url}: {_cause(error)}") from error
            pause = FIRST_PAUSE * 2 ** (failures - 1)
            if not isinstance(error, _UnconfirmedError):
                print(f"  {_cause(error)}; trying again in {pause:g} s", flush=True)
            time.sleep(pause)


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

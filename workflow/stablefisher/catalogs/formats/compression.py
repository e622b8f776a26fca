"""Files that may be gzipped."""

import gzip
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO, cast

GZIP_MAGIC = b"\x1f\x8b"


@contextmanager
def open_bytes(path: Path) -> Iterator[tuple[BinaryIO, Callable[[], float]]]:
    """The file's contents, and a function that gives the share of it read so far."""
    size = path.stat().st_size
    with path.open("rb") as raw:
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(GZIP_MAGIC) else raw
        yield cast(BinaryIO, file), lambda: raw.tell() / size


@contextmanager
def open_lines(path: Path) -> Iterator[tuple[TextIO, Callable[[], float]]]:
    """The same, as text."""
    # A byte that isn't UTF-8 does no harm in a comment, and is refused in a number.
    with open_bytes(path) as (file, done):
        yield io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace"), done


def whole_lines(file: TextIO, size: int) -> Iterator[str]:
    """The rest of a file, in pieces of about `size` characters that each end with a line."""
    return iter(lambda: file.read(size) + file.readline(), "")

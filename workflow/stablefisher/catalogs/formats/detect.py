"""Which format a catalogue is in, and the reader for it."""

from collections.abc import Sequence
from pathlib import Path

from stablefisher.catalogs.native import open_native
from stablefisher.catalogs.settings import Format, ReadSettings
from stablefisher.catalogs.source import Source


def detect_format(path: Path) -> Format:
    return "native"


def open_source(files: Sequence[Path], format: Format, read: ReadSettings) -> Source:
    return open_native(files[0])

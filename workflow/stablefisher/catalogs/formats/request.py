"""What every format's reader is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from stablefisher.catalogs.expected import Expected
from stablefisher.catalogs.settings import ReadSettings


@dataclass(frozen=True)
class Request:
    """A catalogue to be opened."""

    files: Sequence[Path]
    """Its files, in order. There is only one unless the format has chunks."""

    read: ReadSettings
    """What the user says of its columns and units."""

    expected: Expected
    """What the user says of its simulation, such as the size of the box."""

    @property
    def path(self) -> Path:
        """The first file."""
        return self.files[0]

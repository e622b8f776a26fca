"""The columns of a file or table, and which of them the user or a known layout says to use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from stablefisher.errors import InputError
from stablefisher.suite.source import Column
from stablefisher.text.delimited import bare_name, name_key

_SYMBOLS = ("k", "r", "s", "rp", "theta", "m", "mass", "nu", "x", "radius", "percentile", "ell")
# Each name that a column of coordinates may have, such as `k` or `k_mean`, with its symbol.
COORDINATES = {
    f"{symbol}{separator}{ending}": symbol
    for symbol in _SYMBOLS
    for separator in ("", "_")
    for ending in ("", "avg", "mean", "eff", "mid", "cen", "center", "centre")
}
_MOST_LISTED = 12


@dataclass(frozen=True)
class FileColumns:
    """The names of the columns, and what the user says of them."""

    names: Sequence[str]  # their numbers, if they have no names
    named: bool
    x: Sequence[Column] | None
    y: Sequence[Column]
    words: Mapping[int, Sequence[str]] = field(default_factory=dict)  # as in `Grid`

    def index(self, column: Column) -> int:
        """The place of a column that is given by name or by number."""
        wanted = name_key(str(column))
        for spelling in (name_key, bare_name):
            keys = list(map(spelling, self.names))
            if keys.count(wanted) == 1:
                return keys.index(wanted)
        if wanted.isdecimal() and int(wanted) < len(self.names):
            return int(wanted)
        raise InputError(
            f"there is no column {column}; there are {self.called(range(len(self.names)))}"
        )

    @property
    def chosen(self) -> list[int]:
        """The columns that `y` names. A star in a name stands for any text."""
        places = []
        for column in self.y:
            wanted = name_key(str(column))
            alike = [k for k, name in enumerate(self.names) if fnmatchcase(name_key(name), wanted)]
            places += alike if "*" in wanted and alike else [self.index(column)]
        return list(dict.fromkeys(places))

    def called(self, columns: Sequence[int]) -> str:
        """Those columns, as a message lists them."""
        names = [self.names[column] for column in columns]
        if len(names) > _MOST_LISTED:
            names = [*names[: _MOST_LISTED // 2], "...", *names[-_MOST_LISTED // 2 :]]
        if self.named:
            return ", ".join(names)
        return f"column {names[0]}" if len(names) == 1 else f"columns {', '.join(names)}"

    @property
    def by_order(self) -> bool:
        """Whether the user says that there are no coordinates."""
        return [str(column).lower() for column in self.x or ()] == ["none"]

    @property
    def coordinates(self) -> list[int]:
        """The columns whose names are those of a coordinate, such as `k`."""
        return [k for k, name in enumerate(self.names) if bare_name(name) in COORDINATES]

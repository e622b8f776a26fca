"""The two ways in which a table's rows say what cosmology they are of.

Each scheme names its `columns`, gives a row a `place` from their fields, and can `match` the rows
of all places into summaries.
"""

import math
from collections.abc import Mapping, Sequence

from stablefisher.arrays import Floats
from stablefisher.errors import InputError
from stablefisher.suite.matching import Rows, match_runs, match_seeds
from stablefisher.suite.model import Summaries
from stablefisher.suite.run_tables import Offsets, offsets_of
from stablefisher.text.delimited import is_number, name_key

FIDUCIAL, _DERIVATIVE = "fiducial", "derivative"

# The rows of each place: by a parameter's or cosmology's name, and then by offset.
Groups = dict[str, dict[float, Rows]]


class ByOffset:
    """Rows that name a parameter and its offset."""

    def __init__(self) -> None:
        self.columns: Sequence[str] = ("parameter", "offset")
        self.order = {FIDUCIAL: FIDUCIAL}  # each parameter's spelling, as they first appear

    def place(self, fields: Sequence[str], line: int) -> tuple[str, float]:
        name, text = fields
        name = FIDUCIAL if name.lower() == FIDUCIAL else name
        if not name:
            raise InputError(f"line {line}: the parameter is empty")
        if self.order.setdefault(name.lower(), name) != name:
            raise InputError(f"line {line}: {name} is spelt {self.order[name.lower()]} above")
        if name != FIDUCIAL:
            return name, math.inf if text.lower() == _DERIVATIVE else _number(text, "offset", line)
        if text and _number(text, "offset", line):
            raise InputError(f"line {line}: a fiducial row must have the offset 0, not {text}")
        return name, 0.0

    def match(
        self, groups: Groups, coordinates: Floats | None, names: Sequence[str] | None
    ) -> Summaries:
        if FIDUCIAL not in groups:
            raise InputError("no row has the parameter 'fiducial', so there is no covariance")
        fiducial = groups.pop(FIDUCIAL)[0.0]
        varied: dict[str, dict[float, Rows] | Floats] = dict(groups)
        for name, own in groups.items():
            if math.inf in own:
                if len(own) > 1 or len(own[math.inf].seeds) > 1:
                    raise InputError(f"{name} has a mean derivative, so it may have no other row")
                varied[name] = own[math.inf].values[0]
        return match_seeds(fiducial, varied, coordinates, names=names)


class ByValue:
    """Rows that give every parameter's value."""

    def __init__(self, fiducial: Mapping[str, float]) -> None:
        self.columns: Sequence[str] = list(map(name_key, fiducial))
        self.order = {FIDUCIAL: FIDUCIAL}
        self._fiducial = fiducial
        self._offsets: dict[str, Offsets] = {}

    def place(self, fields: Sequence[str], line: int) -> tuple[str, float]:
        texts = zip(self._fiducial, fields, strict=True)
        offsets = offsets_of({n: _number(text, n, line) for n, text in texts}, self._fiducial)
        name = ", ".join(f"{name} {offset:+.10g}" for name, offset in offsets) or FIDUCIAL
        self.order[name], self._offsets[name] = name, offsets
        return name, 0.0

    def match(
        self, groups: Groups, coordinates: Floats | None, names: Sequence[str] | None
    ) -> Summaries:
        cosmologies = {self._offsets[name]: rows[0.0] for name, rows in groups.items()}
        return match_runs(cosmologies, self._fiducial, coordinates, names)


RowScheme = ByOffset | ByValue


def _number(text: str, column: str, line: int) -> float:
    if not is_number(text) or not math.isfinite(float(text)):
        raise InputError(f"line {line}: the {column} {text!r} is not a finite number")
    return float(text) + 0.0

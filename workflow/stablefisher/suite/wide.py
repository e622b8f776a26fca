"""Where each row is a realization: which columns are the points of the statistic."""

import re
from dataclasses import dataclass, replace

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.errors import InputError
from stablefisher.suite.columns import FileColumns
from stablefisher.suite.model import Suite
from stablefisher.text.delimited import decimal_points, is_number

# What a column holds if it is named by its coordinate, as `0.5` and `quadrupole:0.5` are.
_POINT = ""


@dataclass(frozen=True)
class Points:
    """The columns of a wide table."""

    columns: FileColumns
    delimiter: str | None

    def measured(self) -> list[int]:
        """Those that the user names, or else all, if all are of one quantity."""
        if self.columns.y:
            return self.columns.chosen
        quantities = self._quantities()
        if len(quantities) == 1:
            return list(range(len(self.columns.names)))
        words = [own[0] for quantity, own in quantities.items() if quantity != _POINT]
        raise InputError(
            "the header doesn't show whether these columns are part of the statistic: "
            f"{self.columns.called(words)}. If one is a parameter, give its fiducial value "
            "(`fiducial`, or --fiducial). Otherwise remove those that aren't, or name the columns "
            "of the statistic with `y` (or --y). A star stands for any text, so 'pk_*' names many "
            "columns and '*' names all"
        )

    def alone(self) -> list[int]:
        """The columns that are no point of a series, as a parameter's is not."""
        quantities = self._quantities()
        return [own[0] for name, own in quantities.items() if name != _POINT and len(own) == 1]

    def coordinates(self, measured: list[int]) -> Floats | None:
        """From the names, if each gives one."""
        ends = [self._end(self.columns.names[k]) for k in measured]
        if not all(map(is_number, ends)):
            return None
        coordinates = np.array(ends, dtype=np.float64)
        # pandas numbers the columns of an array that has no names.
        return None if np.array_equal(coordinates, np.arange(len(ends))) else coordinates

    def describe(self, suite: Suite, measured: list[int]) -> Suite:
        """The suite with its points' names, and a note on any column that is left out."""
        names = tuple(self.columns.names[k] for k in measured)
        numbered = all(is_number(decimal_points(name, self.delimiter)) for name in names)
        curves = tuple(name.rpartition(":")[0].strip() for name in names)
        unused = sorted(set(range(len(self.columns.names))) - set(measured))
        notes = {"notes": [f"Left out: {self.columns.called(unused)}."]} if unused else {}
        return replace(
            suite,
            point_names=None if numbered else names,
            curve_names=curves if all(curves) else None,
            provenance={**suite.provenance, **notes},
        )

    def _quantities(self) -> dict[str, list[int]]:
        """The columns of each quantity. Names such as pk_1 and pk_2 are of one."""
        quantities: dict[str, list[int]] = {}
        for k, name in enumerate(self.columns.names):
            quantity = _POINT if is_number(self._end(name)) else re.sub(r"[\d.,]+", "#", name)
            quantities.setdefault(quantity, []).append(k)
        return quantities

    def _end(self, name: str) -> str:
        return decimal_points(name.rpartition(":")[2], self.delimiter)

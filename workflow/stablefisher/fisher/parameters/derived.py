"""Derived parameters at the fiducial: their values, and their gradients over the free ones."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.errors import InputError
from stablefisher.fisher.options import ForecastOptions
from stablefisher.fisher.parameters.quantities import Quantities


class Linearised(NamedTuple):
    """One derived parameter, to first order in the p free parameters."""

    fiducial: float
    gradient: Floats  # (p,)


def linearise(
    settings: ForecastOptions, varied: Sequence[str], free: Sequence[str]
) -> dict[str, Linearised]:
    """Each of the settings' derived parameters, in a suite that varies those parameters."""
    quantities = Quantities(varied, settings.fiducial_values, settings.derived)
    found = {}
    for name in settings.derived:
        value = quantities.derived[name]
        if math.isnan(value.value):
            raise InputError(
                f"derived parameter {name} needs the fiducial value of "
                f"{', '.join(quantities.lacking(value))}: give it with `fiducial_values`, or "
                "--fiducial on the command line"
            )
        found[name] = Linearised(value.value, np.array([value.slopes.get(k, 0.0) for k in free]))
        if not found[name].gradient.any():
            raise InputError(
                f"derived parameter {name} changes with none of the free parameters "
                f"({', '.join(free)}), so it has no error"
            )
    return found

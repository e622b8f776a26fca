"""Each systematic as a change of the whole data vector."""

from collections.abc import Mapping

import numpy as np

from stablefisher.arrays import Floats, Ints
from stablefisher.errors import InputError
from stablefisher.fisher.names import check_statistics, key_for
from stablefisher.fisher.settings import ForecastSettings


def systematics(settings: ForecastSettings, blocks: Mapping[str, Ints]) -> dict[str, Floats]:
    """(D,) by name, from settings whose files have been read."""
    whole, found = np.concatenate(list(blocks.values())), {}
    for name, given in settings.systematics.items():
        pieces = [("the data vector", whole, given)]
        if isinstance(given, dict):
            check_statistics(f"systematic {name}", given, blocks)
            keys = {statistic: key_for(statistic, given) for statistic in blocks}
            pieces = [
                (statistic or "the statistic", blocks[statistic], given[key])
                for statistic, key in keys.items()
                if key is not None
            ]
        found[name] = np.zeros(len(whole))
        for which, points, values in pieces:
            if len(values) != len(points):
                raise InputError(
                    f"systematic {name} has {len(values):,} values, but {which} has "
                    f"{len(points):,} points. Give one for each point, inside the range or not"
                )
            found[name][points] = np.array(values)
    return found

"""One measurement as a text table."""

import math

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.catalogs.catalog import Catalog
from stablefisher.statistics.measure import coordinates, unit_of
from stablefisher.statistics.settings import (
    FULL,
    HMFSettings,
    KNNSettings,
    RadialSettings,
    StatisticSettings,
    VVFSettings,
)


def listing(tracers: Catalog, settings: StatisticSettings, values: Floats) -> str:
    """The mean over the sub-boxes of (draws, sub-boxes, points) values, the full sample first."""
    mean = values.mean(axis=1)
    x = coordinates(settings)
    measured = {"full": mean[FULL]} | ({"subsampled": mean[1:].mean(0)} if len(mean) > 1 else {})
    if x is None:
        title, columns = "your statistic", {"point": np.arange(mean.shape[1])} | measured
    elif isinstance(settings, VVFSettings):
        title, columns = "VVF: y = V/<V>", {"percentile": x} | measured
    elif isinstance(settings, HMFSettings):
        title, columns = _mass_function(tracers, settings, x, mean[FULL])
    else:
        assert isinstance(settings, RadialSettings)
        title, columns = f"{settings.kind}: r in {settings.units}", {"r": x} | measured
        if isinstance(settings, KNNSettings):
            columns = {"k": np.repeat(settings.neighbours, settings.bins)} | columns
    header = "".join(f"{name:>14}" for name in columns)
    rows = [
        "".join(f"{value:14.7g}" for value in row) for row in zip(*columns.values(), strict=True)
    ]
    return "\n".join([f"# {title}", f"#{header[1:]}", *rows])


def _mass_function(
    tracers: Catalog, settings: HMFSettings, log_mass: Floats, density: Floats
) -> tuple[str, dict[str, Floats]]:
    volume = (tracers.box_size / unit_of(tracers, settings.units)) ** 3
    columns = {
        "M": 10**log_mass,
        "count": np.round(density * volume * settings.bin_width, 3),
        "dn/dlog10M": density,
        "dn/dlnM": density / math.log(10),
    }
    if "log_mass" not in settings.model_fields_set and density.any():
        first, last = np.flatnonzero(density)[[0, -1]]
        columns = {name: column[first : last + 1] for name, column in columns.items()}
    per = "Mpc^-3" if settings.units == "Msun" else "(h/Mpc)^3"
    return f"Mass function: M in {settings.units}, densities in {per}", columns

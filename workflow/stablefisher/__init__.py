"""Simulation-based Fisher forecasts that say how far they can be trusted."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stablefisher.errors import InputError

if TYPE_CHECKING:
    from stablefisher.catalogs.catalog import Catalog
    from stablefisher.catalogs.read import read_catalog
    from stablefisher.public.corner_plot import corner_plot
    from stablefisher.public.forecast import forecast, forecast_runs
    from stablefisher.public.result import read_forecast
    from stablefisher.statistics.spectrum.multipoles import bispectrum, power_spectrum
    from stablefisher.statistics.voronoi.volumes import voronoi_volumes
    from stablefisher.statistics.vvf import vvf
    from stablefisher.suite.model import Suite
    from stablefisher.suite.read import read_summaries

__version__ = "0.4.0"
__all__ = [
    "Catalog",
    "InputError",
    "Suite",
    "bispectrum",
    "corner_plot",
    "forecast",
    "forecast_runs",
    "power_spectrum",
    "read_catalog",
    "read_forecast",
    "read_summaries",
    "voronoi_volumes",
    "vvf",
]

# Imported on first use: a workflow starts many short jobs, and each needs little of the library.
_HOMES = {
    "Catalog": "catalogs.catalog",
    "read_catalog": "catalogs.read",
    "Suite": "suite.model",
    "read_summaries": "suite.read",
    "corner_plot": "public.corner_plot",
    "forecast": "public.forecast",
    "forecast_runs": "public.forecast",
    "read_forecast": "public.result",
    "bispectrum": "statistics.spectrum.multipoles",
    "power_spectrum": "statistics.spectrum.multipoles",
    "vvf": "statistics.vvf",
    "voronoi_volumes": "statistics.voronoi.volumes",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

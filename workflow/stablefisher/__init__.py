"""Simulation-based Fisher forecasts that say how far they can be trusted."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stablefisher.errors import InputError as InputError

if TYPE_CHECKING:
    from stablefisher.catalogs.catalog import Catalog as Catalog
    from stablefisher.catalogs.read import read_catalog as read_catalog
    from stablefisher.public.corner_plot import corner_plot as corner_plot
    from stablefisher.public.forecast import forecast as forecast
    from stablefisher.public.forecast import forecast_runs as forecast_runs
    from stablefisher.public.result import read_forecast as read_forecast
    from stablefisher.statistics.spectrum.multipoles import bispectrum as bispectrum
    from stablefisher.statistics.spectrum.multipoles import power_spectrum as power_spectrum
    from stablefisher.statistics.voronoi.volumes import voronoi_volumes as voronoi_volumes
    from stablefisher.statistics.vvf import vvf as vvf
    from stablefisher.suite.model import Suite as Suite
    from stablefisher.suite.read import read_summaries as read_summaries

__version__ = "0.4.0"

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
__all__ = sorted(["InputError", *_HOMES])


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

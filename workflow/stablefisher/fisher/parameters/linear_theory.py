"""σ8 and the CMB's acoustic scale from CAMB, with their derivatives by the parameters."""

import hashlib
import json
import math
import os
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from stablefisher.errors import InputError
from stablefisher.storage import read_json, write_json


class Argument(NamedTuple):
    """A parameter that CAMB is given."""

    step: float  # half the width of its central difference, long enough to hide CAMB's rounding
    lowest: float
    highest: float


ARGUMENTS = {
    "Om": Argument(0.005, 0.05, 1.5),  # with baryons and neutrinos
    "Ob": Argument(0.002, 0.005, 0.3),
    "h": Argument(0.01, 0.2, 1.5),
    "ns": Argument(0.01, 0.0, 2.0),
    "Mnu": Argument(0.05, 0.0, 5.0),
    "w": Argument(0.02, -3.0, -0.4),
    "wa": Argument(0.05, -3.0, 1.0),
    "Ok": Argument(0.005, -0.5, 0.5),
    "Neff": Argument(0.1, 1.0, 7.0),
    "nrun": Argument(0.01, -0.2, 0.2),
    "nrunrun": Argument(0.01, -0.2, 0.2),
}
# ln(σ8/√As), for all matter today and As at k = 0.05/Mpc.
LOG_RATIO = "log_ratio"
# 100 times the sound horizon's angle at last scattering: CosmoMC's approximation, and the true one.
THETA_MC, THETA_STAR = "theta_MC_100", "theta_star_100"
NEUTRINO_MASS = 93.14  # in eV, that gives Ω h² = 1
_AS = 2e-9
_K_MAX = 2.0  # in 1/Mpc


def linear(quantity: str, cosmology: Mapping[str, float]) -> float:
    """`LOG_RATIO`, `THETA_MC` or `THETA_STAR`, for the values of all the `ARGUMENTS`."""
    for name, (_, low, high) in ARGUMENTS.items():
        if not low <= cosmology[name] <= high:
            raise InputError(f"CAMB needs {name} from {low:g} to {high:g}, not {cosmology[name]:g}")
    return _camb(quantity, **cosmology)


def linear_slope(quantity: str, cosmology: Mapping[str, float], name: str) -> float:
    """Its derivative by one parameter. Near Mnu = 0 that is over the first 0.1 eV."""
    step = ARGUMENTS[name].step
    low = cosmology[name] - step
    if name == "Mnu":
        low = max(low, 0.0)
    below = _camb(quantity, **{**cosmology, name: low})
    above = _camb(quantity, **{**cosmology, name: low + 2 * step})
    return (above - below) / (2 * step)


@lru_cache(maxsize=256)
def _camb(quantity: str, **cosmology: float) -> float:
    """σ8 takes CAMB half a second, and a prior needs it ten times, so each result is stored."""
    settings = _camb_settings(cosmology)
    key = json.dumps([quantity, settings, _K_MAX, version("camb")])
    folder = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "stablefisher").expanduser()
    file = folder / f"camb-{hashlib.sha256(key.encode()).hexdigest()[:24]}.json"
    with suppress(OSError, ValueError):
        return float(read_json(file, "camb")["value"])
    value = _run_camb(quantity, settings)
    with suppress(OSError):  # a cluster's nodes may not be allowed to write there
        write_json(file, "camb", {"value": value})
    return value


def _camb_settings(cosmology: Mapping[str, float]) -> dict[str, Any]:
    h, mass = cosmology["h"], cosmology["Mnu"]
    cold = (cosmology["Om"] - cosmology["Ob"]) * h**2 - mass / NEUTRINO_MASS
    if cold <= 0:
        raise InputError("CAMB needs Om to be more than the baryons and neutrinos that it includes")
    return {
        "H0": 100 * h,
        "ombh2": cosmology["Ob"] * h**2,
        "omch2": cold,
        "omk": cosmology["Ok"],
        "mnu": mass,
        "num_massive_neutrinos": 3 if mass else 0,
        "nnu": cosmology["Neff"],
        "As": _AS,
        **{name: cosmology[name] for name in ("ns", "nrun", "nrunrun", "w", "wa")},
        "dark_energy_model": "ppf" if cosmology["wa"] else "fluid",  # a fluid can't cross w = −1
    }


def _run_camb(quantity: str, settings: Mapping[str, Any]) -> float:
    import camb  # slow to import

    try:
        parameters = camb.set_params(**settings, WantCls=False)
        if quantity == THETA_MC:
            return 100 * float(camb.get_background(parameters).cosmomc_theta())
        if quantity == THETA_STAR:
            return float(camb.get_background(parameters).get_derived_params()["thetastar"])
        parameters.set_matter_power(redshifts=[0.0], kmax=_K_MAX, silent=True)
        return math.log(camb.get_results(parameters).get_sigma8_0() / math.sqrt(_AS))
    except (camb.CAMBError, camb.CAMBValueError) as error:
        raise InputError(f"CAMB cannot compute {settings}: {error}") from error

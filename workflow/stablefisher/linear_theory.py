"""σ8 and the CMB's acoustic angle from CAMB, with their derivatives by the parameters."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from stablefisher.errors import InputError

# The half-width of each central difference. They are long enough for CAMB's rounding not to show.
STEPS = {"Om": 0.005, "Ob": 0.002, "h": 0.01, "ns": 0.01, "Mnu": 0.05, "w": 0.02, "Ok": 0.005}
_AS = 2e-9
_NEUTRINO_MASS = 93.14  # in eV, that gives Ω h² = 1
_RANGES = {
    "Om": (0.05, 1.5),
    "Ob": (0.005, 0.3),
    "h": (0.2, 1.5),
    "ns": (0.0, 2.0),
    "Mnu": (0.0, 5.0),
    "w": (-3.0, -0.4),
    "Ok": (-0.5, 0.5),
}


class Linear(NamedTuple):
    """What linear theory gives for one cosmology, or the derivatives of that."""

    log_ratio: float  # ln(σ8/√As), for all matter today and As at k = 0.05/Mpc
    theta: float  # 100 θ_MC


def linear(cosmology: Mapping[str, float]) -> Linear:
    """For the values of all the parameters in `STEPS`. Om includes baryons and neutrinos."""
    for name, (low, high) in _RANGES.items():
        if not low <= cosmology[name] <= high:
            raise InputError(f"CAMB needs {name} from {low:g} to {high:g}, not {cosmology[name]:g}")
    return _camb(**cosmology)


def linear_slopes(cosmology: Mapping[str, float], name: str) -> Linear:
    """The derivatives by one parameter. Near Mnu = 0 they are over the first 0.1 eV."""
    low = cosmology[name] - STEPS[name]
    low = max(low, 0.0) if name == "Mnu" else low
    below, above = (_camb(**{**cosmology, name: x}) for x in (low, low + 2 * STEPS[name]))
    return Linear(*((b - a) / (2 * STEPS[name]) for a, b in zip(below, above, strict=True)))


@lru_cache(maxsize=256)
def _camb(**cosmology: float) -> Linear:
    import camb  # slow to import

    h, mass = cosmology["h"], cosmology["Mnu"]
    cold = (cosmology["Om"] - cosmology["Ob"]) * h**2 - mass / _NEUTRINO_MASS
    if cold <= 0:
        raise InputError("CAMB needs Om to be more than the baryons and neutrinos that it includes")
    try:
        parameters = camb.set_params(
            H0=100 * h,
            ombh2=cosmology["Ob"] * h**2,
            omch2=cold,
            omk=cosmology["Ok"],
            mnu=mass,
            num_massive_neutrinos=3 if mass else 0,
            As=_AS,
            ns=cosmology["ns"],
            w=cosmology["w"],
            WantCls=False,
        )
        parameters.set_matter_power(redshifts=[0.0], kmax=2.0, silent=True)
        results = camb.get_results(parameters)
        ratio = results.get_sigma8_0() / math.sqrt(_AS)
        return Linear(math.log(ratio), 100 * float(results.cosmomc_theta()))
    except (camb.CAMBError, camb.CAMBValueError) as error:
        raise InputError(f"CAMB cannot compute {cosmology}: {error}") from error

"""What each name stands for: a parameter, a derived one, a result of CAMB, or a column of a chain.

CAMB gives σ8 and the CMB's acoustic scale, with their derivatives by the parameters. Chains are
those of Cobaya, CosmoMC and MontePython, with CAMB or CLASS. MontePython samples scaled parameters,
but takes the scale factors out before it writes a covmat.
"""

import hashlib
import json
import math
import os
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from stablefisher.errors import InputError, concerning
from stablefisher.fisher.parameters.expressions import Expression, Value, chained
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
# Other programs' names for the same parameter. Those that mean Ω to one program and Ω h² to
# another, such as omega_b, are left out.
SPELLINGS = {
    "Om": ("Om", "omegam", "Omega_m", "Omegam", "OmegaM", "Omega_M"),
    "Ob": ("Ob", "omegab", "Omega_b", "Omegab", "OmegaB"),
    "h": ("h",),
    "ns": ("ns", "n_s"),
    "As": ("As", "A_s"),
    "s8": ("s8", "sigma8", "sigma_8"),
    "Mnu": ("Mnu", "mnu", "M_nu", "M_tot"),
    "w": ("w", "w0", "w_0", "w0_fld"),
    "wa": ("wa", "w_a", "wa_fld"),
    "Ok": ("Ok", "omk", "omegak", "Omega_k"),
    "Neff": ("Neff", "nnu", "N_eff"),
    "nrun": ("nrun",),
    "nrunrun": ("nrunrun",),
}
USUAL = {spelling: name for name, spellings in SPELLINGS.items() for spelling in spellings}
# The parameters beyond flat ΛCDM, with the values that they have in it.
EXTENSIONS = {
    "Mnu": 0.0,
    "w": -1.0,
    "wa": 0.0,
    "Ok": 0.0,
    "Neff": 3.044,
    "nrun": 0.0,
    "nrunrun": 0.0,
}
# The usual parameter of a suite that varies the first names in its place, and its expression.
_IMPLIED = (
    (["H0"], "h", "H0/100"),
    (["logA"], "As", "1e-10*exp(logA)"),
    (["ombh2"], "Ob", "ombh2/h**2"),
    (["omega_b", "omega_cdm"], "Ob", "omega_b/h**2"),  # together, these are CLASS's names
    (["omch2"], "Om", f"Ob + (omch2 + Mnu/{NEUTRINO_MASS})/h**2"),
    (["omega_cdm"], "Om", f"Ob + (omega_cdm + Mnu/{NEUTRINO_MASS})/h**2"),
    (["S8"], "s8", "S8/(Om/0.3)**0.5"),
)
# Names that may stand for one of CAMB's arguments, and that only the user can put in its terms.
_BEYOND_CAMB = {"neff", "n_eff", "n_ur", "m_ncdm", "alpha_s", "omch2", "omega_cdm"}
_LARGEST_AS, _LARGEST_S8 = 1e-6, 10.0
BARYON_DENSITY = "Ob*h**2"

# Each expression in our parameters, with its names. Where a chain has more names than it has
# parameters, the first are used: they need least of CAMB and of the fiducial values.
_NAMES = {
    "Mnu": ("M_tot_NH", "M_tot_IH"),
    "Mnu/3": ("m_ncdm",),
    f"Mnu/{NEUTRINO_MASS}": ("omnuh2", "omeganuh2", "omega_ncdm"),
    # The constant is for one massive neutrino. No constant changes a covariance.
    "Neff - 1.0132": ("N_ur",),
    "nrun": ("alpha_s",),
    "nrunrun": ("beta_s",),
    "100*h": ("H0",),
    BARYON_DENSITY: ("ombh2", "omegabh2", "omega_b"),
    f"(Om - Ob)*h**2 - Mnu/{NEUTRINO_MASS}": ("omch2", "omegach2", "omega_cdm"),
    f"Om - Ob - Mnu/{NEUTRINO_MASS}/h**2": ("omegac", "Omega_cdm"),
    "Om*h**2": ("omegamh2", "ommh2", "omega_m"),
    "1 - Om - Ok": ("omegal", "omega_de", "Omega_Lambda"),
    "Om*h**3": ("omegamh3",),
    "s8": SPELLINGS["s8"],
    "s8*(Om/0.3)**0.5": ("S8", "S_8"),
    "s8*Om**0.5": ("s8omegamp5",),
    "s8*Om**0.25": ("s8omegamp25",),
    "s8/h**0.5": ("s8h5",),
    "As": SPELLINGS["As"],
    "log(1e10*As)": ("logA", "ln10^{10}A_s", "ln_A_s_1e10"),
    "1e9*As": ("As_1e9", "A"),
    THETA_MC: ("theta", THETA_MC),
    f"{THETA_MC}/100": ("cosmomc_theta",),
    # CLASS takes the angle at the peak of the visibility function. That makes it 0.1% larger.
    THETA_STAR: ("theta_s_100", "100*theta_s", "theta_s_1e2", "thetastar", THETA_STAR),
}
_MEANINGS = {name: usual for name, usual in USUAL.items() if usual not in ("As", "s8")}
_MEANINGS |= {name: text for text, names in _NAMES.items() for name in names}
# Parameters that are about 1 at most, so that their entries show which kind a matrix is.
_SMALL = ("Om", "Ob", "h", "ns", "s8", BARYON_DENSITY)
NEAR_ONE = {name for name, text in _MEANINGS.items() if text in _SMALL}

# Names that show which program wrote a file.
_CLASS = {"omega_cdm", "Omega_cdm", "theta_s_100", "theta_s_1e2", "tau_reio"}
_CLASS |= {"100*theta_s", "ln10^{10}A_s", "ln_A_s_1e10", "m_ncdm", "N_ur", "w0_fld"}
_COSMOMC = {"omegam", "omegab", "omegabh2", "omegach2"}
# No CMB experiment knows 100 θ this well, and each since WMAP knows θ itself better.
_ANGLE_ERROR = 3e-5

# Parameters that change the sound horizon or the expansion, and that CAMB is not given here:
# a sterile neutrino's mass, and the share of early dark energy.
UNTRANSLATABLE = {"meffsterile", "m_s_eff", "fEDE", "f_EDE", "fde_zc", "fraction_axion_ac"}

# Names that say nothing of a simulation's parameters.
_UNRELATED = {
    "reionization, helium, tensors and lensing": """
        tau tau_reio zrei z_reio deltazrei clamp yhe yheused YHe YpBBN Y_p r nt n_t Alens Aphiphi
    """,
    "Planck's likelihoods in CosmoMC": """
        calPlanck cal0 cal2 calTE calEE acib217 xi asz asz143 aksz aps100 aps143 aps143217 aps217
        kgal100 kgal143 kgal143217 kgal217 galfTE100 galfTE100143 galfTE100217 galfTE143
        galfTE143217 galfTE217 dust100 dust143 dust217 dust143x217 psr cibr amp_143 amp_217
        amp_143x217 n_143 n_217 n_143x217
    """,
    "Planck's likelihoods in Cobaya and MontePython": """
        A_planck calib_100T calib_217T A_cib_217 xi_sz_cib A_sz ksz_norm ps_A_100_100 ps_A_143_143
        ps_A_143_217 ps_A_217_217 gal545_A_100 gal545_A_143 gal545_A_143_217 gal545_A_217
        galf_TE_A_100 galf_TE_A_100_143 galf_TE_A_100_217 galf_TE_A_143 galf_TE_A_143_217
        galf_TE_A_217
    """,
    "the DES likelihood": """
        DES_b1 DES_b2 DES_b3 DES_b4 DES_b5 DES_m1 DES_m2 DES_m3 DES_m4 DES_AIA DES_alphaIA DES_DzL1
        DES_DzL2 DES_DzL3 DES_DzL4 DES_DzL5 DES_DzS1 DES_DzS2 DES_DzS3 DES_DzS4
    """,
}
UNRELATED = {name for names in _UNRELATED.values() for name in names.split()}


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


class Quantities:
    """Values and derivatives at the fiducial, by name.

    Args:
        varied: The parameters by which derivatives are taken.
        values: The fiducial values that are known, of those and of any others.
        derived: The expression of each derived parameter, which may use those before it.
        camb_slopes: If False, CAMB's results are taken for constants, which is enough for values.
    """

    def __init__(
        self,
        varied: Collection[str],
        values: Mapping[str, float],
        derived: Mapping[str, str],
        camb_slopes: bool = True,
    ) -> None:
        self._varied, self._values = varied, values
        self._definitions, self._camb_slopes = derived, camb_slopes
        self.derived: dict[str, Value] = {}
        for name, text in implied(varied, derived).items():
            with suppress(InputError):  # it is only missed by an expression that uses it
                self.derived[name] = Expression(text).evaluate(self._argument)
        for name, text in derived.items():
            with concerning(f"derived parameter {name}"):
                if name in varied:
                    raise InputError("a varied parameter has that name already")
                self.derived[name] = self.evaluate(text)

    def evaluate(self, text: str) -> Value:
        """An expression's value and derivatives."""
        return Expression(text).evaluate(self._look_up)

    def moved(self, shifts: Mapping[str, float]) -> "Quantities":
        """For the values at a point that is so far from the fiducial."""
        values = {name: self.fiducial(name) + shift for name, shift in shifts.items()}
        return Quantities(
            self._varied, {**self._values, **values}, self._definitions, camb_slopes=False
        )

    def lacking(self, value: Value) -> list[str]:
        """The parameters that a value depends on, and that have no fiducial value."""
        return [name for name in value.slopes if math.isnan(self.fiducial(name))]

    def parameters_of(self, name: str) -> set[str]:
        """The varied parameters that a varied or derived one changes with."""
        found = self._among(name, self.derived, self._varied)
        return set(found.slopes) if found else set()

    def _look_up(self, name: str) -> Value:
        found = self._among(name, self.derived, self._varied)
        if found:
            return found
        # σ8 follows from As, or the reverse, unless both are constants that are given.
        other = {"s8": "As", "As": "s8"}.get(USUAL.get(name, ""), "")
        given = self._among(name, self._values)
        source = self._among(other, self.derived, self._varied, () if given else self._values)
        if source:
            return self._amplitude(name, source)
        if given:
            return given
        if name in (THETA_MC, THETA_STAR):
            return self._from_camb(name, name)
        if name == "pi":
            return Value(math.pi, {})
        known = ", ".join(dict.fromkeys([*self._varied, *self._values, *self.derived]))
        raise InputError(
            f"{name} is no parameter with a fiducial value, nor an earlier derived one; there are "
            f"{known}"
        )

    def _among(self, name: str, *groups: Collection[str]) -> Value | None:
        """The quantity of that name, or of another spelling of it, in the first group with one."""
        for group in groups:
            own = spelled(name, group)
            if own is not None:
                slopes = {own: 1.0} if own in self._varied else {}
                return self.derived.get(own) or Value(self.fiducial(own), slopes)
        return None

    def fiducial(self, name: str) -> float:
        """NaN if it is not known."""
        return self._values.get(spelled(name, self._values) or "", math.nan)

    def _argument(self, name: str) -> Value:
        """A parameter of the cosmology. An extension that isn't given has its value in ΛCDM."""
        found = self._among(name, self.derived, self._varied, self._values)
        if found:
            return found
        if name not in EXTENSIONS:
            raise InputError(f"it needs the fiducial value of {name}")
        return Value(EXTENSIONS[name], {})

    def _amplitude(self, name: str, source: Value) -> Value:
        """σ8 from the `source` As, or As from the `source` σ8."""
        if USUAL[name] == "s8":  # σ8 = ratio · As^½
            ratio_power, source_power, largest = 1.0, 0.5, _LARGEST_AS
        else:  # As = ratio⁻² · σ8²
            ratio_power, source_power, largest = -2.0, 2.0, _LARGEST_S8
        if source.value <= 0 or source.value >= largest:
            raise InputError(
                f"{name} comes from CAMB, which needs As near 2e-9 or σ8 near 0.8, not "
                f"{source.value:g}"
            )
        log_ratio = self._from_camb(name, LOG_RATIO)
        value = math.exp(ratio_power * log_ratio.value) * source.value**source_power
        by_ratio, by_source = value * ratio_power, value * source_power / source.value
        return chained(value, [(by_ratio, log_ratio), (by_source, source)])

    def _from_camb(self, name: str, quantity: str) -> Value:
        """One of CAMB's results, which is wanted for that name."""
        with concerning(f"{name} comes from CAMB"):
            arguments = {own: self._argument(own) for own in ARGUMENTS}
        through = {own for one in arguments.values() for own in one.slopes}
        for own in self._varied:
            if own.lower() in _BEYOND_CAMB and own not in through:
                raise InputError(
                    f"{name} comes from CAMB, which is given only {', '.join(ARGUMENTS)} and the "
                    f"amplitude, but it may also change with {own}. Give the one that {own} "
                    "changes as a derived parameter, ahead of any that uses CAMB"
                )
        cosmology = {own: one.value for own, one in arguments.items()}
        if any(map(math.isnan, cosmology.values())):
            return chained(math.nan, ((math.nan, one) for one in arguments.values()))
        centre = linear(quantity, cosmology)
        slopes = [
            (linear_slope(quantity, cosmology, own), one)
            for own, one in arguments.items()
            if one.slopes and self._camb_slopes
        ]
        return chained(centre, slopes)


def implied(varied: Collection[str], derived: Collection[str]) -> dict[str, str]:
    """The expression of each usual parameter that a suite varies in another form.

    >>> implied(["Om", "H0"], [])
    {'h': 'H0/100'}
    """
    own = [*varied, *derived]
    return {
        name: text
        for forms, name, text in _IMPLIED
        if set(forms) <= set(varied) and not spelled(name, own)
    }


def spelled(name: str, among: Iterable[str]) -> str | None:
    """That name, or another for the same parameter, if there is one among those.

    >>> spelled("sigma8", ["Om", "s8"]), spelled("S8", ["Om", "s8"])
    ('s8', None)
    """
    names = set(among)
    spellings = (name, *SPELLINGS.get(USUAL.get(name, ""), ()))
    return next((spelling for spelling in spellings if spelling in names), None)


def chain_meanings(names: list[str], errors: Mapping[str, float]) -> dict[str, str]:
    """The expression of each of those names that is known, the best to use first.

    `errors` has the standard deviation of every name in the file. Raises `InputError` for a name
    that has two meanings, if the file doesn't show which.
    """
    found = {name: text for name, text in _MEANINGS.items() if name in names}
    if "A" in found and _COSMOMC.isdisjoint(errors):
        del found["A"]  # it is 10⁹ As to CosmoMC, and could be anything elsewhere
    for name in ("omega_b", "omega_m"):
        if name in found and _CLASS.isdisjoint(errors):
            raise _ambiguous(
                name,
                "is a density times h² to CLASS, but the plain density to CosmoSIS and others",
                f"{found[name]} if it is CLASS's, and the same without *h**2 if not",
            )
    has_total_mass = any(_MEANINGS.get(name) == "Mnu" for name in errors)
    if "m_ncdm" in found and not has_total_mass:
        raise _ambiguous(
            "m_ncdm",
            "is the mass of one neutrino, and the file doesn't say how many have it",
            "Mnu/3 if three have it, and Mnu if one has",
        )
    if "thetastar" in found:
        found["thetastar"] = _thetastar(errors)
    return found


def _thetastar(errors: Mapping[str, float]) -> str:
    """CAMB takes the angle under this name, but gives back 100 times the angle."""
    if errors["thetastar"] < _ANGLE_ERROR:
        return f"{THETA_STAR}/100"
    is_derived = any(name in errors for name in ("H0", "h", "theta", THETA_MC))
    is_of_cmb = "tau" in errors or "tau_reio" in errors
    if is_derived or is_of_cmb:
        return THETA_STAR
    raise _ambiguous(
        "thetastar",
        "may be the acoustic angle, or 100 times that",
        f"{THETA_STAR} if it is near 1.04, and {THETA_STAR}/100 if it is near 0.0104",
    )


def _ambiguous(name: str, why: str, expression: str) -> InputError:
    return InputError(
        f"its {name} {why}. Say what it means with `prior_names: {{{name}: EXPRESSION}}` or "
        f"--prior-name '{name}=EXPRESSION'. The expression is {expression}"
    )

"""What the names mean that Cobaya, CosmoMC and MontePython write, with CAMB or CLASS.

MontePython samples scaled parameters, but takes the scale factors out before it writes a covmat.
"""

from collections.abc import Mapping

from stablefisher.errors import InputError
from stablefisher.fisher.parameters.quantities import (
    NEUTRINO_MASS,
    SPELLINGS,
    THETA_MC,
    THETA_STAR,
    USUAL,
)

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


def meanings(names: list[str], errors: Mapping[str, float]) -> dict[str, str]:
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

"""The few cosmological parameters that reading a catalogue needs, under their usual names."""

import math
from collections.abc import Iterator, Mapping

from stablefisher.catalogs.expected import Expected
from stablefisher.pipeline.config.design import SuiteDesign

# Each field of `Expected`, and its usual names as `_spelling` gives them.
_USUAL_NAMES = {
    "omega_m": ("om", "om0", "omegam", "omegam0", "omega0", "Ωm"),
    "omega_k": ("ok", "ok0", "omegak", "omegak0", "omk", "Ωk"),
    "w0": ("w", "w0", "w0fld", "wde", "w0de"),
    "wa": ("wa", "wafld", "wade"),
    "h": ("h", "h0"),
}
# The field that each value of the config's `expansion` stands for.
_STATED_MEANINGS = {"Om": "omega_m", "Ok": "omega_k", "OL": "omega_lambda", "w0": "w0", "wa": "wa"}
# These leave H(z)/H₀ alone: the initial spectrum, reionization, and the baryons' share of Ωm.
_NO_EFFECT = {
    *("s8", "sigma8", "σ8", "as", "loga", "lnas", "ln(as)", "ln10as", "ln1e10as", "ln10^{10}as"),
    *("ns", "nrun", "alphas", "fnl", "tau", "taureio"),
    *("ob", "ob0", "omegab", "omegab0", "omegabaryon", "Ωb", "ωb", "ombh2", "obh2", "omegabh2"),
}
# These act only through Ωm, so each catalogue's own header accounts for them.
_DARK_MATTER_DENSITIES = {
    *("oc", "ocdm", "omegac", "omegacdm", "omch2", "och2", "omegach2", "omh2", "ommh2"),
    *("omegamh2", "Ωc", "ωc", "ωcdm", "ωm"),
}
# The config's Ωm includes massive neutrinos, but a header's may not.
_NEUTRINO_MASSES = {"mnu", "summnu", "mncdm", "Mν"}


def _spelling(name: str) -> str:
    # In Greek the case matters: ωm is Ωm h².
    return (name.lower() if name.isascii() else name).replace("_", "")


def _usual_field(name: str) -> str | None:
    return next((field for field, names in _USUAL_NAMES.items() if _spelling(name) in names), None)


def _field(design: SuiteDesign, name: str) -> str | None:
    """The field of `Expected` that a parameter sets, if any."""
    if name not in design.expansion:
        return _usual_field(name)
    stated = design.expansion[name]
    return _STATED_MEANINGS[stated] if stated else None


def _in_our_units(name: str, value: float) -> float:
    return value * 0.01 if _spelling(name) == "h0" else value


def background_faults(design: SuiteDesign) -> Iterator[str]:
    """Names that would be taken for what they are not, such as ωm for Ωm."""
    first: dict[str, tuple[str, float]] = {}
    for name, given in design.fiducial.items():
        field = _field(design, name)
        if field is None:
            continue
        value = _in_our_units(name, given)
        other, known = first.setdefault(field, (name, value))
        if not math.isclose(known, value, rel_tol=1e-3):
            yield (
                f"fiducial: {other} and {name} are both taken for {field}, but differ; "
                "name a physical density like Omh2"
            )
    for name in design.expansion:
        if name not in design.fiducial:
            yield f"expansion.{name}: `fiducial` has no such parameter"
        elif _usual_field(name) in ("omega_m", "h"):
            yield f"expansion.{name}: this name always means {_usual_field(name)}; leave it out"
    if "omega_k" in first and "omega_lambda" in first:
        yield (
            f"expansion: {first['omega_k'][0]} and {first['omega_lambda'][0]} both set the "
            "curvature; give `null` for the one that follows from the other"
        )


def expansion_faults(design: SuiteDesign, sample: str, redshift: float) -> Iterator[str]:
    """The parameters that may change H(z), for a sample in redshift space, in an unknown way."""
    if redshift == 0:  # where H is 100 h km/s/Mpc in every model
        return
    omega_m_given = expected(design, design.fiducial).omega_m is not None
    accounted_for = _NO_EFFECT | (_NEUTRINO_MASSES if omega_m_given else _DARK_MATTER_DENSITIES)
    unknown = []
    for name, value in design.fiducial.items():
        spelling = _spelling(name)
        massless = spelling in _NEUTRINO_MASSES and value == 0 and name not in design.parameters
        known = name in design.expansion or _field(design, name) or spelling in accounted_for
        if not known and not massless:
            unknown.append(name)
    if unknown:
        example = ", ".join(f"{name}: null" for name in unknown)
        yield (
            f"expansion: the sample {sample} is in redshift space at z = {redshift:g}, which needs "
            f"H(z), and it is not known what {', '.join(unknown)} may do to it. Say which of "
            f"{', '.join(_STATED_MEANINGS)} each one is, or give null if it leaves H(z)/H0 alone "
            f"when those are fixed, as in `expansion: {{{example}}}`. Other expansion histories "
            "can be measured only in real space"
        )


def expected(design: SuiteDesign, values: Mapping[str, float]) -> Expected:
    """What the catalogues of the cosmology with these parameter values should say."""
    background = {}
    for name, value in values.items():
        field = _field(design, name)
        # Of two names for one quantity, such as h and H0, the one that is varied counts.
        if field and (field not in background or name in design.parameters):
            background[field] = _in_our_units(name, value)
    return Expected(design.box_size, design.particles, redshift=design.redshift, **background)

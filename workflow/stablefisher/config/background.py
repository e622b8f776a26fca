"""The few cosmological parameters that reading a catalogue needs, under their usual names."""

from collections.abc import Mapping

from stablefisher.catalogs.expected import Expected
from stablefisher.config.design import Design

# Names in lower case without underscores, to a field of `Expected` and the factor that gives it.
_MEANINGS = {
    **dict.fromkeys(("om", "om0", "omegam", "omegam0", "omega0", "ωm"), ("omega_m", 1.0)),
    **dict.fromkeys(("ok", "ok0", "omegak", "omk", "ωk"), ("omega_k", 1.0)),
    **dict.fromkeys(("w", "w0"), ("w0", 1.0)),
    "h": ("h", 1.0),
    "h0": ("h", 0.01),
}


def expected(design: Design, values: Mapping[str, float]) -> Expected:
    """What the catalogues of the cosmology with these parameter values should say."""
    background = {}
    for name, value in values.items():
        meaning = _MEANINGS.get(name.lower().replace("_", ""))
        # Of two names for one quantity, such as h and H0, the one that is varied counts.
        if meaning and (meaning[0] not in background or name in design.parameters):
            background[meaning[0]] = value * meaning[1]
    return Expected(design.box_size, design.particles, redshift=design.redshift, **background)

"""The few cosmological parameters that reading a catalogue needs, under their usual names."""

import math
from collections.abc import Iterator, Mapping

from stablefisher.catalogs.expected import Expected
from stablefisher.config.design import Design

# Names in lower case without underscores, to a field of `Expected` and the factor that gives it.
_MEANINGS = {
    **dict.fromkeys(("om", "om0", "omegam", "omegam0", "omega0", "Ωm"), ("omega_m", 1.0)),
    **dict.fromkeys(("ok", "ok0", "omegak", "omk", "Ωk"), ("omega_k", 1.0)),
    **dict.fromkeys(("w", "w0"), ("w0", 1.0)),
    "h": ("h", 1.0),
    "h0": ("h", 0.01),
}


def _meaning(name: str) -> tuple[str, float] | None:
    # In Greek the case matters: ωm is Ωm h².
    return _MEANINGS.get(name.lower().replace("_", "") if name.isascii() else name.replace("_", ""))


def background_faults(design: Design) -> Iterator[str]:
    """Names that would be taken for what they are not, such as ωm for Ωm."""
    first: dict[str, tuple[str, float]] = {}
    for name, value in design.fiducial.items():
        if meaning := _meaning(name):
            other, known = first.setdefault(meaning[0], (name, value * meaning[1]))
            if not math.isclose(known, value * meaning[1], rel_tol=1e-3):
                yield (
                    f"fiducial: {other} and {name} are both taken for {meaning[0]}, but differ; "
                    "name a physical density like Omh2"
                )


def expected(design: Design, values: Mapping[str, float]) -> Expected:
    """What the catalogues of the cosmology with these parameter values should say."""
    background = {}
    for name, value in values.items():
        meaning = _meaning(name)
        # Of two names for one quantity, such as h and H0, the one that is varied counts.
        if meaning and (meaning[0] not in background or name in design.parameters):
            background[meaning[0]] = value * meaning[1]
    return Expected(design.box_size, design.particles, redshift=design.redshift, **background)

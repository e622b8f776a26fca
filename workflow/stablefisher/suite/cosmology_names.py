"""The names of a suite's cosmologies, as its folders and tables have them."""

import re

FIDUCIAL = "fiducial"


def cosmology_name(parameter: str, offset: float) -> str:
    """The name of the cosmology that moves one parameter by `offset` steps.

    >>> cosmology_name("Om", -1), cosmology_name("Om", 0.5), cosmology_name("ln(As)", 2)
    ('Om_m', 'Om_p0.5', 'ln_As__p2')
    """
    size = "" if abs(offset) == 1 else f"{abs(offset):f}".rstrip("0").rstrip(".")
    return re.sub(r"\W", "_", parameter) + ("_m" if offset < 0 else "_p") + size

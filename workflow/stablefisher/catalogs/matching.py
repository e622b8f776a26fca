"""Whether two boxes grew from the same initial phases, and whether they are one and the same."""

import math

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.catalogs.catalog import Catalog
from stablefisher.catalogs.hashes import row_hashes
from stablefisher.geometry import subbox_index

_GRID = 32
# Shells' outer wavenumbers, in units of the box's fundamental: 16, 61 and 257 modes.
_REACHES = (2, 3, 5)
_SIGMAS = 4.0
# Matched samples smaller than this can, by chance, have too few haloes in common to correlate.
_FEWEST_TRACERS = 30

_RANGE = range(-_REACHES[-1], _REACHES[-1] + 1)
# One of each pair k and -k, which say the same of a real field; k = 0 comes first.
_MODES = np.array(
    [
        (i, j, k)
        for i in _RANGE
        for j in _RANGE
        for k in _RANGE
        if (i, j, k) >= (0, 0, 0) and math.hypot(i, j, k) <= _REACHES[-1]
    ]
)


def density_field(tracers: Catalog) -> Floats:
    """The longest Fourier modes of the tracers' counts: (258, 2), real and imaginary parts."""
    cells = subbox_index(tracers.positions, tracers.box_size, _GRID)
    counts = np.bincount(cells, minlength=_GRID**3).reshape(_GRID, _GRID, _GRID)
    modes = np.fft.fftn(counts)[tuple(_MODES.T)]
    return np.column_stack([modes.real, modes.imag])


def mismatch(field_a: Floats, field_b: Floats) -> str | None:
    """None if two results of `density_field` are seed-matched, else why they are not.

    The measure is the mean cosine of the phase differences of M modes. Between unrelated boxes
    the differences are uniform whatever the clustering and shot noise, so it has mean 0 and
    variance 1/(2M). The boxes are matched if it is 4σ above 0 out to any of three wavenumbers,
    which one unrelated pair in 10⁴ achieves. For all 257 modes that asks for 0.18, and fields
    that correlate at only 0.5 give 0.41 ± 0.04.
    """
    a, b = (field[:, 0] + 1j * field[:, 1] for field in (field_a, field_b))
    if min(a[0].real, b[0].real) < _FEWEST_TRACERS:
        return None
    cosines = np.cos(np.angle(a[1:] * b[1:].conj()))
    wavenumbers = np.linalg.norm(_MODES[1:], axis=1)
    for reach in _REACHES:
        inside = cosines[wavenumbers <= reach]
        threshold = _SIGMAS / math.sqrt(2 * len(inside))
        if inside.mean() > threshold:
            return None
    return (
        f"their large-scale density fields don't correlate: the phases of the {len(cosines)} "
        f"longest modes agree at {cosines.mean():.2f}, where unrelated boxes give "
        f"0 ± {threshold / _SIGMAS:.2f} and seed-matched ones more than {threshold:.2f}"
    )


def fingerprint(tracers: Catalog) -> str:
    """The same for two samples of one catalogue, even if copied, reordered or given another h."""
    return tracers.checksum or f"{row_hashes(tracers.positions.T).sum():016x}"

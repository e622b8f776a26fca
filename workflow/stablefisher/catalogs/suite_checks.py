"""Catalogues held against each other: are they distinct, seed-matched and of like size?"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from statistics import median, median_high

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.catalogs.catalog import Catalog
from stablefisher.catalogs.geometry import subbox_index
from stablefisher.catalogs.ranking import row_hashes

_GRID = 32
# Shells' outer wavenumbers, in units of the box's fundamental: 16, 61 and 257 modes.
_REACHES = (2, 3, 5)
_PHASE_SIGMAS = 4.0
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

BoxKey = tuple[str, int]  # a cosmology and a seed

# A small step in a parameter, or cosmic variance, leaves a box at least this share of the haloes.
_LEAST_SHARE = 0.6
# Once other seeds show what a cosmology does to the count, a much smaller loss stands out.
_LEAST_SHARE_OF_USUAL = 0.85
_FEWEST_SEEDS = 3
_COUNT_SIGMAS = 5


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
        threshold = _PHASE_SIGMAS / math.sqrt(2 * len(inside))
        if inside.mean() > threshold:
            return None
    return (
        f"their large-scale density fields don't correlate: the phases of the {len(cosines)} "
        f"longest modes agree at {cosines.mean():.2f}, where unrelated boxes give "
        f"0 ± {threshold / _PHASE_SIGMAS:.2f} and seed-matched ones more than {threshold:.2f}"
    )


def fingerprint(tracers: Catalog) -> str:
    """The same for two samples of one catalogue, even if copied, reordered or given another h."""
    return tracers.checksum or f"{row_hashes(tracers.positions.T).sum():016x}"


def shortfalls(counts: Mapping[BoxKey, int]) -> Iterator[tuple[BoxKey, str]]:
    """Each box that has too few haloes, with the numbers that show it.

    A box is held against its twins, which are the other cosmologies' boxes of its seed. One that
    has no twins is held against the other boxes of its cosmology.

    Args:
        counts: The number of haloes in each box's catalogue, before any cut.
    """
    of_seed, of_cosmology = defaultdict(list), defaultdict(list)
    for (cosmology, seed), count in counts.items():
        of_seed[seed].append(count)
        of_cosmology[cosmology].append(count)
    # Of two middle counts the higher is taken, since the lower may be the one at fault.
    of_twins = {seed: median_high(twins) for seed, twins in of_seed.items() if len(twins) > 1}
    of_others = {cosmology: median_high(boxes) for cosmology, boxes in of_cosmology.items()}
    shares = defaultdict(list)
    for (cosmology, seed), count in counts.items():
        if seed in of_twins:
            shares[cosmology].append(count / of_twins[seed])
    usual = {name: median(found) for name, found in shares.items() if len(found) >= _FEWEST_SEEDS}

    for (cosmology, seed), count in counts.items():
        if seed in of_twins:
            typical, others = of_twins[seed], f"the other catalogues of seed {seed}"
            # A step down in σ8 may lose many rare haloes, but then the step up gains many. So the
            # count that is expected is lowered by the square of the largest gain among the twins.
            expected = typical * (typical / max(of_seed[seed])) ** 2
            short = _is_short(count, expected, _LEAST_SHARE) or _is_short(
                count, typical * min(usual.get(cosmology, 0), 1), _LEAST_SHARE_OF_USUAL
            )
        else:
            typical, others = of_others[cosmology], f"the other catalogues of {cosmology}"
            short = _is_short(count, typical, _LEAST_SHARE)
        if short:
            cause = f"it has {count:,} haloes, where {others} have about {typical:,}"
            yield (cosmology, seed), cause


def _is_short(count: int, expected: float, least_share: float) -> bool:
    return count < min(least_share * expected, expected - _COUNT_SIGMAS * math.sqrt(expected))

"""The range of masses that a halo stands for, where a catalogue's masses come in steps.

Most halo finders give a whole number of particles. The particle mass moves with the cosmology, so
fixed mass bins gain and lose whole steps, in the same way for every seed. The steps are found from
the masses themselves: a file need not state its particle mass, and a correction such as that of
Warren et al. (2006) makes them uneven.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stablefisher.arrays import Bools, Floats, Ints

# Where this many haloes share each mass, no number of particles is missing by chance.
_CROWDED = 8
# The spacing is taken from a stretch of this many distinct masses, and needs at least the fewer.
_STRETCH, _FEWEST = 40, 12
# With this many steps fitted, the rest are too fine to matter.
_ENOUGH = 5000
# How far from a step, in particles, a rounded mass may lie, and the share that must be so close.
_TOLERANCE, _SHARE_ON_STEPS = 0.25, 0.8
# Values further apart than this share of their mass are not two roundings of a continuous mass.
_COARSEST_ROUNDING = 0.12
# A particle count is fitted by the first few of these powers of the mass. They are the
# leading terms in the inverse of Warren's M ∝ n (1 − n^−0.6), and follow other smooth corrections.
_POWERS = np.array([0.0, 1.0, 0.4, -0.2])


@dataclass(frozen=True)
class ParticleCount:
    """The number of particles in a halo of any mass, up to a whole number that all haloes share."""

    unit: float
    coefficients: Floats

    def __call__(self, masses: Floats) -> Floats:
        return _terms(masses / self.unit, len(self.coefficients)) @ self.coefficients

    def mass(self, counts: Floats, near: Floats) -> Floats:
        """The masses at these counts, each of which is within a few particles of `near`."""
        masses = near
        for _ in range(3):
            per_particle = 1e-4 * near / (self(near * (1 + 1e-4)) - self(near))
            masses = np.maximum(masses + (counts - self(masses)) * per_particle, near / 2)
        return masses


@dataclass(frozen=True)
class MassRanges:
    """For each distinct mass, in ascending order, the range over which its haloes are spread."""

    masses: Floats
    lower: Floats
    upper: Floats  # equal to `lower` where the mass is taken as exact
    tilt: Floats  # the density across the range is 1 + tilt × (t − ½), for t from 0 to 1

    def share_below(self, mass: float, among: Ints) -> Floats:
        """The share of each of those ranges that is lighter than `mass`."""
        lower, width = self.lower[among], self.upper[among] - self.lower[among]
        exact = (lower < mass).astype(float)
        t = np.divide(mass - lower, width, out=exact, where=width > 0).clip(0, 1)
        return t - self.tilt[among] * t * (1 - t) / 2

    def quantiles(self, shares: Floats, among: Ints) -> Floats:
        """The mass below which those shares of those ranges lie: the inverse of `share_below`."""
        lower, tilt = self.lower[among], self.tilt[among]
        t = 2 * shares / (1 - tilt / 2 + np.sqrt((1 - tilt / 2) ** 2 + 2 * tilt * shares))
        return lower + t * (self.upper[among] - lower)

    def near(self, edges: Floats) -> tuple[Ints, Ints]:
        """For each edge, the start and stop of the masses that spreading may carry across it."""
        highest = np.maximum.accumulate(np.maximum(self.upper, self.masses))
        lowest = np.minimum.accumulate(np.minimum(self.lower, self.masses)[::-1])[::-1]
        return np.searchsorted(highest, edges), np.searchsorted(lowest, edges, side="right")


def mass_ranges(masses: Floats, particle_mass: float | None = None) -> MassRanges:
    """Give each mass half a particle on either side, if the masses are whole particles.

    Where a file has so few digits that many haloes share each value, the range reaches to where
    the next value takes over. Continuous masses get no range.

    Args:
        masses: the positive masses of one box's haloes.
        particle_mass: in the same units, if known. It helps where haloes are few.
    """
    values, haloes = np.unique(masses, return_counts=True)
    middles = (values[:-1] + values[1:]) / 2
    crowded = np.minimum(haloes[:-1], haloes[1:]) >= _CROWDED
    meet = crowded & (np.diff(values) < _COARSEST_ROUNDING * middles)
    count = particle_count(values, haloes, particle_mass)
    if count is None:
        lower, upper = values.copy(), values.copy()
        upper[:-1][meet] = lower[1:][meet] = middles[meet]
        return MassRanges(values, lower, upper, np.zeros(len(values)))

    steps = np.rint(count(values))
    lower, upper = steps - 0.5, steps + 0.5
    upper[:-1][meet] = lower[1:][meet] = np.floor(count(middles[meet])) + 0.5
    twin = upper <= lower  # a second rounding of one step
    lower[twin], upper[twin] = steps[twin] - 0.5, steps[twin] + 0.5
    tilt = _tilts(steps, haloes, upper - lower)
    return MassRanges(values, count.mass(lower, values), count.mass(upper, values), tilt)


def particle_count(
    values: Floats, haloes: Ints, particle_mass: float | None
) -> ParticleCount | None:
    """The count for these distinct, ascending masses; None if they are not whole particles."""
    values = values[~_are_strays(values, haloes)]
    if len(values) < _FEWEST:
        return None
    # Start where the values lie closest, which is where the fewest steps are empty.
    size = min(_STRETCH, len(values))
    spans = values[size - 1 :] - values[: len(values) - size + 1]
    start = int(np.argmax(spans <= 1.2 * spans.min()))
    known = values[start : start + size]
    spacing = _spacing(known, particle_mass)
    if not spacing:
        return None
    steps = np.cumsum(np.rint(np.diff(known, prepend=known[0]) / spacing))
    count = _fit(known, steps, values[[0, -1]])
    if np.mean(abs(count(known) - steps) < _TOLERANCE) < _SHARE_ON_STEPS:
        return None

    # Each fit numbers some more steps, until the file's digits no longer tell them apart.
    stop = start + size
    while size < _ENOUGH:
        more = np.r_[max(0, start - size // 4) : start, stop : stop + size // 4]
        further = values[more[more < len(values)]]
        near = abs(count(further) - np.rint(count(further))) < _TOLERANCE
        if not near.size or near.mean() < _SHARE_ON_STEPS:
            break
        known, steps = np.r_[known, further[near]], np.r_[steps, np.rint(count(further[near]))]
        count = _fit(known, steps, values[[0, -1]])
        start, stop, size = max(0, start - size // 4), stop + size // 4, size + len(further)
    return count


def _are_strays(values: Floats, haloes: Ints) -> Bools:
    """Merger trees interpolate a few masses, which then stand alone between crowded steps."""
    band = (10 * np.log(values / values[0])).astype(int) + 1
    busiest = np.zeros(band[-1] + 2, dtype=haloes.dtype)
    np.maximum.at(busiest, band, haloes)
    return haloes * _CROWDED <= np.max([busiest[band + side] for side in (-1, 0, 1)], axis=0)


def _spacing(values: Floats, particle_mass: float | None) -> float | None:
    """The widest spacing of which nearly every gap between the values is a whole multiple."""
    gaps = np.diff(values)
    guesses = [particle_mass] if particle_mass else []
    if len(values) >= 2 * _FEWEST:  # among fewer, some spacing would fit by chance
        guesses.extend(np.quantile(gaps, [0.1, 0.25, 0.5], method="lower"))
    for guess in sorted(guesses, reverse=True):
        multiples = np.rint(gaps / guess)
        short = (multiples > 0) & (multiples <= 3)
        if short.any():
            guess = gaps[short].sum() / multiples[short].sum()
        multiples = np.rint(gaps / guess).clip(min=1)
        if np.mean(abs(gaps / guess - multiples) < _TOLERANCE) >= _SHARE_ON_STEPS:
            return float(guess)
    return None


def _terms(masses: Floats, count: int) -> Floats:
    return masses[:, None] ** _POWERS[:count]


def _fit(values: Floats, steps: Floats, extent: Floats) -> ParticleCount:
    """The fit with as many terms as Schwarz's criterion supports, among those that keep a
    particle's mass within a factor of two over the catalogue's `extent` in mass."""
    unit = float(values[0])
    masses = values / unit

    def solve(terms: Floats, target: Floats) -> Floats:
        # Rounding errors grow in proportion to the mass.
        return np.linalg.lstsq(terms / masses[:, None], target / masses)[0].astype(np.float64)

    def criterion(count: ParticleCount, free: int) -> float:
        misfit = np.mean(((count(values) - steps) / masses) ** 2) + 1e-10
        return float(len(steps) * np.log(misfit) + free * np.log(len(steps)))

    fits = {n: ParticleCount(unit, solve(_terms(masses, n), steps)) for n in (2, 3, 4)}
    # Most often the mass is simply proportional to a whole number.
    offset = np.rint(fits[2].coefficients[0])
    fits[1] = ParticleCount(unit, np.r_[offset, solve(masses[:, None], steps - offset)])
    probes = np.geomspace(extent[0], extent[1], 20)
    slopes = {n: (fit(probes * 1.0001) - fit(probes)) / probes for n, fit in fits.items()}
    steady = [n for n in fits if slopes[n].max() < 2 * slopes[n].min()]
    return fits[min(steady, key=lambda n: criterion(fits[n], n))]


def _tilts(steps: Floats, haloes: Ints, widths: Floats) -> Floats:
    """The slope of the mass function across each step, from the haloes of the steps beside it.

    A flat spread would leave a ripple of about 1/n² in the bins near n particles, which a box as
    large as Quijote's resolves.
    """
    distinct, which = np.unique(steps, return_inverse=True)
    counts = np.bincount(which, haloes)
    usable = (counts >= _CROWDED) & (np.bincount(which, widths > 1) == 0)
    usable[0] = False  # a sample's cut may have taken part of its lightest step
    known = usable[:-2] & usable[2:] & (distinct[2:] - distinct[:-2] == 2)
    if not known.any():
        return np.zeros(len(steps))
    slopes = (counts[2:] - counts[:-2]) / (counts[2:] + counts[:-2])
    return np.interp(steps, distinct[1:-1][known], slopes[known], right=0)


def continuous_masses(
    masses: Floats, hashes: NDArray[np.uint64], particle_mass: float | None
) -> tuple[Floats, float]:
    """Give each halo a place of its own among the masses that its particle count stands for.

    A cut on the stated masses would gain or lose all haloes of one count at once, as the cut or
    the particle mass moves, and in the same way for every seed.

    Args:
        masses: (n,), of all haloes from well below any cut upwards.
        hashes: (n,), a pseudo-random number for each.
        particle_mass: In the unit of the masses, if it is known.

    Returns:
        The (n,) masses, and the lowest that the lightest haloes could have been given.
    """
    ranges = mass_ranges(masses, particle_mass)
    shares = (hashes >> np.uint64(11)) / 2**53
    return ranges.quantiles(shares, np.searchsorted(ranges.masses, masses)), ranges.lower[0]

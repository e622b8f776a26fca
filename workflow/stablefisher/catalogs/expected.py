"""What the config says of a simulation, and its catalogue's header held against that."""

import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from stablefisher.catalogs.source import Header
from stablefisher.errors import InputError

CRITICAL_DENSITY = 2.77536627e11  # (Msun/h) / (Mpc/h)³

# Above the rounding of a printed cosmology (0.68 for 0.6777), and a fifth of the paper's
# smallest step.
_TOLERANCE = 0.005
_BOX_TOLERANCE = 1e-4
# Particles carry less than the whole of Ωm when baryons or neutrinos are separate.
_MOST_SHARE_APART = 0.25
# At a low Ωm, as in CAMELS, baryons alone may be most of it.
_MOST_OMEGA_B = 0.07


@dataclass(frozen=True)
class Expected:
    """A header that contradicts these values is refused; what a file doesn't say comes from here.

    The last four serve only for the expansion rate, in redshift space at z > 0.
    """

    box_size: float | None = None  # Mpc/h
    particles: int | None = None  # per side
    omega_m: float | None = None
    h: float | None = None
    redshift: float | None = None
    w0: float = -1.0
    omega_k: float = 0.0
    wa: float = 0.0
    omega_lambda: float | None = None  # if it is given, the curvature follows from it

    def expansion_rate(self, redshift: float, omega_m: float) -> float:
        """H(z)/H₀ of matter, curvature and dark energy with w = w0 + wa (1 − a).

        >>> Expected().expansion_rate(redshift=3, omega_m=1)
        8.0
        """
        omega_k = self.omega_k if self.omega_lambda is None else 1 - omega_m - self.omega_lambda
        a = 1 / (1 + redshift)
        evolution = a ** (-3 * (1 + self.w0 + self.wa)) * math.exp(-3 * self.wa * (1 - a))
        squared = omega_m / a**3 + omega_k / a**2 + (1 - omega_m - omega_k) * evolution
        if squared <= 0:
            raise InputError(
                f"a universe with Om = {omega_m:g}, Ok = {omega_k:g}, w0 = {self.w0:g} and "
                f"wa = {self.wa:g} never had the redshift {redshift:g}"
            )
        return math.sqrt(squared)


def particle_mass(omega_m: float, box_size: float, particles: int) -> float:
    """In Msun/h, for `particles` a side that carry all the matter in a box in Mpc/h."""
    return CRITICAL_DENSITY * omega_m * (box_size / particles) ** 3


def reconcile(path: Path, header: Header, expected: Expected) -> Header:
    """All that is known of the simulation. Where both sides speak they must agree."""
    values, conflicts = asdict(header), []
    for name in ("box_size", "omega_m", "h", "redshift"):
        stated, given = values[name], getattr(expected, name)
        offset = 1 if name == "redshift" else 0
        for value in (stated, given):
            if value is not None and not 0 < value + offset < math.inf:
                raise InputError(f"{path}: {name} cannot be {value:g}")
        if given is None:
            continue
        tolerance = _BOX_TOLERANCE if name == "box_size" else _TOLERANCE
        if stated is not None and abs(stated - given) > tolerance * (given + offset):
            conflicts.append(f"{name} = {stated:g}, not {given:g}")
        # The given value is the unrounded one.
        values[name] = float(given)
    if conflicts:
        raise InputError(
            f"{path}: the header says {'; '.join(conflicts)}. Is it another simulation's file?"
        )
    known = Header(**values)
    return replace(known, particle_mass=_known_particle_mass(path, known, expected.particles))


def _known_particle_mass(path: Path, known: Header, particles: int | None) -> float | None:
    if particles is None or known.omega_m is None or known.box_size is None:
        return known.particle_mass
    implied = particle_mass(known.omega_m, known.box_size, particles)
    if known.particle_mass is None:
        return implied
    # Twice as many particles a side weigh an eighth, which must never pass.
    least = max(1 - max(_MOST_SHARE_APART, _MOST_OMEGA_B / known.omega_m), 0.2)
    if not least < known.particle_mass / implied < 1 + _TOLERANCE:
        raise InputError(
            f"{path}: its particle mass is {known.particle_mass:.4g} Msun/h, but {particles}³ "
            f"particles in {known.box_size:g} Mpc/h with omega_m = {known.omega_m:g} weigh "
            f"{implied:.4g} each. Is it another simulation's file?"
        )
    return known.particle_mass

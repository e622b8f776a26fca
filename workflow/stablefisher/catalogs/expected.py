"""What the config says of a simulation, to hold its catalogue against."""

import math
from dataclasses import dataclass

from stablefisher.errors import InputError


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

"""What the config says of a simulation, to hold its catalogue against."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Expected:
    """A header that contradicts these values is refused; what a file doesn't say comes from here.

    `w0` and `omega_k` serve only for the expansion rate, in redshift space at z > 0.
    """

    box_size: float | None = None  # Mpc/h
    particles: int | None = None  # per side
    omega_m: float | None = None
    h: float | None = None
    redshift: float | None = None
    w0: float = -1.0
    omega_k: float = 0.0

"""The simulator's block of the config, which sets its accuracy, and the boxes that it can make."""

from typing import Any

from pydantic import Field

from stablefisher.errors import InputError
from stablefisher.settings import Settings

MIN_PARTICLES, MAX_PARTICLES = 8, 512  # per side
MAX_MESH = 1024  # cells per side
# In Mpc/h. Every mode of such a box lies within the tabulated power spectrum.
MIN_SPACING, MAX_BOX_SIZE = 0.28, 6000.0
COLUMNS = ("x", "y", "z", "id", "pid", "mfof", "vx", "vy", "vz")  # of its haloes


class SimulatorSettings(Settings):
    """The accuracy of the built-in simulator."""

    mesh_per_particle: int = Field(default=2, ge=1, le=4)
    """The number of cells of the force mesh in one mean particle spacing. Time and memory grow as
    its cube."""

    steps: int = Field(default=10, ge=1, le=1000)
    """The number of FastPM time steps, which are evenly spaced in the scale factor."""

    initial_redshift: float = Field(default=9.0, gt=0, le=199)
    """The redshift of the initial conditions, which come from second-order Lagrangian perturbation
    theory."""

    linking_length: float = Field(default=0.2, gt=0, le=0.5)
    """The friends-of-friends linking length, in mean particle spacings."""

    min_particles: int = Field(default=10, ge=2)
    """The fewest particles in a group that is kept. It is the default of each sample's own
    `min_particles`, and masses near it are rough."""

    @property
    def tracer_defaults(self) -> dict[str, Any]:
        """The keys of a tracer sample that suit its haloes."""
        columns = {"rank_by": "mfof", "mass": "mfof", "relaxed": None}
        return columns | {"min_particles": self.min_particles}

    def check_box(self, box_size: float, particles: int, redshift: float) -> None:
        """Raise `InputError` unless a box of `particles` per side can be simulated."""
        faults = []
        mesh = particles * self.mesh_per_particle
        smallest = MIN_SPACING * particles
        if not MIN_PARTICLES <= particles <= MAX_PARTICLES:
            faults.append(
                f"{particles} particles per side is not between {MIN_PARTICLES} and {MAX_PARTICLES}"
            )
        elif mesh > MAX_MESH:
            faults.append(f"a mesh of {mesh} per side is over {MAX_MESH}; lower mesh_per_particle")
        elif not smallest <= box_size <= MAX_BOX_SIZE:
            faults.append(
                f"with {particles} particles per side the box must be {smallest:g} to "
                f"{MAX_BOX_SIZE:g} Mpc/h, not {box_size:g}"
            )
        if not 0 <= redshift < self.initial_redshift:
            faults.append(
                f"the redshift must be at least 0 and below initial_redshift = "
                f"{self.initial_redshift:g}, not {redshift:g}"
            )
        if faults:
            raise InputError(f"cannot simulate this box: {'; '.join(faults)}")

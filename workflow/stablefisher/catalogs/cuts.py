"""One sample's cuts, applied to a catalogue a block at a time (section 2.2)."""

import numpy as np
from numpy.typing import NDArray

from stablefisher.arrays import Bools
from stablefisher.catalogs.ranking import Keys, rank_keys
from stablefisher.catalogs.settings import TracerSettings
from stablefisher.catalogs.source import Block
from stablefisher.catalogs.stream import Stream

# Masses are whole numbers of particles, printed in a few digits. Without this slack, rounding
# would keep the haloes of exactly 40 particles in one variation and drop them in the next.
_MASS_ROUNDING = 2e-3


class Cuts:
    """Checks that the catalogue has what the cuts need: `names` are the columns to read."""

    def __init__(self, stream: Stream, settings: TracerSettings, rank_by: str | None) -> None:
        self._settings, self._rank_by = settings, rank_by
        purposes = {}
        if rank_by and (settings.density or rank_by != settings.mass):
            purposes[rank_by] = "to rank the haloes by; set `rank_by` to another"
        if settings.mass:
            purposes.setdefault(
                settings.mass,
                "for the particle cut and mass function; set `mass` to another, or turn the cut "
                "off with `min_particles: 0`",
            )
        if settings.hosts_only:
            purposes["pid"] = "to tell hosts from subhaloes; `hosts_only: false` keeps both"
        if settings.relaxed:
            purposes["t_over_u"] = "(T/|U|) for the relaxation cut; `relaxed: null` turns it off"
        stream.require(purposes)
        if settings.mass:
            stream.columns.take_as_mass(settings.mass)
        self.names = list(purposes)
        self._least_mass = -np.inf
        if settings.min_particles:
            mass = stream.known("particle_mass", "for the particle cut (`min_particles`)")
            self._least_mass = settings.min_particles * mass * (1 - _MASS_ROUNDING)

    def split(self, block: Block) -> tuple[Bools, Bools]:
        """The rows that pass every cut, and those that fail the particle cut alone."""
        settings = self._settings
        passed = np.ones(len(block["x"]), bool)
        if settings.hosts_only:
            passed &= block["pid"] == -1
        if settings.relaxed:
            # In single precision, so that an end such as 0.7 falls alike in text and binary files.
            low, high = np.float32(settings.relaxed[0]), np.float32(settings.relaxed[1])
            ratio = 2 * block["t_over_u"].astype(np.float32)
            passed &= (low <= ratio) & (ratio <= high)
        if not settings.mass:
            return passed, np.zeros_like(passed)
        resolved = block[settings.mass] >= self._least_mass
        return passed & resolved, passed & ~resolved

    def keys(self, block: Block, position_hashes: NDArray[np.uint64]) -> Keys:
        rank = block[self._rank_by] if self._rank_by else np.zeros(len(position_hashes))
        return rank_keys(rank, position_hashes)

"""The halo mass function (the paper's equation 4.1)."""

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.geometry import subbox_index
from stablefisher.statistics.whole_particles import mass_ranges


def mass_function(
    positions: Floats,
    box_size: float,
    masses: Floats,
    log_edges: Floats,
    subboxes: int,
    spread: bool = True,
    particle_mass: float | None = None,
) -> Floats:
    """dn/dlog₁₀M in each sub-box: (subboxes³, bins), per unit of `box_size` cubed.

    Args:
        positions: (haloes, 3), within the box.
        box_size: the side of the box.
        masses: (haloes,).
        log_edges: log₁₀ of the bins' edges, in the units of the masses.
        subboxes: the number of sub-boxes on a side.
        spread: whether masses that are whole particles are spread over ±½ particle.
        particle_mass: in the units of the masses, if it is known.

    >>> mass_function(np.zeros((3, 3)), 2.0, np.array([2.0, 3.0, 20.0]), np.arange(3.0), 1)
    array([[0.25 , 0.125]])
    """
    home, masses = subbox_index(positions[masses > 0], box_size, subboxes), masses[masses > 0]
    edges, n = 10**log_edges, subboxes**3
    # The bin to infinity keeps a mass that equals the last edge out of the last bin.
    counts = np.histogram2d(home, masses, [np.arange(n + 1), np.append(edges, np.inf)])[0][:, :-1]
    if spread and len(masses):
        ranges = mass_ranges(masses, particle_mass)
        order = np.argsort(masses)
        first = np.append(np.searchsorted(masses[order], ranges.masses), len(masses))
        moved = np.zeros((n, len(edges)))  # haloes that go from above each edge to below it
        for index, (edge, start, stop) in enumerate(zip(edges, *ranges.near(edges), strict=True)):
            rows = order[first[start] : first[stop]]
            share = ranges.share_below(edge, np.searchsorted(ranges.masses, masses[rows]))
            moved[:, index] = np.bincount(home[rows], share - (masses[rows] < edge), n)
        counts = (counts + np.diff(moved)).clip(min=0)
    return counts / np.diff(log_edges) / (box_size / subboxes) ** 3


def sample_edge(masses: Floats, spread: bool = True, particle_mass: float | None = None) -> float:
    """The mass above which bins are clear of a sample's cut. The arguments are as above.

    A cut at a number density takes only some of the haloes that have the lightest mass, so the
    edge lies at the top of their range.
    """
    if not spread or not (masses > 0).any():
        return float(masses.min())
    return float(mass_ranges(masses[masses > 0], particle_mass).upper[0])

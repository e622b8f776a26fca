"""The halo mass function (the paper's equation 4.1)."""

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.geometry import subbox_index


def mass_function(
    positions: Floats, box_size: float, masses: Floats, log_edges: Floats, subboxes: int
) -> Floats:
    """dn/dlog₁₀M in each sub-box: (subboxes³, bins), per unit of `box_size` cubed.

    >>> mass_function(np.zeros((3, 3)), 2.0, np.array([2.0, 3.0, 20.0]), np.arange(3.0), 1)
    array([[0.25 , 0.125]])
    """
    home = subbox_index(positions, box_size, subboxes)
    counts, _, _ = np.histogram2d(home, masses, [np.arange(subboxes**3 + 1), 10**log_edges])
    return counts / np.diff(log_edges) / (box_size / subboxes) ** 3

"""The bias of the slopes in separate volumes.

A response that bends at one redshift bends in much the same way at the next. So each volume's
allowance is found as if it stood alone, and those of the volumes add up in full.
"""

import numpy as np

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.fisher.matrices import divide
from stablefisher.fisher.slopes.probe import Probe
from stablefisher.fisher.tuning import NEGLIGIBLE


def within(probe: Probe, numbers: Bools) -> Probe:
    """The probe as one volume sees it, which has those (d,) of the vector's numbers."""
    slopes, absorbed = probe.slopes * numbers, probe.absorbed * numbers
    # Other volumes may break this one's degeneracy, so no bias along its own slope is absorbed.
    units = divide(slopes, np.linalg.norm(slopes, axis=1, keepdims=True))[:, None]
    absorbed = absorbed - (absorbed @ units.mT) * units
    if absorbed.size:
        # What other parameters absorb of a bias that all volumes share is as in the whole vector.
        whole = np.linalg.norm(probe.absorbed, axis=2, keepdims=True)
        left, sizes, right = np.linalg.svd(divide(absorbed, whole), full_matrices=False)
        absorbed = whole * ((left * (sizes > NEGLIGIBLE)[:, None]) @ right)
    return Probe(probe.directions, slopes, probe.residuals * numbers, absorbed)


def added_up(shifts: Floats, volumes: Ints, shares: Floats) -> Floats:
    """The fits' shifts (fits, m, 2), scaled so that their squares add up to that of the total.

    Each fit is to one of the `volumes` (fits,), whose slope has the `shares` (fits, m) of the
    length of the whole slope.
    """
    shifts, (_, which) = shifts * shares[:, :, None], np.unique(volumes, return_inverse=True)
    each = np.zeros((which.max() + 1, *shifts.shape[1:]))
    np.add.at(each, which, shifts**2)
    return shifts * np.sqrt(divide(np.sqrt(each).sum(axis=0), np.sqrt(each)))[which]

"""The Voronoi volume function (the paper's section 2.3)."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from stablefisher.arrays import Floats
from stablefisher.errors import InputError
from stablefisher.geometry import checked_positions, subbox_index, wrap
from stablefisher.statistics.settings import FULL, VVFSettings
from stablefisher.statistics.subsamples import draw_members
from stablefisher.voronoi.settings import Engine
from stablefisher.voronoi.volumes import subsample_volumes

PERCENTILES = np.arange(1, 201) / 2


def vvf(
    positions: ArrayLike,
    box_size: float,
    subboxes: int = 2,
    subsamples: int = 10,
    fraction: float = 0.7,
    seed: int = 0,
    *,
    engine: Engine = "freud",
    normalize: Literal["subbox", "box"] = "subbox",
) -> Floats:
    """The VVF of each sub-box of a periodic box: (subboxes³, 200), in C order of (ix, iy, iz).

    Column j is percentile (j + 1)/2 of y = V/⟨V⟩, averaged over `subsamples` random draws that
    each hold `fraction` of the (n, 3) `positions`; `subsamples=0` uses every point once. ⟨V⟩ is the
    mean over the sub-box's cells, or with `normalize="box"` over all cells.

    >>> lattice = np.indices((4, 4, 4)).reshape(3, -1).T + 0.5
    >>> y = vvf(lattice, 4.0, subsamples=0)
    >>> y.shape, np.allclose(y, 1)
    ((8, 200), True)
    """
    VVFSettings.checked(subsamples=subsamples, fraction=fraction, normalize=normalize)
    points = wrap(checked_positions(positions, box_size), box_size)
    if not isinstance(subboxes, int | np.integer) or not 1 <= subboxes**3 <= len(points):
        raise InputError(f"cannot divide {len(points)} tracers among {subboxes!r}³ sub-boxes")

    members = draw_members(points, range(1, subsamples + 1) or [FULL], fraction, seed)
    volumes = subsample_volumes(points, box_size, members, engine)
    assert volumes is not None
    return volume_percentiles(volumes, points, box_size, subboxes, normalize).mean(axis=0)


def volume_percentiles(
    volumes: Floats, positions: Floats, box_size: float, subboxes: int, normalize: str
) -> Floats:
    """Each draw's VVF, (draws, subboxes³, 200), from the (draws, n) volumes of the cells.

    A cell belongs to the sub-box that holds its tracer. One that isn't in a draw has volume 0.
    """
    home = subbox_index(positions, box_size, subboxes)
    ends = np.cumsum(np.bincount(home, minlength=subboxes**3))
    residents = np.split(np.argsort(home, kind="stable"), ends[:-1])
    values = np.empty((len(volumes), subboxes**3, len(PERCENTILES)))
    for draw, everywhere in enumerate(volumes):
        box_mean = box_size**3 / np.count_nonzero(everywhere)
        for subbox, rows in enumerate(residents):
            cells = everywhere[rows]
            cells = cells[cells > 0]
            if not len(cells):
                raise InputError(
                    f"sub-box {subbox} of {subboxes**3} holds none of a draw's "
                    f"{np.count_nonzero(everywhere)} tracers; use fewer sub-boxes or more tracers"
                )
            mean = cells.mean() if normalize == "subbox" else box_mean
            # Sorting first is much the quicker for 200 percentiles.
            values[draw, subbox] = np.percentile(np.sort(cells) / mean, PERCENTILES)
    return values

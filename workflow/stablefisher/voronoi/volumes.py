"""Cell volumes of a catalogue and of its sub-samples."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from stablefisher.arrays import Bools, Floats
from stablefisher.errors import InputError
from stablefisher.voronoi.settings import Engine

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

SIDE = 2**23


def voronoi_volumes(positions: ArrayLike, box_size: float, engine: Engine = "freud") -> Floats:
    """The volume of the periodic Voronoi cell of each of (n, 3) positions, in input order."""
    positions = np.asarray(positions, dtype=float)
    volumes = subsample_volumes(positions, box_size, np.ones((1, len(positions)), bool), engine)
    assert volumes is not None
    return volumes[0]


def subsample_volumes(
    positions: Floats,
    box_size: float,
    members: Bools,
    engine: Engine = "freud",
    wanted: Bools | None = None,
    comm: "Intracomm | None" = None,
) -> Floats | None:
    """(draws, n) volumes of the members of each draw that are wanted, and 0 elsewhere."""
    import freud

    if not np.isfinite(positions).all():
        raise InputError("positions must be finite, but some are NaN or infinite")
    freud.parallel.set_num_threads(1)
    rank, size = (0, 1) if comm is None else (comm.rank, comm.size)
    sites = np.rint(np.mod(positions, box_size) / box_size * SIDE) % SIDE - SIDE // 2
    volumes = np.zeros(members.shape)
    for draw in range(rank, len(members), size):
        points, site, count = np.unique(
            sites[members[draw]], axis=0, return_inverse=True, return_counts=True
        )
        cells = freud.locality.Voronoi().compute((freud.Box.cube(SIDE), points)).volumes
        volumes[draw, members[draw]] = (cells / count)[site] * (box_size / SIDE) ** 3
        check_total(volumes[draw], box_size)
    if wanted is not None:
        volumes *= wanted
    return volumes if comm is None else comm.reduce(volumes)


def check_total(volumes: Floats, box_size: float) -> None:
    """Raise unless the volumes of each draw, (n,) or (draws, n), sum to L³."""
    excess = np.abs(volumes.sum(axis=-1) / box_size**3 - 1).max()
    if not excess < 1e-10:
        raise RuntimeError(f"cell volumes miss the box's volume by a fraction {excess:.1e}")

"""Cell volumes of a catalogue and of its sub-samples, on one rank or on many."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.catalogs.catalog import checked_positions
from stablefisher.errors import InputError
from stablefisher.statistics.voronoi import tiles
from stablefisher.statistics.voronoi.tiles import SIDE, Coordinates, snap

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

    from stablefisher.statistics.voronoi.clip.engine import ClipEngine
    from stablefisher.statistics.voronoi.freud_engine import FreudEngine

# Rounding leaves about 1e-14; one lost neighbour among 5 million cells adds about 1e-9.
_TOTAL_TOLERANCE = 1e-11

Engine = Literal["freud", "clip"]


def voronoi_volumes(positions: ArrayLike, box_size: float, engine: Engine = "freud") -> Floats:
    """The volume of each tracer's Voronoi cell in a periodic cube.

    Positions are wrapped into the box and rounded to 2⁻²³ of its side. Tracers that then coincide
    share their cell equally.

    Args:
        positions: The tracers' positions, of shape (n, 3), in any unit of length.
        box_size: The side of the box, in the same unit.
        engine: Either `"freud"` or `"clip"`. They give the same volumes. `"clip"` is much faster,
            but takes some seconds to compile when it is first used.

    Returns:
        The volumes, of shape (n,) and in the order of `positions`, in the cube of their unit.
        They add up to the volume of the box.

    Raises:
        InputError: If the positions have the wrong shape or are not finite.

    Examples:
        The last two of these three tracers coincide, so they share one half of the box.

        >>> import stablefisher as sf
        >>> positions = [[0, 0, 0], [1, 1, 1], [1, 1, 1]]
        >>> sf.voronoi_volumes(positions, box_size=2).round(9).tolist()
        [4.0, 2.0, 2.0]
    """
    positions = checked_positions(positions, box_size)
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
    """Cell volumes, (draws, n), in the periodic tessellation of each draw's members.

    `members` is (draws, n), and no draw is empty. Only the cells of the `wanted` tracers, (n,), are
    computed; the others are 0, as are those of non-members. With `comm`, every rank makes the same
    call, and all but rank 0 get None.
    """
    positions = checked_positions(positions, box_size)
    wanted = np.ones(len(positions), dtype=bool) if wanted is None else wanted
    if engine not in get_args(Engine):
        raise InputError(f"unknown engine {engine!r}; choose {' or '.join(get_args(Engine))}")
    sites = snap(positions, box_size)
    present = [sites.occupied(draw) for draw in members]
    wanted_sites = np.flatnonzero(sites.occupied(wanted & members.any(axis=0)))

    pieces = _my_pieces(sites.coordinates, present, wanted_sites, engine, comm)
    if comm is not None and comm.rank > 0:
        # Finish before sending: rank 0 listens only when its own share is done.
        for piece in [*pieces, None]:
            comm.send(piece, dest=0)
        return None

    volumes = np.zeros(members.shape)
    sources = [pieces]
    if comm is not None:  # each other rank sends None after its last piece
        sources += [iter(partial(comm.recv, source=rank), None) for rank in range(1, comm.size)]
    for source in sources:
        for draw, cells, values in source:
            volumes[draw][cells] = values
    for row, draw_members in zip(volumes, members, strict=True):
        row[:] = sites.share(row[: len(sites)], draw_members) * wanted * (box_size / SIDE) ** 3
        if not (draw_members & ~wanted).any():
            check_total(row, box_size)
    return volumes


def check_total(volumes: Floats, box_size: float) -> None:
    """Raise unless the volumes of each draw, (n,) or (draws, n), sum to L³.

    A missed neighbour can only enlarge a cell, so such errors cannot cancel.
    """
    excess = np.abs(volumes.sum(axis=-1) / float(box_size) ** 3 - 1).max()
    if not excess < _TOTAL_TOLERANCE:
        raise RuntimeError(f"the cell volumes miss the box's volume by {excess:.1e} of it")


_Piece = tuple[int, Ints, Floats]  # a draw, some sites, and their volumes in it


def _my_pieces(
    coordinates: Coordinates,
    present: list[Bools],
    wanted: Ints,
    engine: Engine,
    comm: "Intracomm | None",
) -> Iterator[_Piece]:
    if len(wanted) == 0:
        return
    rank, ranks = (0, 1) if comm is None else (comm.rank, comm.size)
    tessellator = _tessellator(engine, coordinates)
    draw_sizes = np.array([np.count_nonzero(draw) for draw in present])
    cells = max(1, len(wanted) * draw_sizes.max() // coordinates.shape[1])
    count = tiles.count_pieces(cells, draw_sizes, ranks, tessellator.capacity, tessellator.ghosts)
    depth = tessellator.ghosts * tiles.mean_spacing(draw_sizes.max())
    tiling = tiles.cut(coordinates, wanted, count, depth)
    owners = tiles.deal(np.array([len(tile.sites) for tile in tiling]), draw_sizes, ranks)
    for tile, owner in zip(tiling, owners, strict=True):
        draws = [k for k in np.flatnonzero(owner == rank) if present[k].take(tile.sites).any()]
        if draws:
            found = tessellator.volumes(tile, [present[k] for k in draws])
            for draw, values in zip(draws, found, strict=True):
                yield int(draw), tile.sites, values


def _tessellator(engine: Engine, coordinates: Coordinates) -> "ClipEngine | FreudEngine":
    # freud and numba each take most of a second to import, and a job needs only one of them.
    if engine == "clip":
        from stablefisher.statistics.voronoi.clip.engine import ClipEngine

        return ClipEngine(coordinates)
    from stablefisher.statistics.voronoi.freud_engine import FreudEngine

    return FreudEngine(coordinates)


@contextmanager
def ranks(expected: int) -> Iterator["Intracomm | None"]:
    """Yield the communicator of a job launched on `expected` ranks, or None for one rank.

    An exception on one rank would leave the others waiting for ever, so it is printed and all
    ranks are aborted.
    """
    if expected == 1:
        yield None
        return
    comm = _world(expected)
    try:
        yield comm
    except BaseException as error:
        plain = isinstance(error, InputError | OSError)
        message = f"{error}\n" if plain else traceback.format_exc()
        sys.stderr.write(f"Error on rank {comm.rank} of {comm.size}: {message}")
        sys.stderr.flush()
        comm.Abort(1)


def _world(expected: int) -> "Intracomm":
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise InputError(
            f"{expected} ranks need an MPI library, and mpi4py could not load one "
            f"({str(error).splitlines()[0]}). Load your site's MPI module, or install MPICH with "
            "`pip install 'stablefisher[mpi]'`, or use one rank."
        ) from error
    if MPI.COMM_WORLD.size != expected:
        library, version = MPI.get_vendor()
        raise InputError(
            f"expected {expected} MPI ranks, but this process is one of {MPI.COMM_WORLD.size}: "
            f"the launcher does not match the MPI library ({library} {version[0]}.{version[1]}), "
            "or started another number of ranks. Set the launcher to that library's own "
            "`mpiexec`, or under SLURM to `srun --mpi=pmi2` for MPICH and `srun --mpi=pmix` for "
            "Open MPI."
        )
    return MPI.COMM_WORLD

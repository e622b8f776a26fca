"""The ranks of a job: checked at the start, and ended together on an error."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from stablefisher.errors import InputError

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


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

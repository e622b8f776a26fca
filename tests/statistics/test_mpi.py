"""Real ranks, started by the environment's own `mpiexec`."""

import subprocess
import sys

import numpy as np
import pytest

SCRIPT = """
import sys
import numpy as np
from stablefisher.statistics.voronoi.volumes import ranks
from stablefisher.statistics.voronoi.volumes import subsample_volumes

count, engine, draws, output = int(sys.argv[1]), sys.argv[2], int(sys.argv[3]), sys.argv[4]
rng = np.random.default_rng(0)
points, members = rng.random((6000, 3)) ** 2, rng.random((draws, 6000)) < 0.7
with ranks(count) as comm:
    if output == "fail" and comm.rank == 1:
        raise ValueError("only here")
    volumes = subsample_volumes(points, 1, members, engine, comm=comm)
    if volumes is not None:
        np.save(output, volumes)
"""


def launch(started, *arguments):
    command = ["mpiexec", "-n", started, sys.executable, "-c", SCRIPT, *arguments]
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize("engine", ["freud", "clip"])
@pytest.mark.parametrize("draws", [1, 4])
def test_any_number_of_ranks_gives_the_same_volumes(tmp_path, engine, draws):
    for count in (1, 2, 3):
        assert launch(count, count, engine, draws, tmp_path / f"{count}.npy").stderr == ""
    one = np.load(tmp_path / "1.npy")
    assert one.sum(axis=1) == pytest.approx(1)
    for count in (2, 3):
        np.testing.assert_allclose(np.load(tmp_path / f"{count}.npy"), one, rtol=1e-9)


def test_an_error_on_one_rank_ends_all():
    done = launch(2, 2, "freud", 2, "fail")
    assert done.returncode
    assert "only here" in done.stderr


def test_another_number_of_ranks_is_refused(tmp_path):
    done = launch(1, 2, "freud", 2, tmp_path / "volumes.npy")
    assert "expected 2 MPI ranks, but this process is one of 1" in done.stderr
    assert not list(tmp_path.iterdir())

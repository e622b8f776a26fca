"""A write that finds no room gives a message, and leaves nothing."""

import subprocess
import sys

import pytest

# A limit on a file's size fails a write midway, as a full disk does, but needs no disk of its own.
WRITE = """
import resource, sys
import numpy as np
from stablefisher.errors import refusing
from stablefisher.storage import atomic, create_hdf5

resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
with refusing(), atomic("batch") as folder:
    for seed in (1, 2):
        with create_hdf5(folder / f"{seed}.h5", "catalog") as file:
            for column in range(20 * seed):
                file[f"columns/{column}"] = np.arange(500.0)
"""


@pytest.mark.parametrize("limit", [1000, 120_000, 10**6])
def test_a_write_is_whole_or_absent(tmp_path, limit):
    command = [sys.executable, "-B", "-c", WRITE, str(limit)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    left = sorted(path.name for path in tmp_path.rglob("*"))
    if limit == 10**6:
        assert (done.returncode, left) == (0, ["1.h5", "2.h5", "batch"])
    else:
        assert (done.returncode, left) == (1, [])
        assert done.stderr.startswith("Error: batch: could not be written, because it is over")
        assert len(done.stderr.splitlines()) == 1

import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from stablefisher import __version__

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

# As if the environment were activated.
os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
# The cores are shared among pytest's workers already.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

REAL_DATA = Path(
    os.environ.get("STABLEFISHER_TEST_DATA", Path(__file__).parents[2] / "shared/data")
).absolute()


def pytest_configure(config):
    """Let the tests and their jobs share one cache of compiled code, for as long as they run."""
    if "NUMBA_CACHE_DIR" not in os.environ:
        os.environ["NUMBA_CACHE_DIR"] = folder = tempfile.mkdtemp()
        Path(folder, __version__).mkdir()
        Path(folder, __version__, platform.node()).symlink_to(folder)  # where a job looks
        config.add_cleanup(lambda: shutil.rmtree(folder))


@pytest.fixture(scope="session")
def real_data():
    """The folder of catalogues written by other people's programs, which we may not ship."""
    if not REAL_DATA.is_dir():
        pytest.skip("the real catalogues are not here; set STABLEFISHER_TEST_DATA")
    return REAL_DATA

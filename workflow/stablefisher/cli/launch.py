"""The script that every job starts from. It sets what must be set before numpy is imported."""

import gc
import os
import platform
import sys
from pathlib import Path


def main() -> None:
    # A job, or each of its ranks, has one core.
    for pool in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        os.environ[f"{pool}_NUM_THREADS"] = "1"
    # A conda environment holds only the dependencies. Last on the path, this hides none of them.
    sys.path.append(str(Path(__file__).parents[2]))
    # Imports make many objects and no garbage. Searching them would be a fifth of a short job.
    gc.set_threshold(100_000)

    from stablefisher import __version__

    # The installation may be read-only. numba writes its cache atomically, but can confuse code
    # that two kinds of processor compile at once, and misses an upgrade of a function's callees.
    cache = Path(os.environ.get("NUMBA_CACHE_DIR", ".snakemake/numba"), __version__)
    os.environ["NUMBA_CACHE_DIR"] = str(cache.resolve() / platform.node())

    from stablefisher.settings import Settings

    # Only the schema and the help need these, and reading them is a third of a job's start.
    Settings.model_config["use_attribute_docstrings"] = False

    from stablefisher.cli.job import job

    try:
        job()
    finally:
        gc.freeze()  # or Python searches them all once more as it exits


if __name__ == "__main__":
    main()

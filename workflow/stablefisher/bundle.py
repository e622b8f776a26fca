"""Where the workflow's files are: beside the library in a wheel, above it in a checkout."""

import sys
from collections.abc import Sequence
from pathlib import Path

_LIBRARY = Path(__file__).resolve().parent
ROOT = _LIBRARY / "bundled" if (_LIBRARY / "bundled").is_dir() else _LIBRARY.parents[1]
SNAKEFILE = str(ROOT / "Snakefile")
PROJECT_CONFIG = "config.yaml"  # what `stablefisher init` writes


def default_config() -> str:
    """The config of the working directory if it has one, or else the demo's."""
    return PROJECT_CONFIG if Path(PROJECT_CONFIG).is_file() else str(ROOT / "config/config.yaml")


def snakemake_command(arguments: Sequence[str]) -> list[str]:
    """The command that runs the workflow with this Python."""
    return [sys.executable, "-P", "-m", "snakemake", "-s", SNAKEFILE, *arguments]

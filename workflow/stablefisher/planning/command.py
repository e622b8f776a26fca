"""The command line that starts a job."""

import shlex
import shutil
import sys
from pathlib import Path

_SCRIPT = Path(__file__).parents[1] / "cli/launch.py"


def job_command(conda: bool, ranks: int = 1, launcher: str | None = None) -> str:
    """Quoted for the shell. Jobs use Snakemake's own Python unless conda gives them another."""
    command = shlex.join(["python" if conda else sys.executable, "-P", str(_SCRIPT)])
    if ranks == 1:
        return command
    # The mpiexec beside this Python matches its mpi4py, even if the environment isn't activated.
    beside = None if conda else shutil.which("mpiexec", path=Path(sys.executable).parent)
    return f"{launcher or shlex.quote(beside or 'mpiexec')} -n {ranks} {command} --ranks {ranks}"

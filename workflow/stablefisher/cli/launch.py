"""The script that every job starts from. It sets what must be set before numpy is imported.

Starting Python with its libraries takes a second, which is longer than most jobs of a small suite.
So `stablefisher run` starts this script once with `--serve`, and a job then has that process fork a
copy of itself, with the libraries loaded, to do its work.
"""

import contextlib
import gc
import importlib
import json
import os
import signal
import socket
import sys
from pathlib import Path

_SERVER = "STABLEFISHER_SERVER"  # the variable that holds the path of its socket

# The jobs that it takes, each with the modules that it is worth loading for them.
_SERVED = {
    "power": ["camb", "stablefisher.pipeline.stages.simulate"],
    "simulate": ["stablefisher.pipeline.stages.simulate", "stablefisher.simulations.builtin.box"],
    "tracers": ["stablefisher.pipeline.stages.tracers"],
    "check": ["stablefisher.pipeline.stages.tracers"],
    "measure": ["stablefisher.pipeline.stages.measure", "numba", "scipy.fft"],
    "tessellate": ["stablefisher.pipeline.stages.measure", "numba"],
    "vvf": ["stablefisher.pipeline.stages.measure"],
    "measure_files": ["stablefisher.pipeline.stages.measure_files"],
    "collect": ["stablefisher.pipeline.stages.collect"],
    "import_summaries": ["stablefisher.suite.read"],
    "derivatives": ["stablefisher.forecasts.derivatives"],
    "forecast": ["stablefisher.pipeline.stages.forecast"],
    "report": ["stablefisher.report.page"],
}


def main() -> None:
    if sys.argv[1] == "--serve":
        serve(sys.argv[2])
        return
    if sys.argv[1] in _SERVED and _SERVER in os.environ:
        with socket.socket(socket.AF_UNIX) as connection:
            if connection.connect_ex(os.environ[_SERVER]) == 0:
                sys.exit(_hand_over(connection))
    _load()
    _run(sys.argv[1:])


def _load() -> None:
    import platform

    # A job, or each of its ranks, has one core.
    for pool in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        os.environ[f"{pool}_NUM_THREADS"] = "1"
    # A conda environment holds only the dependencies. Last on the path, this hides none of them.
    sys.path.append(str(Path(__file__).parents[2]))

    from stablefisher import __version__

    # The installation may be read-only. numba writes its cache atomically, but can confuse code
    # that two kinds of processor compile at once, and misses an upgrade of a function's callees.
    cache = Path(os.environ.get("NUMBA_CACHE_DIR", ".snakemake/numba"), __version__)
    os.environ["NUMBA_CACHE_DIR"] = str(cache.resolve() / platform.node())
    _import("stablefisher.cli.job")


def _import(module: str) -> None:
    # What imports make is never garbage, and searching it would be a tenth of a short job's time.
    gc.disable()
    loaded = importlib.import_module(module)
    if module == "numba":
        loaded.njit(lambda: 0)()  # which loads the compiler
    gc.freeze()
    gc.enable()


def _run(arguments: list[str]) -> None:
    from stablefisher.cli.job import job

    job(arguments)


def _hand_over(connection: socket.socket) -> int | str:
    """Send the server this job's folder, arguments and log. Returns what to exit with."""
    socket.send_fds(connection, [b"\0"], [sys.stdout.fileno(), sys.stderr.fileno()])
    connection.sendall(json.dumps([str(Path.cwd()), *sys.argv[1:]]).encode() + b"\n")
    status = connection.recv(1)
    return status[0] if status else "Error: the job was killed, perhaps for lack of memory"


def serve(path: str) -> None:
    """Do the jobs that connect to a socket, until the run closes our standard input or dies."""
    import select

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a copy ends when its job does
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(path)
        server.listen()
        loaded: set[str] = set()
        copies = []
        while sys.stdin not in select.select([server, sys.stdin], [], [])[0]:
            with server.accept()[0] as connection, contextlib.suppress(ValueError):
                _, log, _, _ = socket.recv_fds(connection, 1, 2)
                folder, *arguments = json.loads(connection.makefile("rb").readline())
                if not loaded:
                    _load()
                for module in set(_SERVED[arguments[0]]) - loaded:
                    _import(module)
                    loaded.add(module)
                copy = os.fork()
                if copy == 0:
                    server.close()
                    os.chdir(folder)
                    _work(connection, log, arguments)
                copies.append(copy)
                for descriptor in log:
                    os.close(descriptor)
            copies = [copy for copy in copies if os.waitpid(copy, os.WNOHANG)[0] == 0]
    for copy in copies:
        os.waitpid(copy, 0)


def _work(connection: socket.socket, log: list[int], arguments: list[str]) -> None:
    """In a copy of the server, do one job, report its status, and exit."""
    import threading
    import traceback

    def end_with_the_job() -> None:
        with contextlib.suppress(OSError):
            connection.recv(1)  # returns only once the job's own process has gone
        os._exit(1)

    threading.Thread(target=end_with_the_job, daemon=True).start()
    os.dup2(log[0], sys.stdout.fileno())
    os.dup2(log[1], sys.stderr.fileno())
    failed = True
    try:
        _run(arguments)
    except SystemExit as ending:
        failed = bool(ending.code)
    except BaseException:
        traceback.print_exc()
    try:
        sys.stdout.flush()
        connection.sendall(bytes([failed]))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()

"""CPU time of `stablefisher forecast` over that of `sf.forecast`, on one core.

OMP_NUM_THREADS=1 python benchmarks/command_speed.py SUMMARIES
"""

import resource
import subprocess
import sys
import tempfile
import time

import stablefisher as sf
from tables import heading, line

COMMAND = "from stablefisher.cli.main import main; main()"
START_UP = "import stablefisher.cli.main, stablefisher.report.forecast, stablefisher.report.page"


def seconds(code, *arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-c", code, *arguments], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    suite, forecast = sf.read_summaries(sys.argv[1]), sf.forecast
    start = time.process_time()
    forecast(suite)
    library, start_up = time.process_time() - start, seconds(START_UP)
    print(f"sf.forecast takes {library:.2f} s, and the command's imports {start_up:.2f} s.\n")
    heading("Options", "CPU seconds", "Less the imports, over `sf.forecast`")
    for options in ([], ["--all-figures"]):
        with tempfile.TemporaryDirectory() as folder:
            whole = seconds(COMMAND, "forecast", sys.argv[1], "-o", folder, *options)
        line(" ".join(options) or "None", f"{whole:.1f}", f"{(whole - start_up) / library:.1f}")


if __name__ == "__main__":
    main()

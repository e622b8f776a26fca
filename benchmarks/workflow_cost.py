"""What the workflow itself costs: dry runs of large suites, and start-up in the demo.

    python benchmarks/workflow_cost.py [--no-demo]

Prints Markdown tables.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from stablefisher.bundle import ROOT, SNAKEFILE
from stablefisher.pipeline.config.load import load_config
from tables import heading, line

# About the size of one catalogue, which decides how many a job reads.
MEGABYTES = {"sinhagad": 70, "sahyadri": 1000, "quijote": 35}
# Snakemake, saying at its end what it used without its jobs.
SNAKEMAKE = """
import atexit, resource, time
from snakemake.cli import main
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
atexit.register(lambda: print("USED", time.process_time(), peak()))
main()
"""


def snakemake(folder, name, *arguments, **environment):
    """Wall seconds, Snakemake's own CPU seconds and peak GB, and the number of jobs by rule."""
    config = ROOT / "config" / f"{name}.yaml"
    command = [sys.executable, "-c", SNAKEMAKE, *arguments, "-s", SNAKEFILE, "--configfile", config]
    start = time.perf_counter()
    printed = subprocess.check_output(
        command, cwd=folder, env=os.environ | environment, stderr=subprocess.STDOUT, text=True
    )
    seconds = time.perf_counter() - start
    cpu, peak = map(float, re.search(r"^USED (\S+) (\S+)", printed, re.MULTILINE).groups())
    jobs = {rule: int(n) for rule, n in re.findall(r"^(\w+) +(\d+)$", printed, re.MULTILINE)}
    return seconds, cpu, peak, jobs


def dry_run(name, folder):
    """On sparse files in the places of the suite's catalogues."""
    config = yaml.safe_load((ROOT / "config" / f"{name}.yaml").read_text(encoding="utf-8"))
    paths = load_config(config, name, check_catalogs=False)[1].paths.values()
    for path in paths:
        file = folder / path / "group_tab_004.0" if name == "quijote" else folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
        os.truncate(file, MEGABYTES[name] * 10**6)
    seconds, _, peak, jobs = snakemake(folder, name, "--dry-run")
    submitted = ("tracers", "tessellate", "vvf", "measure", "collect", "derivatives", "forecast")
    counts = (f"{n:,}" for n in (len(paths), sum(jobs.get(rule, 0) for rule in submitted)))
    line(name, *counts, jobs["tessellate"], f"{seconds:.1f}", f"{peak:.2f}")


def demo(folder):
    """Start-up is all of Snakemake's own time, and every import of every job."""
    seconds, cpu, _, jobs = snakemake(folder, "config", "--cores=2", PYTHONPROFILEIMPORTTIME="1")
    logs = "".join(log.read_text() for log in folder.glob("results/demo/logs/**/*.log"))
    importing = sum(map(int, re.findall(r"import time: +(\d+) \|", logs))) / 1e6
    heading("Demo jobs", "Wall seconds", "Snakemake's seconds", "Importing", "Share of 2 cores")
    share = (cpu + importing) / (2 * seconds)
    line(jobs["total"], f"{seconds:.0f}", f"{cpu:.0f}", f"{importing:.0f}", f"{share:.0%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-demo", action="store_true")
    arguments = parser.parse_args()
    heading("Suite", "Simulations", "Cluster jobs", "Tessellations", "Dry run, s", "Peak GB")
    with tempfile.TemporaryDirectory() as folder:
        for name in MEGABYTES:
            dry_run(name, Path(folder))
        if not arguments.no_demo:
            print()
            demo(Path(folder))


if __name__ == "__main__":
    main()

"""What the workflow itself costs: dry runs of large suites, and the overhead of a loop.

    python benchmarks/workflow_cost.py [--no-loop]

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
from stablefisher.cli.project import NOT_CONVERGED
from stablefisher.pipeline.config.load import load_config
from stablefisher.simulations.builtin.accuracy import SimulatorSettings
from stablefisher.simulations.builtin.box import simulate_box
from stablefisher.simulations.builtin.power import read_power
from tables import heading, line

# About the size of one catalogue, which decides how many a job reads.
MEGABYTES = {"sinhagad": 70, "sahyadri": 1000, "quijote": 35}
SMALL_SUITE = {
    "name": "small",
    "box_size": 150,
    "particles": 48,
    "fiducial": {"Om": 0.3138, "s8": 0.811, "ns": 0.9649, "h": 0.6736, "Ob": 0.0493},
    "parameters": {
        "Om": {"step": 0.01569, "allowed": [0.24, 0.39]},
        "s8": {"step": 0.04, "allowed": [0.62, 1.0]},
    },
    "seeds": {"fiducial": 30, "variations": 5},
    "catalogs": {"simulate": {}},
    "tracers": {
        "haloes": {"rank_by": "mfof", "mass": "mfof", "min_particles": 12, "relaxed": None}
    },
    "statistics": ["pk"],
    "shifts": 1,
}
# Snakemake, saying at its end what it used without its jobs. The sparse catalogues have no header.
SNAKEMAKE = """
import atexit, resource, time
from snakemake.cli import main
from stablefisher.catalogs import tracers
tracers.check_header = lambda *_: None
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
atexit.register(lambda: print("USED", time.process_time(), peak()))
main()
"""


def snakemake(folder, name, *arguments):
    """Snakemake's own CPU seconds and peak GB, and the number of jobs by rule."""
    config = ROOT / "config" / f"{name}.yaml"
    command = [sys.executable, "-c", SNAKEMAKE, *arguments, "-s", SNAKEFILE, "--configfile", config]
    printed = subprocess.check_output(command, cwd=folder, stderr=subprocess.STDOUT, text=True)
    cpu, peak = map(float, re.search(r"^USED (\S+) (\S+)", printed, re.MULTILINE).groups())
    jobs = {rule: int(n) for rule, n in re.findall(r"^(\w+) +(\d+)$", printed, re.MULTILINE)}
    return cpu, peak, jobs


def dry_run(name, folder):
    """On sparse files in the places of the suite's catalogues."""
    config = yaml.safe_load((ROOT / "config" / f"{name}.yaml").read_text(encoding="utf-8"))
    paths = load_config(config, name, check_catalogs=False)[1].paths.values()
    for path in paths:
        file = folder / path / "group_tab_004.0" if name == "quijote" else folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
        os.truncate(file, MEGABYTES[name] * 10**6)
    seconds, peak, jobs = snakemake(folder, name, "--dry-run")
    submitted = ("tracers", "tessellate", "vvf", "measure", "collect", "derivatives", "forecast")
    submitted += ("paper_diagnostics", "paper_selection", "paper_estimate")
    counts = (f"{n:,}" for n in (len(paths), sum(jobs.get(rule, 0) for rule in submitted)))
    line(name, *counts, jobs["tessellate"], f"{seconds:.1f}", f"{peak:.2f}")


def command_dry_run(folder):
    """Of a suite whose boxes a command makes, one job for each."""
    config = SMALL_SUITE | {"seeds": {"fiducial": 21_000, "variations": 1000}}
    config["catalogs"] = {"command": {"run": "nbody {{ seed }} {{ Om }} {{ s8 }}", "output": "out"}}
    seconds, printed = cpu_seconds(folder, config, "--dry-run")
    heading("Boxes of a command", "Dry run, CPU s", "MB printed")
    line("25,000", f"{seconds:.1f}", f"{len(printed) / 1e6:.1f}")


def loop(folder):
    """The overhead is all that is not simulating the boxes, which is timed in this process."""
    cpu_seconds(folder, SMALL_SUITE | {"name": "compiling", "seeds": {"fiducial": 4}})
    seconds, _ = cpu_seconds(folder, SMALL_SUITE, "--until-converged", "--max-simulations", "100")
    boxes = len(list(folder.glob("results/small/catalogs/*/*/[0-9]*.h5")))
    power = read_power(next(folder.glob("results/small/catalogs/fiducial/*/power.h5")))
    box = (power, 1, SMALL_SUITE["box_size"], SMALL_SUITE["particles"], 0, SimulatorSettings())
    simulate_box(*box)
    start = time.process_time()
    for _ in range(5):
        simulate_box(*box)
    simulating = (time.process_time() - start) * boxes / 5
    heading("Boxes in the loop", "CPU s", "Simulating", "Overhead, in units of that")
    line(boxes, f"{seconds:.0f}", f"{simulating:.0f}", f"{seconds / simulating - 1:.1f}")


def cpu_seconds(folder, config, *arguments):
    """Those of `stablefisher run` with all its jobs, and what it printed."""
    (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    before = os.times()
    command = [Path(sys.executable).with_name("stablefisher"), "run", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True)
    assert done.returncode in (0, NOT_CONVERGED), done.stderr
    after = os.times()
    user = after.children_user - before.children_user
    return user + after.children_system - before.children_system, done.stdout


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-loop", action="store_true")
    arguments = parser.parse_args()
    heading("Suite", "Simulations", "Cluster jobs", "Tessellations", "Dry run, CPU s", "Peak GB")
    with tempfile.TemporaryDirectory() as folder:
        for name in MEGABYTES:
            dry_run(name, Path(folder))
        print()
        command_dry_run(Path(folder))
        if not arguments.no_loop:
            print()
            loop(Path(folder))


if __name__ == "__main__":
    main()

"""The shipped profile on a real scheduler, and what is left when its jobs come to harm."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
import yaml

from chains import SIMULATE, TEMPLATE, write_chain
from slurm import CPUS, cluster, wait_for
from stablefisher.bundle import ROOT
from stablefisher.cli.project import NOT_CONVERGED
from stablefisher.pipeline.config.load import load_config
from stablefisher.text.ranges import parse_ranges
from workflows import (
    ODD,
    command,
    forecasts,
    jobs,
    measured,
    planned,
    shipped,
    snakemake,
    write_suite,
)

pytestmark = pytest.mark.cluster

# It waits, or eats memory, when a file tells it to.
STATISTIC = """
import time
from pathlib import Path

import numpy as np


def counts(box):
    if Path("greedy").exists():
        Path("greedy").rename("fed")
        held = np.ones(130_000_000)
        time.sleep(6)
    while Path("hold").exists():
        Path("waiting").touch()
        time.sleep(0.1)
    return np.histogram(box.positions[:, 0], 4, (0, box.box_size))[0]
"""
SLURM = [
    *("--profile", "profile", "--slurm-init-seconds-before-status-checks", 1),
    *("--seconds-between-status-checks", 1),
]
ONCE = [*SLURM, "--retries", 0]
COUNTS = "results/test/measurements/main/counts/Om_p/1-2/batch.done"
VVF = "results/test/measurements/main/vvf/Om_p/1-2/batch.done"


@pytest.fixture(scope="module")
def slurm():
    with cluster() as running:
        yield running


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """A finished run on this computer."""
    folder = tmp_path_factory.mktemp("local")
    config = write_suite(folder, seeds=2, rows=30_000)
    counts = {"function": "mine.py:counts", "subsamples": 0, "trial": False}
    config["statistics"] = {"vvf": {}, "counts": counts}
    config["forecasts"]["vvf"]["points"] = [20, 100, 180]
    (folder / "mine.py").write_text(STATISTIC)
    shutil.copytree(ROOT / "profiles/slurm", folder / "profile")
    snakemake(folder, config)
    return folder, config | {"jobs": {"ranks": 2}}


@pytest.fixture
def run(local, slurm, tmp_path):
    """A copy of that run, in a folder with a space in its name, and its config."""
    yield shutil.copytree(local[0], tmp_path / "my run"), local[1]
    slurm.empty()


def start(slurm, folder, config, *arguments):
    with (folder / "printed").open("w") as log:
        words = [*slurm.prefix, *command(folder, config, *arguments)]
        return subprocess.Popen(words, cwd=folder, stdout=log, stderr=log)


def assert_same_numbers(folder, local):
    for name in ("main/vvf", "main/counts"):
        assert measured(folder, name) == pytest.approx(measured(local[0], name), rel=1e-9)


def test_ranks_on_both_nodes_give_the_numbers_of_a_local_run(slurm, run, local):
    folder, config = run
    shutil.rmtree(folder / "results")
    config = config | {"jobs": {"ranks": CPUS + 1}}
    assert jobs(snakemake(folder, config, *SLURM, "--dry-run", prefix=slurm.prefix))["vvf"] == 3
    before = slurm.jobs()
    snakemake(folder, config, *ONCE, prefix=slurm.prefix)

    submitted = [job for number, job in slurm.jobs().items() if number not in before]
    assert [job[:2] for job in submitted if "tessellate" in job[2]] == [("COMPLETED", "n[1-2]")] * 3
    assert not [job for job in submitted if "report" in job[2]]
    assert_same_numbers(folder, local)
    ours, theirs = (forecasts(f / "results/test")["vvf"]["paper"] for f in (folder, local[0]))
    assert ours["sigma"] == pytest.approx(theirs["sigma"], rel=1e-6)


def test_a_cancelled_job_is_all_that_is_redone(slurm, run, local):
    folder, config = run
    shutil.rmtree((folder / COUNTS).parent)
    (folder / "hold").touch()
    with start(slurm, folder, config, COUNTS, *ONCE) as workflow:
        wait_for((folder / "waiting").exists)
        slurm("scancel", *slurm.jobs("running"))
    assert workflow.returncode != 0
    assert not (folder / COUNTS).exists()

    (folder / "hold").unlink()
    assert jobs(snakemake(folder, config, COUNTS, *ONCE, prefix=slurm.prefix)) == {"measure": 1}
    assert jobs(snakemake(folder, config)) == {"collect": 1, "derivatives": 1}
    assert_same_numbers(folder, local)
    assert not list(folder.rglob("*.partial"))


def test_a_job_killed_for_memory_leaves_nothing_and_its_retry_gets_more(slurm, run, local):
    folder, config = run
    shutil.rmtree((folder / COUNTS).parent)
    (folder / "greedy").touch()
    snakemake(folder, config, COUNTS, *ONCE, succeeds=False, prefix=slurm.prefix)
    (log,) = folder.glob(".snakemake/slurm_logs/**/*.log")
    assert "exceeded memory limit" in log.read_text().lower()
    assert not (folder / COUNTS).exists()

    (folder / "greedy").touch()
    snakemake(folder, config, COUNTS, *SLURM, prefix=slurm.prefix)
    rows = slurm("squeue", "--noheader", "--states=all", "--sort=i", "--format=%m").split()
    first, retry = (int(size.removesuffix("M")) for size in rows[-2:])
    assert retry == 2 * first
    assert jobs(snakemake(folder, config)) == {"collect": 1, "derivatives": 1}
    assert_same_numbers(folder, local)


def test_one_killed_rank_ends_its_job(slurm, run, local):
    folder, config = run
    shutil.rmtree((folder / VVF).parent)

    def ranks():
        """The processes of our job that have loaded MPI."""
        ((job, (_, nodes, _)),) = slurm.jobs("running").items()
        listed = slurm("env", f"SLURMD_NODENAME={nodes}", "scontrol", "listpids", job)
        pids = [int(row.split()[0]) for row in listed.splitlines()[1:]]
        return [pid for pid in pids if "libmpi" in Path(f"/proc/{pid}/maps").read_text()]

    with start(slurm, folder, config, VVF, *ONCE) as workflow:
        wait_for(lambda: list(folder.glob("results/test/volumes/**/1.h5")))
        found = ranks()
        assert len(found) == 2
        os.kill(found[-1], signal.SIGKILL)
    assert workflow.returncode != 0
    assert not list(folder.glob("results/test/volumes/main/vvf/Om_p/1-2/draws*"))

    printed = snakemake(folder, config, VVF, *ONCE, prefix=slurm.prefix)
    assert jobs(printed) == {"tessellate": 1, "vvf": 1}
    snakemake(folder, config, "results/test/summaries/main/vvf.h5")
    assert_same_numbers(folder, local)


def test_a_launcher_of_another_library_is_an_error(slurm, run):
    folder, config = run
    shutil.rmtree((folder / VVF).parent)
    profile = yaml.safe_load((folder / "profile/config.yaml").read_text())
    profile["default-resources"]["launcher"] = "srun -K --mpi=none"
    (folder / "profile/config.yaml").write_text(yaml.safe_dump(profile))
    printed = snakemake(folder, config, VVF, *ONCE, succeeds=False, prefix=slurm.prefix)
    assert "the launcher does not match the MPI library" in printed
    assert not list(folder.glob("results/test/volumes/**/*.h5"))


def test_a_job_outlives_a_killed_workflow_and_is_not_redone(slurm, run, local):
    folder, config = run
    shutil.rmtree((folder / COUNTS).parent)
    (folder / "hold").touch()
    with start(slurm, folder, config, COUNTS, *ONCE) as workflow:
        wait_for((folder / "waiting").exists)
        workflow.kill()
    (folder / "hold").unlink()
    wait_for(lambda: not slurm("squeue", "--noheader"))

    snakemake(folder, config, "--unlock")
    printed = snakemake(folder, config, *ONCE, prefix=slurm.prefix)
    assert jobs(printed) == {"collect": 1, "derivatives": 1}
    assert_same_numbers(folder, local)


def test_a_killed_loop_goes_on_and_simulates_each_box_once(slurm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = shipped("starter") | {"box_size": 60, "particles": 32, "statistics": ["hmf"]}
    config |= {"parameters": {"Om": {"step": 0.005}}, "seeds": {"fiducial": 20, "variations": 5}}
    config["tracers"]["haloes"]["density"] = None
    Path("config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    shutil.copytree(ROOT / "profiles/slurm", "profile")
    loop = [*slurm.prefix, "stablefisher", "run", "--until-converged", "--max-simulations", 50]
    loop, before = list(map(str, loop + ONCE)), slurm.jobs()

    def simulations():
        submitted = (job for number, job in slurm.jobs().items() if number not in before)
        return [job for job in submitted if job[2].startswith("rule_simulate")]

    with subprocess.Popen(loop, start_new_session=True) as first:
        try:
            wait_for(lambda: time.sleep(0.5) or first.poll() or len(simulations()) > 3, 900)
        finally:
            os.killpg(first.pid, signal.SIGKILL)
    done = subprocess.run(loop, text=True, stdout=subprocess.PIPE, timeout=1200)
    printed = done.stdout
    assert done.returncode == (0 if "Result: converged" in printed else NOT_CONVERGED)
    # The killed run's jobs may have ended by now, so the loop need not say that it waits.
    assert "Round 1: " in printed and "Result: " in printed

    size = load_config(config, "config.yaml")[1].size
    assert 30 < size <= 50
    assert {job[0] for job in simulations()} == {"COMPLETED"}
    assert sum(len(parse_ranges(job[2].rpartition("_")[2])) for job in simulations()) == size
    assert planned(tmp_path, config) == {}


# SLURM enforces MaxSubmitJobs only with an accounting database, so this stands in front of sbatch.
LIMITED_SBATCH = """#!/bin/bash
exec 9>"$0.lock" && flock 9
queued=$(squeue --noheader | wc -l)
echo "$queued" >>"$0.queued"
if ((queued >= 50)); then
    echo "sbatch: error: AssocMaxSubmitJobLimit" >&2
    exit 1
fi
exec /usr/bin/sbatch "$@"
"""


def test_the_profile_stays_within_a_sites_limit_of_50_submitted_jobs(slurm, tmp_path, monkeypatch):
    sbatch = tmp_path / "bin/sbatch"
    sbatch.parent.mkdir()
    sbatch.write_text(LIMITED_SBATCH)
    sbatch.chmod(0o755)
    monkeypatch.setenv("PATH", str(sbatch.parent), prepend=os.pathsep)
    config = write_chain(tmp_path, run="echo {{ seed }} {{ Om }} > snap")
    config["seeds"]["fiducial"] = 52
    shutil.copytree(ROOT / "profiles/slurm", tmp_path / "profile")
    targets = [f"results/test/boxes/fiducial/{seed}/nbody.done" for seed in range(1, 53)]

    def queued():
        counts = sbatch.with_suffix(".queued")
        return list(map(int, counts.read_text().split())) if counts.exists() else []

    # No job starts until Snakemake has submitted all that it will.
    slurm("scontrol", "update", "PartitionName=test", "State=DOWN")
    with start(slurm, tmp_path, config, *targets, *ONCE) as workflow:
        try:
            wait_for(lambda: len(queued()) >= 40)
            time.sleep(5)
        finally:
            slurm("scontrol", "update", "PartitionName=test", "State=UP")
    assert workflow.returncode == 0
    assert max(queued()) < 50
    assert len(list(tmp_path.glob("results/test/boxes/fiducial/*/nbody/snap"))) == 52


def test_a_hybrid_step_gets_even_nodes_and_its_threads_and_outlasts_an_edit(slurm, tmp_path):
    where = "{{ mpi }} bash -c 'echo $SLURM_NODEID $SLURM_CPUS_PER_TASK' > ranks\n"
    hybrid = {"ranks": 4, "threads": 2, "resources": {"nodes": 2, "mem_mb": 1000}, "keep": True}
    config = write_chain(tmp_path, run=where + SIMULATE, **hybrid)
    shutil.copytree(ROOT / "profiles/slurm", tmp_path / "profile")
    box = tmp_path / "results/test/boxes/Om_p/1"

    slurm("scontrol", "update", "PartitionName=test", "State=DOWN")
    with start(slurm, tmp_path, config, "results/test/boxes/Om_p/1/finder.done", *ONCE) as workflow:
        try:
            wait_for(lambda: slurm.jobs("pending"))
            (tmp_path / f"{ODD}.param").write_text(TEMPLATE + "# edited\n")
        finally:
            slurm("scontrol", "update", "PartitionName=test", "State=UP")
    assert workflow.returncode == 0, (tmp_path / "printed").read_text()
    assert sorted((box / "nbody/ranks").read_text().splitlines()) == ["0 2", "0 2", "1 2", "1 2"]
    assert "edited" not in (box / "nbody/run.param").read_text()
    assert (box / "finder/haloes.list").exists()

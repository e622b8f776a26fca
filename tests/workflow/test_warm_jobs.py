"""The jobs that a run has a warm process do behave like those that start by themselves."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from slurm import wait_for
from stablefisher.pipeline.jobs.jobs import LAUNCH_SCRIPT, WorkflowJobs
from stablefisher.pipeline.loop.workflow import warm_jobs
from stablefisher.statistics.measurement import read_draws
from workflows import ODD

# It returns the process that started it, and waits or dies when a file tells it to.
STATISTIC = """
import os, time
from pathlib import Path

def parent(box):
    Path("pid.new").write_text(str(os.getpid()))
    Path("pid.new").rename("pid")
    while Path("hold").exists():
        time.sleep(0.05)
    if Path("die").exists():
        os.kill(os.getpid(), 9)
    assert not Path("fail").exists()
    return os.getppid()
"""


@pytest.fixture
def job(run, monkeypatch):
    """The command of a job that measures that statistic into the folder `new`."""
    folder, config = run
    monkeypatch.chdir(folder)
    Path("mine.py").write_text(STATISTIC)
    config["statistics"] = {"vvf": {}, "mine": {"function": "mine.py:parent"}}
    recipe = WorkflowJobs(config, "config", True).recipe_file("measurements/main/mine").recipe
    Path(f"{ODD}.json").write_text(recipe.text())
    (tracers,) = Path("results/test/tracers/Om_p/1-2").iterdir()
    options = ["--cosmology", "Om_p", "--seeds", "1", "--draws", "0"]
    return [sys.executable, "-P", LAUNCH_SCRIPT, "measure", *options, "new", f"{ODD}.json", tracers]


def test_a_job_keeps_its_log_and_status_and_ends_with_its_process(job):
    with warm_jobs() as variables:
        environment = os.environ | variables
        wait_for(Path(*variables.values()).exists, 60)

        def attempt(flag):
            Path(flag).touch()
            done = subprocess.run(job, env=environment, capture_output=True, text=True)
            Path(flag).unlink()
            return done.returncode, done.stdout + done.stderr

        status, log = attempt("fail")
        assert status == 1 and "mine.py:parent failed at line" in log
        status, log = attempt("die")
        assert status == 1 and "the job was killed" in log

        Path("pid").unlink()
        Path("hold").touch()
        with subprocess.Popen(job, env=environment, stdout=subprocess.PIPE) as killed:
            wait_for(Path("pid").exists, 60)
            killed.kill()
            killed.communicate(timeout=60)  # its log closes only when the copy has gone too
        Path("hold").unlink()
        assert not Path("new").exists()

        assert attempt("nothing") == (0, "seed 1: 1 points\n")
        assert read_draws("new/1.h5")[0][0, 0] != os.getpid()


def test_without_its_server_a_job_starts_by_itself(job):
    subprocess.run(job, env=os.environ | {"STABLEFISHER_SERVER": "gone"}, check=True)
    assert read_draws("new/1.h5")[0][0, 0] == os.getpid()

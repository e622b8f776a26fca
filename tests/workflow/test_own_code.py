"""No measurement outlives the user's code that gave it."""

import os
import signal
import subprocess

import psutil
import pytest

from slurm import wait_for
from stablefisher import InputError
from stablefisher.pipeline.jobs.jobs import job_command
from stablefisher.statistics.custom import code_digest
from stablefisher.statistics.measurement import read_draws, read_provenance
from workflows import command, reasons, snakemake

BATCH = "results/test/measurements/main/mine/Om_p/1-2"
# One module is in a folder without __init__.py. The other is imported late, through sys.path.
STATISTIC = """
import sys
from pathlib import Path

from helpers.scale import SCALE


def value(box):
    if Path("edit-meanwhile").exists():
        Path("mine.py").write_text(Path("mine.py").read_text())
    sys.path.append("../library")
    import offset

    return SCALE + offset.OFFSET
"""
WAITING = """
import subprocess
from pathlib import Path

def value(box):
    if Path("results/test/.stablefisher.lock").exists():  # and so not in the trial before the run
        wait = "echo $$ > new; mv new pid; sleep 100; touch 'ended by itself'"
        subprocess.run(["sh", "-c", wait])
    return 1
"""


def test_edits_to_a_function_and_to_its_modules(run):
    folder, config = run
    scale, offset = folder / "helpers/scale.py", folder / "../library/offset.py"
    for path, text in {scale: "SCALE = 10", offset: "OFFSET = 1"}.items():
        path.parent.mkdir()
        path.write_text(text)
    (folder / "mine.py").write_text(STATISTIC)
    config["statistics"]["mine"] = {"function": "mine.py:value", "subsamples": 0}
    snakemake(folder, config, f"{BATCH}/batch.done")
    assert reasons(folder, config) == {}

    offset.write_text("OFFSET = 2")
    assert "mine.py:value: ../library/offset.py changed" in snakemake(
        folder, config, f"{BATCH}/batch.done"
    )
    assert (read_draws(folder / BATCH / "1.h5")[0] == 12).all()
    listed = read_provenance(folder / BATCH / "2.h5")["modules"]
    assert set(listed) == {"helpers/scale.py", "../library/offset.py"}

    # A job that a running workflow starts after an edit, and one that sees an edit undone.
    recipe = "results/test/recipes/measurements/main/mine/Om_p/1-2.json"
    (tracers,) = folder.glob("results/test/tracers/Om_p/1-2/*/batch.done")
    paths = f"new/batch.done {recipe} {tracers.relative_to(folder)}"
    job = f"{job_command(conda=False)} measure {paths}"
    for text in (STATISTIC + "SCALE = 0", STATISTIC):
        (folder / "mine.py").write_text(text)
        done = subprocess.run(job, shell=True, cwd=folder, capture_output=True, text=True)
        assert "its code or data changed while the workflow ran" in done.stderr
        assert not (folder / "new/batch.done").exists()
        (folder / "edit-meanwhile").touch()


def test_ctrl_c_ends_a_program_that_a_statistic_runs(run):
    folder, config = run
    (folder / "mine.py").write_text(WAITING)
    config["statistics"]["mine"] = {"function": "mine.py:value", "subsamples": 0}
    command(folder, config)
    started = ["stablefisher", "run", f"{BATCH}/batch.done"]
    with subprocess.Popen(started, cwd=folder, start_new_session=True) as workflow:
        wait_for((folder / "pid").exists)
        program = psutil.Process(int((folder / "pid").read_text()))
        os.killpg(workflow.pid, signal.SIGINT)
    wait_for(lambda: not program.is_running() or program.status() == psutil.STATUS_ZOMBIE)
    assert not (folder / "ended by itself").exists()
    assert not (folder / "results/test/.stablefisher.lock").exists()


@pytest.mark.parametrize(
    ("text", "cause"), [("\nx = (", "mine.py, line 2"), ("from . import a", "no relative import")]
)
def test_a_file_that_cannot_run_is_named(tmp_path, text, cause):
    (tmp_path / "mine.py").write_text(text)
    with pytest.raises(InputError, match=cause):
        code_digest(f"{tmp_path}/mine.py", ())

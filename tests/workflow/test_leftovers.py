import os
import subprocess

import pytest

from stablefisher.errors import InputError
from stablefisher.pipeline.jobs.lock import leftovers, mark


@pytest.fixture
def squeue(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)

    def write(script):
        (tmp_path / "squeue").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "squeue").chmod(0o755)

    return write


def test_only_this_workflows_slurm_jobs_count_and_they_come_first(squeue, tmp_path):
    rows = [f"7|rule_simulate|{tmp_path}", "8|rule_simulate|/elsewhere", f"9|(null)|{tmp_path}"]
    squeue("\n".join(f"echo '{row}'" for row in rows))
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env=os.environ | mark(tmp_path)) as left:
        assert leftovers(tmp_path, on_slurm=True) == ["SLURM job 7", f"process {left.pid}"]
        assert leftovers(tmp_path, on_slurm=False) == [f"process {left.pid}"]


def test_a_failing_squeue_is_not_taken_for_an_empty_queue(squeue, tmp_path):
    squeue("echo 'controller is down' >&2; exit 1")
    with pytest.raises(InputError, match="controller is down"):
        leftovers(tmp_path, on_slurm=True)

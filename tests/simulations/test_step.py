"""One step for one box, without Snakemake."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from stablefisher.bundle import ROOT
from stablefisher.errors import InputError
from stablefisher.pipeline.jobs.jobs import step_resources
from stablefisher.simulations.command.chain import BoxSetup, links
from stablefisher.simulations.command.folders import users_files
from stablefisher.simulations.command.model import CommandSettings, Step
from stablefisher.simulations.command.step import Cores, fill_command, run_step
from workflows import ODD

VALUES = {"Om": 0.3, "Ob": 0.05, "h": 0.7, "ns": 0.96, "s8": 0.8}
BOX = BoxSetup(200.0, 256, 0.0)


def run(folder, *steps, box=BOX, ranks=1):
    """Run the last of the steps for seed 7, and return its folder."""
    *_, link = links(CommandSettings(steps=steps), box)
    output = folder / "fiducial/7" / link.step.name
    run_step(link.command("fiducial", "fiducial", VALUES), output, Cores(ranks, 3, "mpiexec"), True)
    return output


@pytest.mark.parametrize("text", [ODD, 'a "b" `touch hacked` \\ $HOME\nc', "", "{{ seed }}"])
@pytest.mark.parametrize(
    "command",
    [
        "printf '[%s]' {{ value }}/x",
        "printf '[%s]' \"{{ value }}/x\"",
        "bash -c 'printf \"[%s]\" {{ value }}/x'",
        "cat <<END\n[{{ value }}/x]\nEND",
    ],
)
def test_a_value_is_one_word_however_the_user_quotes_it(tmp_path, command, text):
    filled, variables = fill_command(command, {"value": text})
    environment = variables | {"PATH": "/usr/bin:/bin"}
    printed = subprocess.check_output(["bash", "-c", filled], cwd=tmp_path, env=environment)
    assert printed.decode().removesuffix("\n") == f"[{text}/x]"
    assert not list(tmp_path.iterdir())


def test_bash_keeps_its_own_braces_and_mpi_starts_the_ranks(tmp_path):
    command = "a=(x y); {{ mpi }} echo ${#a[@]} $OMP_NUM_THREADS | awk '{print $1, $2}' > out"
    folder = run(tmp_path, {"run": command, "output": "out"}, ranks=2)
    assert (folder / "out").read_text() == "2 3\n2 3\n"


def test_a_template_saved_on_windows_gives_the_same_file(tmp_path):
    (tmp_path / "t").write_bytes(b"\xef\xbb\xbfSeed {{ seed }}\r\nBox {{ box_size }}\r\n")
    step = {"run": "cp in/p out", "output": "out", "templates": {"in/p": str(tmp_path / "t")}}
    assert (run(tmp_path, step) / "out").read_bytes() == b"Seed 7\nBox 200\n"


def test_the_spectrum_reaches_the_boxs_finest_modes_in_gadgets_units_too(tmp_path):
    template = str(ROOT / "examples/gadget4-rockstar/spectrum.txt")
    step = {"run": "echo {{ sigma8 }} > out", "output": "out", "templates": {"table": template}}
    folder = run(tmp_path, step, box=BoxSetup(200.0, 1024, 0.0))
    k, power = np.loadtxt(folder / "linear-power.txt", unpack=True)
    assert k[0] < 2 * np.pi / 200
    assert k[-1] > np.sqrt(3) * np.pi * 1024 / 200
    log_k, log_variance = np.loadtxt(folder / "table", unpack=True)
    np.testing.assert_allclose(10**log_variance, k**3 * power / (2 * np.pi**2), rtol=1e-8)
    x = 8 * 10**log_k
    window = 3 * (np.sin(x) - x * np.cos(x)) / x**3
    variance = np.trapezoid(10**log_variance * window**2, log_k * np.log(10))
    assert np.sqrt(variance) == pytest.approx(0.8) == float((folder / "out").read_text())


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("touch out; false | true; true", "failed with status 1"),
        ("touch other", "ended without writing out"),
        ("touch out; kill -KILL $$", r"was ended by a signal \(Killed\)"),
    ],
)
def test_a_failure_says_why_and_leaves_no_output(tmp_path, command, cause):
    with pytest.raises(InputError, match=f"the command {cause}"):
        run(tmp_path, {"run": command, "output": "out"})
    (left,) = (tmp_path / "fiducial/7").iterdir()
    assert left.name.endswith(".partial")
    folder = run(tmp_path, {"run": "touch out", "output": "out"})
    assert list(folder.parent.iterdir()) == [folder]


def test_a_step_owns_its_links_but_not_what_they_lead_to_nor_a_copy(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/file").touch()
    step = {"run": "ln -s ../../../mine out", "output": "out"}
    run(tmp_path, step)
    folder = run(tmp_path, step)
    assert (tmp_path / "mine/file").exists()
    assert not users_files(folder)
    copy = shutil.copytree(folder, tmp_path / "fiducial/8/simulate", symlinks=True)
    assert {path.name for path in users_files(copy)} == {"out", "stablefisher-step.json"}


def test_a_users_file_in_a_failed_attempt_stays(tmp_path):
    with pytest.raises(InputError):
        run(tmp_path, {"run": "touch core; false", "output": "out"})
    (attempt,) = (tmp_path / "fiducial/7").iterdir()
    (attempt / "notes.txt").touch()
    run(tmp_path, {"run": "touch out", "output": "out"})
    assert [path.name for path in attempt.iterdir()] == ["notes.txt"]


def test_a_file_that_gets_into_a_folder_while_its_successor_runs_is_set_aside(tmp_path):
    run(tmp_path, {"run": "echo 1 > out", "output": "out"})
    folder = run(tmp_path, {"run": "echo 2 > out; touch ../simulate/notes", "output": "out"})
    assert (folder / "out").read_text() == "2\n"
    assert [path.name for path in folder.parent.glob("simulate.replaced-*/*")] == ["notes"]


READ_ONLY = """
from pathlib import Path
from stablefisher.simulations.command.chain import BoxSetup, links
from stablefisher.simulations.command.model import CommandSettings
from stablefisher.simulations.command.step import Cores, run_step

step = {"run": "mkdir -p a/b; touch a/b/c out; chmod 555 a/b a .", "output": "out"}
(link,) = links(CommandSettings(steps=[step]), BoxSetup(200.0, 256, 0.0))
for _ in range(2):
    run_step(link.command("f", "f", {}), Path("f/7/simulate"), Cores(1, 1, ""), True)
"""


def test_read_only_folders_are_replaced_like_any_other(tmp_path):
    # Root may remove anything, unless it gives that right up.
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    subprocess.run([*prefix, sys.executable, "-c", READ_ONLY], cwd=tmp_path, check=True)
    assert [path.name for path in (tmp_path / "f/7").iterdir()] == ["simulate"]


def test_only_a_step_with_ranks_is_an_mpi_job_on_a_cluster():
    def resources(launcher, ranks, **given):
        step = Step(run="x", output="x", ranks=ranks, threads=2, resources=given)
        return step_resources(step, launcher)

    mpi = {"mpi": "srun", "cpus_per_task": 2}
    assert resources("srun", 4, runtime=5) == mpi | {"runtime": 5, "tasks": 4}
    assert resources("srun", 6, nodes=2) == mpi | {"nodes": 2, "tasks_per_node": 3}
    assert resources("srun", 1) == {"cpus_per_task": 2}
    assert resources(None, 4) == {"cpus_per_task": 8}


@pytest.mark.parametrize("failure", ["echo '[Error] no curvature'; sleep 60 & wait", "exit 1"])
def test_the_rockstar_script_fails_at_once_when_a_worker_does(tmp_path, failure):
    server = "echo SINGLE_SNAP > auto-rockstar.cfg; sleep 60 & wait"
    program = tmp_path / "rockstar"
    program.write_text(f"#!/bin/bash\nif [ $2 = rockstar.cfg ]; then {server}; else {failure}; fi")
    program.chmod(0o755)
    # Its pipe closes only once every process has gone that holds a copy of it.
    command = ["bash", "-c", '"$@" 3>&1', "-", "bash", ROOT / "examples/rockstar.sh", program]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=30)
    assert done.returncode == 1
    assert ("no curvature" in done.stdout) == ("Error" in failure)

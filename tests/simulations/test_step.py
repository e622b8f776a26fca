"""One step for one box, without Snakemake."""

import shutil
import subprocess

import numpy as np
import pytest

from stablefisher.bundle import ROOT
from stablefisher.errors import InputError
from stablefisher.pipeline.jobs.jobs import step_jobs
from stablefisher.simulations.command.chain import BoxSetup, links
from stablefisher.simulations.command.model import CommandSettings
from stablefisher.simulations.command.step import run_step, written_by_step
from stablefisher.simulations.command.templates import fill_command
from workflows import ODD

VALUES = {"Om": 0.3, "Ob": 0.05, "h": 0.7, "ns": 0.96, "s8": 0.8}
BOX = BoxSetup(200.0, 256, 0.0)


def run(folder, *steps, box=BOX, ranks=1):
    """Run the last of the steps for seed 7, and return its folder."""
    *_, link = links(CommandSettings(steps=steps), box)
    output = folder / "fiducial/7" / link.step.name
    run_step(link.command("fiducial", "fiducial", VALUES), 7, output, ranks, 3, "mpiexec", "LOG")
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
def test_a_failure_names_the_run_and_leaves_no_output(tmp_path, command, cause):
    message = rf"fiducial seed 7, step simulate \(log: LOG\): the command {cause}"
    with pytest.raises(InputError, match=message):
        run(tmp_path, {"run": command, "output": "out"})
    (left,) = (tmp_path / "fiducial/7").iterdir()
    assert left.name.endswith(".partial")
    folder = run(tmp_path, {"run": "touch out", "output": "out"})
    assert list(folder.parent.iterdir()) == [folder]


def test_a_snapshot_deleted_from_its_folder_is_named(tmp_path):
    first = {"name": "nbody", "run": "touch snap", "output": "snap"}
    (run(tmp_path, first) / "snap").unlink()
    with pytest.raises(InputError, match=r"7/nbody/snap is gone; delete \S+/7/nbody to have it"):
        run(tmp_path, first, {"run": "touch out", "output": "out"})


def test_a_step_owns_its_links_but_not_what_they_lead_to_nor_a_copy(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/file").touch()
    folder = run(tmp_path, {"run": "ln -s ../../../mine out", "output": "out"})
    assert {path.name for path in written_by_step(folder)} == {"out", "stablefisher-step.json"}
    assert not written_by_step(shutil.copytree(folder, tmp_path / "fiducial/8/simulate"))


def test_only_a_step_with_ranks_is_an_mpi_job_on_a_cluster():
    step = {"run": "x", "output": "x", "threads": 2, "resources": {"runtime": 5}}
    settings = CommandSettings(steps=[step | {"name": "a", "ranks": 4}, step])
    first, second = step_jobs(settings, "results", "srun")
    assert first.resources == {"runtime": 5, "mpi": "srun", "tasks": 4, "cpus_per_task": 2}
    assert second.resources == {"runtime": 5, "cpus_per_task": 2}
    unlaunched, _ = step_jobs(settings, "results", None)
    assert unlaunched.resources == {"runtime": 5, "cpus_per_task": 8}

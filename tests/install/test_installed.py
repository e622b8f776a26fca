"""The package as users install it, away from the checkout."""

import os
import shutil
import subprocess
import sys

import pytest
import yaml

from stablefisher.bundle import ROOT
from workflows import forecasts, jobs, measured, snakemake, write_suite

pytestmark = pytest.mark.install

PINS = ("--constraint", ROOT / "envs/requirements.txt")
MODULE = """
from stablefisher.bundle import SNAKEFILE

configfile: "config.yaml"

module stablefisher:
    snakefile: SNAKEFILE
    config: config["stablefisher"]

use rule * from stablefisher as sf_*

rule mine:
    default_target: True
    input: rules.sf_all.input
    output: "mine.json"
    shell: "cp results/test/forecast.json {output}"
"""


def call(*command, cwd=None):
    """With no environment activated."""
    path = [p for p in os.environ["PATH"].split(os.pathsep) if not p.startswith(sys.prefix)]
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=os.environ | {"PATH": os.pathsep.join(path)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def installed_files(environment):
    (package,) = environment.glob("lib/*/site-packages/stablefisher")
    files = (path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(package): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """A new virtual environment, with the wheel installed."""
    folder = tmp_path_factory.mktemp("installed")
    call(sys.executable, "-m", "venv", folder / "venv")
    call(folder / "venv/bin/pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    (wheel,) = folder.glob("*.whl")
    call(folder / "venv/bin/pip", "install", *PINS, f"{wheel}[mpi]")
    return folder / "venv"


def test_init_and_run_reach_a_report_and_leave_the_installation_alone(environment, tmp_path):
    before = installed_files(environment)
    stablefisher, project = environment / "bin/stablefisher", tmp_path / "my project"
    call(stablefisher, "init", project)
    assert (project / "profiles/slurm/config.yaml").exists()
    assert jobs(call(stablefisher, "run", project, "--dry-run"))["simulate"] == 3
    assert not (project / "results").exists()

    changes = ("--config", "engine=clip", "jobs={ranks: 2}")
    assert "Report: results/starter" in call(stablefisher, "run", "-c2", *changes, cwd=project)
    assert list(forecasts(project / "results/starter")) == ["haloes-vvf", "haloes-hmf"]
    call(stablefisher, "run", "--report", "snakemake.html", *changes, cwd=project)
    assert (project / "snakemake.html").stat().st_size > 100_000
    assert installed_files(environment) == before


def test_as_a_module_of_another_workflow(environment, tmp_path):
    config = write_suite(tmp_path)
    (tmp_path / "config.yaml").write_text(yaml.safe_dump({"stablefisher": config}))
    (tmp_path / "Snakefile").write_text(MODULE)
    call(environment / "bin/snakemake", "--cores", 2, cwd=tmp_path)
    assert (tmp_path / "mine.json").read_text() == (
        tmp_path / "results/test/forecast.json"
    ).read_text()


def test_a_git_url_installs_the_same_files(environment, tmp_path):
    repository = tmp_path / "repository"
    for name in call("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, repository / name)
    git = ("git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost")
    for words in (("init",), ("add", "."), ("commit", "--message=All")):
        call(*git, *words)

    from_wheel = installed_files(environment)
    pip = environment / "bin/pip"
    call(pip, "install", "--force-reinstall", "--no-deps", f"git+{repository.as_uri()}")
    assert installed_files(environment) == from_wheel


@pytest.mark.skipif(not shutil.which("conda"), reason="needs conda")
def test_jobs_in_the_conda_environment_give_the_same_numbers(tmp_path):
    config = write_suite(tmp_path) | {"jobs": {"ranks": 2}}
    printed = snakemake(tmp_path / "conda", config, "--sdm", "conda", "--cores", 2)
    assert "Activating conda environment" in printed
    snakemake(tmp_path / "plain", config)
    assert measured(tmp_path / "conda") == pytest.approx(measured(tmp_path / "plain"), rel=1e-9)

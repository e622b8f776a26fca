"""The manual: its page on extending, its tutorial, and the docstrings behind its API reference."""

import ast
import dataclasses
import inspect
import re
import shlex
import shutil
from itertools import pairwise

import numpy as np
import pytest
import yaml

import stablefisher as sf
from howto import BLOCK, follow
from stablefisher.bundle import ROOT
from stablefisher.cli.main import main
from stablefisher.fisher import result
from stablefisher.pipeline.jobs.jobs import WorkflowJobs
from stablefisher.statistics.custom import SubBox

EDIT = re.compile(r"^<!-- edit: (\S+) -->\n```diff\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PUBLIC = [getattr(sf, name) for name in sf.__all__]
FUNCTIONS = list(filter(inspect.isfunction, PUBLIC))
RESULTS = [
    kind
    for _, kind in inspect.getmembers(result, dataclasses.is_dataclass)
    if kind.__module__ == result.__name__
]


def name_of(thing):
    return thing.__name__


def apply(diff, file):
    text = file.read_text(encoding="utf-8")
    for hunk in diff.split("@@\n"):
        lines = hunk.splitlines(keepends=True)
        old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
        assert text.count(old) == 1, f"{file.name} no longer has:\n{old}"
        text = text.replace(old, new)
    file.write_text(text, encoding="utf-8")


def test_the_page_on_extending(tmp_path, monkeypatch):
    page = ROOT / "docs/extending.md"
    library = shutil.copytree(ROOT / "workflow/stablefisher", tmp_path / "copy/stablefisher")
    text = page.read_text(encoding="utf-8")
    added = [block for block in BLOCK.finditer(text) if "/" in (block["name"] or "")]
    for block in added:
        (library / block["name"]).write_text(block["text"], encoding="utf-8")
    for name, diff in EDIT.findall(text):
        apply(diff, library / name)
    monkeypatch.setenv("PYTHONPATH", str(library.parent))

    printed = follow(page, tmp_path)
    empty = float(re.search(r"^ *8 +(\S+)$", printed, re.MULTILINE)[1])
    assert empty == pytest.approx(np.exp(-1), abs=0.04)
    assert re.search(r"^50 realizations\n +--most-realizations INTEGER", printed, re.MULTILINE)
    assert "full has Hartlap's factor 0.47\ntapered has Hartlap's factor 0.9\n" in printed
    clean, drifted = printed.splitlines()[-2:]
    assert re.fullmatch(r"\d+ Legendre moments of 40 points; converged; None", clean)
    assert drifted.endswith("; not converged; drift")


@pytest.mark.parametrize("function", FUNCTIONS, ids=name_of)
def test_a_public_function_documents_its_arguments_and_result(function):
    text = inspect.getdoc(function)
    section = re.search(r"^Args:\n(.*?)^Returns:$", text, re.MULTILINE | re.DOTALL)
    assert section, "it needs Args, and then Returns"
    documented = re.findall(r"^    \**(\w+):", section[1], re.MULTILINE)
    assert sorted(documented) == sorted(inspect.signature(function).parameters)


@pytest.mark.parametrize("thing", [*PUBLIC, SubBox, result.Forecast], ids=name_of)
def test_a_public_name_has_an_example(thing):
    assert re.search(r"^ *Examples:\n.*>>> ", thing.__doc__, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("kind", [sf.Catalog, sf.Suite, SubBox, *RESULTS], ids=name_of)
def test_every_field_of_a_result_has_a_docstring(kind):
    (definition,) = ast.parse(inspect.getsource(kind)).body
    bare = [
        line.target.id
        for line, following in pairwise([*definition.body, None])
        if isinstance(line, ast.AnnAssign) and not isinstance(following, ast.Expr)
    ]
    assert not [name for name in bare if not name.startswith("_")]


def test_the_api_reference_has_every_public_name():
    page = (ROOT / "docs/api.rst").read_text(encoding="utf-8")
    assert sorted(re.findall(r":: stablefisher\.(\w+)$", page, re.MULTILINE)) == sorted(sf.__all__)


def test_the_tutorials_commands_and_config_are_valid(tmp_path, monkeypatch):
    """Its simulations take minutes, so they are left to docs/redraw_tutorial.py."""
    text = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    commands = re.compile(r"^stablefisher (\w+)(.*)$", re.MULTILINE)
    for name, arguments in commands.findall(text):
        context = main.commands[name].make_context(name, shlex.split(arguments))
        assert not context.params.get("arguments")  # which would be passed on unchecked

    page = tmp_path / "tutorial.md"
    page.write_text(commands.sub("", text), encoding="utf-8")
    follow(page, tmp_path)
    monkeypatch.chdir(tmp_path)
    config = yaml.safe_load((tmp_path / "config.yaml").read_text(encoding="utf-8"))
    plan = WorkflowJobs(config, "config.yaml", check_catalogs=True)
    assert plan.suite.size == 80
    assert list(plan.config.forecasts) == ["survey"]


def test_the_plain_reference_gives_the_corrected_errors(tmp_path):
    """The page's script asserts that itself."""
    page = ROOT / "docs/reference.md"
    assert follow(page, tmp_path).strip() in page.read_text(encoding="utf-8")

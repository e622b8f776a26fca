"""What a command prints while it works."""

import io
import sys

import pytest
from click.testing import CliRunner

from stablefisher.cli.forecast import forecast
from stablefisher.cli.main import main
from stablefisher.cli.progress import progress
from stablefisher.errors import InputError
from stablefisher.suite.hdf5 import write_summaries
from toy_summaries import toy


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_is_shown_only_on_a_terminal(monkeypatch, capsys, is_terminal):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    with progress("Planning") as echo:
        echo("a result")
    assert ("Planning... 00:00" in screen.getvalue()) == is_terminal
    assert capsys.readouterr().out == "a result\n"


def test_the_errors_are_printed_before_the_extras_are_found(monkeypatch, tmp_path):
    def stop(*_):
        raise InputError("the extras were reached")

    monkeypatch.setattr("stablefisher.forecasts.comparisons._extras", stop)
    write_summaries(tmp_path / "toy.h5", toy())
    result = CliRunner().invoke(forecast, [str(tmp_path / "toy.h5"), "-o", str(tmp_path / "out")])
    assert "the extras were reached" in str(result.exception)
    assert "corrected error" in result.stdout and "Errors are for" in result.stdout


def test_the_help_has_the_flags_of_the_papers_estimate_apart():
    text = CliRunner().invoke(forecast, ["--help"]).output
    own, _, papers = text.partition("The estimate of Dhawalikar et al.:")
    assert "--z-max" in papers and "--z-max" not in own and "--prior-fisher" in own


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (
            "forecast a.npz --survey-volume 1e9 --survey-volume=2e9",
            "--survey-volume is given twice",
        ),
        ("plan a.npz --seed 1 --seed 2", "--seed is given twice"),
        ("corner a.json -o a.pdf --output b.pdf", "--output is given twice"),
        ("corner a.json --label Om=a --label Om=b", "named twice"),
        ("forecast a.npz --prior-file a.covmat --prior-file b.covmat", "a.covmat: no such file"),
    ],
)
def test_no_flag_loses_its_first_value(line, words):
    result = CliRunner().invoke(main, line.split())
    assert result.exit_code and words in result.output

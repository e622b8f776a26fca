"""The notebook page on the P³M suite prints what it shows, and ends at the right errors."""

from itertools import pairwise

import numpy as np

import p3m
from howto import BLOCK
from stablefisher.bundle import ROOT


def test_the_page_prints_what_it_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    blocks = list(BLOCK.finditer((ROOT / "docs/real-boxes.md").read_text(encoding="utf-8")))
    names, printed, shown = {}, [], []
    for cell, following in pairwise([*blocks, blocks[0]]):
        if cell["language"] == "python":
            exec(cell["text"], names)
            printed.append(" ".join(capsys.readouterr().out.split()))
            output = following["text"] if following["language"] == "text" else ""
            shown.append(" ".join(output.split()))
    assert printed == shown

    result = names["result"]
    truth = p3m.Part("vvf", 101, {}).sigma(np.arange(names["suite"].n_points))
    low, high = result.sigma_interval.T
    assert result.converged
    assert all(low < truth) and all(truth < high)
    assert (tmp_path / "p3m-report/report.html").is_file()

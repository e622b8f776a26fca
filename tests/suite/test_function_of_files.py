"""Summaries that a user's function makes from each run's file."""

from pathlib import Path

import numpy as np
import pytest

import stablefisher as sf
from stablefisher.errors import InputError
from stablefisher.pipeline.config.load import load_config
from stablefisher.pipeline.jobs.workload import file_batches

PATTERN = "runs/{cosmology}/{seed}"
SHIFTS = {"fiducial": 0, "Om_m": -1, "Om_p": 1}


def grid(cosmology, seed):
    return np.random.default_rng(seed).normal(SHIFTS[cosmology], size=(2, 3))


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for cosmology in SHIFTS:
        for seed in range(6):
            folder = Path(PATTERN.format(cosmology=cosmology, seed=seed))
            folder.mkdir(parents=True)
            np.save(folder / "grid.npy", grid(cosmology, seed))


def read(result, **options):
    body = f"    grid = np.load(path + '/grid.npy')\n    return {result}\n"
    Path("own.py").write_text(f"import numpy as np\ndef f(path, times=1):\n{body}")
    return sf.read_summaries(PATTERN, function="own.py:f", steps={"Om": 0.01}, **options)


def test_each_row_is_a_realization_of_its_seed():
    suite = read("times * grid", options={"times": 2}, coordinates=[[1, 1], [2, 1], [2, 2]])
    expected = np.concatenate([2 * grid("Om_p", seed) for seed in range(6)])
    assert suite.along("Om")[0.01].tolist() == expected.tolist()
    assert suite.seeds[suite.fiducial_rows][:4].tolist() == ["0", "0", "1", "1"]
    assert suite.coordinates.shape == (3, 2)
    assert read("grid[0]").fiducial.shape == (6, 3)


@pytest.mark.parametrize(
    ("result", "options", "words"),
    [
        ("grid[: 1 + ('Om_p' in path)]", {}, r"Om_p/0: own.py:f returned .*\(2, 3\), but \(1, 3\)"),
        ("grid[None]", {}, "not a vector, or rows"),
        ("grid * [1, 1, np.inf]", {}, "fiducial/0: own.py:f returned NaN or infinity at point 2"),
        ("grid", {"coordinates": [1, 2]}, "3 points, but it has 2 coordinates"),
        ("grid", {"y": 1}, "takes no `x`, `y`"),
    ],
)
def test_faults_are_named(result, options, words):
    with pytest.raises(InputError, match=words):
        read(result, **options)


def test_a_changed_file_in_a_folder_changes_only_its_batch():
    read("grid")
    given = {
        "name": "own",
        "parameters": {"Om": {"step": 0.01}},
        "summaries": {"grid": {"path": PATTERN, "function": "own.py:f"}},
        "jobs": {"simulations": 4},
    }
    config, _ = load_config(given, "config")
    before = file_batches(config, "grid")
    np.save("runs/Om_m/5/grid.npy", np.zeros(99))
    changed = [name for name, new in file_batches(config, "grid").items() if new != before[name]]
    assert (len(before), changed) == (6, ["measured_files/grid/Om_m/4-7"])

"""`stablefisher measure`, the mass function and a user's function."""

import io
import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from catalog_files import mock_catalog, write_hlist
from stablefisher import InputError
from stablefisher.cli.main import main
from stablefisher.statistics.custom import OwnStatistic
from stablefisher.statistics.hmf import MassFunction
from stablefisher.statistics.measurement import read_draws


def measure(*arguments):
    return CliRunner().invoke(main, ["measure", *map(str, arguments)], catch_exceptions=False)


def test_the_authors_catalogue_gives_their_vvf_and_mass_function(real_data):
    bins = ("--mass-bins", 2.53322e13, 3e15, 20, "--plain-counts")
    printed = measure(real_data / "out_9.trees", "--min-particles", 0, *bins).output
    heading, *tables = printed.split("\n\n")
    vvf, hmf = (np.loadtxt(io.StringIO(table)) for table in tables)
    assert heading.startswith("# 1558 tracers")
    y = vvf[np.isin(vvf[:, 0], [2.5, 16, 50, 84, 97.5]), 1]
    assert y == pytest.approx([0.1538, 0.3810, 0.8923, 1.5852, 2.5899], abs=5e-5)
    theirs = np.loadtxt(real_data / "mf_9.txt")
    assert hmf[:, 0] == pytest.approx(theirs[:, 0], rel=1e-4)
    assert hmf[:, 3] == pytest.approx(theirs[:, 2], rel=1e-4)


def test_a_catalogue_that_fills_a_slab_is_refused(real_data):
    done = measure(real_data / "dummy_halocat_0.07812.list", "--min-particles", 0)
    assert done.exit_code == 1
    assert "dummy_halocat_0.07812.list" in done.output
    assert "empty" in done.output


def test_the_output_holds_every_draw_and_replaces_no_other_file(tmp_path):
    path = write_hlist(tmp_path / "hlist.list", mock_catalog())
    arguments = (path, "--particles", 256, "--subboxes", 2, "--subsamples", 3, "-o", tmp_path)
    assert measure(*arguments).exit_code == 0
    assert {k: v.shape for k, v in read_draws(tmp_path / "vvf.h5").items()} == dict.fromkeys(
        range(4), (8, 200)
    )
    (tmp_path / "vvf.h5").write_text("mine")
    assert measure(*arguments).exit_code == 1
    assert (tmp_path / "vvf.h5").read_text() == "mine"


def test_the_mass_function_has_no_h_in_its_units():
    haloes, settings = mock_catalog(h=0.5), MassFunction(log_mass=(13, 14))
    found = settings.measure(replace(haloes, mass_column="m200b"), 2)
    inside = (haloes.positions // 100 == [0, 1, 1]).all(axis=1)
    distance = abs(np.log10(2 * haloes["m200b"][inside, None]) - settings.points())
    assert found[3] == pytest.approx((distance < 0.05).sum(axis=0) / 0.1 / 200**3)


def custom(folder, body, **keys):
    (folder / "mine.py").write_text(f"def f(box, shift=0):\n    return {body}\n")
    return OwnStatistic(function=f"{folder}/mine.py:f", options={"shift": 7}, **keys).measure


def test_a_function_sees_each_subbox_from_its_corner(tmp_path):
    body = "[*box.origin, len(box), box.positions.max(), box.box_size, len(box.whole) + shift]"
    found = custom(tmp_path, body)(mock_catalog(), 2)
    assert found[:, :3].tolist() == (100 * np.array(list(np.ndindex(2, 2, 2)))).tolist()
    assert found[:, 3].sum() == 3000
    assert (found[:, 4] < 100).all()
    assert (found[:, 5:] == [100, 3007]).all()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("None", "not a vector, or rows, of real numbers"),
        ("box.positions[None]", "not a vector, or rows, of real numbers"),
        ("box.positions", "the same curves for every box"),
        ("{'k': [1]}", "without the key `values`"),
        ("{'values': [1], 'xlabel': 'k'}", "did you mean x_label"),
        ("{'values': [1, 2], 'edges': [1, 2]}", "2 points need 3 increasing edges"),
        ("{'values': [[1], [2]], 'curves': ['a', 'a']}", "2 different names"),
        ("{'values': [1], 'coordinates': [len(box)]}", "the same coordinates for every box"),
        ("box.positions[:, 0]", "the length must be fixed"),
        ("[1, float('nan')]", "NaN or infinity at point 1"),
        ("box['spin']", "failed at line 2.*spin"),
    ],
)
def test_a_faulty_function_is_named(tmp_path, body, message):
    with pytest.raises(InputError, match=f"mine.py:f .*{message}"):
        custom(tmp_path, body)(mock_catalog(), 2)


def test_a_function_has_one_point_for_each_of_its_coordinates(tmp_path):
    assert custom(tmp_path, "[1, 2]", coordinates=[5, 6])(mock_catalog(), 1).tolist() == [[1, 2]]
    with pytest.raises(InputError, match="3 points, but it has 2 coordinates"):
        custom(tmp_path, "[1, 2, 3]", coordinates=[5, 6])(mock_catalog(), 1)


def test_a_function_may_return_several_curves_and_describe_them(tmp_path):
    body = (
        "dict(values=[[1, 2], [3, 4]], edges=box.positions[0] * 0 + [0.1, 0.2, 0.4], "
        "curves=['P0', 'P2'], x_label='$k$', y_label='$P$')"
    )
    (tmp_path / "mine.py").write_text(f"def f(box):\n    return {body}\n")
    in_job, fresh = (OwnStatistic(function=f"{tmp_path}/mine.py:f") for _ in range(2))
    record = in_job.recorder(in_job.code_digest())
    assert in_job.measure(mock_catalog(), 1).tolist() == [[1, 2, 3, 4]]
    stored = json.loads(json.dumps(record(mock_catalog())))
    gathered = fresh.as_measured([stored, stored])
    assert gathered.points().tolist() == [0.15, 0.3, 0.15, 0.3]
    assert gathered.bin_edges().tolist() == [[0.1, 0.2], [0.2, 0.4]] * 2
    assert gathered.curve_names() == ["P0", "P0", "P2", "P2"]
    assert gathered.point_names()[2] == "P2 x=0.15"
    assert [axis.label for axis in gathered.axes("mine")] == ["$k$", "$P$"]
    other = stored | {"layout": stored["layout"] | {"edges": [0.1, 0.2, 0.5]}}
    with pytest.raises(InputError, match="the same edges for every box"):
        fresh.as_measured([stored, other])


def test_each_point_of_a_function_may_have_several_coordinates():
    statistic = OwnStatistic.checked(function="own.py:f", coordinates=[[1, 1], [2, 1], [2, 2]])
    assert statistic.points().shape == (3, 2)
    for wrong in ([[1, 1], [2]], [1, [2, 1]], []):
        with pytest.raises(InputError, match="coordinates"):
            OwnStatistic.checked(function="own.py:f", coordinates=wrong)

"""Suites whose runs are given by their parameters' values."""

import numpy as np
import pytest

import p3m
from stablefisher import InputError, forecast
from stablefisher.suite.pattern import source_files
from stablefisher.suite.read import read_source, read_summaries
from stablefisher.suite.source import SummariesSource
from toy_summaries import seeds_of

FIDUCIAL = {"Om": 0.3138, "b1": 2.0, "h": 0.67}
K = [0.1, 0.2, 0.4]
# Each run's cosmology, seed, Om and b1.
RUNS = [
    *(("fiducial", seed, 0.3138, 2.0) for seed in range(4)),
    *(("c1", seed, 0.29811, 2.5) for seed in (0, 1)),
    *(("c2", seed, 0.32949, 2.0) for seed in (1, 2, 9)),
]
VALUES = np.random.default_rng(0).normal(100, 5, (len(RUNS), 3)).round(4)
_, SEEDS, OM, B1 = map(np.array, zip(*RUNS, strict=True))


def lines(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in reversed(list(rows)))])


def wide(folder, names="0.1,0.2,0.4"):
    rows = ([*run, 0.67, *values] for run, values in zip(RUNS, VALUES, strict=True))
    (folder / "own.csv").write_text(lines(f"cosmology,Seed,OM,b1,h,{names}", rows))
    return {"path": folder / "own.csv"}


def worded(folder):
    return wide(folder, "a,b,c") | {"y": ["a", "b", "c"]}


def long(folder):
    rows = (
        [*run[1:], k, value]
        for run, values in zip(RUNS, VALUES, strict=True)
        for k, value in zip(K, values, strict=True)
    )
    (folder / "own.csv").write_text(lines("seed,Om,b1,k,P", rows))
    return {"path": folder / "own.csv"}


def arrays(folder):
    np.savez(folder / "own.npz", seeds=SEEDS, Om=np.float32(OM), b1=B1, pk=VALUES, xi=-VALUES, k=K)
    return {"path": folder / "own.npz", "y": "pk", "x": "k"}


def stacked(folder):
    named = {"parameters": np.c_[B1, OM], "parameter_names": ["b1", "Om"]}
    np.savez(folder / "own.npz", seeds=SEEDS, values=VALUES, coordinates=K, **named)
    return {"path": folder / "own.npz"}


def files(folder):
    for (cosmology, seed, *_), values in zip(RUNS, VALUES, strict=True):
        np.savetxt(folder / f"{cosmology}-{seed}.txt", np.c_[K, values])
    (folder / "runs.csv").write_text(lines("cosmology,seed,Om,b1", RUNS[2:]))
    return {"path": folder / "{cosmology}-{seed}.txt", "runs": str(folder / "runs.csv")}


def varied(suite):
    """The offsets, seeds and values of each cosmology but the fiducial."""
    return [
        (
            {k: x for k, x in zip(suite.parameters, suite.offsets[rows[0]], strict=True) if x},
            tuple(suite.seeds[rows].tolist()),
            suite.values[rows].tolist(),
        )
        for rows in suite.cosmologies
    ]


LAYOUTS = [wide, worded, long, arrays, stacked, files]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_runs(tmp_path, layout):
    found = read_summaries(**layout(tmp_path), fiducial_values=FIDUCIAL)
    assert found.fiducial.tolist() == VALUES[:4].tolist()
    assert varied(found) == [
        ({"Om": -0.01569, "b1": 0.5}, ("0", "1"), VALUES[4:6].tolist()),
        ({"Om": 0.01569}, ("1", "2", "9"), VALUES[6:].tolist()),
    ]
    assert {name: one.fiducial for name, one in found.parameters.items()} == {"Om": 0.3138, "b1": 2}
    assert found.coordinates is None if layout is worded else found.coordinates.tolist() == K


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_parameter_with_no_fiducial_value_is_never_a_point_nor_ignored(tmp_path, layout):
    with pytest.raises(InputError, match=r"b1.*fiducial value"):
        read_summaries(**layout(tmp_path), fiducial_values={"Om": 0.3138, "h": 0.67})


def test_a_column_with_one_value_in_a_table_of_runs_is_not_passed_over(tmp_path):
    given = files(tmp_path)
    (tmp_path / "runs.csv").write_text("cosmology,seed,Om,bias\nc1,0,0.29811,2.5\nc1,1,0.29811,2.5")
    with pytest.raises(InputError, match=r"runs\.csv: the column 'bias' holds numbers.*Om, b1, h"):
        read_summaries(**given, fiducial_values=FIDUCIAL)
    found = read_summaries(**given, fiducial_values=FIDUCIAL, ignore_columns=["bias"])
    assert "table of runs are not used: bias" in str(found.provenance["notes"])


@pytest.mark.parametrize("names", ["k,P", "pk"])
def test_runs_that_move_only_an_unknown_parameter_do_not_join_the_covariance(tmp_path, names):
    places = [(0.3138, 0)] * 60 + [(0.3138, 100)] * 5 + [(0.32, 0)] * 5
    power = np.random.default_rng(0).normal(size=len(places))
    bins = [(0.1,), (0.2,)] if names == "k,P" else [()]
    rows = ([seed, *at, *k, power[seed]] for seed, at in enumerate(places) for k in bins)
    (tmp_path / "own.csv").write_text(lines(f"seed,Om,local,{names}", rows))
    with pytest.raises(InputError, match="'local' looks like a parameter"):
        read_summaries(tmp_path / "own.csv", fiducial_values=FIDUCIAL, y=names.split(",")[-1])


def test_arrays_that_are_not_used_are_named(tmp_path):
    found = read_summaries(**arrays(tmp_path), fiducial_values=FIDUCIAL)
    assert found.provenance["notes"] == ["These arrays are not used: xi."]


@pytest.mark.parametrize("layout", [wide, long, arrays])
def test_a_wrong_fiducial_value_is_answered_with_the_likely_one(tmp_path, layout):
    with pytest.raises(InputError, match=r"no run is at .* most runs are at Om = 0.3138, b1 = 2"):
        forecast(read_summaries(**layout(tmp_path), fiducial_values=FIDUCIAL | {"Om": 0.31}))


def test_the_statistic_among_several_arrays_must_be_named(tmp_path):
    with pytest.raises(InputError, match=r"`y`.*there are pk, xi"):
        read_summaries(arrays(tmp_path)["path"], fiducial_values=FIDUCIAL)


def test_a_table_of_runs_adds_to_a_pilot_and_counts_no_box_twice(tmp_path):
    given = files(tmp_path)
    for name in ("Om_m-0", "Om_p-0", "twin-0", "twin-7"):
        np.savetxt(tmp_path / f"{name}.txt", np.c_[K, VALUES[0] + len(name)])
    more = tmp_path / "more.csv"
    more.write_text("cosmology,seed,Om\nOm_p,0,0.3238\ntwin,0,0.3138\ntwin,7,0.3138\n")
    source = SummariesSource(
        path=str(given["path"]),
        runs=[given["runs"], str(more)],
        fiducial=FIDUCIAL,
        steps={"Om": 0.01, "b1": 0.1},
    )
    found = read_source(source)
    assert list(found.along("Om")) == [-0.01, 0, 0.01, 0.01569]
    assert seeds_of(found) == ("0", "1", "2", "3", "7")
    assert [(len(offsets), len(seeds)) for offsets, seeds, _ in varied(found)] == [
        (2, 2),
        (1, 1),
        (1, 1),
        (1, 3),
    ]
    assert found.along("Om")[0.0][0].tolist() == (VALUES[0] + len("twin-0")).tolist()
    assert set(source_files(source)) == set(tmp_path.iterdir())

    more.write_text("cosmology,seed,Om\nOm_p,0,0.35\n")
    with pytest.raises(InputError, match=r"Om_p has the offsets .* in the table of runs, but"):
        read_source(source)
    more.write_text("cosmology,seed,Om\nc2,5,0.32949\n")
    with pytest.raises(InputError, match="no file for c2 seed 5"):
        read_source(source)


def test_the_runs_of_a_real_suite_with_two_statistics(tmp_path):
    hmf, file = p3m.whole("hmf"), tmp_path / "runs.npz"
    runs = p3m.as_runs(hmf)
    statistics = {"hmf": hmf.values, "vvf": p3m.whole("vvf").values}
    np.savez(file, seeds=hmf.seeds.astype(int), **runs["parameters"], **statistics)
    found = read_summaries(file, fiducial_values=runs["fiducial"], y="hmf")
    np.testing.assert_array_equal(found.fiducial, hmf.fiducial)
    assert len(found.cosmologies) == 20
    for ours, theirs in zip(found.cosmologies, hmf.cosmologies, strict=True):
        np.testing.assert_array_equal(found.values[ours], hmf.values[theirs])


def test_planned_runs_stand_at_the_tables_values_and_need_no_partner(tmp_path):
    given = files(tmp_path)
    for name in ("Om_m-0", "Om_p-0", "Om_p-1", "Om_p2.1-0"):
        np.savetxt(tmp_path / f"{name}.txt", np.c_[K, VALUES[0] + len(name)])
    (tmp_path / "runs.csv").write_text("cosmology,seed,Om\nOm_p,1,0.3238\nOm_p2.1,0,0.33514\n")
    found = read_summaries(**given, fiducial_values=FIDUCIAL, steps={"Om": 0.01})
    assert [one[:2] for one in varied(found)] == [
        ({"Om": -0.01}, ("0",)),
        ({"Om": 0.01}, ("0", "1")),
        ({"Om": 0.02134}, ("0",)),
    ]

"""Runs at any parameter values: in the config, in a table of runs and in a sample sheet."""

import numpy as np
import pytest

from catalog_files import mock_catalog, write_hlist
from stablefisher import InputError
from stablefisher.catalogs.checks import density_field, mismatch
from stablefisher.pipeline.config.load import load_config
from stablefisher.pipeline.stages import tracers
from stablefisher.pipeline.stages.recipes import RunGroup, SuiteRecipe
from stablefisher.statistics.measurement import mean_of_first, read_draws
from stablefisher.suite.hdf5 import read_hdf5
from workflows import ODD, jobs, snakemake

TABLE = """cosmology,seed,Om,ns
fiducial,5,0.3,1.0
Om_p,3,0.32,1.0
Om_m,3,0.28,1.0
along,1,0.35,0.8
along,5,0.35,0.8
"""
SEEDS = {
    "fiducial": [1, 2, 3, 4, 5],
    "Om_m": [1, 2, 3],
    "Om_p": [1, 2, 3],
    "along": [1, 5],
}


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs.csv").write_text(TABLE)
    return {
        "name": "test",
        "box_size": 100,
        "particles": 32,
        "fiducial": {"Om": 0.3, "ns": 1.0, "h": 0.7},
        "parameters": {"Om": {"step": 0.02}, "ns": {}},
        "seeds": {"fiducial": 4, "variations": 2},
        "runs": "runs.csv",
        "catalogs": {"simulate": {}},
        "tracers": {"main": {}},
    }


def suite_of(config):
    return load_config(config, "mine.yaml", check_catalogs=False)[1]


def test_a_table_the_config_and_a_sheet_give_one_suite(config, tmp_path):
    config["catalogs"] = {"path": "{cosmology}/{seed}.list", "names": {"fiducial": "base"}}
    suite = suite_of(config)
    assert suite.seeds == SEEDS
    assert suite.further_seeds() == {"Om_m": [3], "Om_p": [3], "along": [1, 5]}
    assert suite.cosmologies["along"].values == {"Om": 0.35, "ns": 0.8, "h": 0.7}
    assert [suite.paths[name, 5, 0] for name in ("fiducial", "along")] == [
        "base/5.list",
        "along/5.list",
    ]

    listed = [{"values": {"Om": om}, "seeds": [3]} for om in (0.28, 0.32)]
    listed += [{"values": {"Om": 0.3}, "seeds": [5]}]
    listed += [{"values": {"Om": 0.35, "ns": 0.8}, "seeds": [1, 5], "name": "along"}]
    assert suite_of(config | {"runs": listed}) == suite

    rows = [
        "{path};{seed};{Om};{ns};{h}".format(path=path, seed=seed, **suite.cosmologies[name].values)
        for (name, seed, _), path in suite.paths.items()
    ]
    text = "\r\n".join(["My suite", "Path;Seed;OM;NS;h", *rows, ";;;;"])
    (tmp_path / "sheet.csv").write_text(text.replace("0.", "0,"))
    config |= {"catalogs": {"sheet": "sheet.csv"}, "seeds": None, "runs": []}
    for parameters, axes in (
        ({"Om": {"step": 0.02}, "ns": {"step": 0.1}}, {"Om": [1, 2, 3]}),
        ({"Om": {}, "ns": {}}, {}),
    ):
        sheet = suite_of(config | {"parameters": parameters})
        assert sheet.axis_seeds == axes
        assert {
            path: (sheet.cosmologies[name].values, seed)
            for (name, seed, _), path in sheet.paths.items()
        } == {
            path: (pytest.approx(suite.cosmologies[name].values), seed)
            for (name, seed, _), path in suite.paths.items()
        }


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("along,5", "along,9", "unmatched seed 9: along has it, but no other"),
        ("along,5,0.35", "along,5,0.36", "line 6: Om is 0.36 here, but along has 0.35"),
        ("Om_p,3,0.32", "Om_p,3,0.33", "line 3: Om is 0.33 here, but Om_p has 0.32"),
        ("along,5,0.35,0.8", "along,5,0.35,", "line 6: there is no value of ns"),
        ("Om,ns", "Om,n_s", "nothing uses the column 'n_s'"),
        ("Om,ns", "Om,h", "h is 1 here, but fiducial has 0.7"),
        ("Om,ns", "a,b", "nothing uses the column 'a', 'b'"),
        ("0.35,0.8", "0.35,1", "parameters.ns: no run moves it"),
        ("0.35,0.8", "0.35,0.2", "ns = 0.2 is not between"),
    ],
)
def test_faults_of_a_table_are_named(config, tmp_path, old, new, message):
    (tmp_path / "runs.csv").write_text(TABLE.replace(old, new))
    with pytest.raises(InputError, match=message):
        suite_of(config)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"runs": [{"values": {"ns": 0.9, "h": 0.6}, "seeds": 2}]}, "h is 0.6 here .* not under"),
        ({"runs": [{"values": {"ns": 0.9}, "seeds": 2, "nme": "a"}]}, "runs.0.nme: unknown key"),
        ({"parameters": {"Om": {"offsets": [1]}}}, "step is required with offsets"),
        ({"parameters": {"Om": {"allowed": [0.4, 0.5]}}}, "around the fiducial value"),
        ({"plan": {"forecasts": "pk"}}, "plan.forecasts: pk is not one of"),
        ({"plan": {"parameters": "h"}}, "plan.parameters: h is not a varied"),
        (
            {
                "parameters": {"Om": {}, "ns": {}},
                "runs": [{"values": {"Om": 0.4, "ns": 0.9}, "seeds": 2}],
            },
            "don't move Om, ns in enough directions",
        ),
        (
            {"parameters": {"Om": {"step": 0.02, "baseline": "ZA"}, "ns": {}}},
            "along: Om is compared with ZA",
        ),
    ],
)
def test_faults_of_a_design_are_named(config, change, message):
    with pytest.raises(InputError, match=message):
        suite_of(config | change)


def test_a_misnamed_column_is_refused_in_a_table_of_one_cosmology(config, tmp_path):
    config["fiducial"] = {"Om": 0.3, "s8": 0.8}
    config["parameters"] = {"Om": {"step": 0.02}, "s8": {"step": 0.02}}
    config["runs"] = ["up.csv", "down.csv"]

    def save(header):
        (tmp_path / "up.csv").write_text(f"{header}\n1,0.34,0.75\n2,0.34,0.75\n")
        (tmp_path / "down.csv").write_text(f"{header}\n1,0.26,0.85\n2,0.26,0.85\n")

    save("seed,Om,sigma8")
    with pytest.raises(InputError, match=r"up.csv: nothing uses the column 'sigma8'.* Om, s8"):
        suite_of(config)
    save("seed,Om,S8")
    simulators = {"Ob": 0.0493, "h": 0.6736, "ns": 0.9649}
    values = suite_of(config).cosmologies["Om_0.34_s8_0.75"].values
    assert values == {"Om": 0.34, "s8": 0.75} | simulators


def test_every_column_of_a_sheet_is_used_or_declared_a_remark(config, tmp_path):
    config |= {"catalogs": {"sheet": "sheet.csv"}, "seeds": None, "runs": []}
    config["parameters"] = {"Om": {"step": 0.02}}
    rows = [f"{name},1,{name}.list,0.7,Node 4" for name in ("fiducial", "Om_m", "Om_p")]
    text = "\n".join(["cosmology,seed,path,h,Run on", *rows])
    (tmp_path / "sheet.csv").write_text(text)
    with pytest.raises(InputError, match=r'add `ignore_columns: \["Run on"\]`'):
        suite_of(config)
    config["ignore_columns"] = ["Run on"]
    assert suite_of(config).size == 3

    (tmp_path / "sheet.csv").write_text(text.replace("Om_p.list,0.7", "Om_p.list,0.6"))
    with pytest.raises(InputError, match=r"line 4: h is 0\.6 here and 0\.7 at the fiducial"):
        suite_of(config)


def test_a_table_without_a_varied_parameter_is_refused(config, tmp_path):
    (tmp_path / "runs.csv").write_text("seed,h\n1,0.7\n")
    with pytest.raises(InputError, match="none of its columns"):
        suite_of(config)


def test_a_plan_may_aim_at_a_derived_parameter(config):
    config["forecasts"] = {"a": {"statistics": "hmf", "derived": {"tilted": "Om * ns"}}}
    config["plan"] = {"parameters": "tilted"}
    assert load_config(config, "mine.yaml")[0].plan.parameters == ("tilted",)


def test_the_allowed_range_and_the_simulators_reach_every_forecast(config):
    config["parameters"]["ns"]["allowed"] = [0.1, 1.2]
    config["forecasts"] = {"a": {"statistics": "hmf", "allowed": {"Om": [0.2, 7]}}}
    allowed = load_config(config, "mine.yaml")[0].analyses["a"].allowed
    assert allowed == {"Om": (0.2, 1.0), "ns": (0.5, 1.2)}


def test_a_long_step_may_match_a_nearer_box_but_another_seed_is_refused():
    near = density_field(mock_catalog(seed=1))
    far, other = (density_field(mock_catalog(seed=seed)) for seed in (2, 3))
    assert mismatch(near, far)
    fields = {"fiducial": near, "far": far, "half": near + far, "other": other}
    boxes = {(name, 1): tracers._Identity(name, name, field, 0) for name, field in fields.items()}
    displaced = [RunGroup(name, (1,), {}) for name in list(fields)[1:]]
    suite = SuiteRecipe(box_size=200, fiducial_seeds="1", varied=displaced)
    (fault,) = tracers._strays(suite, boxes)
    assert fault.startswith("other: not seed-matched with fiducial")


def test_a_published_hypercube_is_a_suite_whose_seeds_need_not_match(config, tmp_path):
    cube = np.random.default_rng(0).uniform([0.1, 0.8], [0.5, 1.2], (30, 2))
    np.savetxt(tmp_path / "cube.txt", cube, header="Omega_m n_s")
    columns = {"Om": "Omega_m", "ns": "n_s", "cosmology": "latin_hypercube", "seed": "{row}"}
    config |= {"runs": "cube.txt", "run_columns": columns, "parameters": {"Om": {}, "ns": {}}}
    suite = suite_of(config | {"catalogs": {"path": "{cosmology}/{seed}.list"}})
    assert suite.size == 34
    assert suite.paths["latin_hypercube_17", 17, 0] == "latin_hypercube/17.list"
    assert suite.cosmologies["latin_hypercube_17"].values["ns"] == cube[17, 1]

    displaced = [RunGroup(str(k), (1,), {}) for k in range(20)]
    boxes = dict.fromkeys([("fiducial", 1), *((str(k), 1) for k in range(20))])
    for count, checked in ((19, 21), (20, 1)):
        runs = displaced[:count]
        recipe = SuiteRecipe(box_size=200, fiducial_seeds="1", varied=runs)
        assert len(tracers._without_hypercube(recipe, boxes)) == checked


def test_further_runs_are_measured_and_collected_and_nothing_else_is_redone(run):
    folder, config = run
    for seed in (1, 3):
        write_hlist(folder / ODD / f"far/{seed}.list", mock_catalog(2400, seed, 7, omega_m=0.35))
    (folder / "more.csv").write_text("cosmology,seed,Om\nfar,1,0.35\nfar,3,0.35\n")
    target = "results/test/summaries/main/vvf.h5"
    before = read_hdf5(folder / target)
    printed = snakemake(folder, config | {"runs": ["more.csv"]}, target)
    assert jobs(printed) == dict.fromkeys(("tracers", "check", "tessellate", "vvf", "collect"), 1)

    def rows(cosmology, seed):
        (path,) = folder.glob(f"results/test/measurements/main/vvf/{cosmology}/*/{seed}.h5")
        return mean_of_first(read_draws(path), 2)

    after = read_hdf5(folder / target)
    assert after.seeds[after.axis("Om")[0.0362]].tolist() == ["1"] * 8 + ["3"] * 8
    along = after.along("Om")
    np.testing.assert_array_equal(along[0.0362], np.vstack([rows("far", 1), rows("far", 3)]))
    np.testing.assert_array_equal(along[0.0][:8], rows("fiducial", 1))
    np.testing.assert_array_equal(after.fiducial, before.fiducial)

"""The shipped configs, on small catalogues in each suite's own layout."""

import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from catalog_files import mock_catalog, write_group_tab, write_sahyadri
from stablefisher import InputError
from stablefisher.pipeline.config.load import load_config
from stablefisher.suite.hdf5 import read_hdf5
from toy_summaries import variations_of
from workflows import forecasts, gather, shipped, snakemake


def test_sahyadri_from_download_to_report(tmp_path, monkeypatch):
    names = [f"var_{p}_{side}2048" for p in ("Om", "h", "ns", "As") for side in "mp"]
    for variation, name in enumerate(["default2048", *names]):
        path = f"data/sahyadri_sims/halos/sahyadri/{name}/r1/compressed/out_100_basic.fits.gz"
        write_sahyadri(tmp_path / "site" / path, mock_catalog(9000, 1, variation, particles=2048))
    config = shipped("sahyadri") | {"all_figures": False}
    config["tracers"] = {"dense": {"density": 5e-5}}
    config["statistics"] = {"vvf": {"subsamples": 1}, "hmf": {}}
    # These haloes don't respond to the cosmology, so no point would pass the paper's cuts.
    kept = ("vvf-dense", "hmf-dense")
    config["forecasts"] = {name: config["forecasts"][name] | {"z_max": None} for name in kept}

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with HTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        here = f"127.0.0.1:{site.server_port}"
        config["catalogs"]["url"] = config["catalogs"]["url"].replace("sahyadri.tifr.res.in", here)
        assert config["catalogs"]["url"].startswith(f"http://{here}/")
        assert "run the `fetch` target" in snakemake(tmp_path, config, succeeds=False)
        assert not (tmp_path / "downloads").exists()
        snakemake(tmp_path, config, "fetch")
        site.shutdown()

    snakemake(tmp_path, config)
    found = forecasts(tmp_path / "results/sahyadri")
    assert list(found) == list(kept)
    assert found["vvf-dense"]["verdict"]["status"] == "not converged"
    summaries = read_hdf5(tmp_path / "results/sahyadri/summaries/dense/vvf.h5")
    assert summaries.fiducial.shape == (27, 200)


def test_quijote_takes_its_neutrino_zero_point_from_the_za_runs(tmp_path):
    names = [f"{p}_{side}" for p in ("Om", "Ob2", "h", "ns", "s8", "w") for side in "mp"]
    names += ["Mnu_p", "Mnu_pp", "Mnu_ppp", "fiducial_ZA", "fiducial"]
    for variation, name in enumerate(names):
        omega_m = {"Om_m": 0.3075, "Om_p": 0.3275}.get(name, 0.3175)
        for seed in range(2):
            catalog = mock_catalog(1000, seed, variation, 1000, 512, omega_m)
            write_group_tab(tmp_path / f"Halos/FoF/{name}/{seed}", catalog, files=2)
    config = shipped("quijote")
    config |= {"seeds": {"fiducial": "0-1"}, "statistics": ["hmf"], "forecasts": {}, "figures": {}}
    config["tracers"]["groups"]["redshift_space"] = None
    variations = variations_of(gather(tmp_path, config, "groups", "hmf"))
    assert list(variations["Mnu"]) == [0, 0.1, 0.2, 0.4]
    assert (variations["Mnu"][0] != variations["Om"][0]).any()
    assert (variations["Mnu"][0] == variations["w"][0]).all()
    assert (variations["h"][0] == variations["Om"][0]).all()


def suite_of(config):
    return load_config(config, "config.yaml", check_catalogs=False)[1]


def test_the_suites_own_folder_names():
    quijote, sinhagad = suite_of(shipped("quijote")), suite_of(shipped("sinhagad"))
    (lower,) = (name for name, c in quijote.cosmologies.items() if c.values["w"] < -1)
    assert quijote.paths[lower, 0, 0] == "Halos/FoF/w_p/0/groups_004"
    folders = [sinhagad.paths[sinhagad.offsets("Om")[k], 1, 0].split("/")[2] for k in (-2, 0, 1)]
    assert folders == ["var_Om_mm256", "default256", "var_Om_p256"]


def test_a_group_tab_is_at_the_stated_redshift_and_not_at_zero_by_default(tmp_path):
    write_group_tab(tmp_path / "fiducial/0", mock_catalog(30), snapshot=1)
    config = shipped("quijote") | {"seeds": {"fiducial": [0]}}
    config["catalogs"]["path"] = f"{tmp_path}/{{cosmology}}/{{seed}}/groups_001"
    del config["redshift"], config["catalogs"]["snapshots"]
    with pytest.raises(InputError, match="redshift: is required"):
        suite_of(config)
    assert suite_of(config | {"redshift": 0}).faults == []
    config["tracers"]["groups"]["redshift"] = 0
    assert suite_of(config).faults == []


def test_a_sheets_seeds_as_a_spreadsheet_saves_them(tmp_path):
    rows = [f"{name},1E+00,{name}.list" for name in ("fiducial", "Om_m", "Om_p")]
    (tmp_path / "sheet.csv").write_text("\n".join(["cosmology,seed,path", *rows]))
    config = shipped("starter") | {"catalogs": {"sheet": str(tmp_path / "sheet.csv")}}
    del config["seeds"]
    assert suite_of(config).seeds == {"fiducial": [1], "Om_m": [1], "Om_p": [1]}


def test_the_bispectrum_example_has_the_boxes_that_its_page_counts():
    config, suite = load_config(shipped("bispectrum"), "bispectrum")
    assert (suite.size, len(config.statistic("haloes", "bk").points())) == (440, 2 * 49)
    assert config.analyses["joint"].statistics == ("haloes/pk", "haloes/bk")

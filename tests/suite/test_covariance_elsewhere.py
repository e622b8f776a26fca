"""Derivatives from a suite with one fiducial run or none, and the covariance from elsewhere."""

from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import stablefisher as sf
from stablefisher.cli.main import main
from stablefisher.pipeline.stages.paper import write_derivatives
from stablefisher.suite.hdf5 import read_hdf5, write_summaries

K = np.geomspace(0.01, 2, 8)
MEAN = 300 / K**1.5
MATRIX = np.diag((0.02 * MEAN) ** 2)
SIGMA = 0.02 / 3 / 8**0.5  # 0.00236, since dlnS/dOm is 3 in each of the 8 points
FACTORS = {"fiducial": 1, "Om_m": 0.97, "Om_p": 1.03}
OFFSETS = {"fiducial": "fiducial,0", "Om_m": "Om,-0.01", "Om_p": "Om,0.01"}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def arrays(runs):
    fiducial = {"fiducial": [MEAN]} if "fiducial" in runs else {}
    np.savez("s.npz", Om=[[runs["Om_m"]], [runs["Om_p"]]], Om_offsets=[-0.01, 0.01], **fiducial)
    return "s.npz"


def files(pattern, header="k P"):
    def write(runs):
        for name, values in runs.items():
            path = Path(pattern.format(cosmology=name, seed=0))
            path.parent.mkdir(exist_ok=True)
            np.savetxt(path, np.c_[K, values], header=header)
        return pattern

    return write


def table(lines):
    Path("s.csv").write_text("\n".join(lines))
    return "s.csv"


def wide(runs):
    rows = [f"{OFFSETS[name]},0," + ",".join(map(str, values)) for name, values in runs.items()]
    return table(["parameter,offset,seed," + ",".join(map(str, K)), *rows])


def long(runs):
    rows = [f"{OFFSETS[name]},0,{k},{runs[name][i]}" for name in runs for i, k in enumerate(K)]
    return table(["parameter,offset,seed,k,P", *rows])


def by_value(runs):
    om = {"fiducial": 0.3, "Om_m": 0.29, "Om_p": 0.31}
    rows = [f"{om[name]},0," + ",".join(map(str, values)) for name, values in runs.items()]
    return table(["Om,seed," + ",".join(map(str, K)), *rows])


LAYOUTS = [arrays, wide, long, by_value]
LAYOUTS += [files("{cosmology}/{seed}.txt"), files("{cosmology}.txt"), files("{cosmology}.txt", "")]


@pytest.mark.parametrize("fiducial", [1, 0])
@pytest.mark.parametrize("write", LAYOUTS)
def test_one_fiducial_run_or_none_is_enough(write, fiducial):
    runs = {name: factor * MEAN for name, factor in list(FACTORS.items())[1 - fiducial :]}
    suite = sf.read_summaries(write(runs), steps={"Om": 0.01}, fiducial={"Om": 0.3})
    assert len(suite.fiducial) == fiducial
    write_summaries("stored.h5", suite)
    write_derivatives(suite, "derivatives.h5")
    for one in (suite, read_hdf5("stored.h5")):
        result = sf.forecast(one, covariance_from=(MATRIX, "exact"))
        assert result.sigma[0] == pytest.approx(SIGMA, rel=1e-3)
    with pytest.raises(sf.InputError, match="at least 4" if fiducial else "covariance_from"):
        sf.forecast(suite)


def test_plain_arrays_need_neither_fiducial_nor_steps():
    runs = {"Om": {-0.01: 0.97 * MEAN, 0.01: 1.03 * MEAN}}
    result = sf.forecast(None, runs, covariance_from=(MATRIX, "exact"))
    assert (result.sigma[0], result.steps[0]) == pytest.approx((SIGMA, 0.01), rel=1e-3)
    with pytest.raises(sf.InputError, match="offsets on both sides"):
        sf.forecast(MEAN, {"Om": {0.29: 0.97 * MEAN, 0.31: 1.03 * MEAN}})


def test_free_shot_noise_needs_no_second_fiducial_run():
    runs = {"Om": {-0.01: 0.97 * MEAN, 0.01: 1.03 * MEAN}}
    result = sf.forecast(MEAN, runs, covariance_from=(MATRIX, "exact"), shot_noise=True)
    slopes = np.array([3 * MEAN, np.ones(8)])
    covariance = np.linalg.inv(slopes @ np.linalg.solve(MATRIX, slopes.T))
    assert result.sigma == pytest.approx(np.sqrt(np.diag(covariance)), rel=1e-3)


def test_a_hypercube_with_no_fiducial_run():
    rng = np.random.default_rng(0)
    om = rng.uniform(0.2, 0.4, 60)
    values = MEAN * (3 * om[:, None] + 0.1 + rng.normal(0, 0.002, (60, 8)))
    options = {"covariance_from": (MATRIX, "exact")}
    result = sf.forecast_runs(values, {"Om": om}, {"Om": 0.3}, np.arange(60), **options)
    assert result.sigma[0] == pytest.approx(SIGMA, rel=0.01)
    assert result.converged


@pytest.mark.parametrize("layout", ["with fiducial", "arrays", "table"])
def test_mean_derivatives_alone(layout):
    path = "s.npz"
    np.savez(path, A_derivative=MEAN, **{"fiducial": [MEAN]} if layout == "with fiducial" else {})
    if layout == "table":
        row = "A,derivative,," + ",".join(map(str, MEAN))
        path = table(["parameter,offset,seed," + ",".join(map(str, K)), row])
    write_summaries("stored.h5", sf.read_summaries(path, fiducial={"A": 1}))
    suite, options = read_hdf5("stored.h5"), {"covariance_from": (MATRIX, "exact"), "exact": ["A"]}
    result = sf.forecast(suite, **options)
    assert result.sigma[0] == pytest.approx(0.02 / 8**0.5)  # 0.00707
    assert result.converged
    if layout != "with fiducial":
        with pytest.raises(sf.InputError, match="needs the statistic itself"):
            sf.forecast(suite, amplitude=True, **options)


@pytest.mark.parametrize("fiducial", [{"fiducial": [MEAN]}, {}])
def test_the_command_draws_every_figure(fiducial):
    np.savetxt("model.cov", MATRIX)
    np.savez("s.npz", Om_derivative=3 * MEAN, coordinates=K, **fiducial)
    flags = "--all-figures --covariance-from model.cov --covariance-realizations exact"
    done = CliRunner().invoke(main, f"forecast s.npz {flags}", catch_exceptions=False)
    assert done.exit_code == 0, done.output
    assert f"{SIGMA:.2g} to unbounded" in done.output
    assert Path("report/report.html").is_file()


def test_a_table_like_abacussummits_beside_small_boxes():
    """It has padding, remarks, a list in a field, rows without files, and no seeds."""
    rows = [("000", 0.12, "0.00064"), ("019", 0.12, '"0.00064,0.00064"'), ("020", 0.12, "0.0")]
    rows += [("102", 0.124, "0.00064"), ("103", 0.116, "0.00064")]
    lines = ["root           , notes    , omega_cdm , omega_ncdm"]
    lines += [f'abacus_cosm{n} , "one, two", {value} ,{mass}' for n, value, mass in rows]
    rng = np.random.default_rng(0)
    variance = 0.02 * rng.normal(size=(8, 8))
    for number, value, _ in (rows[0], *rows[3:]):
        for part in range(8):
            values = MEAN * (1 + 3 * (value - 0.12) + variance[part] + rng.normal(0, 1e-4, 8))
            np.savetxt(f"base_c{number}_ph000_{part}.txt", np.c_[K, values])
    for seed in range(3000, 3400):
        np.savetxt(f"small_ph{seed}.txt", np.c_[K, MEAN * rng.normal(1, 0.02, 8)])
    suite = sf.read_summaries(
        "base_c{cosmology}_ph{seed}_{subbox}.txt",
        runs=table(lines),
        run_columns={"cosmology": "root", "seed": 0},
        fiducial={"omega_cdm": 0.12, "omega_ncdm": 0.00064},
    )
    assert "Rows of the table of runs whose cosmology has no files: 2." in suite.provenance["notes"]
    result = sf.forecast(suite, covariance_from=sf.read_summaries("small_ph{seed}.txt"))
    assert result.sigma[0] == pytest.approx(SIGMA, rel=0.1)
    assert result.converged

"""Tables of parameters as suites publish them, and one file for each cosmology."""

from pathlib import Path

import h5py
import numpy as np
import pytest

import stablefisher as sf
from howto import follow
from stablefisher.bundle import ROOT

K = np.array([0.1, 0.2, 0.3, 0.4])
RNG = np.random.default_rng(0)
ROWS = {name: RNG.normal(5, 1, (n, 4)) for name, n in [("fiducial", 12), ("Om_m", 5), ("Om_p", 5)]}


def hdf5(path, **datasets):
    with h5py.File(path, "w") as file:
        file.update(datasets)


def by_seed(path, rows, **more):
    hdf5(path, **{f"{path.stem}_{seed}_wst": row for seed, row in enumerate(rows)}, **more)


def reversed_with_seeds(path, rows):
    table = np.column_stack([np.arange(len(rows)), rows])[::-1]
    np.savetxt(path, table, delimiter=",", header="seed,a,b,c,d", comments="")


def with_k(rows):
    return np.stack([np.broadcast_to(K, rows.shape), rows], axis=2)


@pytest.mark.parametrize(
    ("suffix", "write", "options", "placed"),
    [
        ("npy", np.save, {}, False),
        ("npy", lambda path, rows: np.save(path, with_k(rows)), {}, True),
        ("txt", np.savetxt, {}, False),
        ("txt", lambda path, rows: np.savetxt(path, rows, header="0.1 0.2 0.3 0.4"), {}, True),
        ("txt", lambda path, rows: np.savetxt(path, [K, *rows]), {}, True),
        ("csv", reversed_with_seeds, {}, False),
        ("h5", lambda path, rows: hdf5(path, pk=rows, k=K), {}, True),
        (
            "h5",
            lambda path, rows: hdf5(path, pk=rows, b=2 * rows, q=K),
            {"y": "pk", "x": "q"},
            True,
        ),
        (
            "h5",
            lambda path, rows: hdf5(path, p=rows[::-1], seeds=range(len(rows))[::-1]),
            {},
            False,
        ),
        ("hdf5", by_seed, {}, False),
        ("hdf5", lambda path, rows: by_seed(path, rows, other=K), {"y": "*_wst"}, False),
        ("hdf5", lambda path, rows: by_seed(path, with_k(rows)), {}, True),
    ],
)
def test_one_file_for_each_cosmology(tmp_path, suffix, write, options, placed):
    for name, rows in ROWS.items():
        write(tmp_path / f"{name}.{suffix}", rows)
    suite = sf.read_summaries(tmp_path / f"{{cosmology}}.{suffix}", steps={"Om": 0.01}, **options)
    assert suite.fiducial == pytest.approx(ROWS["fiducial"])
    assert suite.along("Om")[0.01] == pytest.approx(ROWS["Om_p"])
    assert np.ravel(suite.x) == pytest.approx(K if placed else range(4))


@pytest.mark.parametrize(
    ("suffix", "write", "message"),
    [
        ("txt", lambda path, rows: np.savetxt(path, np.c_[: len(rows), rows]), "If they are seeds"),
        ("h5", lambda path, rows: hdf5(path, pk=rows, xi=rows), "has the datasets pk, xi"),
        ("h5", lambda path, rows: hdf5(path, pk=rows, k=K[:3]), "but the coordinates"),
        ("h5", lambda path, _: path.write_text("no"), "cannot be read as HDF5"),
        ("npy", lambda path, rows: np.save(path, rows.T), "has 5 rows of 1 numbers"),
    ],
)
def test_files_that_allow_no_one_reading_are_refused(tmp_path, suffix, write, message):
    for name, rows in ROWS.items():
        write(tmp_path / f"{name}.{suffix}", rows)
    with pytest.raises(sf.InputError, match=message):
        sf.read_summaries(tmp_path / f"{{cosmology}}.{suffix}", steps={"Om": 0.01})


@pytest.fixture
def cube(tmp_path, monkeypatch):
    """Three runs, whose statistic is their number, beside the fiducial boxes."""
    monkeypatch.chdir(tmp_path)
    np.save("fiducial.npy", ROWS["fiducial"])
    for number in range(3):
        np.save(f"LH_{number}.npy", np.full(4, number))

    def read(table, **columns):
        Path("table.txt").write_text(table)
        fiducial = {"Om": 0.3, "s8": 0.8}
        options = {"runs": "table.txt", "run_columns": columns, "fiducial": fiducial}
        return sf.read_summaries("{cosmology}.npy", **options)

    return read


BARE = "0.2 0.9\n0.4 0.6\n0.1 0.7\n"
NAMED = "#Name Omega_m s8 seed\n LH_2 0.1 0.7 22\n LH_0 0.2 0.9 20\n LH_1 0.4 0.6 21\n"


@pytest.mark.parametrize(
    ("table", "columns"),
    [
        ("#Omega_m  sigma_8\n" + BARE, {"Om": "Omega_m", "s8": "sigma_8", "cosmology": "LH_{row}"}),
        (BARE, {"Om": 0, "s8": 1, "cosmology": "LH_{row}"}),
        (NAMED, {"Om": "omega_m", "cosmology": "Name"}),
    ],
)
def test_the_user_says_which_column_is_which(cube, table, columns):
    suite = cube(table, **columns)
    runs = suite.offsets[suite.moved][np.argsort(suite.values[suite.moved, 0])]
    assert runs == pytest.approx(np.array([[-0.1, 0.1], [0.1, -0.2], [-0.2, -0.1]]))


@pytest.mark.parametrize(
    ("table", "columns", "message"),
    [
        (NAMED, {"cosmology": "Name"}, "--run-column PARAMETER=Omega_m"),
        (NAMED, {"Om": "Omega_m"}, "no column 'cosmology'"),
        (NAMED, {"Om": "Omega"}, "no column 'Omega' for Om"),
        (NAMED, {"h": "Omega_m"}, "names h, which is not"),
        (BARE, {"Om": 0, "s8": 0}, "is both Om and s8"),
        (BARE, {"Om": 0, "s8": 1, "cosmology": "LH_0"}, "LH_0 has other values above"),
    ],
)
def test_what_is_not_said_is_asked(cube, table, columns, message):
    with pytest.raises(sf.InputError, match=message):
        cube(table, **columns)


def test_camels_tables_with_a_file_for_each_name(real_data, tmp_path):
    table = real_data / "tables/CosmoAstroSeed_IllustrisTNG_L25n256_LH.txt"
    names = ["Omega_m", "sigma_8", "A_SN1", "A_AGN1", "A_SN2", "A_AGN2"]
    lines = [" ".join(["#Name", *names, "seed"])]
    lines += [f"CV_{k} 0.3 0.8 1 1 1 1 {k + 1}" for k in range(12)]
    (tmp_path / "CV.tab").write_text("\n".join(lines))
    omega = np.loadtxt(table, usecols=1)
    rows = {f"LH_{k}": value + K for k, value in enumerate(omega)}
    for name, row in (rows | {f"CV_{k}": row for k, row in enumerate(ROWS["fiducial"])}).items():
        np.save(tmp_path / name, np.transpose([K, row]))
    suite = sf.read_summaries(
        tmp_path / "{cosmology}.npy",
        runs=[table, tmp_path / "CV.tab"],
        run_columns={"cosmology": "Name"},
        fiducial=dict(zip(names, [0.3, 0.8, 1, 1, 1, 1], strict=True)),
    )
    assert suite.fiducial == pytest.approx(ROWS["fiducial"])
    assert suite.moved.sum() == 1000
    assert suite.values[suite.moved, 0] == pytest.approx(suite.offsets[suite.moved, 0] + 0.4)


def test_the_how_to(tmp_path):
    printed = follow(ROOT / "docs/hypercubes.md", tmp_path)
    assert "Pk: converged" in printed
    assert "initial conditions of its own" in " ".join(printed.split())

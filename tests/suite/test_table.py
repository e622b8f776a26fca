import numpy as np
import pytest

from stablefisher import InputError
from stablefisher.suite.read import read_summaries
from toy_summaries import seeds_of

CLEAN = """\
parameter,offset,seed,0.5,1.5
fiducial,0,1,1.0,2.0
fiducial,0,2,1.1,2.2
fiducial,0,10,0.9,2.1
Om,-0.01,1,0.8,1.9
Om,-0.01,2,0.7,2.3
Om,0.01,1,1.2,2.4
Om,0.01,2,1.3,2.5
Mnu,0.1,2,1.4,2.6
Mnu,0.1,10,1.5,2.7
w,derivative,,3.0,-4.0
"""
HEADER, *ROWS = CLEAN.splitlines()


@pytest.fixture
def read(tmp_path):
    def read(text, **described):
        (tmp_path / "own.csv").write_bytes(text.encode())
        return read_summaries(tmp_path / "own.csv", **described)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\n".join([HEADER, *reversed(ROWS)]),
        "\ufeffMy bispectrum\r\n\r\n" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace("parameter", "Parameter").replace("fiducial", "Fiducial"),
        CLEAN.replace("Om,0.01,1,", "Om,+1e-2,01.0,").replace("fiducial,0,", "fiducial,,"),
        "\n".join([f",{HEADER}", *(f"{k},{row}" for k, row in enumerate(ROWS))]),
    ],
    ids=["clean", "reversed", "title", "decimal commas", "tabs", "spellings", "pandas index"],
)
def test_rows_are_matched_by_seed(read, text):
    found = read(text)
    assert found.fiducial.tolist() == [[1.0, 2.0], [1.1, 2.2], [0.9, 2.1]]
    assert seeds_of(found) == ("1", "2", "10")
    assert found.coordinates.tolist() == [0.5, 1.5]
    assert {offset: rows.tolist() for offset, rows in found.along("Om").items()} == {
        -0.01: [[0.8, 1.9], [0.7, 2.3]],
        0.0: [[1.0, 2.0], [1.1, 2.2]],
        0.01: [[1.2, 2.4], [1.3, 2.5]],
    }
    assert found.along("Mnu")[0.0].tolist() == [[1.1, 2.2], [0.9, 2.1]]
    assert found.mean_derivatives["w"].tolist() == [3.0, -4.0]
    assert [found.parameters[name].step for name in ("Om", "Mnu", "w")] == [0.01, 0.1, None]


def test_own_rows_at_offset_zero_come_before_the_fiducial_ones(read):
    found = read(CLEAN + "Mnu,0,10,5,6\nMnu,0,2,7,8\n")
    assert found.along("Mnu")[0.0].tolist() == [[7, 8], [5, 6]]


def test_subboxes_line_up_in_any_order(read):
    found = read(
        "parameter,offset,seed,subbox,a\n"
        "fiducial,0,1,1,11\nfiducial,0,1,0,10\nOm,0.1,1,0,20\nOm,0.1,1,1,23\n"
    )
    assert seeds_of(found) == ("1", "1")
    assert np.ravel(found.along("Om")[0.1] - found.along("Om")[0.0]).tolist() == [10, 12]
    assert found.point_names == ("a",)
    assert found.coordinates is None


def test_curves_restart(read):
    found = read(
        "parameter,offset,seed,k1:5,k1:9,k2:5,k2:9\nfiducial,0,1,1,2,3,4\nw,derivative,,1,1,1,1\n"
    )
    assert found.coordinates.tolist() == [5, 9, 5, 9]
    assert found.curve_names == ("k1", "k1", "k2", "k2")
    assert [curve.tolist() for curve in found.curves] == [[0, 1], [2, 3]]


def test_what_the_file_cannot_say_is_added(read):
    found = read(
        CLEAN + "Om,0.02,1,1,1\nOm,0.02,2,1,1\n",
        fiducial_values={"Om": 0.3, "other": 1},
        steps={"Om": 0.020001},
        labels={"w": "w_0"},
        volume=1e9,
    )
    assert (found.parameters["Om"].fiducial, found.parameters["Om"].step) == (0.3, 0.02)
    assert (found.parameters["w"].label, found.volume) == ("w_0", 1e9)
    with pytest.raises(InputError, match=r"own\.csv: the step of Om, 0.03, is not one of its"):
        read(CLEAN, steps={"Om": 0.03})
    with pytest.raises(InputError, match="volume: Input should be greater than 0"):
        read(CLEAN, volume=-1.0)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("Om,0.01,2,", "Om,0.01,3,", "Om is not seed-matched: offset 0.01 lacks .* seed 2"),
        ("Om,0.01,2,1.3,2.5\n", "", "Om is not seed-matched"),
        ("Mnu,0.1,10", "Mnu,0.1,11", "Mnu is varied on one side only"),
        ("1.3,2.5", "nan,2.5", "line 8: 'nan' is not a finite number"),
        ("1.3,2.5", ",2.5", "line 8: '' is not a finite number"),
        ("1.3,2.5", "1.3", "line 8: 4 fields"),
        ("Om,0.01,2,", "Om,0.01,1,", "lines 7 and 8 are for the same parameter, offset and seed"),
        ("Om,0.01,2,", "om,0.01,2,", "om is spelt Om above"),
        ("Om,0.01,2,", "Om,0.01,,", "line 8: the seed is empty"),
        ("fiducial,0,2", "fiducial,0.1,2", "fiducial row must have the offset 0"),
        ("w,derivative", "Om,derivative", "Om has a mean derivative, so it may have no other row"),
        ("Om,-0.01", "Om,0.009", "look like the parameter's values"),
        ("Mnu,0.1", "Mnu,0", "Mnu has no offset but 0"),
        (",1.5\n", ",redshift\n", "part of the statistic: redshift"),
        ("seed", "realization", "no column 'seed'"),
    ],
)
def test_faults_are_refused_by_file_and_cause(read, old, new, cause):
    with pytest.raises(InputError, match=rf"own\.csv.*{cause}"):
        read(CLEAN.replace(old, new))


@pytest.mark.parametrize("other", ["row", "shot", "sigma8", "err_1"])
def test_columns_of_several_quantities_are_asked_about(read, other):
    header = f"{other},parameter,offset,seed,pk_1,pk_2"
    text = "\n".join([header, *(f"{k},{row}" for k, row in enumerate(ROWS))])
    with pytest.raises(InputError, match=f"part of the statistic: {other}, pk_1.*`y`"):
        read(text)
    for y in ("pk_*", ["pk_1", 5]):
        found = read(text, y=y)
        assert found.fiducial.tolist() == read(CLEAN).fiducial.tolist()
        assert found.provenance["notes"] == [f"Left out: {other}."]


def test_a_numbered_series_is_one_quantity(read):
    assert read(CLEAN.replace("0.5,1.5", "k=0.5,k=1.5")).point_names == ("k=0.5", "k=1.5")


def test_other_subboxes_are_not_matched(read):
    with pytest.raises(InputError, match="seed 1 has other sub-boxes at Om"):
        read("parameter,offset,seed,subbox,a\nfiducial,0,1,0,10\nOm,0.1,1,1,20\n")


def test_a_saved_index_is_left_out(read):
    lines = [f"Unnamed: 0.1,Unnamed: 0,{HEADER}", *(f"{k},{k * k},{r}" for k, r in enumerate(ROWS))]
    assert read("\n".join(lines)).fiducial.tolist() == read(CLEAN).fiducial.tolist()


def with_column(name, values):
    rng = np.random.default_rng(0)
    runs = [("fiducial,0", seed) for seed in range(20)] + [("Om,0.01", seed) for seed in range(5)]
    rows = [f"{r},{s},{v},{rng.normal()}" for (r, s), v in zip(runs, values, strict=True)]
    return "\n".join([f"parameter,offset,seed,{name},b", *rng.permutation(rows)])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("number", [*np.random.default_rng(0).permutation(20), *range(20, 25)]),
        ("slurm", 5_000_000 + np.arange(25) ** 2),
    ],
)
def test_an_identifier_is_not_taken_for_a_point(read, name, values):
    with pytest.raises(InputError, match=f"'{name}' .* is no point"):
        read(with_column(name, values), y="*")


@pytest.mark.parametrize("mean", [0.3, 20, 1e7])
def test_counts_are_points(read, mean):
    counts = np.random.default_rng(0).poisson(mean, 25)
    assert read(with_column("haloes", counts), y=["haloes", "b"]).n_points == 2


def test_numbered_columns_are_no_coordinates(read):
    assert read(CLEAN.replace("0.5,1.5", "0,1")).coordinates is None


def test_seeds_keep_their_digits_in_any_spelling(read):
    long = "12345678901234567890123"
    text = CLEAN.replace("Om,0.01,1,", "Om,0.01,1E+00,").replace("Mnu,0.1,10,", "Mnu,0.1,1.00E+01,")
    found = read(text + f"fiducial,0,{long}1,1,2\nfiducial,0,{long}2,3,4\n")
    assert seeds_of(found) == ("1", "2", "10", f"{long}1", f"{long}2")
    assert (seeds_of(found, "Om"), seeds_of(found, "Mnu")) == (("1", "2"), ("2", "10"))


@pytest.mark.parametrize(
    ("name", "offset", "fiducial"),
    [("Om", 0.3275, {}), ("b1", 2.1, {"b1": 2}), ("w0", -0.95, {"w0": -1})],
)
def test_a_value_is_not_taken_for_an_offset(read, name, offset, fiducial):
    text = "\n".join([HEADER, *ROWS[:3], f"{name},{offset},1,5,6"])
    with pytest.raises(InputError, match=f"{offset} looks like a value of {name}, not an offset"):
        read(text, fiducial_values=fiducial)
    meant = read(text, fiducial_values=fiducial, steps={name: abs(offset)})
    assert offset in meant.along(name)

"""Tables with one row for each bin."""

import numpy as np
import pytest

from stablefisher import InputError
from stablefisher.suite import numbers
from stablefisher.suite.read import read_summaries

K, MODES = [0.02, 0.05, 0.1, 0.3], [13, 13, 79, 117]
RUNS = [("fiducial", 0, seed) for seed in range(5)] + [
    ("Om", offset, seed) for offset in (-0.01, 0.01) for seed in range(2)
]
# (runs, multipoles, bins)
POWER = np.random.default_rng(0).normal(1000, 100, (len(RUNS), 2, len(K))).round(3)


def table(header, fields, shuffled=True):
    """`fields` gives the rows of one bin from its number and its two multipoles."""
    rows = [
        ",".join(map(str, [*run, *row]))
        for run, power in zip(RUNS, POWER, strict=True)
        for b in range(len(K))
        for row in fields(b, *power[:, b])
    ]
    rows = np.random.default_rng(1).permutation(rows) if shuffled else rows
    return "\n".join([f"parameter,offset,seed,{header}", *rows]) + "\n"


CLEAN = table("k,P", lambda b, p0, p2: [(K[b], p0)], shuffled=False)


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setattr(numbers, "_BLOCK", 200)  # so that realizations straddle blocks

    def read(text, **described):
        (tmp_path / "own.csv").write_text(text)
        return read_summaries(tmp_path / "own.csv", **described)

    return read


@pytest.mark.parametrize(
    ("header", "fields", "count", "has_k"),
    [
        ("k,P", lambda b, p0, p2: [(K[b], p0)], 1, True),
        ("wavenumber,P", lambda b, p0, p2: [(K[b], p0)], 1, True),
        ("Nmodes,P0,P2,k", lambda b, p0, p2: [(MODES[b], p0, p2, K[b])], 2, True),
        ("bin,k,P,z", lambda b, p0, p2: [(b, K[b], p0, 0.5)], 1, True),
        ("bin,value", lambda b, p0, p2: [(b, p0)], 1, False),
        ("ell,k,P", lambda b, p0, p2: [(0, K[b], p0), (2, K[b], p2)], 2, True),
        ("k,kind,P", lambda b, p0, p2: [(K[b], "mono", p0), (K[b], "quad", p2)], 2, True),
        ("k,P", lambda b, p0, p2: [(K[b], complex(p0))], 1, True),
    ],
)
def test_rows_in_any_order_give_the_vectors(read, header, fields, count, has_k):
    found, vectors = read(table(header, fields)), POWER[:, :count].reshape(len(RUNS), -1)
    assert found.fiducial.tolist() == vectors[:5].tolist()
    assert found.along("Om")[-0.01].tolist() == vectors[5:7].tolist()
    assert found.along("Om")[0.01].tolist() == vectors[7:].tolist()
    assert found.coordinates.tolist() == K * count if has_k else found.coordinates is None


@pytest.mark.parametrize("other", ["row_id", "shot", "P_nosn"])
def test_a_second_column_that_changes_is_asked_about(read, other):
    text = table(f"k,P,{other}", lambda b, p0, p2: [(K[b], p0, round(1000 * p2))])
    with pytest.raises(InputError, match=f"P, {other} differ from seed to seed"):
        read(text)
    found = read(text, y="P")
    assert found.fiducial.tolist() == POWER[:5, 0].tolist()
    assert f"left out: {other}" in found.provenance["notes"][0]


def test_columns_can_be_chosen_and_a_mean_derivative_needs_no_mode_counts(read):
    text = table("k,P0,P2,Nmodes", lambda b, p0, p2: [(K[b], p0, p2, MODES[b])])
    text += "".join(f"w,derivative,,{k},0,{-k},\n" for k in reversed(K))
    for y in ("p2", 5):
        found = read(text, y=y)
        assert found.fiducial.tolist() == POWER[:5, 1].tolist()
        assert (-found.mean_derivatives["w"]).tolist() == K


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (
            f"Om,0.01,1,0.1,{POWER[8, 0, 2]}\n",
            "",
            r"line 34: seed 1 has 3 rows at Om .* others have 4",
        ),
        ("Om,0.01,1,0.1,", "Om,0.01,1,0.11,", "line 36: k is 0.11, where the fiducial .* 0.1"),
        (f",{POWER[8, 0, 2]}", ",n/a", "line 36: 'n/a' is not a finite number"),
        (f",{POWER[0, 0, 0]}", ",n/a", "line 2: 'n/a' is not a finite number"),
        ("fiducial,0,0,0.02,", "fiducial,0,0,low,", "line 2: 'low' is not a finite number"),
        (",k,", ",subbox,", "the subbox 0.02 looks like a bin's coordinate"),
        (",0.05,", ",0.02,", "lines 2 and 3 are for the same"),
    ],
)
def test_faults_are_refused_by_line(read, old, new, cause):
    with pytest.raises(InputError, match=rf"own\.csv.*{cause}"):
        read(CLEAN.replace(old, new))


@pytest.mark.parametrize("part", [range(4), "wxyz"])
def test_parts_of_a_box_are_not_taken_for_bins(read, part):
    with pytest.raises(InputError, match="a column named subbox"):
        read(table("octant,a,b", lambda b, p0, p2: [(part[b], p0, p2)]))


def test_a_column_of_unreadable_numbers_is_not_passed_over(read):
    with pytest.raises(InputError, match="P2 holds no plain numbers"):
        read(table("k,P0,P2", lambda b, p0, p2: [(K[b], p0, f'"{p2 + 1000:,}"')]))


def test_bins_that_move_with_the_cosmology_are_matched_only_on_request(read):
    text = table("k,P", lambda b, p0, p2: [(K[b], p0)])
    for seed in "01":
        text = text.replace(f"Om,0.01,{seed},0.1,", f"Om,0.01,{seed},0.11,")
    with pytest.raises(InputError, match="Every simulation needs the same bins"):
        read(text)
    found = read(text, x="none")
    assert found.along("Om")[0.01].tolist() == POWER[7:, 0].tolist()
    assert found.coordinates is None


def test_mean_centres_may_differ_between_curves_and_boxes(read):
    def rows(b, p0, p2):
        return [(0, K[b] + 1e-6 * p2, p0), (2, K[b] + 1e-6 * p0, p2)]

    found = read(table("ell,k_mean,P", rows), x="k_mean")
    assert found.fiducial.tolist() == POWER[:5].reshape(5, -1).tolist()
    assert found.curve_names == ("P ell=0",) * 4 + ("P ell=2",) * 4
    assert [curve.tolist() for curve in found.curves] == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_several_columns_may_be_the_coordinates(read):
    sides = [(1, 1), (2, 1), (2, 2), (3, 2)]

    def rows(b, p0, p2):
        return [(2, *sides[b], p2), (0, *sides[b], p0)]

    found = read(table("ell,k1,k2,B", rows), x=["k1", "k2"])
    assert found.fiducial.tolist() == POWER[:5].reshape(5, -1).tolist()
    assert found.coordinates.tolist() == np.array(sides * 2).tolist()
    assert found.curve_names == ("B ell=0",) * 4 + ("B ell=2",) * 4

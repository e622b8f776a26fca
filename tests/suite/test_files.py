"""One file for each simulation, named by a pattern."""

import numpy as np
import pytest

from stablefisher import InputError, forecast
from stablefisher.pipeline.config.design import SuiteDesign
from stablefisher.pipeline.config.sources import summaries_source
from stablefisher.suite.pattern import source_files
from stablefisher.suite.read import read_source, read_summaries
from stablefisher.suite.source import External
from toy_summaries import seeds_of

K = np.array([0.0089, 0.0151, 0.0214, 0.0279, 0.0340, 0.0402])
MODES = np.array([13, 33, 79, 117, 205, 235.0])
SEEDS = {"fiducial": 14, "Om_m": 3, "Om_p": 3}
STEPS = {"Om": 0.01}


def multipoles(cosmology, seed):
    """(3, bins): values that no other simulation has."""
    return np.random.default_rng([seed, *cosmology.encode()]).normal(1000, 100, (3, len(K)))


def expected(cosmology, seeds, count=3):
    return np.array([multipoles(cosmology, seed)[:count].ravel() for seed in seeds])


def text(columns, **how):
    return lambda path, p, seed: np.savetxt(path, np.transpose(columns(p)), **how)


def npy(array):
    return lambda path, p, seed: np.save(path, array(p))


PYLIANS = text(lambda p: [K, *p, MODES])


@pytest.fixture
def suite(tmp_path):
    def suite(write=PYLIANS, name="{cosmology}/{seed}/Pk_m_z=0.txt", seeds=SEEDS):
        for cosmology, count in seeds.items():
            for seed in range(count):
                path = tmp_path / name.format(cosmology=cosmology, seed=seed)
                path.parent.mkdir(parents=True, exist_ok=True)
                write(path, multipoles(cosmology, seed), seed)
        return str(tmp_path / name)

    return suite


def with_halo_count(path, p, seed):
    np.savetxt(path, np.c_[K, p[0]], delimiter="\t", header=f"Nhalos={4000 + seed} BoxSize=1000")


def in_another_order(path, p, seed):
    order = np.roll(np.arange(4), seed)
    names = np.array(["k", "P0", "P2", "Nmodes"])[order]
    np.savetxt(path, np.c_[K, p[0], p[1], MODES][:, order], header=" ".join(names))


def records(p):
    return np.rec.fromarrays([MODES.astype(int), K, *p], names="modes,k,P0,P2,P4")


@pytest.mark.parametrize(
    ("write", "suffix", "count", "has_k"),
    [
        (PYLIANS, "txt", 3, True),
        (text(lambda p: [K, p[0]]), "txt", 1, True),
        (with_halo_count, "txt", 1, True),
        (in_another_order, "dat", 2, True),
        (text(lambda p: [K, MODES, *p], delimiter=",", header="k,Nmodes,P0,P2,P4"), "csv", 3, True),
        (text(lambda p: [np.arange(6), K, p[0]]), "txt", 1, True),
        (text(lambda p: np.c_[K, p[0]]), "txt", 1, True),
        (text(lambda p: [p[0]]), "txt", 1, False),
        (text(lambda p: p[0][:, None]), "txt", 1, False),
        (text(lambda p: [p[0], MODES]), "txt", 1, False),
        (text(lambda p: [np.arange(6), p[0]]), "txt", 1, False),
        (npy(lambda p: p.ravel()), "npy", 3, False),
        (npy(lambda p: np.array([K, *p, MODES])), "npy", 3, True),
        (npy(lambda p: np.c_[K, p[0], MODES]), "npy", 1, True),
        (npy(records), "npy", 3, True),
    ],
)
def test_only_the_statistic_becomes_points(suite, write, suffix, count, has_k):
    found = read_summaries(suite(write, f"Pk_{{cosmology}}_{{seed:03d}}.{suffix}"), steps=STEPS)
    assert found.fiducial.tolist() == expected("fiducial", range(14), count).tolist()
    assert seeds_of(found) == tuple(map(str, range(14)))
    for offset, cosmology in {-0.01: "Om_m", 0: "fiducial", 0.01: "Om_p"}.items():
        assert (found.along("Om")[offset] == expected(cosmology, range(3), count)).all()
    assert found.coordinates.tolist() == [*K] * count if has_k else found.coordinates is None


def test_the_columns_are_named_and_can_be_chosen(suite):
    found = read_summaries(suite(in_another_order), steps=STEPS)
    assert found.point_names[5:7] == ("P0:0.0402", "P2:0.0089")
    assert found.curve_names == ("P0",) * 6 + ("P2",) * 6
    assert "from P0, P2, and their coordinates from k; left out: Nmodes" in str(found.provenance)
    found = read_summaries(suite(), steps=STEPS, y=1, x="none")
    assert (found.fiducial == expected("fiducial", range(14), 1)).all()
    assert (found.coordinates, found.curve_names) == (None, None)
    with pytest.raises(InputError, match=r"column 4 .* same for every seed, as mode counts are"):
        read_summaries(suite(), steps=STEPS, y=[1, 4])


def test_triangles_have_the_coordinates_that_are_named(suite):
    sides = np.array([[3, 3, 3], [6, 3, 3], [6, 6, 3], [6, 6, 6], [9, 6, 3], [9, 6, 6]])
    pattern = suite(text(lambda p: [*sides.T, p[0], p[1], MODES]))
    found = read_summaries(pattern, steps=STEPS, y=3)
    assert found.coordinates is None
    assert found.point_names[1] == "column 0=6 column 1=3 column 2=3"
    found = read_summaries(pattern, steps=STEPS, x=[0, 1, 2], y=[3, 4])
    assert found.coordinates.tolist() == sides.tolist() * 2
    assert found.point_names[7] == "column 4:6,3,3"
    assert [len(curve) for curve in found.curves] == [6, 6]


def centres(p):
    return K + 1e-7 * p[1]


def shot_noise(p):
    return np.full(len(K), p[2, 0])


@pytest.mark.parametrize(
    ("write", "column", "listed"),
    [
        (text(lambda p: [K, p[0], shot_noise(p)]), 1, "columns 1, 2"),
        (text(lambda p: [K, p[0], shot_noise(p), MODES]), 1, "columns 1, 2"),
        (text(lambda p: [K, p[0], p[0] - shot_noise(p), MODES]), 1, "columns 1, 2"),
        (text(lambda p: [K, p[0], p[1], K**2]), 1, "columns 1, 2"),
        (text(lambda p: [K, p[0], p[0] - 5 * p[1]], header="k P0 P0_nosn"), "P0", "P0, P0_nosn"),
        (text(lambda p: [K, *p, MODES], header="k P0 P2 err Nmodes"), "p0", "P0, P2, err"),
        (text(lambda p: [K, centres(p), p[0]]), 2, "columns 1, 2"),
        (text(lambda p: [centres(p), p[0]]), 1, "columns 0, 1"),
        (text(lambda p: [K, p[0], p[1]], header="k M err"), "M", "M, err"),
        (text(lambda p: [K, *p]), 1, "columns 1, 2, 3"),
        (text(lambda p: p), 0, "columns 0, 1, 2"),
    ],
)
def test_several_columns_that_could_be_the_statistic_are_asked_about(suite, write, column, listed):
    with pytest.raises(InputError, match=f"{listed} differ from seed to seed.*`y`"):
        read_summaries(suite(write), steps=STEPS)
    found = read_summaries(suite(write), steps=STEPS, y=column)
    assert (found.fiducial == expected("fiducial", range(14), 1)).all()


@pytest.mark.parametrize("given", [{"x": "ravg"}, {"y": "xi"}])
def test_centres_may_move_from_box_to_box(suite, given):
    pattern = suite(text(lambda p: [centres(p), p[0]], header="ravg xi"))
    found = read_summaries(pattern, steps=STEPS, **given)
    assert found.coordinates == pytest.approx(K + 1e-4, abs=1e-5)
    assert found.n_points == len(K)


def test_one_of_several_unnamed_scales_is_not_taken_for_the_coordinate(suite):
    pattern = suite(text(lambda p: [MODES, K, p[0]]))
    found = read_summaries(pattern, steps=STEPS)
    assert found.coordinates is None
    assert "no coordinates unless `x`" in found.provenance["notes"][0]
    assert read_summaries(pattern, steps=STEPS, x=1).coordinates.tolist() == [*K]


def as_pypower(path, p, seed):
    """The first bin has no modes. An odd multipole is imaginary, and the other parts are noise."""
    noise = seed + 1
    powers = np.transpose([p[0] + 1j * noise, noise + 1j * p[1], p[2] - 1j * noise])
    lines = ["# los = [0. 0. 1.]", f"# shotnoise = {seed}", "# nmodes kmid kavg P0(k) P1(k) P2(k)"]
    lines.append("0 0.001 nan nan+nanj nan+nanj nan+nanj")
    for modes, k, row in zip(MODES, K, powers, strict=True):
        lines.append(f"{modes:.0f} {k} {1.01 * k} " + " ".join(f"{z:.17e}" for z in row))
    path.write_text("\n".join(lines))


def test_pypowers_multipoles_are_read_from_their_complex_numbers(suite):
    found = read_summaries(suite(as_pypower), steps=STEPS)
    assert (found.fiducial == expected("fiducial", range(14))).all()
    assert found.coordinates.tolist() == [*K] * 3
    assert found.curve_names[::6] == ("P0", "P1", "P2")
    found = read_summaries(suite(as_pypower), steps=STEPS, y="P0")
    assert (found.fiducial == expected("fiducial", range(14), 1)).all()


@pytest.mark.parametrize(("save", "suffix"), [(text, "txt"), (npy, "npy")])
def test_other_complex_numbers_are_read_only_if_they_are_real(suite, save, suffix):
    name = f"{{cosmology}}_{{seed}}.{suffix}"
    found = read_summaries(suite(save(lambda p: [K, p[0] + 1e-13j]), name), steps=STEPS)
    assert (found.fiducial == expected("fiducial", range(14), 1)).all()
    with pytest.raises(InputError, match=r"fiducial_0.*imaginary parts are not zero"):
        read_summaries(suite(save(lambda p: [K, p[0] + 1j * p[1]]), name), steps=STEPS)


def test_a_seed_at_the_head_of_each_vector_is_no_point(suite):
    pattern = suite(lambda path, p, seed: np.savetxt(path, [seed, *p[0]]))
    with pytest.raises(InputError, match=r"column 0 \(counting from 0\) numbers the simulations"):
        read_summaries(pattern, steps=STEPS)


QUIJOTE = {"fiducial": 5, "fiducial_ZA": 4, "latin_hypercube": 2} | dict.fromkeys(
    ["Ob_m", "Ob_p", "Ob2_m", "Ob2_p", "Mnu_p", "Mnu_pp", "Mnu_ppp", "w_m", "w_p"], 2
)


@pytest.mark.parametrize("steps", [{}, {"Ob": 0.002, "Mnu": 0.1, "w": 0.05}])
def test_quijotes_folders_stand_at_their_true_offsets(suite, tmp_path, steps):
    pattern = suite(seeds=QUIJOTE)
    (tmp_path / "fiducial/4").rename(tmp_path / "fiducial/NCV_0_4")
    found = read_summaries(pattern, suite="quijote", steps=steps)
    true = {
        "Ob": {-0.002: "Ob2_m", -0.001: "Ob_m", 0: "fiducial", 0.001: "Ob_p", 0.002: "Ob2_p"},
        "Mnu": {0: "fiducial_ZA", 0.1: "Mnu_p", 0.2: "Mnu_pp", 0.4: "Mnu_ppp"},
        "w": {-0.05: "w_p", 0: "fiducial_ZA", 0.05: "w_m"},
    }
    for name, folders in true.items():
        assert list(found.along(name)) == list(folders)
        for offset, folder in folders.items():
            assert (found.along(name)[offset] == expected(folder, range(2))).all()
    assert len(found.fiducial) == 4
    assert [one.step for one in found.parameters.values()] == [0.002, 0.1, 0.05]
    assert "not used: latin_hypercube" in found.provenance["notes"][-1]
    assert (found.volume, found.parameters["w"].fiducial) == (1e9, -1)


@pytest.mark.parametrize(
    ("name", "stated"),
    [
        ("Ob", {"names": {"Ob_p": "Ob_p"}}),
        ("w", {"names": {"w_p": "w_p"}}),
        ("Mnu", {"baselines": {"Mnu": "fiducial"}}),
    ],
)
def test_folders_that_may_be_quijotes_are_asked_about(suite, name, stated):
    pattern = suite(seeds=QUIJOTE | {"Om_m": 2, "Om_p": 2})
    with pytest.raises(InputError, match="--suite quijote"):
        read_summaries(pattern, steps={name: 0.1})
    found = read_summaries(pattern, steps={name: 0.1, "Om": 0.01}, **stated).along(name)
    assert (found[0.1] == expected(f"{name}_p", range(2))).all()
    assert (found[0] == expected("fiducial", range(2))).all()


@pytest.mark.parametrize("seed", [0, 7])
def test_a_fiducial_file_of_zeros_does_not_change_the_layout(suite, tmp_path, seed):
    pattern = suite()
    np.savetxt(tmp_path / f"fiducial/{seed}/Pk_m_z=0.txt", np.zeros((6, 5)))
    with pytest.raises(InputError, match=f"fiducial/{seed}/Pk.*column 0 is 0, where"):
        read_summaries(pattern, steps=STEPS)


def test_a_config_says_which_files_are_read(suite, tmp_path):
    pattern = suite(seeds={"base": 6, "za": 6, "up": 4, "M_p3": 4, "M_p2": 4})
    design = SuiteDesign(
        parameters={"M": {"step": 0.5, "offsets": [1, 3], "baseline": "za"}},
        seeds={"fiducial": "1-4", "variations": 2},
    )
    source = summaries_source(
        External(path=pattern, names={"fiducial": "base", "M_p": "up"}), design
    )
    assert sorted(str(file.parent.relative_to(tmp_path)) for file in source_files(source)) == [
        *("M_p3/1", "M_p3/2", "base/1", "base/2", "base/3", "base/4"),
        *("up/1", "up/2", "za/1", "za/2"),
    ]
    found = read_source(source)
    assert list(found.along("M")) == [0, 0.5, 1.5]
    assert (found.along("M")[0.5] == expected("up", [1, 2])).all()


def test_lines_of_sight_share_their_seed(suite):
    for axis in "01":
        pattern = suite(name=f"{{cosmology}}/{{seed}}/Pk_RS{axis}.txt")
    found = read_summaries(pattern.replace("RS1", "RS{subbox}"), steps=STEPS)
    assert seeds_of(found, "Om") == ("0", "0", "1", "1", "2", "2")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no file for Om_p seed 1"),
        ("", r"Om_p/1/Pk.*no rows"),
        (np.c_[K, K, K, K, MODES][:4], r"Om_p/1/Pk.*has 4 rows of 5 numbers, but .* has 6 rows"),
        (np.c_[K / 0.67, K, K, K, MODES], r"Om_p/1/Pk.*bin 0 .* column 0 is 0.0132836, where"),
        (np.c_[K, K, K * np.nan, K, MODES], r"Om_p/1/Pk.*column 2 is not a finite number"),
        ("1 2 3 4 5\n1 2", r"Om_p/1/Pk.*line 2: 2 fields"),
    ],
)
def test_a_faulty_file_is_named(suite, tmp_path, content, cause):
    pattern, path = suite(), tmp_path / "Om_p/1/Pk_m_z=0.txt"
    if content is None:
        path.unlink()
    elif isinstance(content, str):
        path.write_text(content)
    else:
        np.savetxt(path, content)
    with pytest.raises(InputError, match=cause):
        read_summaries(pattern, steps=STEPS)


@pytest.mark.parametrize(
    ("old", "new", "given", "cause"),
    [
        ("", "", {}, "give each varied parameter's step.*The cosmologies are Om_m, Om_p, fiducial"),
        ("", "", {"steps": {"h": 0.02}}, "no file is of the cosmology h_m"),
        ("", "", {"steps": {"Om": 0.02}, "suite": "quijote"}, "Quijote's step in Om is 0.01"),
        ("Pk_m", "Pk_cb", {"steps": STEPS}, "no file matches"),
    ],
)
def test_a_faulty_pattern_is_explained(suite, old, new, given, cause):
    with pytest.raises(InputError, match=cause):
        read_summaries(suite().replace(old, new), **given)


def test_one_array_is_answered_with_the_layouts(tmp_path):
    np.save(tmp_path / "Pk.npy", np.ones((5, 3)))
    with pytest.raises(InputError, match=r"Pk\.npy: .*table.*\.npz.*\{cosmology\}/\{seed\}"):
        read_summaries(tmp_path / "Pk.npy")


def test_quijotes_separate_universes_are_read_only_once_they_are_converted(suite):
    def write(path, p, seed):
        side = {"DC_m": 1.012, "DC_p": 0.988}.get(path.parent.parent.name, 1)
        np.savetxt(path, np.c_[K / side, p[0]])

    folders = ["Om_m", "Om_p", "DC_m", "DC_p", "low", "high"]
    pattern = suite(write, seeds={"fiducial": 14} | dict.fromkeys(folders, 3))
    survey = {"survey_volume": 4e9, "points": [0, 1], "kl_draws": 1}
    for options in ({}, {"x": "none"}, {"steps": {"Om": 0.01, "DC": 0.035}}):
        found = read_summaries(pattern, suite="quijote", **options)
        assert list(found.parameters) == ["Om"]
        with pytest.raises(InputError, match="in their own lengths"):
            forecast(found, **survey)
    assert forecast(found, periodic=True, **survey).super_sample is None

    found = read_summaries(pattern, suite="quijote", names={"DC_m": "low", "DC_p": "high"})
    assert (found.along("DC")[0.035] == expected("high", range(3), 1)).all()
    result = forecast(found, **survey)
    assert (result.parameters, result.super_sample) == (("Om",), "separate universes")


def test_triumvirates_header_names_the_columns(suite):
    header = "Box size: 1000\n[0] k_cen, [1] k_eff, [2] nmodes, [3] Re{pk0_raw}, [4] Re{pk0_shot}"
    pattern = suite(text(lambda p: [K, 1.01 * K, MODES, *p[:2]], header=header, delimiter="\t"))
    with pytest.raises(InputError, match=r"Re\{pk0_raw\}, Re\{pk0_shot\} differ from seed"):
        read_summaries(pattern, steps=STEPS)
    found = read_summaries(pattern, steps=STEPS, y="Re{pk0_raw}")
    assert found.x == pytest.approx(K)
    assert found.fiducial == pytest.approx(expected("fiducial", range(14), 1))


def whole_numbers(header):
    return text(lambda p: [np.arange(1, 7), p[0]], fmt="%d", delimiter=",", **header)


def test_two_columns_of_whole_numbers_are_not_one_with_a_decimal_comma(suite):
    counts = expected("fiducial", range(14), 1).astype(int)
    named = whole_numbers({"header": "bin,count", "comments": ""})
    assert (read_summaries(suite(named), steps=STEPS).fiducial == counts).all()
    assert (
        read_summaries(suite(whole_numbers({"header": "bin,count"})), steps=STEPS).fiducial
        == counts
    ).all()
    with pytest.raises(InputError, match=r"Pk_m_z=0\.txt, line 1: the comma may separate two"):
        read_summaries(suite(whole_numbers({})), steps=STEPS)


def test_a_title_with_a_comma_does_not_split_a_decimal_comma(suite):
    def write(path, p, seed):
        np.savetxt(path, p[0], fmt="%.4f", header="xi(r), monopole", comments="")
        path.write_text(path.read_text().replace(".", ","))

    with pytest.raises(InputError, match="the comma may separate two"):
        read_summaries(suite(write), steps=STEPS)


def test_one_named_column_may_have_a_decimal_comma(suite):
    def write(path, p, seed):
        np.savetxt(path, p[0], header="power", comments="")
        path.write_text(path.read_text().replace(".", ","))

    found = read_summaries(suite(write), steps=STEPS)
    assert (found.fiducial == expected("fiducial", range(14), 1)).all()


def test_seeds_are_chosen_only_by_a_range_and_only_of_a_pattern(suite, tmp_path):
    assert len(read_summaries(suite(), steps=STEPS, fiducial_seeds="0-9").fiducial) == 10
    with pytest.raises(InputError, match="fiducial_seeds"):
        read_summaries(suite(), steps=STEPS, fiducial_seeds="0:10")
    with pytest.raises(InputError, match=r"`fiducial_seeds` .* are for a pattern"):
        read_summaries(tmp_path / "table.csv", fiducial_seeds="0-9")

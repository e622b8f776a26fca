"""Ranges, priors, derived parameters, systematics and nuisance terms, against plain numpy."""

import numpy as np
import pytest
from getdist.covmat import CovMat

import stablefisher as sf
from stablefisher.fisher.inputs import check_options, spans_of
from stablefisher.fisher.options import ForecastOptions
from stablefisher.fisher.parameters.expressions import Expression, Value
from stablefisher.fisher.parameters.priors import prior_matrix
from stablefisher.fisher.point_names import PointNames
from stablefisher.forecasts.option_files import with_files_read

VALUES = {"Om": 0.3175, "Ob": 0.049, "h": 0.6711, "ns": 0.9624, "s8": 0.834}
QUICK = {"selection": "all", "kl_draws": 1}
X = np.linspace(0.1, 1, 10)
MEAN = 5 + np.sin(6 * X)
SLOPES = {"a": np.ones(10), "b": X, "c": X**2}


def suite(slopes=SLOPES, noise=0.001, mean=MEAN, boxes=300, seed=0):
    """Ten points with unit noise, and 20 seeds at ±0.1 in each parameter."""
    rng = np.random.default_rng(seed)
    fiducial = mean + rng.normal(size=(boxes, 10))
    variations = {
        name: {
            x: fiducial[:20] + x * slope + noise * rng.normal(size=(20, 10)) * bool(x)
            for x in (-0.1, 0, 0.1)
        }
        for name, slope in slopes.items()
    }
    return {"fiducial": fiducial, "variations": variations, "steps": dict.fromkeys(slopes, 0.1)}


def precision(fiducial):
    n, d = fiducial.shape
    return np.linalg.inv(np.cov(fiducial.T)) * (n - d - 2) / (n - 1)


def prior(varied, free=None, values=VALUES, **options):
    settings = with_files_read(
        ForecastOptions.checked(statistics="pk", fiducial_values=values, **options)
    )
    return prior_matrix(settings, varied, free or varied, {})


def covariance(widths, seed=1):
    root = np.random.default_rng(seed).normal(size=(len(widths), 2 * len(widths)))
    return np.corrcoef(root) * np.outer(widths, widths)


def test_quijote_agrees_with_plain_numpy(real_data, tmp_path):
    data, names = np.load(real_data / "quijote_pk.npz"), list(VALUES)
    k, fiducial = data["coordinates"], data["fiducial"]
    variations = {n: dict(zip(data[f"{n}_offsets"], data[n], strict=True)) for n in names}
    steps = {n: data[f"{n}_offsets"][1] for n in names}
    given = covariance([0.05, 0.01, 5.0, 0.1])
    CovMat(matrix=given, paramNames=["omegam", "tau", "H0", "ns"]).saveToFile(tmp_path / "p.covmat")
    change = -0.05 * fiducial.mean(axis=0) * k**2
    np.savetxt(tmp_path / "feedback.txt", change)
    result = sf.forecast(
        fiducial,
        variations,
        steps,
        coordinates=k,
        range=(0.02, 0.3),
        prior_file=tmp_path / "p.covmat",
        priors={"Ob": 0.01},
        fiducial_values=VALUES,
        derived={"S8": "s8*(Om/0.3)**0.5"},
        systematics={"feedback": tmp_path / "feedback.txt"},
        volume_ratio=2,
        periodic=True,
        derivative="difference",
        **QUICK,
    )

    kept = (k >= 0.02) & (k <= 0.3)
    slopes = np.array([(data[n][1] - data[n][0]).mean(axis=0) / 2 / steps[n] for n in names])
    weights = 2 * slopes[:, kept] @ precision(fiducial[:, kept])
    fisher, units = weights @ slopes[:, kept].T, np.array([1, 0.01, 1])
    ours = given[np.ix_([0, 2, 3], [0, 2, 3])] * np.outer(units, units)
    fisher[np.ix_([0, 2, 3], [0, 2, 3])] += np.linalg.inv(ours)
    fisher[1, 1] += 0.01**-2
    s8 = VALUES["s8"] * (VALUES["Om"] / 0.3) ** 0.5
    gradients = np.vstack([np.eye(5), [s8 / 2 / VALUES["Om"], 0, 0, 0, s8 / VALUES["s8"]]])
    expected = gradients @ np.linalg.inv(fisher) @ gradients.T
    shifts = gradients @ np.linalg.solve(fisher, weights @ change[kept])

    # Plain numpy leaves in the derivatives' noise, which is a few parts in a thousand here.
    assert result.converged
    assert result.extended_covariance == pytest.approx(expected, rel=0.01)
    assert result.derived["S8"].fiducial == pytest.approx(s8)
    found = result.shifts["feedback"].values()
    assert [s.in_sigma for s in found] == pytest.approx(shifts / np.diag(expected) ** 0.5, abs=0.01)
    assert [s.shift for s in found] == pytest.approx(shifts, rel=0.03)
    assert result.prior.marginalised == ("tau",)


def test_a_range_gives_the_forecast_of_the_shorter_vector():
    short, outside = suite(), np.random.default_rng(5).normal(size=(300, 3000))

    def padded(values):
        junk = outside[: len(values)] * values.sum()
        return np.hstack([junk, values, junk])

    runs = {n: {x: padded(v) for x, v in at.items()} for n, at in short["variations"].items()}
    x = np.concatenate([np.linspace(-1, 0, 3000), X, np.linspace(2, 3, 3000)])
    options = {"coordinates": x, "range": [0.1, 1], "exclude": "0-2999,3004", "kl_draws": 5}
    cut = sf.forecast(padded(short["fiducial"]), runs, short["steps"], **options)
    plain = sf.forecast(**short, coordinates=X, exclude=[4], kl_draws=5)
    assert cut.sigma_interval == pytest.approx(plain.sigma_interval)
    assert cut.paper.sigma == pytest.approx(plain.paper.sigma)
    assert cut.paper.points.tolist() == (plain.paper.points + 3000).tolist()
    assert cut.projection[3000:3010] == pytest.approx(plain.projection)
    assert cut.set_aside == {3004: "excluded"}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"range": [0, 1], "coordinates": None}, "needs coordinates"),
        ({"range": [2, None]}, "holds no point"),
        ({"range": [1, 0]}, "lower end first"),
        ({"range": {"pk": [0, 1]}}, "names 'pk'"),
        ({"range": [0.5, 1], "points": "0-2"}, "none of `points`"),
        ({"derived": {"d": "a*b"}}, "fiducial value of a, b"),
        ({"derived": {"d": "a + e"}}, "e is no parameter"),
        ({"derived": {"a": "2*b"}}, "has that name"),
        (
            {"derived": {"d": "2*a"}, "fixed": ["a"], "fiducial_values": {"a": 1}},
            "none of the free",
        ),
        ({"prior_covariance": (["x"], [[1]])}, "say nothing of the free"),
        ({"prior_covariance": (["A", "b"], np.eye(2))}, "leaves a, c without a prior, .* know: A"),
        ({"prior_covariance": (["a", "b"], [[1, 0.5], [0, 1]])}, "not symmetric"),
        ({"prior_covariance": (["a", "b"], [[1, 2], [2, 1]])}, "not positive definite"),
        ({"prior_covariance": (["a", "b"], np.ones((2, 2)))}, "not positive definite"),
        ({"prior_covariance": (["a"], [[1]]), "prior_names": {"x": "b"}}, "prior_names has x"),
        ({"systematics": {"s": np.ones(9)}}, "has 9 values"),
        ({"systematics": {"s": np.ones((10, 1))}}, "one value for each point"),
        ({"systematics": {"s": [[0, 1], [0.5, 1]]}}, "doesn't reach the point at 0.6"),
        ({"systematics": {"s": np.transpose([X, X, X])}}, "holds 2 curves"),
        ({"systematics": {"s": np.transpose([range(9), X[1:]])}}, "counts the rows"),
        ({"systematics": {"s": np.transpose([X, X])}, "coordinates": None}, "there are none"),
        ({"systematics": {"s": [[0, 1], [1, 1]]}, "blocks": {"p": 5, "q": 5}}, "which statistic"),
        ({"systematics": {"s": np.full(10, np.nan)}}, "point 0 is nan"),
        ({"priors": {"a": 1e-200}}, "too narrow"),
        ({"prior_covariance": np.eye(2)}, "give the pair"),
        ({"prior_fisher": (["a", "b"], [[1, 2], [2, 1]])}, "negative eigenvalue"),
        ({"prior_fisher": [(["a"], [[1]]), (["a"], [[1]])]}, "given twice"),
        ({"exclude": "at 0.15"}, "no point 'at 0.15'. They run from 'at 0.1' to 'at 1'"),
        ({"exclude": "at 0.1 of curve 2"}, "no point"),
        ({"exclude": "pk at 0.1"}, "names 'pk'"),
        ({"exclude": "at 0.1", "blocks": {"p": 5, "q": 5}}, "name the statistic"),
        ({"exclude": "at the end"}, "no name of points"),
        ({"exclude": "0.1"}, "no index"),
        ({"amplitude": True, "blocks": {"p": 5, "q": 5}}, "say which"),
    ],
)
def test_bad_options_are_refused_by_cause(options, words):
    with pytest.raises(sf.InputError, match=words):
        sf.forecast(**suite(), **{"coordinates": X} | options)


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os').getcwd()",
        "x.real",
        "[x][0]",
        "x if x else 1",
        "9**9**9**9",
        "1" * 900,
        "-" * 900 + "x",
        "(" * 400 + "x" + ")" * 400,
        "x+" * 1000 + "x",
        "(-x)**0.5",
        "1/(x - 2)",
        "x # 2",
        "",
    ],
    ids=lambda text: text[:20],
)
def test_only_finite_arithmetic_is_evaluated(text):
    with pytest.raises(sf.InputError):
        Expression(text).evaluate(lambda name: Value(2.0, {name: 1.0}))


def test_derivatives_of_expressions_match_differences():
    text, at = "-x**y/sqrt(x + 3) - log10(x*y)*exp(-y) + sin(x)*cos(y)^2 - log(y)", (1.3, 0.7)

    def plain(x, y):
        wave = np.sin(x) * np.cos(y) ** 2
        return -(x**y) / np.sqrt(x + 3) - np.log10(x * y) * np.exp(-y) + wave - np.log(y)

    found = Expression(text).evaluate(lambda name: Value(at["xy".index(name)], {name: 1.0}))
    slopes = [(plain(*(at + h)) - plain(*(at - h))) / 2e-6 for h in 1e-6 * np.eye(2)]
    assert [found.value, found.slopes["x"], found.slopes["y"]] == pytest.approx(
        [plain(*at), *slopes]
    )


def test_a_derived_error_is_that_of_the_same_quantity_as_a_parameter():
    """With d = a + 2b and b as the parameters, b moves the statistic by its slope less 2 of a's."""
    arrays = suite({"a": SLOPES["a"], "b": X}, noise=0.03)
    given = covariance([1.0, 2.0])
    options = {"prior_covariance": (["a", "b"], given), "fiducial_values": {"a": 1, "b": 1}}
    derived = sf.forecast(**arrays, derived={"d": "a + 2*b"}, **options, **QUICK).derived["d"]
    a, b = arrays["variations"].values()
    arrays["variations"] = {"a": a, "b": {x: b[x] - 2 * (a[x] - a[0]) for x in a}}
    turn = np.array([[1, 2], [0, 1]])
    direct = sf.forecast(**arrays, prior_covariance=(["a", "b"], turn @ given @ turn.T), **QUICK)
    assert derived.sigma == pytest.approx(direct.sigma[0])
    assert derived.sigma_interval == pytest.approx(direct.sigma_interval[0], rel=0.01)


def test_a_derived_error_may_be_bounded_where_the_parameters_are_not():
    arrays = suite({"a": X, "b": 2 * X}, noise=0)
    derived = {"d": "a + 2*b", "e": "d - b"}
    result = sf.forecast(**arrays, derived=derived, fiducial_values={"a": 0, "b": 0}, **QUICK)
    sigma, (low, high) = result.error("d")
    assert sigma == pytest.approx((X @ precision(arrays["fiducial"]) @ X) ** -0.5)
    assert 0.85 * sigma < low < sigma < high < 1.15 * sigma
    assert np.isinf([*result.sigma, result.derived["e"].sigma]).all()


def test_an_unknown_derived_error_withholds_the_verdict():
    """A prior on a − b sets both errors. Their sum is measured far better, but by noisy slopes."""
    arrays = suite({"a": X, "b": X}, noise=0.3)
    options = {"fiducial_values": {"a": 0, "b": 0}, **QUICK}
    options["prior_covariance"] = ["a", "b"], [[1, -0.9], [-0.9, 1]]
    arrays["variations"]["b"] = arrays["variations"]["a"] | {
        x: v + 1e-6 * x * X**2 for x, v in arrays["variations"]["a"].items() if x
    }
    options |= {"volume_ratio": 30, "periodic": True}
    assert sf.forecast(**arrays, **options).converged
    verdict = sf.forecast(**arrays, **options, derived={"d": "a + b"}).verdict
    assert verdict.status == "not converged"
    assert "error on d" in verdict.text
    assert verdict.more_seeds


def test_a_prior_is_conditioned_on_fixed_and_marginalised_over_unvaried_parameters():
    given = covariance([0.01, 0.02, 0.03])
    options = {"prior_covariance": (["Om", "sigma8", "ns"], given)}
    fisher, account = prior(["Om", "s8"], ["Om"], **options)
    assert fisher.item() == pytest.approx(np.linalg.inv(given[:2, :2])[0, 0])
    assert (account.conditioned_on, account.marginalised) == (("s8",), ("ns",))


def test_a_chains_parameters_are_translated_and_its_derived_columns_add_nothing():
    values = {"Om": 0.3, "Ob": 0.05, "h": 0.7, "As": 2e-9, "Mnu": 0.06}
    truth = covariance([3e-4, 5e-5, 5e-4, 3e-12])
    om, ob, h, amplitude = np.random.default_rng(0).normal(size=(4, 50))
    draws = np.array([om, ob, h, amplitude]).T @ np.linalg.cholesky(truth).T
    om, ob, h, amplitude = (draws + list(values.values())[:4]).T
    chain = {
        "ombh2": ob * h**2,
        "omch2": (om - ob) * h**2 - 0.06 / 93.14,
        "H0": 100 * h,
        "logA": np.log(1e10 * amplitude),
        "omegamh2": om * h**2,
    }
    given = list(chain), np.cov(list(chain.values()))
    fisher, account = prior(list(values), list(values)[:4], values, prior_covariance=given)
    assert np.diag(np.linalg.inv(fisher)) == pytest.approx(draws.var(axis=0, ddof=1), rel=0.02)
    assert account.marginalised == ("omegamh2",)
    # The chain varied h and Ob. A suite that doesn't must not take them for known.
    fisher, _ = prior(["Om"], values=values, prior_covariance=given)
    assert 1 / fisher.item() == pytest.approx(om.var(ddof=1), rel=0.02)
    with pytest.raises(sf.InputError, match=r"logA = .* fiducial value of As"):
        prior(["As"], values={}, prior_covariance=given)


@pytest.mark.parametrize(
    "text",
    [
        "# a b\n4 1\n1 9\n",
        "\ufeff#a b\r\n\r\n  0.4E+01\t1.0\r\n1 9\r\n\r\n",
        "a,b\n4,1\n1,9\n,\n",
        "a;b\n4,0;1\n1;9,0\n",
        "# From a chain of ours\n# a w b\n4 0 1\n0 0 0\n1 0 9",
    ],
)
def test_a_covmat_reads_alike_however_it_was_saved(text, tmp_path):
    (path := tmp_path / "p.covmat").write_bytes(text.encode())
    assert prior(["b", "a"], prior_file=path)[0] == pytest.approx(np.linalg.inv([[9, 1], [1, 4]]))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("4 1\n1 9\n", "must name"),
        ("# a b\n4 1\n", "square"),
        ("# a b\n4 1\n1 x\n", "line 3"),
        ("# a a\n4 1\n1 9\n", "twice"),
        ("# a b\n4 1\n1 nan\n", "finite"),
    ],
)
def test_a_bad_covmat_is_refused_by_name_and_cause(text, words, tmp_path):
    (path := tmp_path / "p.covmat").write_text(text)
    with pytest.raises(sf.InputError, match=f"p.covmat.*{words}"):
        prior(["a"], prior_file=path)


SURVEY = np.array([[4e-6, -1e-6], [-1e-6, 4e-6]])


def test_a_fisher_matrix_gives_the_prior_of_its_covariance(tmp_path):
    fisher, names = np.linalg.inv(SURVEY), ["Omegam", "h"]
    np.savetxt(text := tmp_path / "fisher.txt", fisher, header="Omegam h")
    np.savetxt(inverse := tmp_path / "covariance.txt", SURVEY, header="Omegam h")
    np.save(array := tmp_path / "fisher.npy", fisher)
    for options in (
        {"prior_file": text},
        {"prior_file": inverse},
        {"prior_covariance": inverse},
        {"prior_fisher": text},
        {"prior_fisher": {"file": array, "names": names}},
        {"prior_fisher": (names, array)},
        {"prior_fisher": (names, fisher)},
    ):
        assert prior(["Om", "h"], **options)[0] == pytest.approx(fisher)
    assert "Fisher matrix" in prior(["Om", "h"], prior_file=text)[1].source
    with pytest.raises(sf.InputError, match=r"fisher\.npy: you must name the matrix's 2"):
        prior(["Om", "h"], prior_file=array)


@pytest.mark.parametrize(
    "text", ["# a b\n1e6 0\n0 1e6", "# Om h\n4 0\n0 4", "# Om h\n1e4 0\n0 1e-4"]
)
def test_a_matrix_that_may_be_of_either_kind_is_asked_about(text, tmp_path):
    (path := tmp_path / "p.txt").write_text(text)
    with pytest.raises(sf.InputError, match="covariance or a Fisher matrix"):
        prior(["a", "b", "Om", "h"], prior_file=path)


@pytest.mark.parametrize("digits", [5, 7, 17])
@pytest.mark.parametrize("seed", range(5))
def test_a_singular_fisher_matrix_is_marginalised_over_its_other_names(digits, seed):
    """The data see only the sum of two foregrounds, and nothing of ns."""
    slopes = np.random.default_rng(seed).normal(size=(8, 3)) * [100, 50, 1]
    whole = np.column_stack([slopes, 0.7 * slopes[:, 2], np.zeros(8)])
    rounded = [[float(f"{x:.{digits}g}") for x in row] for row in whole.T @ whole]
    given = {"prior_fisher": (["Om", "h", "A_sz", "xi", "ns"], rounded)}
    _, account = prior(["Om", "h", "ns"], **given)
    expected = np.diag(np.linalg.inv(slopes.T @ slopes)) ** 0.5
    assert account.sigma == pytest.approx({"Om": expected[0], "h": expected[1]}, rel=1e-3)


def test_several_priors_are_added_before_what_they_share_is_marginalised_over(tmp_path):
    cmb, bao = 1e-4 * np.array([[1, -0.95], [-0.95, 1]]), 1e-4 * np.array([[1, 0.9], [0.9, 1]])
    both = np.linalg.inv(cmb) + np.linalg.inv(bao)
    files = [tmp_path / "cmb.covmat", tmp_path / "bao.covmat"]
    for file, matrix in zip(files, (cmb, bao), strict=True):
        np.savetxt(file, matrix, header="omegam h")
    assert prior(["Om", "h"], prior_file=files)[0] == pytest.approx(both)
    mixed = {"prior_file": files[0], "prior_fisher": (["Om", "h"], np.linalg.inv(bao))}
    assert 1 / prior(["Om"], **mixed)[0].item() == pytest.approx(np.linalg.inv(both)[0, 0])


def test_a_meaning_for_one_prior_does_not_change_the_same_name_in_another():
    plain, of_class = (["omega_b"], [[1e-6]]), (["omega_b", "tau_reio"], 1e-8 * np.eye(2))
    with pytest.raises(sf.InputError, match=r"its omega_b is Ob\*h\*\*2, but"):
        prior(["Ob", "h"], prior_covariance=[plain, of_class], prior_names={"omega_b": "Ob"})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"prior_covariance": (["ombh2"], [[1e-8]])}, "fiducial value of Ob"),
        ({"prior_covariance": (["Om", "sigma"], np.eye(2))}, "don't know: sigma"),
        ({"derived": {"d": "Om*ns"}}, "ns is no parameter"),
        ({"priors": {"h": 1}, "parameters": ["Om"]}, "held fixed"),
        ({"fixed": ["Mnu"]}, "names 'Mnu'"),
    ],
)
def test_options_are_checked_without_a_suite(options, words):
    varied, given = (
        ["Om", "h", "Mmin"],
        {"statistics": "pk", "fiducial_values": {"Om": 0.3, "h": 0.7}},
    )
    with pytest.raises(sf.InputError, match=words):
        check_options(ForecastOptions(**given, **options), varied, ["Mmin"])
    sound = {"prior_covariance": (["omegam", "H0"], np.diag([1e-4, 1])), "amplitude": True}
    check_options(ForecastOptions(**given, **sound, priors={"Mmin": 1}), varied, ["Mmin"])


def test_a_nuisance_parameter_stays_free_unless_it_is_fixed():
    arrays = suite({"Om": np.ones(10), "Mmin": 1 + 0.3 * X})
    options = {"parameters": ["Om"], "nuisance": ["Mmin"], **QUICK}
    slopes = np.array([np.ones(10), 1 + 0.3 * X])
    fisher = slopes @ precision(arrays["fiducial"]) @ slopes.T
    free = sf.forecast(**arrays, **options).sigma[0]
    assert free == pytest.approx(np.linalg.inv(fisher)[0, 0] ** 0.5, rel=0.02)
    fixed = sf.forecast(**arrays, **options, fixed=["Mmin"]).sigma[0]
    assert fixed == pytest.approx(fisher[0, 0] ** -0.5, rel=0.02)


@pytest.mark.parametrize(
    ("names", "points"),
    [
        ("pk at 0.123", [1, 5]),
        ("m/pk at 0.1 to 0.3 of curve 2, xi at 1", [4, 5, 6, 9]),
        (["pk at 0.2 to 9", 0], [0, 2, 3, 6, 7]),
    ],
)
def test_points_are_excluded_by_statistic_and_coordinate(names, points):
    x = [*[0.1, 0.123456, 0.3, 0.4] * 2, np.nan, np.nan]
    options = {"coordinates": x, "blocks": {"m/pk": 8, "m/xi": 2}, "gain_over": "pk", **QUICK}
    by_name = sf.forecast(**suite(), exclude=names, **options)
    by_index = sf.forecast(**suite(), exclude=points, **options)
    assert sorted(by_name.set_aside) == points
    assert by_name.gains.sigma == pytest.approx(by_index.gains.sigma)


@pytest.mark.parametrize("seed", range(5))
def test_the_names_in_messages_stand_for_exactly_their_points(seed):
    rng = np.random.default_rng(seed)
    x = np.full((60, 3), np.nan)
    x[:30, 0] = np.tile(np.sort(1e13 * (1 + rng.uniform(0, 10.0**-seed, 15))), 2)
    x[30:50] = np.tile(rng.uniform(size=(10, 3)), (2, 1))
    names = PointNames(x, spans_of({"hmf": 30, "bk": 20, "bare": 10}))
    points = np.flatnonzero(rng.uniform(size=60) < 0.6).tolist()
    assert sorted(k for name in names.of(points) for k in names.find(name)) == points
    assert names.in_words([51, 53, 54, 55]) == "the points of bare at 1 and of bare at 3 to 5"


def test_a_suite_may_vary_h_and_the_amplitude_in_another_form():
    given = ["h", "A_s"], np.diag([0.01, 2e-11]) ** 2
    _, account = prior(["H0", "logA"], values={"logA": np.log(20)}, prior_covariance=given)
    assert account.sigma == pytest.approx({"H0": 1, "logA": 0.01})


@pytest.mark.parametrize(
    ("other", "amplitude", "words"), [("N_ur", 2e-9, "N_ur"), ("b", 2, "2e-9")]
)
def test_camb_is_not_asked_what_it_would_get_wrong(other, amplitude, words):
    options = {"fiducial_values": VALUES | {"As": amplitude}, "derived": {"S": "s8"}}
    with pytest.raises(sf.InputError, match=words):
        sf.forecast(**suite({"As": X, other: X**2}), **options)


def test_sigma8_follows_from_as_through_camb():
    import camb

    def direct(om):
        settings = {"H0": 67.11, "ombh2": 0.049 * 0.6711**2, "omch2": (om - 0.049) * 0.6711**2}
        parameters = camb.set_params(**settings, mnu=0, As=2.13e-9, ns=0.9624, WantCls=False)
        parameters.set_matter_power(redshifts=[0], kmax=1.5, silent=True)
        return camb.get_results(parameters).get_sigma8_0() * (om / 0.3) ** 0.5

    values = {name: x for name, x in VALUES.items() if name != "s8"} | {"As": 2.13e-9}
    arrays = suite({"Om": X, "As": X**2})
    options = {"fiducial_values": values, "derived": {"S8": "sigma8*sqrt(Om/0.3)"}}
    found = sf.forecast(**arrays, **options, **QUICK).derived["S8"]
    below, above = direct(0.3145), direct(0.3205)
    assert found.fiducial == pytest.approx((above + below) / 2, rel=1e-3)
    assert found.gradient == pytest.approx(
        [(above - below) / 0.006, found.fiducial / 2 / 2.13e-9], rel=3e-3
    )


def test_amplitude_and_shot_noise_are_marginalised_over_and_cost_nothing():
    arrays = suite({"b": X}, mean=50 + 20 * np.sin(6 * X))
    options = {"coordinates": np.tile(X[:4], 3)[:10], "blocks": {"m/pk": 8, "m/xi": 2}}
    terms = {"amplitude": "pk", "shot_noise": ["pk"], "priors": {"shot_noise_pk": 2}}
    result = sf.forecast(**arrays, **options, **terms, **QUICK)
    place = np.arange(10)
    slopes = np.array([X, arrays["fiducial"].mean(axis=0) * (place < 8), place < 4])
    fisher = slopes @ precision(arrays["fiducial"]) @ slopes.T + np.diag([0, 0, 1 / 4])
    assert result.parameters == ("b", "amplitude_pk", "shot_noise_pk")
    assert result.sigma == pytest.approx(np.diag(np.linalg.inv(fisher)) ** 0.5, rel=0.01)
    assert (result.converged, result.simulations) == (True, 340)


def test_the_noise_of_the_mean_does_not_break_an_amplitudes_degeneracy():
    result = sf.forecast(**suite({"a": MEAN}), amplitude=True, **QUICK)
    assert np.isinf(result.sigma_interval[:, 1]).all()
    assert not result.converged


K, FINE = np.linspace(0.1, 0.5, 5), np.geomspace(0.01, 0.42, 30)


@pytest.mark.parametrize(
    ("table", "header"),
    [
        (np.transpose([K * 1.02, 2 * K, 1 - K]), "k dP0 dP2"),  # the mean k of each bin's modes
        (np.transpose([2 * K, 1 - K, K]), "dP0 dP2 k remark"),
        ([K, 2 * K, 1 - K], ""),
        ([[0, 0, 1], [1, 2, 0]], ""),
        (np.transpose([np.tile(K, 2), [*2 * K, *1 - K]]), ""),
        (np.transpose([range(10), [*2 * K, *1 - K]]), ""),
        (np.transpose([FINE, 2 * FINE, 1 - FINE])[::-1], ""),
    ],
)
def test_a_systematic_may_be_a_table_against_the_coordinate(table, header, tmp_path):
    form = "%.17g %.17g %.17g checked" if "remark" in header else "%.17g"
    np.savetxt(path := tmp_path / "feedback.txt", table, form, header=header)
    given = {"table": path, "column": [*2 * K, *1 - K]}
    shifts = sf.forecast(
        **suite(), coordinates=np.tile(K, 2), range=[None, 0.4], systematics=given, **QUICK
    ).shifts
    for name, expected in shifts["column"].items():
        assert shifts["table"][name].shift == pytest.approx(expected.shift)


@pytest.mark.parametrize(
    "text",
    [
        "# Om s8\n400 0 # Om\n0 900 # s8\n",
        "# Om s8\n400,0\n0,900\n",
        "# Om s8\nA made-up Fisher matrix\n400 0\n0 900\n",
        "Om s8\n-----\n400 0\n0 900\n",
    ],
)
def test_a_priors_file_may_have_remarks(tmp_path, text):
    (tmp_path / "prior.txt").write_text(text)
    given = ForecastOptions(statistics=("pk",), prior_fisher=tmp_path / "prior.txt")
    (prior,) = with_files_read(given).prior_fisher
    assert (prior.names, prior.matrix) == (("Om", "s8"), ((400, 0), (0, 900)))

"""`sf.corner_plot` and `stablefisher corner`."""

import io
import warnings
from itertools import combinations

import matplotlib
import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib.text import Text
from scipy.stats import chi2

import stablefisher as sf
from stablefisher.cli.main import main
from stablefisher.fisher.result import posterior
from stablefisher.forecasts.record import plain
from stablefisher.storage import write_json

FIDUCIAL = {"Om": 0.3175, "s8": 0.834, "As": 2.1e-9, "w": -1.0, "Mnu": 0.0, "shot noise": None}
FIDUCIAL |= {f"nuisance_number_{k}": 13.65 * 10**k for k in range(6)}
LONG = r"the density of matter today, $\Omega_{\rm m}$, as the forecast has it"


def record(p=2, seed=0, status="converged", rank=None, **changes):
    """As in forecast.json, with errors of a few per cent."""
    names, values = list(FIDUCIAL)[:p], list(FIDUCIAL.values())[:p]
    rows = np.random.default_rng(seed).normal(size=(rank or p + 3, p))
    rows /= [0.03 * abs(value or 1) for value in values]
    estimate = posterior(rows.T @ rows)
    return plain(estimate) | {
        "parameters": names,
        "labels": [None] * p,
        "fiducial": values,
        "sigma_interval": plain(np.outer(estimate.sigma, [0.9, 1.1])),
        "paper": None,
        "volume": 1e9,
        "conditions": "Errors are for a box.",
        "verdict": {"status": status},
        **changes,
    }


def words(figure):
    return [text.get_text() for text in figure.findobj(Text) if text.get_visible()]


def collisions(figure):
    """The pairs of words, legends and panels that overlap, and what leaves the figure."""
    boxes = [(f"panel {k}", axes.bbox) for k, axes in enumerate(figure.axes)]
    boxes += [("legend", legend.get_window_extent()) for legend in figure.legends]
    texts = list(figure.texts)
    for axes in figure.axes:
        texts += axes.texts
        for axis in filter(lambda axis: axis.get_visible(), (axes.xaxis, axes.yaxis)):
            texts += [axis.label, *axis.get_ticklabels()]
    boxes += [(text.get_text(), text.get_window_extent()) for text in texts if text.get_text()]
    found = [
        (a, b)
        for (a, one), (b, other) in combinations(boxes, 2)
        if one.padded(-0.2).overlaps(other.padded(-0.2))
    ]
    inside = figure.bbox.padded(0.5).contains
    return found + [name for name, box in boxes if not (inside(*box.p0) and inside(*box.p1))]


@pytest.mark.parametrize(("p", "long"), [(1, True), (2, False), (3, True), (6, False), (12, True)])
def test_no_word_touches_another_or_a_panel(p, long):
    labels = {"Om": LONG, "s8": r"\log_{10}(M_{\rm min}/h^{-1}M_\odot)+\alpha_{\rm sat}"}
    labels = dict(list(labels.items())[: p * long])
    forecasts = {LONG if long else "a": record(p), r"b $\frac{$": record(p, seed=1)}
    figure = sf.corner_plot(forecasts, labels=labels)
    assert collisions(figure) == []
    assert figure.get_figwidth() <= (7.0 if p < 12 else 8.0)
    assert all(len(axes.get_xticks()) >= 2 for axes in figure.axes)


def scaled(factor, **changes):
    """The usual record, with errors that many times as large."""
    one = record(**changes)
    return one | {
        "sigma": [factor * sigma for sigma in one["sigma"]],
        "covariance": (factor**2 * np.array(one["covariance"])).tolist(),
    }


def share_of_axis(figure, label):
    """The width of a forecast's 95% contour over that of the first panel of contours."""
    panel = figure.axes[1]
    (outline,) = [one for one in panel.patches if one.get_label() == f"_95% {label}"]
    return np.ptp(outline.get_xy()[:, 0]) / np.ptp(panel.get_xlim())


@pytest.mark.parametrize("factors", [(100, 1, 3), (1, 3, 100)])
def test_a_wide_forecast_does_not_shrink_the_others_to_dots(factors):
    figure = sf.corner_plot({str(factor): scaled(factor) for factor in factors})
    assert share_of_axis(figure, "1") > 0.15
    assert share_of_axis(figure, "3") < 1 < share_of_axis(figure, "100")
    alike = sf.corner_plot({"1": scaled(1), "3": scaled(3)})
    assert 0.8 < share_of_axis(alike, "3") < 1


def test_axes_end_at_what_is_allowed_unless_limits_are_given():
    wide = scaled(100, allowed={"Om": [0.2, None]})
    low, high = sf.corner_plot(wide).axes[1].get_xlim()
    assert low == 0.2 and high > 0.3175 + 2 * wide["sigma"][0]
    figure = sf.corner_plot(wide, limits={"Om": (0.1, None), "s8": (0.8, 0.9)})
    assert figure.axes[1].get_xlim() == (0.1, high)
    assert figure.axes[1].get_ylim() == figure.axes[2].get_xlim() == (0.8, 0.9)
    assert collisions(figure) == []


def test_a_parameter_that_no_run_takes_below_zero_is_not_drawn_there():
    boxes = np.random.default_rng(0).normal(size=(400, 4))
    offsets = {"Mnu": (0, 0.1, 0.2), "fNL": (-0.1, 0.1)}
    slopes = {"Mnu": np.ones(4), "fNL": np.arange(4)}
    runs = {name: {x: boxes + x * slopes[name] for x in offsets[name]} for name in offsets}
    zeros = dict.fromkeys(offsets, 0.0)
    result = sf.forecast(boxes, runs, dict.fromkeys(offsets, 0.1), fiducial_values=zeros)
    panel = sf.corner_plot(result).axes[1]
    assert panel.get_xlim()[0] == 0 and panel.get_ylim()[0] < 0


def test_a_results_contours_are_marginalised_and_centred():
    rng = np.random.default_rng(0)
    boxes, slopes = rng.normal(size=(400, 6)), 100 * rng.normal(size=(3, 6))
    runs = {n: {x: boxes + x * slopes[k] for x in (-0.01, 0.01)} for k, n in enumerate("abc")}
    result = sf.forecast(boxes, runs, dict.fromkeys("abc", 0.01), selection="all", kl_draws=1)
    figure = sf.corner_plot(result, ["c", "a"], fiducial={"c": 0.8})

    panel, inverse = figure.axes[1], np.linalg.inv(result.covariance[np.ix_([2, 0], [2, 0])])
    outlines = {one.get_label()[1:4]: one.get_xy() for one in panel.patches if not one.get_fill()}
    assert outlines.keys() == {"68%", "95%"}
    for label, outline in outlines.items():
        shifts = outline - (0.8, 0)
        found = np.einsum("ni,ij,nj->n", shifts, inverse, shifts)
        np.testing.assert_allclose(found, chi2.ppf(int(label[:2]) / 100, 2), rtol=1e-6)
    assert (panel.get_xlabel(), panel.get_ylabel()) == ("c", r"$\Delta$ a")
    assert not figure.legends


def test_only_a_converged_forecast_is_filled_and_drawn_without_a_warning():
    with warnings.catch_warnings(action="error"):
        firm = sf.corner_plot({"a": record()})
    with pytest.warns(UserWarning, match="The forecast a has not converged"):
        loose = sf.corner_plot({"a": record(status="not converged")})
    assert [sum(one.get_fill() for one in f.axes[1].patches) for f in (firm, loose)] == [2, 0]
    assert {one.get_linestyle() for one in loose.axes[1].patches} == {"--"}
    assert words(firm) == words(loose)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (record(rank=1), "b leaves Om and s8 unbounded"),
        (record(status="not assessed"), "only lower limits"),
        (record(nuisance=["s8"], sigma_interval=[[0, 1]] * 2), "error on s8 is not known to 25%"),
        (record(p=1), "Held fixed: s8 in b"),
        (record(volume=2e9), "1e9 for a and 2e9 for b"),
        (record(realization_volume=1e6), "errors of b are for periodic boxes"),
        (record(fiducial=[0.3, 0.834]), "different fiducial values of Om"),
    ],
)
def test_what_a_figure_cannot_say_is_a_warning(other, message):
    with pytest.warns(UserWarning, match=message):
        sf.corner_plot({"a": record(), "b": other})


def test_the_warning_names_the_fiducial_value_that_is_drawn():
    forecasts = {"a": record(), "b": record(fiducial=[0.3, 0.834])}
    with pytest.warns(UserWarning, match=r"values of Om; 0\.31 is shown"):
        figure = sf.corner_plot(forecasts, fiducial={"Om": 0.31})
    assert np.mean(figure.axes[1].get_xlim()) == pytest.approx(0.31)


def test_matplotlibs_settings_neither_change_nor_matter():
    images = []
    for settings in ({}, {"font.size": 30, "xtick.labelsize": 30, "pdf.fonttype": 3}):
        with matplotlib.rc_context(settings):
            before = dict.copy(matplotlib.rcParams)  # which doesn't choose a backend
            figure = sf.corner_plot({"a": record()})
            figure.savefig(pdf := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
            assert dict.copy(matplotlib.rcParams) == before
        images.append(pdf.getvalue())
    assert images[0] == images[1]
    assert b"/Type3" not in images[0]


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    forecasts = {"pk": record(3, nuisance=["As"]), "joint": record(3, 1, "not converged")}
    forecasts["joint"]["nuisance"] = ["As"]
    write_json("forecast.json", "forecast", {"forecasts": forecasts})
    (tmp_path / "other.json").write_text("[1]")
    return forecasts


def test_a_stored_forecast_is_drawn_without_its_nuisance_parameters(stored):
    assert len(sf.corner_plot({"P(k)": ("forecast.json", "pk")}).axes) == 3


@pytest.mark.parametrize(
    ("forecasts", "options", "message"),
    [
        ("absent.json", {}, "absent.json: there is no such file"),
        ("other.json", {}, "other.json: not a forecast.json"),
        ({"a": "forecast.json"}, {}, "name one of its forecasts; it holds pk and joint"),
        (("forecast.json", "vvf"), {}, "there is no forecast vvf"),
        ([1, 2], {}, "a list is not a forecast"),
        ({}, {}, "no forecast to show"),
        (".", {"parameters": ["S8"]}, "no forecast has a parameter S8; they have Om, s8 and As"),
        (".", {"labels": {"om": "x"}}, "no forecast has a parameter om"),
        (".", {"fiducial": {"Om": np.nan}}, "must be a number"),
        (".", {"limits": {"om": (0, 1)}}, "no forecast has a parameter om"),
        (".", {"limits": {"Om": (1, 0)}}, "give the lower end of Om first"),
        (".", {"limits": {"Om": (5, None)}}, "the axis of Om would run from 5 to"),
        (".", {"limits": {"Om": (0, np.nan)}}, "finite"),
        (".", {"colors": ["red"]}, "a colour for each of the 2"),
    ],
)
def test_wrong_input_is_named(stored, forecasts, options, message):
    with pytest.raises(sf.InputError, match=message):
        sf.corner_plot(forecasts, **options)


def test_the_command(stored, tmp_path):
    arguments = ["corner", ".", "--legend", "$P(k)$", "--legend", "50% & more", "--table", "t.tex"]
    arguments += ["--limits", "Om=0.3,none"]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert "Warning: The forecast 50% & more has not converged" in result.stderr
    assert (tmp_path / "corner.pdf").read_bytes().startswith(b"%PDF")
    lines = (tmp_path / "t.tex").read_text().splitlines()
    assert lines[5] == r"Parameter & Fiducial & $P(k)$ & 50\% \& more \\"
    assert [cell.count("dagger") for cell in lines[7].split(" & ")] == [0, 0, 0, 1]
    shown = [float(cell.split("$")[0]) for cell in lines[9].split("&")[1:]]
    assert shown == pytest.approx([0.834, *(one["sigma"][1] for one in stored.values())], rel=0.05)

    labelled = {"$P(k)$": (".", "pk"), "50% & more": (".", "joint")}
    with pytest.warns(UserWarning, match="not converged"):
        sf.corner_plot(labelled, table="python.tex")
    assert (tmp_path / "python.tex").read_text().splitlines() == lines

    (tmp_path / "corner.pdf").write_text("mine")
    assert "add --force" in CliRunner().invoke(main, arguments).output
    assert (tmp_path / "corner.pdf").read_text() == "mine"

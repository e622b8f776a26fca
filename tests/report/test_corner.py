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
from stablefisher.fisher.matrices import posterior
from stablefisher.forecasts.record import plain
from stablefisher.report.figures.contours import Gaussian
from stablefisher.report.figures.corner import Posterior, Shown, corner
from stablefisher.report.figures.style import house_style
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


@pytest.mark.parametrize("p", [1, 3])
def test_nor_do_the_reports_annotations(p):
    shown = [Shown(name, name, value) for name, value in list(FIDUCIAL.items())[:p]]
    each = [Posterior(LONG[: 9 * k], Gaussian.of_record(record(p, k)), "k") for k in range(1, 4)]
    with house_style():
        figure = corner(shown, each, "A note. " * 30)
    assert collisions(figure) == []
    assert sum(word.startswith("σ = ") for word in words(figure)) == 3 * p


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
        (record(fiducial=[0.3, 0.834]), "different fiducial values of Om"),
    ],
)
def test_what_a_figure_cannot_say_is_a_warning(other, message):
    with pytest.warns(UserWarning, match=message):
        sf.corner_plot({"a": record(), "b": other})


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
        (".", {"colors": ["red"]}, "a colour for each of the 2"),
    ],
)
def test_wrong_input_is_named(stored, forecasts, options, message):
    with pytest.raises(sf.InputError, match=message):
        sf.corner_plot(forecasts, **options)


def test_the_command(stored, tmp_path):
    arguments = ["corner", ".", "--legend", "$P(k)$", "--legend", "50% & more", "--table", "t.tex"]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert "Warning: The forecast 50% & more has not converged" in result.stderr
    assert (tmp_path / "corner.pdf").read_bytes().startswith(b"%PDF")
    lines = (tmp_path / "t.tex").read_text().splitlines()
    assert lines[5] == r"Parameter & Fiducial & $P(k)$ & 50\% \& more \\"
    assert [cell.count("dagger") for cell in lines[7].split(" & ")] == [0, 0, 0, 1]
    shown = [float(cell.split()[0]) for cell in lines[8].split("&")[1:]]
    assert shown == pytest.approx([0.834, *(one["sigma"][1] for one in stored.values())], rel=0.05)

    (tmp_path / "corner.pdf").write_text("mine")
    assert "add --force" in CliRunner().invoke(main, arguments).output
    assert (tmp_path / "corner.pdf").read_text() == "mine"

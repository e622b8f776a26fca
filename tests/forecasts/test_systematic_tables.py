"""A systematic's table is matched to the statistic's curves by its header."""

from dataclasses import replace

import numpy as np
import pytest

import stablefisher as sf
from stablefisher.fisher.options import ForecastOptions
from stablefisher.forecasts.analysis import analyse
from stablefisher.forecasts.option_files import resolved
from toy_summaries import toy

K = np.linspace(0.1, 0.6, 6)
FIRST, SECOND = 0.1 * K, 0.05 - 0.2 * K
QUICK = {"selection": "all", "kl_draws": 1}


def statistic(*curves):
    """Twelve points in curves of those names, or in two curves without names."""
    names = tuple(np.repeat(curves, 12 // len(curves)).tolist()) if curves else None
    coordinates = np.linspace(0.1, 0.6, 12) if len(curves) == 1 else np.tile(K, 2)
    return replace(toy(seeds=(100, 10)), coordinates=coordinates, curve_names=names)


def shift(parts, change):
    settings = ForecastOptions.checked(statistics=tuple(parts), systematics={"s": change}, **QUICK)
    # The workflow stores its settings as JSON.
    stored = ForecastOptions.model_validate_json(resolved(settings, {}).model_dump_json())
    return analyse(parts, stored).result.shifts["s"]["Om"].shift


def saved(folder, header, *columns):
    np.savetxt(folder / "change.txt", np.transpose(columns), header=header)
    return folder / "change.txt"


@pytest.mark.parametrize(
    ("curves", "header"),
    [
        (("P0", "P2"), "k P2 P0"),
        (("P0", "P2"), "k dP2 dP0"),
        (("P0", "P2"), "k delta_P_2(k) delta_P_0(k)"),
        (("P0", "P2"), "k quadrupole monopole"),
        (("P ell=0", "P ell=2"), "k dP2 dP0"),
        (("monopole", "quadrupole"), "k dP2 dP0"),
        (("P2", "P0"), "k dP0 dP2"),
        (("near", "far"), "k d_far d_near"),
    ],
)
def test_columns_may_come_in_any_order(curves, header, tmp_path):
    parts = {"pk": statistic(*curves)}
    expected = shift(parts, [*FIRST, *SECOND])
    assert expected != pytest.approx(shift(parts, [*SECOND, *FIRST]), rel=0.1)
    assert shift(parts, saved(tmp_path, header, K, SECOND, FIRST)) == pytest.approx(expected)


def test_a_table_is_matched_to_its_own_statistic_of_a_joint_forecast():
    parts = {"a/xi": toy(seeds=(100, 10), seed=1), "a/pk": statistic("P0", "P2")}
    records = np.rec.fromarrays([K, SECOND, FIRST], names="k,P2,P0")
    expected = shift(parts, [*np.zeros(12), *FIRST, *SECOND])
    assert shift(parts, {"pk": records}) == pytest.approx(expected)


def test_a_lone_column_may_have_any_name_but_another_multipoles(tmp_path):
    parts = {"pk": statistic("P0")}
    expected = shift(parts, 0.1 * parts["pk"].coordinates)
    for name in ("delta", "dP0", "model2"):
        assert shift(parts, saved(tmp_path, f"k {name}", K, FIRST)) == pytest.approx(expected)
    with pytest.raises(sf.InputError, match="Nothing uses dP2"):
        shift(parts, saved(tmp_path, "k dP2", K, FIRST))


@pytest.mark.parametrize(
    ("curves", "header", "words"),
    [
        (("P0", "P2"), "k dP0 err", "Nothing uses err. No column is for P2"),
        (("P0", "P2"), "k dP0 dP4", "Nothing uses dP4"),
        (("P0", "P2"), "k xi0 xi2", "Nothing uses xi0, xi2"),
        (("P0", "P2"), "k P0 dP0", "No column is for P2"),
        (("P0", "P2"), "P0 P2 err", "must be the coordinate"),
        (("P0",), "k dP0 err", "Nothing uses err"),
        ((), "k dP0 err", "dP0, err, but .* no names"),
        ((), "k dP2 dP0", "dP2, dP0, but .* no names"),
    ],
)
def test_a_header_that_does_not_fit_the_curves_is_refused(curves, header, words, tmp_path):
    with pytest.raises(sf.InputError, match=f"systematic s, .*{words}"):
        shift({"pk": statistic(*curves)}, saved(tmp_path, header, K, FIRST, SECOND))


@pytest.mark.parametrize("header", ["", "k dP0 dP2", "k monopole quadrupole"])
def test_curves_without_names_take_columns_that_are_in_order(header, tmp_path):
    parts = {"pk": statistic()}
    expected = shift(parts, [*FIRST, *SECOND])
    assert shift(parts, saved(tmp_path, header, K, FIRST, SECOND)) == pytest.approx(expected)


def test_words_that_may_tell_the_curves_apart_are_not_dropped(tmp_path):
    rows = [f"{k} {curve} 0.1" for curve in ("P2", "P0") for k in K]
    (tmp_path / "change.txt").write_text("\n".join(["k curve delta", *rows]))
    with pytest.raises(sf.InputError, match="column curve may say which curve"):
        shift({"pk": statistic("P0", "P2")}, tmp_path / "change.txt")


@pytest.mark.parametrize("rows", [[["k", "P0"]], [[0.1, "P0"]], [["k", "P0"], [0.1, np.nan]]])
def test_a_table_needs_finite_numbers_under_its_header(rows):
    with pytest.raises(sf.InputError, match="systematics"):
        shift({"pk": statistic("P0")}, rows)

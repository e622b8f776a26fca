"""Nuisance parameters, and the files of a forecast's settings, from summaries to plans."""

from dataclasses import replace

import numpy as np
import pytest

from stablefisher.errors import InputError
from stablefisher.fisher.options import ForecastOptions
from stablefisher.forecasts.analysis import analyse
from stablefisher.forecasts.next_runs import next_runs
from stablefisher.forecasts.option_files import resolved
from stablefisher.forecasts.record import complete_forecast
from stablefisher.suite.model import Parameter
from toy_summaries import altered, seeds_of, toy, variations_of

QUICK = {"selection": "all", "kl_draws": 1}


def with_threshold(summaries, noise=1e-4, size=0.05):
    """With a parameter that has no fiducial value, measured on the first 40 fiducial rows."""
    rng, rows = np.random.default_rng(3), summaries.fiducial[:40]
    slope = size * np.linspace(-1, 2, summaries.n_points) ** 2
    runs = {x: rows + x * slope + abs(x) * noise * rng.normal(size=rows.shape) for x in (-1, 0, 1)}
    return altered(
        summaries,
        parameters={**summaries.parameters, "Mmin": Parameter(step=1.0, nuisance=True)},
        variations={**variations_of(summaries), "Mmin": runs},
        variation_seeds={"Mmin": seeds_of(summaries)[:40]},
    )


def test_another_samples_nuisance_parameter_has_no_derivative():
    parts = {"a/pk": with_threshold(toy(seeds=(150, 10))), "b/xi": toy(seeds=(150, 10), seed=1)}
    settings = ForecastOptions(
        statistics=tuple(parts), amplitude="xi", systematics={"s": {"xi": [0.01] * 12}}, **QUICK
    )
    found = complete_forecast("both", parts, settings)
    result, alone = found.analysis.result, found.analysis.result.alone["b/xi"]
    assert result.parameters == alone.parameters == ("Om", "ns", "Mmin", "amplitude_xi")
    assert result.nuisance == ("Mmin", "amplitude_xi")
    assert result.simulations == 150 + 2 * 2 * 10 + 10

    runs, own = parts["a/pk"].along("Mmin"), found.analysis.joint.fiducial
    slope = np.append((runs[1] - runs[-1]).mean(axis=0) / 2, np.zeros(12))
    information = result.hartlap * slope @ np.linalg.solve(np.cov(own.T), slope)
    assert result.conditional_sigma[2] == pytest.approx(information**-0.5, rel=1e-3)
    plain = analyse(parts, ForecastOptions(statistics=("b/xi",), amplitude="xi", **QUICK)).result
    assert alone.sigma[[0, 1, 3]] == pytest.approx(plain.sigma, rel=1e-3)
    assert alone.converged
    assert "except on the nuisance parameter Mmin" in alone.verdict.text


def test_a_plan_never_moves_a_nuisance_parameter():
    parts = {"a/pk": with_threshold(toy(seeds=(150, 4), noise=1.5)), "b/pk": toy(seeds=(150, 4))}
    derived = {"tilt": "ns/Om"}
    forecasts = {
        name: (
            parts,
            ForecastOptions(statistics=(name,), shot_noise=True, derived=derived, **QUICK),
        )
        for name in parts
    }
    found = next_runs(forecasts)
    assert found.precisions["a/pk"].parameters == ("Om", "ns", "tilt")
    assert found.plan.converges
    assert {tuple(run.values) for run in found.runs()} == {("Om", "ns")}


def test_a_noisy_nuisance_derivative_is_not_blamed_on_the_simulations():
    parts = {"pk": with_threshold(toy(seeds=(150, 10), noise=0.01), noise=0.07, size=0.005)}
    verdict = analyse(parts, ForecastOptions(statistics=("pk",), **QUICK)).result.verdict
    assert (verdict.limit, verdict.more_varied_simulations) == ("derivatives", 0)
    assert "derivative for Mmin" in verdict.text


def test_resolved_settings_hold_their_files_and_survive_json(tmp_path):
    (covmat := tmp_path / "p.covmat").write_text("# omegam H0\n1e-4 0\n0 1\n")
    np.save(change := tmp_path / "change.npy", np.full(12, 0.01))
    settings = ForecastOptions.checked(
        statistics="pk",
        prior_file=covmat,
        systematics={"offset": change},
        derived={"omh2": "Om*h^2"},
        **QUICK,
    )
    assert settings.input_files == [covmat, change]
    text = resolved(settings, {"h": 0.7}).model_dump_json()
    covmat.unlink()
    change.unlink()
    stored = ForecastOptions.model_validate_json(text)
    result = analyse({"pk": toy()}, stored).result
    assert result.prior.sigma == pytest.approx({"Om": 0.01})
    assert result.derived["omh2"].sigma == pytest.approx(0.49 * result.sigma[0])
    assert list(result.shifts["offset"]) == ["Om", "ns", "omh2"]
    with pytest.raises(InputError, match="no such file"):
        resolved(settings, {})


@pytest.mark.parametrize("held", [{"fixed": ["ns"]}, {"parameters": ["Om"]}])
def test_a_fixed_parameter_is_known_in_the_prior_though_its_runs_are_not_used(held):
    prior = ["omegam", "n_s"], 1e-4 * np.array([[1, 0.8], [0.8, 1]])
    settings = ForecastOptions(statistics=("pk",), prior_covariance=prior, **held, **QUICK)
    account = analyse({"pk": toy()}, settings).result.prior
    assert account.conditioned_on == ("ns",)
    assert account.sigma == pytest.approx({"Om": 0.01 * np.sqrt(1 - 0.8**2)})


def test_a_nuisance_step_may_leave_some_sub_boxes_as_they_were():
    part = with_threshold(toy(seeds=(150, 10)))
    runs = part.along("Mmin")  # views of its values
    for offset in (-1, 1):
        runs[offset][::4] = runs[0][::4]
    result = analyse({"pk": part}, ForecastOptions(statistics=("pk",), **QUICK)).result
    slope = (runs[1] - runs[-1]).mean(axis=0) / 2
    information = result.hartlap * slope @ np.linalg.solve(np.cov(part.fiducial.T), slope)
    assert result.conditional_sigma[2] == pytest.approx(information**-0.5, rel=0.02)


def test_a_nuisance_parameters_matched_rows_are_no_standard_for_the_simulations():
    parts = {"pk": with_threshold(toy(seeds=(150, 20), noise=4))}
    verdict = analyse(parts, ForecastOptions(statistics=("pk",), **QUICK)).result.verdict
    assert verdict.limit == "derivatives"


def test_a_survey_in_another_unit_than_the_boxes_is_asked_about():
    def ratio(box, survey):
        settings = ForecastOptions(statistics=("pk",), survey_volume=survey, **QUICK)
        return analyse({"pk": replace(toy(), volume=box)}, settings).result.settings.volume_ratio

    for box, survey in ((1e9, 20), (1, 2e10)):
        with pytest.raises(InputError, match=r"must be in \(Mpc/h\)³"):
            ratio(box, survey)
    assert [ratio(1e9, 2e10), ratio(1, 20), ratio(1e9, 1e8)] == [20, 20, 0.1]

"""Chains of other programs as priors, against CAMB run the other way and against real chains."""

import math
import sys

import numpy as np
import pytest

import stablefisher as sf
from stablefisher.fisher.options import ForecastOptions
from stablefisher.fisher.parameters import quantities
from stablefisher.fisher.parameters.priors import prior_matrix
from stablefisher.forecasts.option_files import with_files_read

VALUES = {"Om": 0.3175, "Ob": 0.049, "h": 0.6711, "ns": 0.9624, "s8": 0.834}
OURS = list(VALUES)
WITH_AS = ["Om", "Ob", "h", "ns", "As"]  # these need no σ8, which is slow
# About Planck's errors, under CosmoMC's names.
PLANCK = {"omegabh2": 1.5e-4, "omegach2": 1.2e-3, "theta": 3e-4, "logA": 0.014, "ns": 0.004}
PLANCK |= {"tau": 0.007, "calPlanck": 0.0025}


def prior(varied, free=None, values=None, **options):
    values = VALUES | {"As": 2.1e-9, "Mnu": 0.0} | (values or {})
    settings = with_files_read(
        ForecastOptions.checked(statistics="pk", fiducial_values=values, **options)
    )
    return prior_matrix(settings, varied, free or varied, {})


def chain(errors):
    """Names and a covariance with those errors. Its correlations depend only on their number."""
    root = np.random.default_rng(1).normal(size=(len(errors), 2 * len(errors)))
    widths = list(errors.values())
    return list(errors), np.corrcoef(root) * np.outer(widths, widths)


def renamed(errors, **changes):
    """The same chain with each of those names replaced by (another, its size over the first's)."""
    pairs = [changes.get(name, (name, 1)) for name in errors]
    return {new: size * error for (new, size), error in zip(pairs, errors.values(), strict=True)}


CENTRE = {"omegabh2": 0.0224, "omegach2": 0.12, "theta": 1.041, "logA": 3.045, "ns": 0.965}
CENTRE |= {"mnu": 0.1, "nnu": 3.044, "w": -1.0, "wa": 0.0, "omk": 0.0, "nrun": 0.0}


def as_sampled(**changes):
    """CAMB's parameters near CENTRE, as a sampler sets them: it solves for H0 at the angle."""
    import camb

    point = {name: value + changes.get(name, 0) for name, value in CENTRE.items()}
    return camb.set_params(
        ombh2=point.pop("omegabh2"),
        omch2=point.pop("omegach2"),
        cosmomc_theta=point.pop("theta") / 100,
        As=1e-10 * math.exp(point.pop("logA")),
        dark_energy_model="ppf",
        num_massive_neutrinos=3,
        WantCls=False,
        **point,
    )


def ours(**changes):
    """The values of WITH_AS at that point."""
    found = as_sampled(**changes)
    return np.array([found.omegam, found.omegab, found.h, found.InitPower.ns, found.InitPower.As])


@pytest.mark.parametrize(
    "extension",
    [{}, {"nnu": 0.19}, {"w": 0.08, "wa": 0.3}, {"mnu": 0.08}, {"omk": 0.002}],
    ids=" ".join,
)
def test_a_chain_is_translated_through_its_own_model(extension):
    errors = PLANCK | extension
    names, covariance = chain(errors)
    steps = {name: error / 4 for name, error in errors.items()}
    slopes = [(ours(**{k: step}) - ours(**{k: -step})) / (2 * step) for k, step in steps.items()]
    expected = np.transpose(slopes) @ covariance @ slopes

    values = dict(zip(WITH_AS, ours(), strict=True)) | {"Mnu": CENTRE["mnu"]}
    fisher, _ = prior(WITH_AS, values=values, prior_covariance=(names, covariance))
    # The ratio of the two errors along every direction, the narrowest included.
    scale = np.outer(ours(), ours())
    ratios = np.sqrt(np.linalg.eigvals((fisher * scale) @ (expected / scale)).real)
    assert ratios == pytest.approx(1, abs=0.04)


def test_sigma8_changes_with_the_chains_extensions():
    import camb

    def sigma8(**changes):
        parameters = as_sampled(**changes)
        parameters.set_matter_power(redshifts=[0], kmax=1.5, silent=True)
        return camb.get_results(parameters).get_sigma8_0()

    # A chain that knows all but one combination of Neff, wa and the running almost exactly.
    direction = {"nnu": 0.1, "wa": -0.05, "nrun": 0.02}
    errors = {name: 1e-3 * error for name, error in PLANCK.items()}
    errors |= {name: 1e-2 * abs(step) for name, step in direction.items()}
    names, covariance = chain(errors)
    along = np.array([direction.get(name, 0) for name in names])
    expected = sigma8(**direction) - sigma8(**{name: -step for name, step in direction.items()})

    values = dict(zip(OURS, [*ours()[:4], sigma8()], strict=True)) | {"Mnu": CENTRE["mnu"]}
    given = names, covariance + np.outer(along, along)
    _, account = prior(["s8"], values=values, prior_covariance=given)
    assert account.sigma["s8"] == pytest.approx(abs(expected) / 2, rel=0.03)


@pytest.mark.parametrize(
    "changes",
    [
        {"omegabh2": ("ombh2", 1), "omegach2": ("omch2", 1), "theta": ("theta_MC_100", 1)},
        {"theta": ("cosmomc_theta", 0.01), "logA": ("As_1e9", 2.1)},
        {"theta": ("thetastar", 0.01), "logA": ("As", 2.1e-9)},
        {"theta": ("thetastar", 1), "logA": ("A", 2.1)},
        {
            "omegabh2": ("omega_b", 1),
            "omegach2": ("omega_cdm", 1),
            "theta": ("theta_s_100", 1),
            "ns": ("n_s", 1),
            "nnu": ("N_ur", 1),
            "w": ("w0_fld", 1),
            "wa": ("wa_fld", 1),
        },
        {"theta": ("100*theta_s", 1), "logA": ("ln10^{10}A_s", 1), "mnu": ("M_tot", 1)},
    ],
    ids=["Cobaya", "cosmomc_theta", "thetastar sampled", "thetastar x 100", "CLASS", "MontePython"],
)
def test_each_programs_names_give_the_same_prior(changes):
    errors = PLANCK | {"mnu": 0.08, "nnu": 0.19, "w": 0.08, "wa": 0.3}
    varied = [*WITH_AS, "Mnu"]
    expected = prior(varied, prior_covariance=chain(errors))[1].sigma
    found = prior(varied, prior_covariance=chain(renamed(errors, **changes)))[1].sigma
    assert list(found) == varied
    assert found == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(
    ("errors", "name", "meaning"),
    [
        ({"omega_b": 1e-4, "h": 0.01}, "omega_b", "Ob*h**2"),
        (renamed(PLANCK, theta=("100*theta_s", 1)) | {"m_ncdm": 0.03}, "m_ncdm", "Mnu/3"),
        ({"omega_cdm": 1e-3, "H0": 0.5, "ln_A_s_1e10": 0.015, "m_ncdm": 0.05}, "m_ncdm", "Mnu"),
        ({"ombh2": 1e-4, "omch2": 1e-3, "thetastar": 3e-4}, "thetastar", "theta_star_100"),
    ],
)
def test_a_name_with_two_meanings_is_asked_about(errors, name, meaning):
    with pytest.raises(sf.InputError, match=f"its {name} .*prior_names") as refusal:
        prior(WITH_AS, prior_covariance=chain(errors))
    assert f"{name}=Ob" not in str(refusal.value)
    given = {"prior_covariance": chain(errors), "prior_names": {name: meaning}}
    _, account = prior([*WITH_AS, "Mnu"], WITH_AS, **given)
    assert account.used[name] == meaning


def test_unknown_names_are_asked_about_only_if_a_free_parameter_lacks_a_prior():
    expected = prior(WITH_AS, prior_covariance=chain(PLANCK))[1].sigma
    foreground = chain(renamed(PLANCK, calPlanck=("my_dust", 1)))
    assert prior(WITH_AS, prior_covariance=foreground)[1].sigma == expected

    given = {"prior_covariance": chain(renamed(PLANCK, theta=("angle", 1)))}
    for others in ({}, {"priors": {"h": 0.1}}):
        with pytest.raises(sf.InputError, match=r"leaves Om, Ob, h without .* know: angle\."):
            prior(WITH_AS, **given, **others)
    assert prior(WITH_AS, **given, prior_names={"angle": "theta_MC_100"})[1].sigma == pytest.approx(
        expected
    )
    for name in ("angle", "*"):
        assert list(prior(WITH_AS, **given, prior_names={name: None})[1].sigma) == ["ns", "As"]


def test_a_model_that_camb_is_not_given_is_not_translated():
    with pytest.raises(sf.InputError, match="varied meffsterile"):
        prior(WITH_AS, prior_covariance=chain(PLANCK | {"nnu": 0.1, "meffsterile": 0.2}))
    derived = {"omegam": 0.01, "omegab": 0.001, "H0": 1, "theta": 3e-4, "meffsterile": 0.2}
    sigma = prior(["Om", "Ob", "h"], prior_covariance=chain(derived))[1].sigma
    assert sigma == pytest.approx({"Om": 0.01, "Ob": 0.001, "h": 0.01})


@pytest.mark.parametrize("name", ["Mnu", "w0", "wa", "Neff", "fNL"])
def test_a_chain_that_held_a_free_parameter_fixed_is_asked_about(name):
    varied = [*WITH_AS, name]
    given = {"prior_covariance": chain(PLANCK), "values": {"w0": -1, "wa": 0, "Neff": 3.044}}
    with pytest.raises(sf.InputError, match=f"(?s)frees {name}, .*--prior-independent-of {name}"):
        prior(varied, **given)
    fixed, _ = prior(varied, WITH_AS, **given)
    accepted, account = prior(varied, **given, prior_independent_of=[name])
    assert accepted[:5, :5] == pytest.approx(fixed)
    assert account.independent_of == (name,)
    assert name not in account.sigma


def test_a_derived_column_hides_no_degeneracy_with_a_parameter_that_its_chain_held_fixed():
    given = {"prior_covariance": chain(PLANCK | {"H0": 0.5}), "prior_independent_of": "Mnu"}
    _, account = prior([*WITH_AS, "Mnu"], **given)
    assert "H0" in account.marginalised
    assert "h" not in account.sigma


def test_what_a_chain_cannot_have_held_fixed_is_not_asked_about():
    early = chain({"ombh2": 5e-4, "ns": 0.04})
    assert prior([*OURS, "Mnu", "w"], prior_covariance=early)[1].sigma == pytest.approx(
        {"ns": 0.04}
    )
    with pytest.raises(sf.InputError, match="frees Neff"):
        prior([*OURS, "Neff"], prior_covariance=early)
    _, account = prior([*WITH_AS, "Mmin"], prior_covariance=chain(PLANCK), nuisance=["Mmin"])
    assert list(account.sigma) == WITH_AS


def test_a_row_of_zeros_is_a_parameter_that_was_held_fixed():
    with pytest.raises(sf.InputError, match="frees ns"):
        prior(WITH_AS, prior_covariance=chain(PLANCK | {"ns": 0}))


def test_a_suite_may_vary_the_physical_densities():
    values = {"omega_b": 0.0224, "omega_cdm": 0.12, "h": 0.674}
    same = {"Ob": 0.0224 / 0.674**2, "Om": 0.1424 / 0.674**2, "h": 0.674}
    found = prior(list(values), values=values, prior_covariance=chain(PLANCK))[1].sigma
    usual = prior(WITH_AS, values=same, prior_covariance=chain(PLANCK))[1].sigma
    assert found == pytest.approx({"omega_b": 1.5e-4, "omega_cdm": 1.2e-3, "h": usual["h"]})


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("base_TTTEEE_lensing_lowE_lowl_plikHM", {"Om": 0.0074, "h": 0.0053, "s8": 0.0061}),
        ("base2018TTTEEE_lensing", {"Om": 0.0074, "Ob": 0.00061, "h": 0.0054, "s8": 0.0061}),
        ("base_nnu_TTTEEE_lowE_lowl_plikHM", {"Om": 0.0101, "h": 0.0141}),
    ],
)
def test_planck_gives_its_own_errors(file, expected, real_data):
    fisher, account = prior(OURS, prior_file=real_data / f"covmats/{file}.covmat")
    assert {name: account.sigma[name] for name in expected} == pytest.approx(expected, rel=0.02)
    if "nnu" in file:
        h_with_ns = np.linalg.inv(fisher)[2, 3] / account.sigma["h"] / account.sigma["ns"]
        assert h_with_ns == pytest.approx(0.94, abs=0.01)


def test_the_sampled_names_of_class_give_the_errors_of_its_derived_ones(real_data):
    file = real_data / "covmats/base2018TTTEEE_lensing.covmat"
    derived = dict.fromkeys(["H0", "sigma8", "Omega_Lambda", "A_s"])
    _, account = prior(OURS, prior_file=file, prior_names=derived)
    assert "100*theta_s" in account.used
    assert account.sigma == pytest.approx(prior(OURS, prior_file=file)[1].sigma, rel=0.03)


def test_the_amplitude_of_des_is_read(real_data):
    _, account = prior(WITH_AS, prior_file=real_data / "covmats/base_DES_DESpriors.covmat")
    assert account.sigma["As"] * 1e9 == pytest.approx(0.6045, rel=1e-3)


def test_des_is_too_wide_to_translate_to_sigma8(real_data):
    with pytest.raises(sf.InputError, match="too wide for a linear translation"):
        prior(OURS, prior_file=real_data / "covmats/base_DES_DESpriors.covmat")


def test_only_a_covariance_whose_translation_bends_is_refused_for_its_width():
    wide = {"omegamh2": 0.01, "H0": 15}
    with pytest.raises(sf.InputError, match="too wide"):
        prior(["Om", "h"], prior_covariance=chain(wide))
    straight = prior(["Om", "h"], prior_covariance=chain({"omegam": 0.15, "H0": 15}))[1]
    assert straight.sigma == pytest.approx({"Om": 0.15, "h": 0.15})
    names, covariance = chain(wide)
    local = prior(["Om", "h"], prior_fisher=(names, np.linalg.inv(covariance)))[1]
    assert local.sigma["h"] == pytest.approx(0.15)


def test_a_later_process_translates_without_camb(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    given = {"prior_covariance": chain(PLANCK)}
    quantities._camb.cache_clear()
    first, _ = prior(WITH_AS, **given)
    quantities._camb.cache_clear()
    monkeypatch.setitem(sys.modules, "camb", None)
    assert (prior(WITH_AS, **given)[0] == first).all()
    with pytest.raises(ImportError):
        prior(WITH_AS, values={"h": 0.7}, **given)

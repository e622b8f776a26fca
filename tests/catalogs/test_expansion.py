"""In redshift space, H(z) follows every parameter of the config that changes it, or we ask."""

import pytest
from astropy.cosmology import w0waCDM

from stablefisher import InputError
from stablefisher.pipeline.config.design import expected
from stablefisher.pipeline.config.load import load_config


def load(fiducial, redshift=0.8, redshift_space="z", **keys):
    given = {
        "name": "test",
        "box_size": 200,
        "particles": 64,
        "redshift": redshift,
        "fiducial": {"h": 0.7, "s8": 0.8} | fiducial,
        "parameters": {"s8": {"step": 0.02}},
        "seeds": {"fiducial": 2},
        "catalogs": {"path": "{cosmology}/{seed}.list"},
        "tracers": {"haloes": {"density": 1e-4, "redshift_space": redshift_space}},
    }
    return load_config(given | keys, "config", check_catalogs=False)[0]


@pytest.mark.parametrize(
    ("fiducial", "expansion", "astropys"),
    [
        ({"wa": 0.4}, {}, {"wa": 0.4}),
        ({"w": -0.9, "w_a": -0.4}, {}, {"w0": -0.9, "wa": -0.4}),
        ({"w0_fld": -0.9, "wa_fld": 0.2}, {}, {"w0": -0.9, "wa": 0.2}),
        ({"Omega_k": 0.05, "Mnu": 0.1, "Ob": 0.05, "n_s": 1}, {}, {"Ode0": 0.65}),
        ({"w_now": -0.8, "A_SN1": 2}, {"w_now": "w0", "A_SN1": None}, {"w0": -0.8}),
        ({"Lambda": 0.6}, {"Lambda": "OL"}, {"Ode0": 0.6}),
        ({"w": 3}, {"w": None}, {}),
    ],
)
def test_the_expansion_rate_is_astropys(fiducial, expansion, astropys):
    config = load({"Om": 0.3} | fiducial, expansion=expansion)
    theirs = w0waCDM(**{"H0": 70, "Om0": 0.3, "Ode0": 0.7} | astropys).efunc(0.8)
    assert expected(config, config.fiducial).expansion_rate(0.8, 0.3) == pytest.approx(theirs)


@pytest.mark.parametrize(
    ("others", "name"),
    [({"Om": 0.3}, "f_EDE"), ({"Om": 0.3}, "Neff"), ({"Om": 0.3}, "omch2"), ({}, "Mnu")],
)
def test_a_parameter_of_unknown_effect_is_asked_about_only_where_it_matters(others, name):
    fiducial = others | {name: 0.1}
    with pytest.raises(InputError, match=f"z = 0.8.*`expansion: {{{name}: null}}`"):
        load(fiducial)
    assert load(fiducial, expansion={name: None})
    assert load(fiducial, redshift=0)
    assert load(fiducial, redshift_space=None)


def test_a_samples_own_redshift_counts():
    late = {"density": 1e-4, "redshift_space": "xyz", "redshift": 0.5}
    with pytest.raises(InputError, match=r"sample late .* z = 0\.5"):
        load({"f_EDE": 0.1}, redshift=0, tracers={"late": late})


@pytest.mark.parametrize(
    ("expansion", "cause"),
    [({"wb": "wa"}, "no such parameter"), ({"h": None}, "always means h"), ({"L": "OL"}, "both")],
)
def test_statements_that_cannot_hold(expansion, cause):
    with pytest.raises(InputError, match=cause):
        load({"Om": 0.3, "Ok": 0, "L": 0.7}, redshift=0, expansion=expansion)

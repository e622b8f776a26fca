"""The Fisher matrix of the priors, from standard deviations and from a covariance with names.

Each name of the covariance that can be expressed in our parameters gives one row of a Jacobian J.
With C the block of those names, which marginalises over the rest, the prior is JᵀC⁻¹J.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.linalg import null_space, solve_triangular

from stablefisher.arrays import Floats
from stablefisher.errors import InputError, concerning
from stablefisher.fisher.covariance import correlation
from stablefisher.fisher.matrices import divide, posterior
from stablefisher.fisher.parameters.derived import Linearised
from stablefisher.fisher.parameters.expressions import Value
from stablefisher.fisher.parameters.quantities import (
    EXTENSIONS,
    SPELLINGS,
    THETA,
    USUAL,
    Quantities,
    implied,
    spelled,
)
from stablefisher.fisher.result import Prior
from stablefisher.fisher.setting_types import NARROWEST_PRIOR, PriorCovariance
from stablefisher.fisher.settings import ForecastSettings

# What Cobaya's and CosmoMC's chains sample, in our parameters.
_TRANSLATIONS = {
    name: expression
    for names, expression in {
        ("H0",): "100*h",
        ("logA", "ln10^{10}A_s", "ln_A_s_1e10"): "log(1e10*As)",
        ("ombh2", "omegabh2"): "Ob*h**2",
        ("omch2", "omegach2", "omega_cdm"): "(Om - Ob)*h**2 - Mnu/93.14",
        ("omegamh2", "ommh2"): "Om*h**2",
        ("theta", THETA): THETA,
        ("cosmomc_theta",): f"{THETA}/100",
        ("S8",): "s8*(Om/0.3)**0.5",
    }.items()
    for name in names
}
# A file has about seven digits, so a smaller eigenvalue of its correlation matrix is rounding.
_SINGULAR = 1e-6


def prior_matrix(
    settings: ForecastSettings,
    varied: Sequence[str],
    free: Sequence[str],
    derived: Mapping[str, Linearised],
) -> tuple[Floats, Prior | None]:
    """(p, p) for the free parameters, and an account of what a prior covariance gave to it."""
    if narrow := [name for name, width in settings.priors.items() if width < NARROWEST_PRIOR]:
        raise InputError(f"the prior on {narrow[0]} is too narrow to work with; fix it instead")
    matrix = np.diag([settings.priors.get(name, np.inf) ** -2 for name in free])
    for name, one in derived.items():
        matrix += np.outer(one.gradient, one.gradient) * settings.priors.get(name, np.inf) ** -2
    if not (given := settings.prior_covariance):
        return matrix, None
    with concerning(given.source):
        fisher, account = _from_covariance(given, settings, varied, free)
    return matrix + fisher, account


def _from_covariance(
    given: PriorCovariance, settings: ForecastSettings, varied: Sequence[str], free: Sequence[str]
) -> tuple[Floats, Prior]:
    # CosmoMC writes a row of zeros for a parameter that its chain didn't vary.
    sampled = [name for k, name in enumerate(given.names) if given.matrix[k][k]]
    unvaried = _unvaried(sampled, varied, settings)
    rows = _rows(sampled, varied, unvaried, settings)
    used = {
        name: text for name, (text, value) in rows.items() if any(map(value.slopes.get, varied))
    }
    places = [given.names.index(name) for name in rows]
    values = [value for _, value in rows.values()]
    white = _whitened(np.array(given.matrix)[np.ix_(places, places)], list(rows))
    ours, others = (white @ _jacobian(values, names) for names in (free, unvaried))
    # What the unvaried parameters can absorb is marginalised over. A fixed one has no column.
    left = null_space(_unit_columns(others).T, 1e-9).T @ ours if others.any() else ours
    left *= np.linalg.norm(left, axis=0) > 1e-9 * np.linalg.norm(ours, axis=0)
    if not left.any():
        raise InputError(
            f"its parameters ({', '.join(sampled):.300}) say nothing of the free ones "
            f"({', '.join(free)}). If the names differ, map them with `prior_names`, as in "
            "{H0: 100*h}, or with --prior-name"
        )
    fisher = left.T @ left
    sigma = dict(zip(free, posterior(fisher).sigma.tolist(), strict=True))
    touched = {name for value in values for name, slope in value.slopes.items() if slope}
    return fisher, Prior(
        source=given.source,
        used=used,
        marginalised=tuple(name for name in given.names if name not in used),
        conditioned_on=tuple(name for name in varied if name in touched and name not in free),
        sigma={name: error for name, error in sigma.items() if math.isfinite(error)},
    )


def _unvaried(
    sampled: Sequence[str], varied: Sequence[str], settings: ForecastSettings
) -> list[str]:
    """The parameters that the prior's chain varied and the suite doesn't."""
    names = ["Om", "Ob", "h", "ns", *(name for name in EXTENSIONS if spelled(name, sampled))]
    ours = [*varied, *settings.derived, *implied(varied, settings.derived)]
    if not _has_amplitude(varied):
        names.append("s8" if spelled("s8", settings.fiducial_values) else "As")
    return [name for name in names if not spelled(name, ours)]


def _rows(
    sampled: Sequence[str],
    varied: Sequence[str],
    unvaried: Sequence[str],
    settings: ForecastSettings,
) -> dict[str, tuple[str, Value]]:
    """The expression and value of each name that is used: as many as are independent."""
    given = [*varied, *settings.fiducial_values]
    defaults = {name: x for name, x in EXTENSIONS.items() if not spelled(name, given)}
    every = [*varied, *unvaried]
    quantities = Quantities(every, defaults | settings.fiducial_values, settings.derived)
    # A chain's derived columns follow from its sampled ones, with the rest of its model held.
    moving = [k for k in every if USUAL.get(k) not in EXTENSIONS or spelled(k, sampled)]
    rows: dict[str, tuple[str, Value]] = {}
    for name, text in _meanings(sampled, varied, settings):
        with concerning(f"{name} = {text}"):
            value = Value(1.0, {text: 1.0}) if text in varied else quantities.evaluate(text)
            if any(map(math.isnan, value.slopes.values())):
                if value.slopes.keys().isdisjoint(varied):
                    continue
                raise InputError(
                    f"this needs the fiducial value of {', '.join(quantities.lacking(value))}. "
                    "Give it with `fiducial_values` or --fiducial, or marginalise over "
                    f"{name} with `prior_names: {{{name}: null}}` or --prior-name {name}="
                )
            stated = name in settings.prior_names
            jacobian = _jacobian(
                [*(v for _, v in rows.values()), value], every if stated else moving
            )
            if _rank(jacobian) > _rank(jacobian[:-1]):
                rows[name] = text, value
            elif stated:
                raise InputError(
                    "it is constant, or follows from the other names in `prior_names`, so it can't "
                    "have a prior of its own"
                )
    return rows


def _meanings(
    sampled: Sequence[str], varied: Sequence[str], settings: ForecastSettings
) -> Iterator[tuple[str, str]]:
    """Names of the covariance with their expressions, the most direct first."""
    yield from (
        (name, text) for name, text in settings.prior_names.items() if text and name in sampled
    )
    rest = [name for name in sampled if name not in settings.prior_names]
    same = {name: spelled(name, varied) for name in rest}
    yield from ((name, own) for name, own in same.items() if own is not None)
    rest = [name for name in rest if same[name] is None]
    known = {name: name for name in (*settings.derived, *USUAL)}
    meanings = known | {name: text for name, text in _TRANSLATIONS.items() if name not in known}
    for name in (name for name in meanings if name in rest):
        # Without an amplitude among our parameters, one of the chain's says nothing of them.
        if _has_amplitude(varied) or not re.search(r"\b(As|s8)\b", USUAL.get(name, meanings[name])):
            yield name, meanings[name]
    for name in (name for name in rest if name not in meanings):
        for own in varied:
            if _bare(name) in map(_bare, SPELLINGS.get(USUAL.get(own, ""), [own])):
                raise InputError(
                    f"its {name} may or may not be our {own}. Say which with `prior_names`: "
                    f"{{{name}: {own}}}, another expression, or null to marginalise over it "
                    f"(--prior-name {name}={own} on the command line)"
                )


def _has_amplitude(varied: Sequence[str]) -> bool:
    return any(spelled(name, varied) for name in ("As", "s8", "logA"))


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _jacobian(values: Sequence[Value], names: Sequence[str]) -> Floats:
    slopes = [value.slopes.get(name, 0.0) for value in values for name in names]
    return np.reshape(slopes, (len(values), len(names)))


def _unit_columns(matrix: Floats) -> Floats:
    return divide(matrix, np.linalg.norm(matrix, axis=0))


def _rank(jacobian: Floats) -> int:
    """Whatever the units of its rows and columns."""
    for _ in range(4):
        jacobian = _unit_columns(_unit_columns(jacobian).T).T
    return int(np.linalg.matrix_rank(jacobian, 1e-9)) if jacobian.size else 0


def _whitened(covariance: Floats, names: Sequence[str]) -> Floats:
    """W with WᵀW the inverse of the covariance."""
    if not names:
        return covariance
    scaled = correlation((covariance + covariance.T) / 2)
    values, vectors = np.linalg.eigh(scaled)
    if values[0] < _SINGULAR:
        tied = [name for name, part in zip(names, vectors[:, 0], strict=True) if abs(part) > 0.05]
        raise InputError(
            f"the covariance of {', '.join(tied)} is not positive definite. If one follows from "
            f"the others, leave it out, as with `prior_names: {{{tied[-1]}: null}}`"
        )
    scale = np.diag(np.diag(covariance) ** -0.5)
    return np.asarray(solve_triangular(np.linalg.cholesky(scaled), scale, lower=True))

"""The Fisher matrix of the priors, from standard deviations and from a covariance with names.

Each name of the covariance that can be expressed in our parameters gives one row of a Jacobian J.
With C the block of those names, which marginalises over the rest, the prior is JᵀC⁻¹J.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.linalg import null_space, solve_triangular

from stablefisher.arrays import Floats
from stablefisher.errors import InputError, concerning, listing
from stablefisher.fisher.matrices import correlation, posterior
from stablefisher.fisher.option_types import NARROWEST_PRIOR, OTHER_NAMES, PriorCovariance
from stablefisher.fisher.options import ForecastOptions
from stablefisher.fisher.parameters.chain import ANGLES, Chain, jacobian, read_chain, unit_columns
from stablefisher.fisher.parameters.chain_names import BARYON_DENSITY, UNTRANSLATABLE
from stablefisher.fisher.parameters.derived import Linearised
from stablefisher.fisher.parameters.quantities import USUAL
from stablefisher.fisher.result import Prior

# A file has about seven digits, so a smaller eigenvalue of its correlation matrix is rounding.
_SINGULAR = 1e-6
# The baryon density and the tilt are measured in the early universe. Of the extensions that we
# know, only these widen their errors much.
_EARLY_QUANTITIES = {BARYON_DENSITY, "ombh2", "ns"}
_EARLY_EXTENSIONS = {"Neff", "N_ur", "nrun", "nrunrun"}


def prior_matrix(
    settings: ForecastOptions,
    varied: Sequence[str],
    free: Sequence[str],
    derived: Mapping[str, Linearised],
) -> tuple[Floats, Prior | None]:
    """(p, p) for the free parameters, and an account of what a prior covariance gave to it."""
    for name, width in settings.priors.items():
        if width < NARROWEST_PRIOR:
            raise InputError(f"the prior on {name} is too narrow to work with; fix it instead")
    matrix = np.diag([settings.priors.get(name, np.inf) ** -2 for name in free])
    for name, one in derived.items():
        matrix += np.outer(one.gradient, one.gradient) * settings.priors.get(name, np.inf) ** -2
    given = settings.prior_covariance
    if not given:
        return matrix, None
    with concerning(given.source):
        fisher, account = _from_covariance(given, settings, varied, free)
    return matrix + fisher, account


def _from_covariance(
    given: PriorCovariance, settings: ForecastOptions, varied: Sequence[str], free: Sequence[str]
) -> tuple[Floats, Prior]:
    chain = read_chain(given, settings, varied)
    _check_translatable(chain)
    _check_model(chain, settings, free)
    fisher = _fisher(given, chain, free)
    if not fisher.any():
        raise InputError(
            f"its parameters ({', '.join(given.names):.300}) say nothing of the free ones "
            f"({', '.join(free)}). If the names differ, say what they mean with "
            "`prior_names: {NAME: EXPRESSION}` or --prior-name NAME=EXPRESSION"
        )
    _check_names(chain, fisher, settings, free)

    used, touched = {}, set()
    for name, row in chain.rows.items():
        ours = {own for own in varied if row.value.slopes.get(own)}
        if ours:
            used[name] = row.expression
            touched |= ours
    sigma = dict(zip(free, posterior(fisher).sigma.tolist(), strict=True))
    return fisher, Prior(
        source=given.source,
        used=used,
        marginalised=tuple(name for name in given.names if name not in used),
        conditioned_on=tuple(name for name in varied if name in touched and name not in free),
        sigma={name: error for name, error in sigma.items() if math.isfinite(error)},
        independent_of=tuple(
            name
            for name in free
            if name in settings.prior_independent_of and name not in chain.model
        ),
    )


def _fisher(given: PriorCovariance, chain: Chain, free: Sequence[str]) -> Floats:
    """JᵀC⁻¹J for the free parameters. A fixed one has no column in J."""
    places = [given.names.index(name) for name in chain.rows]
    values = [row.value for row in chain.rows.values()]
    white = _whitened(np.array(given.matrix)[np.ix_(places, places)], list(chain.rows))
    ours = white @ jacobian(values, free)
    others = white @ jacobian(values, chain.unvaried)
    # What the unvaried parameters can absorb is marginalised over.
    left = null_space(unit_columns(others).T, 1e-9).T @ ours if others.any() else ours.copy()
    absorbed = np.linalg.norm(left, axis=0) <= 1e-9 * np.linalg.norm(ours, axis=0)
    left[:, absorbed] = 0
    return left.T @ left


def _check_translatable(chain: Chain) -> None:
    """Refuse to take h from the acoustic angle of a model that CAMB is not given here."""
    beyond = [name for name in chain.unknown if name in UNTRANSLATABLE]
    for name, row in chain.rows.items():
        if beyond and any(angle in row.expression for angle in ANGLES):
            raise InputError(
                f"its chain varied {beyond[0]}, which changes what {name} says of h, and which we "
                "can't translate. Give the covariance of the chain's derived omegam, omegab, H0, "
                "ns and sigma8 instead, which GetDist computes from the samples"
            )


def _check_model(chain: Chain, settings: ForecastOptions, free: Sequence[str]) -> None:
    """Ask about the free parameters that the chain may have held fixed."""
    quantities = {
        USUAL.get(row.expression, row.expression)
        for row in chain.rows.values()
        if not chain.cosmological.isdisjoint(row.value.slopes)
    }
    held = []
    for name in free:
        if name in chain.model or name in settings.prior_independent_of:
            continue
        widened = quantities
        if USUAL.get(name, name) not in _EARLY_EXTENSIONS:
            widened = quantities - _EARLY_QUANTITIES
        if name in chain.constant or (widened and name not in settings.nuisance):
            held.append(name)
    if not held:
        return
    names = ", ".join(held)
    choices = [
        f"give a chain that varied {names}",
        f"do as the chain did, with `fixed: [{names}]` or {_flags('--fix', held)}",
        f"if the errors in the file hold whatever the value of {names}, say so with "
        f"`prior_independent_of: [{names}]` or {_flags('--prior-independent-of', held)}",
    ]
    if chain.unknown:
        choices.append(
            f"if the chain has other names for {names}, say what they mean with `prior_names` or "
            f"--prior-name. We don't know {', '.join(chain.unknown):.300}"
        )
    raise InputError(
        f"the forecast frees {names}, which this chain seems to have held fixed. Such a prior is "
        f"too narrow. Do one of these:\n{listing(choices)}"
    )


def _flags(flag: str, names: Sequence[str]) -> str:
    return " ".join(f"{flag} {name}" for name in names)


def _check_names(
    chain: Chain, fisher: Floats, settings: ForecastOptions, free: Sequence[str]
) -> None:
    """Ask about unknown names, if one of them could be the prior that a free parameter lacks."""
    if not chain.unknown:
        return
    inside = [k for k, name in enumerate(free) if name in chain.model]
    sigma = posterior(fisher[np.ix_(inside, inside)]).sigma if inside else np.zeros(0)
    bounded = [free[k] for k, error in zip(inside, sigma, strict=True) if math.isfinite(error)]
    own_prior = [name for name in settings.priors if name not in chain.model]
    settled = {*bounded, *own_prior, *settings.prior_independent_of}
    lacking = [name for name in free if name not in settled]
    if lacking:
        raise InputError(
            f"it leaves {', '.join(lacking)} without a prior, and has names that we don't know: "
            f"{', '.join(chain.unknown):.600}. Say what a name means in our parameters with "
            "`prior_names: {NAME: EXPRESSION}` or --prior-name NAME=EXPRESSION. If the rest say "
            "nothing of them, marginalise over those with "
            f"`prior_names: {{'{OTHER_NAMES}': null}}` or --prior-name '{OTHER_NAMES}='"
        )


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

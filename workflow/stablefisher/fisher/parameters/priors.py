"""The Fisher matrix of the priors, from standard deviations and from matrices with names.

Each name of a matrix that can be expressed in our parameters gives one row of a Jacobian J. With C
the covariance of those names, which marginalises over the rest, the prior is JᵀC⁻¹J. It is kept as
WJ, with WᵀW = C⁻¹, so that several priors are added by stacking their rows.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space, solve_triangular

from stablefisher.arrays import Floats
from stablefisher.errors import InputError, concerning, listing
from stablefisher.estimator.matrices import SINGULAR, correlation, divide
from stablefisher.fisher.option_types import NARROWEST_PRIOR, OTHER_NAMES, PriorMatrix
from stablefisher.fisher.options import ForecastOptions
from stablefisher.fisher.parameters.chain import ANGLES, Chain, jacobian, read_chain, unit_columns
from stablefisher.fisher.parameters.chain_names import BARYON_DENSITY, UNTRANSLATABLE
from stablefisher.fisher.parameters.derived import Linearised
from stablefisher.fisher.parameters.quantities import USUAL
from stablefisher.fisher.result import Prior, posterior
from stablefisher.text.plain import listed

# A file has about seven digits, so a smaller eigenvalue of its correlation matrix is rounding.
_SINGULAR = 1e-6
# The baryon density and the tilt are measured in the early universe. Of the extensions that we
# know, only these widen their errors much.
_EARLY_QUANTITIES = {BARYON_DENSITY, "ombh2", "ns"}
_EARLY_EXTENSIONS = {"Neff", "N_ur", "nrun", "nrunrun"}
# A translation may be off by this share of a parameter's error, one error from the fiducial.
# Planck with Neff free is off by 0.03, DES by 0.14, and a CMB with w free by about as much.
_MOST_BEND = 0.1
# Over a smaller share of each value, the powers that relate the usual names are straight.
_SHORT_MOVE = 0.05
_GIVE_DERIVED = (
    "Give the covariance of the chain's derived omegam, omegab, H0, ns and sigma8 instead, which "
    "GetDist computes from the samples"
)


class Translated(NamedTuple):
    """One prior's matrix, in our parameters."""

    source: str
    names: tuple[str, ...]
    chain: Chain
    white: Floats  # W, with a column for each of the chain's rows

    def along(self, parameters: Sequence[str]) -> Floats:
        """WJ for those parameters."""
        return self.white @ jacobian([row.value for row in self.chain.rows.values()], parameters)


def prior_matrix(
    settings: ForecastOptions,
    varied: Sequence[str],
    free: Sequence[str],
    derived: Mapping[str, Linearised],
) -> tuple[Floats, Prior | None]:
    """(p, p) for the free parameters, and an account of what the matrices gave to it."""
    for name, width in settings.priors.items():
        if width < NARROWEST_PRIOR:
            raise InputError(f"the prior on {name} is too narrow to work with; fix it instead")
    matrix = np.diag([settings.priors.get(name, np.inf) ** -2 for name in free])
    for name, one in derived.items():
        matrix += np.outer(one.gradient, one.gradient) * settings.priors.get(name, np.inf) ** -2
    if not settings.prior_matrices:
        return matrix, None
    _check_together(settings)
    priors = [_translate(given, settings, varied, free) for given in settings.prior_matrices]
    fisher = _fisher(priors, free)
    return matrix + fisher, _account(priors, fisher, settings, varied, free)


def _check_together(settings: ForecastOptions) -> None:
    matrices = [(prior.names, prior.matrix) for prior in settings.prior_matrices]
    for prior, content in zip(settings.prior_matrices, matrices, strict=True):
        if matrices.count(content) > 1:
            raise InputError(f"{prior.source or 'a prior'} is given twice, so would count twice")
    known = dict.fromkeys(name for names, _ in matrices for name in names)
    for name in settings.prior_names:
        if name not in known and name != OTHER_NAMES:
            raise InputError(
                f"prior_names has {name}, but the priors' parameters are {', '.join(known):.300}"
            )


def _translate(
    given: PriorMatrix, settings: ForecastOptions, varied: Sequence[str], free: Sequence[str]
) -> Translated:
    is_fisher = given in settings.prior_fisher
    source = given.source or ("prior_fisher" if is_fisher else "prior_covariance")
    matrix = np.array(given.matrix)
    matrix = (matrix + matrix.T) / 2
    errors = np.sqrt(np.diag(matrix))
    if is_fisher:
        errors = divide(np.ones(1), errors, np.inf)
    with concerning(source):
        chain = read_chain(dict(zip(given.names, errors.tolist(), strict=True)), settings, varied)
        _check_translatable(chain)
        _check_model(chain, settings, free)
        used = [given.names.index(name) for name in chain.rows]
        if is_fisher:
            label = f"the Fisher matrix {given.source}" if given.source else source
            prior = Translated(label, given.names, chain, _marginal_root(matrix, used))
        else:
            white = _whitened(matrix[np.ix_(used, used)], list(chain.rows))
            prior = Translated(source, given.names, chain, white)
            # A Fisher matrix is the curvature at one point, so it translates exactly.
            _check_straight(prior)
        if not prior.along(free).any():
            raise InputError(
                f"its parameters ({', '.join(given.names):.300}) say nothing of the free ones "
                f"({', '.join(free)}). If the names differ, say what they mean with "
                "`prior_names: {NAME: EXPRESSION}` or --prior-name NAME=EXPRESSION"
            )
        _check_names(chain, _fisher([prior], free), settings, free)
    return prior


def _fisher(priors: Sequence[Translated], free: Sequence[str]) -> Floats:
    """The sum of their JᵀC⁻¹J for the free parameters. A fixed one has no column in J."""
    unvaried = list(dict.fromkeys(name for prior in priors for name in prior.chain.unvaried))
    ours = np.vstack([prior.along(free) for prior in priors])
    others = np.vstack([prior.along(unvaried) for prior in priors])
    root = _marginalised(ours, others)
    return root.T @ root


def _marginalised(kept: Floats, others: Floats, rounding: float = 1e-9) -> Floats:
    """What is left of those columns of a Fisher matrix's root, when the others are free."""
    if not others.any():
        return kept
    left = null_space(unit_columns(others).T, rounding).T @ kept
    absorbed = np.linalg.norm(left, axis=0) <= 1e-9 * np.linalg.norm(kept, axis=0)
    left[:, absorbed] = 0
    return np.asarray(left)


def _marginal_root(fisher: Floats, used: Sequence[int]) -> Floats:
    """W for those rows of a Fisher matrix, which may be singular."""
    values, vectors = np.linalg.eigh(correlation(fisher))
    # Rounding gives the zero eigenvalues of a file either sign. If the negative ones were dropped,
    # the other names could absorb information that they have nothing to do with.
    values = np.where(abs(values) > SINGULAR, abs(values), 0)
    root = (vectors * np.sqrt(values)).T * np.sqrt(np.diag(fisher))
    return _marginalised(root[:, used], np.delete(root, used, axis=1), math.sqrt(SINGULAR))


def _account(
    priors: Sequence[Translated],
    fisher: Floats,
    settings: ForecastOptions,
    varied: Sequence[str],
    free: Sequence[str],
) -> Prior:
    used, touched = {}, set[str]()
    for prior in priors:
        for name, row in prior.chain.rows.items():
            bears_on = {own for own, slope in row.value.slopes.items() if slope}
            # With several priors, a name may matter through a parameter that they share.
            if len(priors) > 1 or not bears_on.isdisjoint(varied):
                used[name] = row.expression
                touched |= bears_on
    names = dict.fromkeys(name for prior in priors for name in prior.names)
    in_every_model = set.intersection(*(set(prior.chain.model) for prior in priors))
    independent = set(settings.prior_independent_of) - in_every_model
    sigma = dict(zip(free, posterior(fisher).sigma.tolist(), strict=True))
    return Prior(
        source=listed(prior.source for prior in priors),
        used=used,
        marginalised=tuple(name for name in names if name not in used),
        conditioned_on=tuple(name for name in varied if name in touched and name not in free),
        sigma={name: error for name, error in sigma.items() if math.isfinite(error)},
        independent_of=tuple(name for name in free if name in independent),
    )


def _check_straight(prior: Translated) -> None:
    """Refuse a covariance so wide that the translation of its names bends within it."""
    model = prior.chain.model
    slopes = prior.along(model)
    if not slopes.any():
        return
    alone = posterior(slopes.T @ slopes)
    bounded = np.flatnonzero(np.isfinite(alone.sigma))
    fiducial = np.array([prior.chain.quantities.fiducial(name) for name in model])
    for k in bounded:
        # One error in this parameter, with the others following it as they do in the prior.
        move = alone.covariance[k] / alone.sigma[k]
        if not (abs(move) > _SHORT_MOVE * abs(fiducial)).any():
            continue
        try:
            misses = alone.covariance[bounded] @ slopes.T @ _bend(prior, move)
        except InputError:  # the move leaves the range of CAMB, or of a logarithm
            misses = np.full(len(bounded), np.inf)
        if (abs(misses) > _MOST_BEND * alone.sigma[bounded]).any():
            raise InputError(
                f"it is too wide for a linear translation of its names, which bends within its "
                f"error of {alone.sigma[k]:.2g} on {model[k]}. {_GIVE_DERIVED}"
            )


def _bend(prior: Translated, move: Floats) -> Floats:
    """How far that move of the model's parameters takes the whitened names from a straight line."""
    chain = prior.chain
    if (move[[USUAL.get(name) == "Mnu" for name in chain.model]] < 0).any():
        move = -move  # the fiducial mass may be 0
    moved = chain.quantities.moved(dict(zip(chain.model, move.tolist(), strict=True)))
    misses = np.zeros(len(chain.rows))
    for k, (expression, centre) in enumerate(chain.rows.values()):
        if expression not in centre.slopes:  # or else it is one of our own parameters
            straight = centre.value + jacobian([centre], chain.model)[0] @ move
            misses[k] = moved.evaluate(expression).value - straight
    # Only a straight expression has slopes without a fiducial value.
    return prior.white @ np.nan_to_num(misses)


def _check_translatable(chain: Chain) -> None:
    """Refuse to take h from the acoustic angle of a model that CAMB is not given here."""
    beyond = [name for name in chain.unknown if name in UNTRANSLATABLE]
    for name, row in chain.rows.items():
        if beyond and any(angle in row.expression for angle in ANGLES):
            raise InputError(
                f"its chain varied {beyond[0]}, which changes what {name} says of h, and which we "
                f"can't translate. {_GIVE_DERIVED}"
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
    scaled = correlation(covariance)
    values, vectors = np.linalg.eigh(scaled)
    if values[0] < _SINGULAR:
        tied = [name for name, part in zip(names, vectors[:, 0], strict=True) if abs(part) > 0.05]
        raise InputError(
            f"the covariance of {', '.join(tied)} is not positive definite. If one follows from "
            f"the others, leave it out, as with `prior_names: {{{tied[-1]}: null}}`"
        )
    scale = np.diag(np.diag(covariance) ** -0.5)
    return np.asarray(solve_triangular(np.linalg.cholesky(scaled), scale, lower=True))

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
from stablefisher.fisher.parameters.expressions import Expression, Value
from stablefisher.fisher.parameters.quantities import (
    BARYON_DENSITY,
    EXTENSIONS,
    THETA_MC,
    THETA_STAR,
    UNRELATED,
    UNTRANSLATABLE,
    USUAL,
    Quantities,
    chain_meanings,
    implied,
    spelled,
)
from stablefisher.fisher.result import Prior, posterior
from stablefisher.text.plain import listed

# Every chain is taken to have varied these, whether or not its file kept their rows.
_BASE = ("Om", "Ob", "h", "ns", "As", "s8")
_AMPLITUDES = {"As", "s8"}
ANGLES = {THETA_MC, THETA_STAR}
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


class Linearised(NamedTuple):
    """One derived parameter, to first order in the p free parameters."""

    fiducial: float
    gradient: Floats  # (p,)


def linearise(
    settings: ForecastOptions, varied: Sequence[str], free: Sequence[str]
) -> dict[str, Linearised]:
    """Each of the settings' derived parameters, in a suite that varies those parameters."""
    quantities = Quantities(varied, settings.fiducial_values, settings.derived)
    found = {}
    for name in settings.derived:
        value = quantities.derived[name]
        if math.isnan(value.value):
            raise InputError(
                f"derived parameter {name} needs the fiducial value of "
                f"{', '.join(quantities.lacking(value))}: give it with `fiducial_values`, or "
                "--fiducial on the command line"
            )
        found[name] = Linearised(value.value, np.array([value.slopes.get(k, 0.0) for k in free]))
        if not found[name].gradient.any():
            raise InputError(
                f"derived parameter {name} changes with none of the free parameters "
                f"({', '.join(free)}), so it has no error"
            )
    return found


class Row(NamedTuple):
    """One name of the chain, in our parameters."""

    expression: str
    value: Value


class Chain(NamedTuple):
    """What one prior says, for one suite."""

    rows: dict[str, Row]  # the names that are used: as many as are independent
    unvaried: list[str]  # the parameters that the chain varied and the suite doesn't
    model: list[str]  # all that the chain varied: those, and some of the suite's
    cosmological: set[str]  # the parameters that CAMB is given, in the form that the suite has them
    constant: set[str]  # the suite's parameters that have a row of zeros
    unknown: list[str]  # the names that neither we nor the user have explained
    quantities: Quantities  # what the rows' expressions were evaluated with


def read_chain(
    errors: Mapping[str, float], settings: ForecastOptions, varied: Sequence[str]
) -> Chain:
    """Translate a prior's names, which have those errors, through the model that it varied."""
    # CosmoMC writes a row of zeros for a parameter that its chain didn't vary.
    zeros = [name for name, error in errors.items() if not error]
    errors = {name: error for name, error in errors.items() if error}
    meanings = _meanings(errors, varied, settings)

    # A name shows that an extension was varied if it says nothing else, as mnu does. One that only
    # depends on it, as theta and omch2 do, shows nothing.
    named: set[str] = set()
    for text in meanings.values():
        parts = _parts(text, varied)
        if _usual(parts).isdisjoint([*_BASE, *ANGLES]):
            named |= parts
    unvaried = [name for name in _unvaried(named, varied, settings) if not spelled(name, zeros)]
    every = [*varied, *unvaried]
    stated = [*varied, *settings.fiducial_values]
    defaults = {name: x for name, x in EXTENSIONS.items() if not spelled(name, stated)}
    quantities = Quantities(every, defaults | settings.fiducial_values, settings.derived)

    extensions = {own for name in EXTENSIONS for own in quantities.parameters_of(name)}
    base = {own for name in _BASE for own in quantities.parameters_of(name)} - extensions
    sampled: set[str] = set()
    for name in named:
        parameters = quantities.parameters_of(name)
        if parameters.isdisjoint(base):  # the same holds for a derived parameter
            sampled |= parameters
    constant = {name for name in varied if spelled(name, zeros)}
    model = [name for name in every if name in (base | sampled) - constant]

    usable = {name: text for name, text in meanings.items() if settings.prior_names.get(name, text)}
    if not _has_amplitude(varied, settings):
        # The chain's amplitude then says nothing of our parameters.
        usable = {
            name: text
            for name, text in usable.items()
            if name in settings.prior_names or _usual(_parts(text, varied)).isdisjoint(_AMPLITUDES)
        }
    rows = _independent_rows(usable, quantities, varied, every, model, settings)
    explained = {*meanings, *settings.prior_names, *UNRELATED}
    unknown = [name for name in errors if name not in explained]
    if OTHER_NAMES in settings.prior_names:
        unknown = []
    return Chain(rows, unvaried, model, base | extensions, constant, unknown, quantities)


def _meanings(
    errors: dict[str, float], varied: Sequence[str], settings: ForecastOptions
) -> dict[str, str]:
    """The expression of each name that has one, the most direct first."""
    stated = {name: text for name, text in settings.prior_names.items() if text and name in errors}
    own: dict[str, str] = {}
    for group in (varied, settings.derived):
        for name in errors:
            same = spelled(name, group)
            if same is not None and name not in stated:
                own.setdefault(name, same)
    for name, text in stated.items():
        _check_shared(name, text, errors, settings)
    rest = [name for name in errors if name not in stated and name not in own]
    # An extension is part of the chain's model even if the user marginalises over its name.
    wanted = [name for name in rest if name not in settings.prior_names or name in USUAL]
    known = own | chain_meanings(wanted, errors)
    if settings.prior_independent_of:
        # Samplers write the sampled names first. A derived one, such as H0, has the error that it
        # has only while the rest of the model is fixed.
        known = {name: known[name] for name in errors if name in known}
    return stated | known


def _check_shared(
    name: str, text: str, errors: Mapping[str, float], settings: ForecastOptions
) -> None:
    """An entry of `prior_names` that is meant for one prior must not change another's name."""
    if sum(name in prior.names for prior in settings.prior_matrices) < 2:
        return
    try:
        usual = chain_meanings([name], errors).get(name, text)
    except InputError:
        return  # this file is one that needs the entry
    if usual != text.replace(" ", "") and usual != text:
        raise InputError(
            f"its {name} is {usual}, but `prior_names` makes it {text} in every prior. Rename it "
            "in the prior that the entry is meant for"
        )


def _parts(text: str, varied: Sequence[str]) -> set[str]:
    """The names in an expression. One of the suite's parameters may have any name."""
    return {text} if text in varied else set(Expression(text).names)


def _usual(names: set[str]) -> set[str]:
    return {USUAL.get(name, name) for name in names}


def _unvaried(named: set[str], varied: Sequence[str], settings: ForecastOptions) -> list[str]:
    """The parameters that the chain varied and the suite doesn't."""
    names = ["Om", "Ob", "h", "ns", *(name for name in EXTENSIONS if spelled(name, named))]
    if not _has_amplitude(varied, settings):
        names.append("s8" if spelled("s8", settings.fiducial_values) else "As")
    ours = [*varied, *settings.derived, *implied(varied, settings.derived)]
    return [name for name in names if not spelled(name, ours)]


def _has_amplitude(varied: Sequence[str], settings: ForecastOptions) -> bool:
    """Whether the suite varies As or σ8, as such or in a form that defines one of them."""
    defined = [
        name
        for name, text in settings.derived.items()
        if _usual(_parts(text, varied)).isdisjoint(_AMPLITUDES)
    ]
    ours = {*varied, *implied(varied, settings.derived), *defined}
    return not _usual(ours).isdisjoint(_AMPLITUDES)


def _independent_rows(
    meanings: dict[str, str],
    quantities: Quantities,
    varied: Sequence[str],
    every: Sequence[str],
    model: Sequence[str],
    settings: ForecastOptions,
) -> dict[str, Row]:
    """Each name in turn, unless it follows from those before it within the chain's model."""
    rows: dict[str, Row] = {}
    for name, text in meanings.items():
        stated = name in settings.prior_names
        columns = every if stated else model
        before = [row.value for row in rows.values()]
        rank = _rank(jacobian(before, columns))
        if rank == len(columns) and not stated:
            break
        with concerning(f"{name} = {text}"):
            value = Value(1.0, {text: 1.0}) if text in varied else quantities.evaluate(text)
            if any(map(math.isnan, value.slopes.values())):
                if value.slopes.keys().isdisjoint(varied):
                    continue
                raise InputError(
                    f"this needs the fiducial value of {', '.join(quantities.lacking(value))}. "
                    "Give it with `fiducial_values` or --fiducial, or do without the prior on "
                    f"{name}, with `prior_names: {{{name}: null}}` or --prior-name '{name}='"
                )
            if _rank(jacobian([*before, value], columns)) > rank:
                rows[name] = Row(text, value)
            elif stated:
                raise InputError(
                    "it is constant, or follows from the other names in `prior_names`, so it can't "
                    "have a prior of its own"
                )
    return rows


def jacobian(values: Sequence[Value], names: Sequence[str]) -> Floats:
    """(values, names) the derivative of each value by each of those parameters."""
    slopes = [value.slopes.get(name, 0.0) for value in values for name in names]
    return np.reshape(slopes, (len(values), len(names)))


def unit_columns(matrix: Floats) -> Floats:
    return divide(matrix, np.linalg.norm(matrix, axis=0))


def _rank(matrix: Floats) -> int:
    """Whatever the units of its rows and columns."""
    for _ in range(4):
        matrix = unit_columns(unit_columns(matrix).T).T
    return int(np.linalg.matrix_rank(matrix, 1e-9)) if matrix.size else 0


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

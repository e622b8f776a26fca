"""A prior's matrix as a chain: which model it varied, and its names in our parameters."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.errors import InputError, concerning
from stablefisher.estimator.matrices import divide
from stablefisher.fisher.option_types import OTHER_NAMES
from stablefisher.fisher.options import ForecastOptions
from stablefisher.fisher.parameters import chain_names
from stablefisher.fisher.parameters.expressions import Expression, Value
from stablefisher.fisher.parameters.linear_theory import THETA_MC, THETA_STAR
from stablefisher.fisher.parameters.quantities import (
    EXTENSIONS,
    USUAL,
    Quantities,
    implied,
    spelled,
)

# Every chain is taken to have varied these, whether or not its file kept their rows.
_BASE = ("Om", "Ob", "h", "ns", "As", "s8")
_AMPLITUDES = {"As", "s8"}
ANGLES = {THETA_MC, THETA_STAR}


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
    explained = {*meanings, *settings.prior_names, *chain_names.UNRELATED}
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
    known = own | chain_names.meanings(wanted, errors)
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
        usual = chain_names.meanings([name], errors).get(name, text)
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

"""Filling a run's values into parameter files and commands, which are Jinja templates."""

import math
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

from jinja2 import Environment, StrictUndefined, Template, TemplateError, TemplateSyntaxError, meta

from stablefisher.errors import InputError

_FUNCTIONS = {name: getattr(math, name) for name in ("sqrt", "exp", "log", "log10", "pi")}


class ShellWords(str):
    """Text that the user wrote for the shell, such as a launcher with its options."""


@cache
def names_in(template: str) -> frozenset[str]:
    """The values that a template asks for.

    >>> sorted(names_in("{{ 1 - Om }} {{ log10(As) }} ${HOME}"))
    ['As', 'Om']
    """
    with _template_errors():
        return frozenset(meta.find_undeclared_variables(_environment(_as_text).parse(template)))


def fill_file(template: str, values: Mapping[str, Any]) -> str:
    """The text of a parameter file.

    >>> fill_file("OmegaLambda {{ 1 - Om }}", {"Om": 0.3138})
    'OmegaLambda 0.6862'
    """
    with _template_errors():
        return _compiled(template).render(values)


@cache
def _compiled(template: str) -> Template:
    return _environment(_as_text).from_string(template)


def fill_command(template: str, values: Mapping[str, Any]) -> tuple[str, dict[str, str]]:
    """A command for bash, and the environment variables that it needs.

    A value with spaces or shell characters goes into a variable, whose content bash never runs.
    Quoting it in place would fail wherever the user has put quotes of their own around it, whereas
    `${NAME+"$NAME"}` is one word both inside and outside double quotes.
    """
    variables: dict[str, str] = {}

    def as_word(value: Any) -> str:
        text = _as_text(value)
        if isinstance(value, ShellWords) or shlex.quote(text) == text:
            return text
        name = f"STABLEFISHER_{len(variables) + 1}"
        variables[name] = text
        return f'${{{name}+"${name}"}}'

    with _template_errors():
        return _environment(as_word).from_string(template).render(values), variables


def _as_text(value: Any) -> str:
    """Fifteen digits hide the rounding of a sum such as 0.3138 + 0.01569."""
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _require(condition: bool, message: str) -> ShellWords:
    """Lets a template refuse values that its program can't run. It stands for no text."""
    if not condition:
        raise InputError(message)
    return ShellWords("")


def _environment(finalize: Callable[[Any], str]) -> Environment:
    environment = Environment(
        undefined=StrictUndefined,
        finalize=finalize,
        keep_trailing_newline=True,
        comment_start_string="{##",  # since `${#name}` is bash
        comment_end_string="##}",
    )
    environment.globals.update(_FUNCTIONS, require=_require)
    return environment


@contextmanager
def _template_errors() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except TemplateSyntaxError as error:
        raise InputError(f"line {error.lineno}: {error.message}") from error
    except (TemplateError, ArithmeticError, TypeError, ValueError) as error:
        raise InputError(f"cannot be filled in: {error}") from error

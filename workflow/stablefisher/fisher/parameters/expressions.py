"""Arithmetic expressions of the parameters, with exact derivatives.

An expression is parsed into a tree, which is walked here with floating-point numbers. Nothing is
ever compiled or run, and the work is at most proportional to the expression's length.
"""

import ast
import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from stablefisher.errors import InputError

MAX_LENGTH, MAX_DEPTH = 1_000, 100

# Each function, and its derivative.
_FUNCTIONS: dict[str, tuple[Callable[[float], float], Callable[[float], float]]] = {
    "sqrt": (math.sqrt, lambda x: 0.5 / math.sqrt(x)),
    "exp": (math.exp, math.exp),
    "log": (math.log, lambda x: 1 / x),
    "ln": (math.log, lambda x: 1 / x),
    "log10": (math.log10, lambda x: 1 / (x * math.log(10))),
    "sin": (math.sin, math.cos),
    "cos": (math.cos, lambda x: -math.sin(x)),
}
_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.UAdd, ast.USub)
_ALLOWED = f"numbers, names, brackets, + - * / ** and the functions {', '.join(_FUNCTIONS)}"


class Value(NamedTuple):
    """A quantity at the fiducial, and its derivatives by the parameters that it depends on.

    What rests on a fiducial value that is not known is NaN.
    """

    value: float
    slopes: Mapping[str, float]


def chained(value: float, parts: Iterable[tuple[float, Value]]) -> Value:
    """The chain rule, from a function's value and its derivative by each of its arguments."""
    slopes: dict[str, float] = {}
    for factor, part in parts:
        for name, slope in part.slopes.items():
            slopes[name] = slopes.get(name, 0.0) + factor * slope
    return Value(value, slopes)


class Expression:
    """A parsed expression. `^` is a power, like `**`. Raises `InputError` if it is not arithmetic.

    >>> Expression("3 * x^2").evaluate(lambda name: Value(2.0, {name: 1.0}))
    Value(value=12.0, slopes={'x': 12.0})
    """

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise InputError(f"an expression may have {MAX_LENGTH:,} characters, not {len(text):,}")
        self.names: list[str] = []
        source = " ".join(text.split()).replace("^", "**").replace("\N{MINUS SIGN}", "-")
        try:
            with warnings.catch_warnings(action="ignore"):
                self._tree = ast.parse(source.replace("#", "?"), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise InputError(f"not an arithmetic expression; it may hold {_ALLOWED}") from None
        self._check(self._tree, MAX_DEPTH)

    def evaluate(self, look_up: Callable[[str], Value]) -> Value:
        """Its value and derivatives, given those of each name."""
        known = {name: look_up(name) for name in self.names}
        try:
            found = _evaluate(self._tree, known)
        except (ArithmeticError, ValueError):
            found = Value(math.inf, {})
        unknown = any(math.isnan(one.value) for one in known.values())
        for number in (found.value, *found.slopes.values()):
            if math.isinf(number) or (math.isnan(number) and not unknown):
                raise InputError("it or its derivative is not finite at the fiducial values")
        return found

    def _check(self, node: ast.expr, depth: int) -> None:
        if not depth:
            raise InputError(f"an expression may nest {MAX_DEPTH} operations, and no more")
        inner = []
        match node:
            case ast.Constant(value) if type(value) in (int, float):
                pass
            case ast.Name(name):
                if name not in self.names:
                    self.names.append(name)
            case ast.UnaryOp(operator, operand) if isinstance(operator, _OPERATORS):
                inner = [operand]
            case ast.BinOp(left, operator, right) if isinstance(operator, _OPERATORS):
                inner = [left, right]
            case ast.Call(ast.Name(name), [argument], []) if name in _FUNCTIONS:
                inner = [argument]
            case _:
                raise InputError(f"an expression may hold only {_ALLOWED}")
        for child in inner:
            self._check(child, depth - 1)


def _evaluate(node: ast.expr, known: Mapping[str, Value]) -> Value:
    match node:
        case ast.Name(name):
            return known[name]
        case ast.UnaryOp(operator, operand):
            sign, x = -1 if isinstance(operator, ast.USub) else 1, _evaluate(operand, known)
            return chained(sign * x.value, [(sign, x)])
        case ast.BinOp(left, operator, right):
            return _operate(operator, _evaluate(left, known), _evaluate(right, known))
        case ast.Call(ast.Name(name), [argument]):
            (function, slope), x = _FUNCTIONS[name], _evaluate(argument, known)
            return chained(function(x.value), [(slope(x.value), x)] if x.slopes else [])
    return Value(float(ast.literal_eval(node)), {})


def _operate(operator: ast.operator, left: Value, right: Value) -> Value:
    a, b = left.value, right.value
    match operator:
        case ast.Add():
            return chained(a + b, [(1, left), (1, right)])
        case ast.Sub():
            return chained(a - b, [(1, left), (-1, right)])
        case ast.Mult():
            return chained(a * b, [(b, left), (a, right)])
        case ast.Div():
            return chained(a / b, [(1 / b, left), (-a / b / b, right)])
    power = math.pow(a, b)
    parts = [(b * math.pow(a, b - 1), left)] if left.slopes else []
    return chained(power, parts + ([(power * math.log(a), right)] if right.slopes else []))

"""How the kernels are compiled, and three-vectors as tuples, which stay in registers."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

_Function = TypeVar("_Function", bound=Callable[..., Any])
Triple = tuple[Any, Any, Any]
# numba makes no difference between Python's integers and numpy's.
Integer = int | np.integer

# Kernels allocate nothing, so they can do without reference counts (_nrt), which are slow.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract"}, "error_model": "numpy", "_nrt": False}


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls."""
    return cast(_Function, numba.njit(cache=True, **_OPTIONS)(function))


def helper(function: _Function) -> _Function:
    """Compile a function that only kernels call. It is cached as part of them."""
    return numba.extending.register_jitable(**_OPTIONS)(function)


def inlined(function: _Function) -> _Function:
    """A helper of the innermost loops."""
    return numba.extending.register_jitable(forceinline=True, **_OPTIONS)(function)


@inlined
def at(index: Any) -> Any:
    """An index known not to be negative, which spares numba's test for that."""
    return numba.uint64(index)


@inlined
def minus(a: Triple, b: Triple) -> Triple:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def dot(a: Triple, b: Triple) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]

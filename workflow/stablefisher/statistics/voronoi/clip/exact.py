"""Geometry of lattice points that rounding cannot get wrong, and how its kernels are compiled.

Vectors hold whole numbers below 2²⁸, as floats. Each answer is a ratio or the sign of integer
determinants of up to 145 bits. Floats give the leading bits of such an integer, and arithmetic
modulo 2⁶⁴ the trailing ones. Three-vectors are tuples, which stay in registers.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import register_jitable

_Function = TypeVar("_Function", bound=Callable[..., Any])
Triple = tuple[Any, Any, Any]
# numba makes no difference between Python's integers and numpy's.
Integer = int | np.integer

# Kernels allocate nothing, so they can do without reference counts (_nrt), which are slow.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract"}, "error_model": "numpy", "_nrt": False}

# For a function that Python calls.
kernel: Callable[[_Function], _Function] = numba.njit(cache=True, **_OPTIONS)
# For one that only kernels call, and for one of the innermost loops. They are cached with those.
helper: Callable[[_Function], _Function] = register_jitable(**_OPTIONS)
inlined: Callable[[_Function], _Function] = register_jitable(forceinline=True, **_OPTIONS)

_LIMB = 20
_WORD = 2.0**64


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


@helper
def _residues(a: Triple) -> Triple:
    return np.uint64(np.int64(a[0])), np.uint64(np.int64(a[1])), np.uint64(np.int64(a[2]))


@helper
def _norm(a: Triple) -> np.uint64:
    return dot(_residues(a), _residues(a))


@helper
def _minor(a: Triple, b: Triple, c: Triple) -> tuple[float, np.uint64]:
    return dot(a, cross(b, c)), dot(_residues(a), cross(_residues(b), _residues(c)))


@helper
def _mend(estimate: float, residue: np.uint64) -> float:
    """The integer nearest to the estimate that has this residue modulo 2⁶⁴."""
    low = float(np.int64(residue))
    return np.rint((estimate - low) / _WORD) * _WORD + low


@helper
def _determinant(a: Triple, b: Triple, c: Triple, d: Triple, last: tuple[np.uint64, ...]) -> float:
    """The 4 × 4 determinant of four vectors and a last column, to 14 digits however it cancels.

    The last column enters a limb at a time. That keeps each step's rounding error below 2⁶³, where
    the residue mends it, unless the sum is already too large to cancel.
    """
    minors = _minor(c, b, d), _minor(a, c, d), _minor(b, a, d), _minor(a, b, c)
    estimate, residue = 0.0, np.uint64(0)
    for shift in range(2 * _LIMB, -1, -_LIMB):
        estimate *= 2.0**_LIMB
        residue <<= np.uint64(_LIMB)
        for row in range(4):
            limb = last[row] >> np.uint64(shift) & np.uint64(2**_LIMB - 1)
            estimate += limb * minors[row][0]
            residue += limb * minors[row][1]
        estimate = _mend(estimate, residue)
    return estimate


@helper
def orientation(a: Triple, b: Triple, c: Triple) -> float:
    """The triple product a · (b × c)."""
    estimate, residue = _minor(a, b, c)
    return _mend(estimate, residue)


@helper
def encloses_origin(a: Triple, b: Triple, c: Triple, d: Triple) -> bool:
    """Whether the origin is strictly inside the sphere round a right-handed tetrahedron."""
    return _determinant(a, b, c, d, (_norm(a), _norm(b), _norm(c), _norm(d))) < 0


@helper
def exact_centre(a: Triple, b: Triple, c: Triple) -> Triple:
    """The centre of the sphere through the origin and three points, by Cramer's rule."""
    norms = _norm(a), _norm(b), _norm(c), np.uint64(0)
    scale = -0.5 / orientation(a, b, c)
    return (
        scale * _determinant(a, b, c, (1.0, 0.0, 0.0), norms),
        scale * _determinant(a, b, c, (0.0, 1.0, 0.0), norms),
        scale * _determinant(a, b, c, (0.0, 0.0, 1.0), norms),
    )


@inlined
def centre(a: Triple, b: Triple, c: Triple, flatness: float) -> Triple:
    """The same centre, wrong by at most 4e-15 × `flatness` of the radius.

    Plain floats are used unless |a| |b| |c| exceeds the triple product `flatness` times over.
    """
    aa, bb, cc = dot(a, a), dot(b, b), dot(c, c)
    bc, ca, ab = cross(b, c), cross(c, a), cross(a, b)
    triple = dot(a, bc)
    if aa * bb * cc > (flatness * triple) ** 2:
        return exact_centre(a, b, c)
    scale = 0.5 / triple
    return (
        scale * (aa * bc[0] + bb * ca[0] + cc * ab[0]),
        scale * (aa * bc[1] + bb * ca[1] + cc * ab[1]),
        scale * (aa * bc[2] + bb * ca[2] + cc * ab[2]),
    )

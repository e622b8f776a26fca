"""Slopes of a statistic, realization by realization, from seed-matched variations."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from stablefisher.arrays import Floats, Ints
from stablefisher.errors import InputError

# Offsets this close, in units of Δ, are the same: users type them to a few digits.
_SAME_OFFSET = 1e-3
_FITS = ("line", "quadratic", "cubic")


@dataclass(frozen=True)
class Derivatives:
    """Estimates of one parameter's derivative, each (realizations, points)."""

    differences: dict[str, Floats]  # at ±Δ: those of "central", "forward", "backward" that exist
    polynomial: Floats  # linear coefficient of the fit of the order asked, or the highest possible
    fits: dict[str, Floats]  # the same for "line", "quadratic" and "cubic", where they differ
    n_offsets: int

    @property
    def kind(self) -> str:
        """Which difference the paper's estimate uses: central if possible."""
        return next(iter(self.differences))

    @property
    def difference(self) -> Floats:
        """The slope in the paper's estimate (equation A.2)."""
        return self.differences[self.kind]

    @property
    def named(self) -> dict[str, Floats]:
        """Every estimate by its name."""
        return self.differences | self.fits | {"polynomial": self.polynomial}

    def take(self, rows: Ints) -> "Derivatives":
        """Only these realizations, as far as this parameter has them."""
        rows = rows[rows < len(self.polynomial)]
        return replace(
            self,
            differences={name: slope[rows] for name, slope in self.differences.items()},
            polynomial=self.polynomial[rows],
            fits={name: slope[rows] for name, slope in self.fits.items()},
        )


def derivatives(variation: Mapping[float, ArrayLike], step: float, order: int = 3) -> Derivatives:
    """Finite differences and polynomial slopes from {offset: (realizations, points)}.

    Offsets and the step Δ are in the parameter's units, and slopes are per such unit.

    >>> slopes = derivatives({-0.5: [[1.0]], 0.0: [[2.0]], 0.5: [[5.0]]}, step=0.5)
    >>> {name: slope.item() for name, slope in slopes.differences.items()}
    {'central': 4.0, 'forward': 6.0, 'backward': 2.0}
    """
    offsets, values = _stack(variation, step)
    at = {x: values[i] for x in (-1, 0, 1) for i in np.flatnonzero(abs(offsets - x) < _SAME_OFFSET)}
    pairs = {"central": (1, -1), "forward": (1, 0), "backward": (0, -1)}
    differences = {
        name: (at[high] - at[low]) / ((high - low) * step)
        for name, (high, low) in pairs.items()
        if high in at and low in at
    }
    if not differences:
        listed = ", ".join(f"{x * step:g}" for x in offsets)
        raise InputError(f"needs two of the offsets {-step:g}, 0 and {step:g}, but has {listed}")

    # Subtracting one offset first makes the slope of a point that doesn't respond exactly zero.
    changes = (values - values[0]) / step
    weights = [_weights(offsets, n) for n in (1, 2, 3)]
    fits = {
        name: np.tensordot(weights[i], changes, 1)
        for i, name in enumerate(_FITS)
        if i == 0 or not np.allclose(weights[i], weights[i - 1], atol=_SAME_OFFSET)
    }
    polynomial = np.tensordot(_weights(offsets, order), changes, 1)
    return Derivatives(differences, polynomial, fits, len(offsets))


def table(values: ArrayLike, what: str) -> Floats:
    """`values` as finite (realizations, points); a vector is one realization."""
    try:
        array = np.atleast_2d(np.asarray(values, dtype=np.float64))
    except (TypeError, ValueError):
        raise InputError(f"{what} is not a table of numbers") from None
    if array.ndim != 2 or array.size == 0:
        raise InputError(f"{what} must have shape (realizations, points), not {array.shape}")
    bad = np.argwhere(~np.isfinite(array) | np.ma.getmask(values))
    if len(bad):
        row, point = bad[0]
        raise InputError(
            f"{what} has a NaN, infinite or masked value at realization {row}, point {point}"
        )
    return array


def _weights(offsets: Floats, order: int) -> Floats:
    """What each offset's value contributes to the linear coefficient of a least-squares fit."""
    reach = abs(offsets).max()
    powers = np.vander(offsets / reach, min(order + 1, len(offsets)), increasing=True)
    return np.linalg.pinv(powers)[1] / reach


def _stack(variation: Mapping[float, ArrayLike], step: float) -> tuple[Floats, Floats]:
    """Rising offsets (k,) in units of Δ, and their values (k, realizations, points)."""
    if not isinstance(variation, Mapping) or len(variation) < 2:
        raise InputError("needs a mapping from two or more offsets to (realizations, points)")
    try:
        step, offsets = float(step), np.array([float(offset) for offset in variation])
    except (TypeError, ValueError):
        raise InputError("its step and offsets must be numbers") from None
    if not 0 < step < np.inf:
        raise InputError(f"its step must be positive and finite, not {step:g}")
    if not np.isfinite(offsets).all() or np.diff(np.sort(offsets)).min() < 2 * _SAME_OFFSET * step:
        raise InputError(f"its offsets {offsets.tolist()} must be finite and distinct")
    tables = [table(v, f"offset {x:g}") for x, v in zip(offsets, variation.values(), strict=True)]
    if len({values.shape for values in tables}) > 1:
        shapes = ", ".join(f"{v.shape} at {x:g}" for x, v in zip(offsets, tables, strict=True))
        raise InputError(f"its offsets must have the same realizations and points: {shapes}")
    order = np.argsort(offsets)
    return offsets[order] / step, np.array(tables)[order]

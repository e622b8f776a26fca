"""The paper's slopes of a statistic, realization by realization, from offsets along each axis."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike

from stablefisher.arrays import Floats, Ints
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.runs import Runs
from stablefisher.suite.matching import SAME_OFFSET

_FITS = ("line", "quadratic", "cubic")
_PAIRS = {"central": (1, -1), "forward": (1, 0), "backward": (0, -1)}


@dataclass(frozen=True)
class Derivatives:
    """Estimates of one parameter's derivative, each (realizations, points)."""

    offsets: Floats  # rising, in units of the step
    values: list[Floats]  # at each offset
    realizations: Ints
    step: float
    order: int  # of the polynomial

    @property
    def differences(self) -> dict[str, Floats]:
        """At ±Δ: those of "central", "forward" and "backward" that exist."""
        return {kind: self._difference(kind) for kind in self._kinds}

    @cached_property
    def difference(self) -> Floats:
        """The slope in the paper's estimate (equation A.2): central if possible."""
        return self._difference(self._kinds[0])

    @property
    def polynomial(self) -> Floats:
        """The linear coefficient of the fit of the order asked, or of the highest possible."""
        return self._fit(_weights(self.offsets, self.order))

    @property
    def fits(self) -> dict[str, Floats]:
        """The same for "line", "quadratic" and "cubic", where they differ."""
        weights = [_weights(self.offsets, n) for n in (1, 2, 3)]
        return {
            name: self._fit(weights[i])
            for i, name in enumerate(_FITS)
            if i == 0 or not np.allclose(weights[i], weights[i - 1], atol=SAME_OFFSET)
        }

    @property
    def named(self) -> dict[str, Floats]:
        """Every estimate by its name."""
        return self.differences | self.fits | {"polynomial": self.polynomial}

    def take(self, rows: Ints) -> "Derivatives":
        """Only these rows."""
        values = [table[rows] for table in self.values]
        return replace(self, values=values, realizations=self.realizations[rows])

    @cached_property
    def _at(self) -> dict[int, Floats]:
        found = np.argwhere(abs(self.offsets[:, None] - [-1, 0, 1]) < SAME_OFFSET)
        return {int(side) - 1: self.values[place] for place, side in found}

    @property
    def _kinds(self) -> list[str]:
        return [kind for kind, pair in _PAIRS.items() if self._at.keys() >= set(pair)]

    def _difference(self, kind: str) -> Floats:
        high, low = _PAIRS[kind]
        return (self._at[high] - self._at[low]) / ((high - low) * self.step)

    def _fit(self, weights: Floats) -> Floats:
        # Subtracting one offset first makes the slope of a point that doesn't respond exactly zero.
        changes = (np.array(self.values) - self.values[0]) / self.step
        return np.tensordot(weights, changes, 1)


def derivatives(variation: Mapping[float, ArrayLike], step: float, order: int = 3) -> Derivatives:
    """Finite differences and polynomial slopes from {offset: (realizations, points)}.

    Offsets and the step Δ are in the parameter's units, and slopes are per such unit.

    >>> slopes = derivatives({-0.5: [[1.0]], 0.0: [[2.0]], 0.5: [[5.0]]}, step=0.5)
    >>> {name: slope.item() for name, slope in slopes.differences.items()}
    {'central': 4.0, 'forward': 6.0, 'backward': 2.0}
    """
    offsets = sorted(variation)
    values = [np.atleast_2d(np.asarray(variation[x], dtype=np.float64)) for x in offsets]
    return Derivatives(np.array(offsets) / step, values, np.arange(len(values[0])), step, order)


def along_axis(runs: Runs, parameter: str, order: int) -> Derivatives | None:
    """From the runs that move `parameter` alone, or None if they give no difference at ±Δ.

    The realizations are those of that difference, and the offsets are those that have them all.
    """
    variation, step = runs.variation(parameter), runs.step(parameter)
    k = variation.parameters.index(parameter)
    alone = np.count_nonzero(np.delete(variation.offsets, k, axis=1), axis=1) == 0
    axis = [c for c in compress(variation.cosmologies, alone) if not c.borrowed]
    near = [c for c in axis if abs(c.offsets[k] / step - [-1, 0, 1]).min() < SAME_OFFSET]
    if len(near) < 2:
        return None
    rows = np.intersect1d(near[0].realizations, near[-1].realizations)
    if not len(rows):
        return None
    whole = [c for c in axis if np.isin(rows, c.realizations).all()]
    values = [c.only(rows).values for c in whole]
    return Derivatives(np.array([c.offsets[k] for c in whole]) / step, values, rows, step, order)


def _weights(offsets: Floats, order: int) -> Floats:
    """What each offset's value contributes to the linear coefficient of a least-squares fit."""
    reach = abs(offsets).max()
    powers = np.vander(offsets / reach, min(order + 1, len(offsets)), increasing=True)
    return np.linalg.pinv(powers)[1] / reach


@dataclass(frozen=True)
class Axes:
    """The inputs, with the derivatives of every free parameter."""

    inputs: Inputs
    derivatives: dict[str, Derivatives]

    @property
    def rows(self) -> Ints:
        """(p,) realizations of each derivative."""
        return np.array([len(slopes.realizations) for slopes in self.derivatives.values()])

    @property
    def assessable(self) -> bool:
        """Whether every derivative has a scatter, and not only a mean."""
        return bool(self.rows.min() > 1)

    @property
    def regions(self) -> list["Axes"]:
        """Each region by itself, without the other regions' nuisance parameters."""
        if len(self.inputs.covariance.regions) == 1:
            return [self]
        each = []
        for own in self.inputs.regions:
            seen = {n: d for n, d in self.derivatives.items() if d.difference[:, own.usable].any()}
            each.append(Axes(own, seen or self.derivatives))
        return each


def axes_of(inputs: Inputs) -> Axes | None:
    """None if some free parameter is never moved alone."""
    order = inputs.settings.polynomial_order
    found = {name: along_axis(inputs.runs, name, order) for name in inputs.parameters}
    derivatives = {name: slopes for name, slopes in found.items() if slopes}
    return Axes(inputs.for_paper, derivatives) if len(derivatives) == len(found) else None

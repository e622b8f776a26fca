"""The paper's slopes, with their accuracy X, information Y and stability Z."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from stablefisher.arrays import SAME_OFFSET, Floats, Ints
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.result import Diagnostics
from stablefisher.fisher.runs import Runs

_FITS = ("line", "quadratic", "cubic")
_PAIRS = {"central": (1, -1), "forward": (1, 0), "backward": (0, -1)}
# A cubic through fewer offsets has no freedom left to average noise.
_POLYNOMIAL_OFFSETS = 5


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
        if len(self.inputs.regions) == 1:
            return [self]
        each = []
        for own in self.inputs.by_region:
            seen = {n: d for n, d in self.derivatives.items() if d.difference[:, own.usable].any()}
            each.append(Axes(own, seen or self.derivatives))
        return each


def axes_of(inputs: Inputs) -> Axes | None:
    """None if some free parameter is never moved alone."""
    order = inputs.settings.polynomial_order
    found = {name: along_axis(inputs.runs, name, order) for name in inputs.parameters}
    derivatives = {name: slopes for name, slopes in found.items() if slopes}
    return Axes(inputs.for_paper, derivatives) if len(derivatives) == len(found) else None


def diagnostics(slopes: Derivatives, covariance: Floats) -> Diagnostics:
    """X, Y, Z, R and Q of one parameter, given the (points, points) covariance.

    Equations 3.1–3.4 with five or more offsets, else 3.6–3.10. One-sided offsets have no
    backward or no forward difference, so there the set S of equation 3.7 holds the one
    difference and the polynomial slope; with two offsets these are equal, and X is 0.
    """
    fitted = len(slopes.offsets) >= _POLYNOMIAL_OFFSETS
    slope = slopes.polynomial if fitted else slopes.difference
    signs = None
    with np.errstate(divide="ignore", invalid="ignore"):
        if fitted:
            ratio = (slopes.difference / slope).mean(axis=0)
        else:
            found = list(slopes.differences.values())
            rivals = np.array(found if len(found) == 3 else [*found, slopes.polynomial])
            ratio = (abs(rivals).max(axis=0) / abs(rivals).min(axis=0)).mean(axis=0)
            signs = _or((rivals.max(axis=0) / rivals.min(axis=0)).mean(axis=0), -np.inf)
        size = abs(slope.mean(axis=0))
        size[size < 1e-12 * abs(slope).max(axis=0)] = 0  # counts that cancel, but for rounding
        scatter = slope.std(axis=0, ddof=1) if len(slope) > 1 else np.inf
        return Diagnostics(
            setup="polynomial" if fitted else "differences",
            X=_or(abs(np.log10(ratio)), np.inf),
            Y=_or(np.log10(np.sqrt(np.diag(covariance)) / size), np.inf),
            Z=_or(scatter / size, np.inf),
            R=_or(ratio, -np.inf),
            Q=signs,
            realizations=len(slope),
        )


def _or(values: Floats, undefined: float) -> Floats:
    return np.where(np.isfinite(values), values, undefined)


def diagnose(axes: Axes | None) -> dict[str, Diagnostics]:
    """Each parameter's, along the user's whole vector. Outside the range, all are undefined."""
    if not axes:
        return {}
    spread, diagnosed = axes.inputs.along_whole_vector, {}
    for name, slopes in axes.derivatives.items():
        found = diagnostics(slopes, axes.inputs.covariance.sample)
        diagnosed[name] = replace(
            found,
            X=spread(found.X, np.inf),
            Y=spread(found.Y, np.inf),
            Z=spread(found.Z, np.inf),
            R=spread(found.R, -np.inf),
            Q=None if found.Q is None else spread(found.Q, -np.inf),
        )
    return diagnosed

"""What the paper's method works from: the runs along each parameter's axis."""

from dataclasses import dataclass

import numpy as np

from stablefisher.arrays import Ints
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.paper.derivatives import Derivatives, along_axis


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

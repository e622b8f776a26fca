"""A forecast before its checks have passed it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stablefisher.arrays import Ints
from stablefisher.fisher.estimate.errors import CorrectedErrors
from stablefisher.fisher.estimate.scatter import estimator_scatter, outlying_points
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.result import Finding, Scatter
from stablefisher.fisher.selection import Selector


@dataclass(frozen=True)
class Draft:
    """The errors that are to be reported, and the means to make other forecasts of the suite."""

    errors: CorrectedErrors
    selector: Selector

    @property
    def inputs(self) -> Inputs:
        return self.errors.inputs

    @cached_property
    def scatter(self) -> Scatter:
        return estimator_scatter(self.errors, self._outlying, self.without_outlying)

    @cached_property
    def without_outlying(self) -> CorrectedErrors | None:
        """The forecast without the points that make an estimate far from Gaussian, if any do."""
        return self.selector.without(self._outlying) if len(self._outlying) else None

    @cached_property
    def _outlying(self) -> Ints:
        return outlying_points(self.errors)

    @cached_property
    def set_aside(self) -> dict[int, str]:
        """Why each point that the forecast could not use was left out, by the user's index."""
        given, whitening = self.inputs.settings.points, self.errors.whitening
        offered = {*whitening.vector.points.tolist(), *(given or ())}
        used = np.flatnonzero(whitening.projection.any(axis=1)).tolist()
        dependent = dict.fromkeys(sorted(offered.difference(used)), "fixed by earlier points")
        # Given points are used even if they are kinked.
        inputs = self.selector.inputs if given is None else self.selector.with_kinks
        return inputs.by_index(dependent | inputs.set_aside)


Check = Callable[[Draft], Iterator[Finding]]

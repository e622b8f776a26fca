"""What a check has to go on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from stablefisher.fisher.estimate.errors import CorrectedErrors
from stablefisher.fisher.estimate.scatter import estimator_scatter
from stablefisher.fisher.inputs import Inputs
from stablefisher.fisher.result import Finding, Scatter
from stablefisher.fisher.selection import Selector


@dataclass(frozen=True)
class Evidence:
    """The errors that are to be reported, and the means to make other forecasts of the suite."""

    errors: CorrectedErrors
    selector: Selector

    @property
    def inputs(self) -> Inputs:
        return self.errors.inputs

    @cached_property
    def scatter(self) -> Scatter:
        return estimator_scatter(self.errors, self.selector.without)


Check = Callable[[Evidence], Iterator[Finding]]

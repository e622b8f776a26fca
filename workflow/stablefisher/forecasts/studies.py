"""The paper's appendices B, C and D: one forecast made again with one choice changed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import isfinite
from typing import Any

from stablefisher.errors import InputError, concerning
from stablefisher.fisher.options import ForecastOptions
from stablefisher.fisher.result import Forecast, PaperEstimate
from stablefisher.fisher.runs import runs_of
from stablefisher.forecasts.analysis import Analysis, analyse
from stablefisher.paper.derivatives import along_axis
from stablefisher.paper.divergence import kl_divergence
from stablefisher.suite.model import Suite, offset_at_step

Parts = Mapping[str, Suite]
_KINDS = ("subsampling", "subsamples", "step", "order")
_ORDERS = (2, 3, 4, 5)
_FIXED_COVARIANCE = "The covariance is from elsewhere, so it would not follow the sub-sampling."


@dataclass(frozen=True)
class Variant:
    """The forecast with one choice changed."""

    label: str
    valid: int | None = None  # under the reference's cuts; None if the points were given
    result: Forecast | None = None
    relaxed: bool = False  # those cuts left too few points, so `result` has automatic ones
    problem: str | None = None  # why there is no result
    kl: float | None = None  # of the paper's estimate from the reference's


Study = list[Variant] | str  # or the reason why it doesn't apply


@dataclass(frozen=True)
class Robustness:
    """A forecast, with its studies by kind."""

    name: str
    reference: Analysis
    studies: dict[str, Study]


def robustness_of(name: str, suites: Parts, settings: ForecastOptions) -> Robustness:
    """Make the forecast, and then each study of it."""
    with concerning(f"forecast {name}"):
        reference = analyse(suites, settings.without_comparisons())
    if not reference.result.paper:
        reason = "These studies are of Dhawalikar et al.'s method, which needs runs on every axis."
        reason = reference.result.paper_problem or reason
        return Robustness(name, reference, dict.fromkeys(_KINDS, reason))
    studies = _Studies(reference, reference.result.paper, reference.settings, suites)
    return Robustness(name, reference, {kind: getattr(studies, kind)() for kind in _KINDS})


@dataclass(frozen=True)
class _Studies:
    """A method for each of `_KINDS`."""

    reference: Analysis
    paper: PaperEstimate  # the reference's
    settings: ForecastOptions
    suites: Parts  # with any that give the covariance

    def subsampling(self) -> Study:
        """Table 3."""
        if not self.reference.joint.subsamples:
            return "The statistic isn't sub-sampled."
        if self.settings.covariance_from:
            return _FIXED_COVARIANCE
        if 0 not in self._counts():
            return "The statistic wasn't also measured without sub-sampling."
        return [self._itself("with"), self._vary("without", self._with_subsamples(0))]

    def subsamples(self) -> Study:
        """Figure 9."""
        own = self.reference.joint.subsamples
        if not own:
            return "The statistic isn't sub-sampled."
        if self.settings.covariance_from:
            return _FIXED_COVARIANCE
        counts = sorted(self._counts() - {0} | {own})
        if len(counts) < 2:
            return f"The statistic was measured only with {own} sub-samples."
        return [
            self._itself(str(n)) if n == own else self._vary(str(n), self._with_subsamples(n))
            for n in counts
        ]

    def step(self) -> Study:
        """Table 4."""
        joint = self.reference.joint
        halves = {}
        nuisance = self.reference.result.nuisance
        simulated = {k: v for k, v in self.reference.parameters.items() if k not in nuisance}
        for name, parameter in (simulated or self.reference.parameters).items():
            offsets = joint.axis(name) if name in joint.parameters else {}
            step = parameter.step or 0.0
            sides = [[x for x in offsets if x < 0], [x for x in offsets if x > 0]]
            used = [side for side in sides if offset_at_step(side, step)]
            if used and all(offset_at_step(side, step / 2) for side in used):
                halves[name] = replace(parameter, step=step / 2)
        lacking = [name for name in simulated or nuisance if name not in halves]
        if lacking:
            return f"There are no simulations at Δ/2 for {', '.join(lacking)}."
        parts = {
            name: replace(
                part, parameters={k: halves.get(k, v) for k, v in part.parameters.items()}
            )
            for name, part in self.reference.parts.items()
        }
        return [self._itself("Δ"), self._vary("Δ/2", parts)]

    def order(self) -> Study:
        """Figure 10."""
        runs, diagnostics = runs_of(self.reference.joint), self.reference.result.diagnostics
        fitted = [name for name, found in diagnostics.items() if found.setup == "polynomial"]
        axes = [along_axis(runs, name, order=1) for name in fitted]
        offsets = [len(axis.offsets) for axis in axes if axis]
        if not offsets:
            return "No parameter has the five offsets that a polynomial fit needs."
        if self.settings.points is not None:
            return "The points were given, and the polynomial serves only to choose them."
        variants = []
        for order in sorted({*_ORDERS, self.settings.polynomial_order}):
            if order == self.settings.polynomial_order:
                variants.append(self._itself(str(order)))
            elif order >= min(offsets):
                variants.append(Variant(str(order), problem=f"it needs {order + 1} offsets"))
            else:
                variants.append(
                    self._vary(str(order), self.reference.parts, polynomial_order=order)
                )
        return variants

    def _counts(self) -> set[int]:
        """The numbers of sub-samples that every sub-sampled statistic was measured with."""
        sampled = [part for part in self.reference.parts.values() if part.subsamples]
        return set.intersection(*({part.subsamples, *part.other_subsamples} for part in sampled))

    def _with_subsamples(self, count: int) -> Parts:
        return {
            name: part.with_subsamples(count) if part.subsamples else part
            for name, part in self.reference.parts.items()
        }

    def _itself(self, label: str) -> Variant:
        return self._variant(label, _valid(self.reference.result), self.reference.result)

    def _variant(
        self, label: str, valid: int | None, result: Forecast, relaxed: bool = False
    ) -> Variant:
        assert result.paper is not None
        kl = float(kl_divergence(result.paper.fisher, self.paper.fisher))
        if self.reference.result.super_sample and not result.super_sample:
            label += ", for periodic boxes"
        return Variant(label, valid, result, relaxed, kl=kl)

    def _vary(self, label: str, parts: Parts, **changes: Any) -> Variant:
        """Keep the reference's cuts while they leave enough points, as the paper does."""
        cuts, needed = self.paper.cuts, len(self.paper.points)

        def run(**more: Any) -> Forecast:
            settings = self.settings.model_copy(update=changes | more)
            return analyse({**self.suites, **parts}, settings).result

        # One set of cuts can't stand for those of several statistics.
        same: dict[str, Any] = {}
        if len(cuts) == 1:
            z_max = cuts[0].z_max if isfinite(cuts[0].z_max) else None
            same = {"z_max": z_max, "lines": cuts[0].lines, "automatic_lines": False}
        valid = None
        try:
            result = run(**same)
            valid = _valid(result) if result.paper else 0
            if result.paper and (not cuts or len(result.paper.points) >= needed):
                return self._variant(label, valid, result)
            return self._variant(label, valid, run(z_max=None, lines={}), relaxed=True)
        except InputError as error:
            return Variant(label, valid, problem=str(error))


def _valid(result: Forecast) -> int | None:
    cuts = result.paper.cuts if result.paper else ()
    return sum(len(one.valid) for one in cuts) if cuts else None

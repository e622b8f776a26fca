"""The paper's appendices B, C and D: one forecast made again with one choice changed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import isclose, isfinite
from typing import Any

from stablefisher.errors import InputError
from stablefisher.fisher.paper.cuts import NoValidPoint
from stablefisher.fisher.result import Forecast, PaperEstimate
from stablefisher.forecasts.analysis import Analysis, analyse
from stablefisher.forecasts.settings import AnalysisSettings
from stablefisher.suite.model import Summaries

Parts = Mapping[str, Summaries]
_ORDERS = (2, 3, 4, 5)


@dataclass(frozen=True)
class Variant:
    """The forecast with one choice changed."""

    label: str
    valid: int | None = None  # under the reference's cuts; None if the points were given
    result: Forecast | None = None
    relaxed: bool = False  # those cuts left too few points, so `result` has automatic ones
    problem: str | None = None  # why there is no result


Study = list[Variant] | str  # or the reason why it doesn't apply


def run_studies(reference: Analysis, settings: AnalysisSettings) -> dict[str, Study]:
    """The studies "subsampling", "subsamples", "step" and "order"."""
    if not reference.result.paper:
        reason = "These studies are of the paper's estimate, which needs runs along every axis."
        return dict.fromkeys(("subsampling", "subsamples", "step", "order"), reason)
    studies = _Studies(reference, reference.result.paper, settings)
    return {
        "subsampling": studies.subsampling(),
        "subsamples": studies.subsamples(),
        "step": studies.step(),
        "order": studies.order(),
    }


@dataclass(frozen=True)
class _Studies:
    reference: Analysis
    paper: PaperEstimate  # the reference's
    settings: AnalysisSettings

    def subsampling(self) -> Study:
        """Table 3."""
        if not self.reference.joint.subsamples:
            return "The statistic isn't sub-sampled."
        if 0 not in self._counts():
            return "The statistic wasn't also measured without sub-sampling."
        return [self._itself("with"), self._vary("without", self._with_subsamples(0))]

    def subsamples(self) -> Study:
        """Figure 9."""
        own = self.reference.joint.subsamples
        if not own:
            return "The statistic isn't sub-sampled."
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
            offsets, step = joint.variations.get(name, {}), parameter.step or 0.0
            used = [at for at in offsets if isclose(abs(at), step, rel_tol=1e-3)]
            if used and all(any(isclose(2 * x, at, rel_tol=1e-3) for x in offsets) for at in used):
                halves[name] = replace(parameter, step=step / 2)
        if lacking := [name for name in simulated or nuisance if name not in halves]:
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
        offsets = [
            len(self.reference.joint.variations[name])
            for name, measures in self.reference.result.diagnostics.items()
            if measures.setup == "polynomial" and name in self.reference.joint.variations
        ]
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
        return Variant(label, _valid(self.reference.result), self.reference.result)

    def _vary(self, label: str, parts: Parts, **changes: Any) -> Variant:
        """Keep the reference's cuts while they leave enough points, as the paper does."""
        cuts, needed = self.paper.cuts, len(self.paper.points)

        def run(**more: Any) -> Forecast:
            return analyse(parts, self.settings.model_copy(update=changes | more)).result

        # One set of cuts can't stand for those of several statistics.
        same: dict[str, Any] = {}
        if len(cuts) == 1:
            z_max = cuts[0].z_max if isfinite(cuts[0].z_max) else None
            same = {"z_max": z_max, "lines": cuts[0].lines, "automatic_lines": False}
        valid = None
        try:
            try:
                result = run(**same)
                valid = _valid(result)
                if not cuts or (result.paper and len(result.paper.points) >= needed):
                    return Variant(label, valid, result)
            except NoValidPoint:
                valid = 0
            return Variant(label, valid, run(z_max=None, lines={}), relaxed=True)
        except InputError as error:
            return Variant(label, valid, problem=str(error))


def _valid(result: Forecast) -> int | None:
    cuts = result.paper.cuts if result.paper else ()
    return sum(len(one.valid) for one in cuts) if cuts else None

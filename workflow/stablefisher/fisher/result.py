"""What a forecast returns.

Shapes: p free parameters, in the order of `Forecast.parameters`; D points in the statistic;
d chosen points. Errors and matrices are in the parameters' own units, with the priors and the
volume ratio applied. What can't be bounded is inf, and nothing is NaN. In a parameter covariance
an unbounded parameter has inf on the diagonal and 0 in the rest of its row and column.
"""

from dataclasses import dataclass
from typing import Literal

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.fisher.settings import ForecastSettings, Line


@dataclass(frozen=True)
class Estimate:
    """A Gaussian posterior."""

    fisher: Floats  # (p, p)
    covariance: Floats  # (p, p)
    sigma: Floats  # (p,) marginal errors


@dataclass(frozen=True)
class Diagnostics:
    """The paper's measures of one parameter's derivative, each (D,).

    Where undefined, X, Y and Z are inf, and R and Q are -inf.
    """

    setup: Literal["polynomial", "differences"]  # equations 3.1–3.4, or 3.6–3.10
    X: Floats
    Y: Floats
    Z: Floats  # inf throughout if there is one realization, and then no cut is made on it
    R: Floats  # the mean of equation 3.2 or 3.7
    Q: Floats | None  # equation 3.10; None in the polynomial set-up
    realizations: int


@dataclass(frozen=True)
class Cuts:
    """The paper's validity cuts on one statistic."""

    block: str  # the statistic's name in a joint vector, else ""
    z_max: float  # inf: no cut
    z_automatic: bool
    lines: dict[str, Line]  # by parameter, given or found; a parameter may have none
    valid: Ints  # the points that pass, before thinning
    readmitted: Ints  # invalid points used all the same, as automatic cuts left too few
    reasons: dict[int, str]  # why each other point of the statistic doesn't
    notes: tuple[str, ...]  # sentences on anything that the automatic rule had to give up


@dataclass(frozen=True)
class Example:
    """The paper's estimate from a few random realizations (Figures 2, 6 and 7)."""

    realizations: int
    estimate: Estimate
    kl: float  # bits, from the estimate with all realizations


@dataclass(frozen=True)
class Convergence:
    """The paper's KL test of one set of points (Figures 3 and 8)."""

    points: Ints
    estimate: Estimate  # from all realizations
    realizations: Ints  # (m,) sizes of the random subsets, rising
    kl: Floats  # (m, 3) bits: 16th percentile, median and 84th percentile
    quoted: int  # the row for `kl_realizations`, which has all `kl_draws` draws
    examples: tuple[Example, ...]


@dataclass(frozen=True)
class PaperEstimate(Estimate):
    """The paper's estimate: central differences, and no correction for noise (equation A.3)."""

    points: Ints  # (d,)
    point_covariance: Floats  # (d, d) as used, so diagonal if asked (Figure 5)
    cuts: tuple[Cuts, ...]  # one for each statistic; none if the points were given
    mean_kl: float  # bits: what the selection minimises; inf if it can't be computed
    convergence: Convergence | None  # None with only mean derivatives
    baseline: Convergence | None  # as many random points, without sub-sampling if that was given


@dataclass(frozen=True)
class Combination:
    """The combination Σ weights·θ/Δ of the parameters, each in units of its step."""

    weights: Floats  # (p,) unit length
    sigma: float
    sigma_interval: Floats  # (2,)


@dataclass(frozen=True)
class Noise:
    """How much of the uncorrected information, priors aside, is derivative noise."""

    share: Floats  # (p,) of each diagonal element of the Fisher matrix, from 0 to 1
    worst_share: float
    worst_direction: Floats  # (p,) the shift of θ/Δ in which the share is largest; unit length


@dataclass(frozen=True)
class Verdict:
    """Whether every error is known to about 25%, and what to do if not."""

    status: Literal["converged", "not converged", "not assessed"]
    text: str  # a few plain sentences that say all of this
    limit: Literal["derivatives", "covariance", "both", "degeneracy"] | None
    more_derivative_realizations: int  # to add to the parameter that has most; others in proportion
    more_covariance_realizations: int
    at_least: bool  # the two numbers are lower limits, as some error has no estimate yet


@dataclass(frozen=True)
class CrossChecks:
    """Coulton & Wandelt's estimates on the reported points."""

    standard: Estimate  # Hartlap's factor alone: errors too small if derivatives are noisy
    compressed: Estimate  # errors too large if they are
    combined: Estimate  # the geometric mean of the two


@dataclass(frozen=True)
class ErrorTrend:
    """The errors on the reported points from only the first realizations."""

    realizations: Ints  # (m,) rising to all of them
    uncorrected: Floats  # (m, p) by the paper's formula
    sigma: Floats  # (m, p)
    sigma_interval: Floats  # (m, p, 2)


@dataclass(frozen=True)
class Selection:
    """One way to choose points, with the same corrections as every other."""

    points: Ints
    uncorrected: Floats  # (p,) by the paper's formula
    sigma: Floats  # (p,)
    sigma_interval: Floats  # (p, 2)


@dataclass(frozen=True)
class Extras:
    """What the report shows beyond the forecast itself."""

    derivative_growth: ErrorTrend | None  # None with only mean derivatives
    covariance_growth: ErrorTrend
    # "paper" and "information" (or "given" alone), then "even" and "random"
    selections: dict[str, Selection]


@dataclass(frozen=True)
class Forecast(Estimate):
    """The corrected forecast, with the paper's estimate beside it."""

    parameters: tuple[str, ...]  # those of `variations` that aren't fixed, in its order
    steps: Floats  # (p,) each parameter's Δ
    sigma_interval: Floats  # (p, 2) 90%
    conditional_sigma: Floats  # (p,) with every other parameter fixed
    conditional_interval: Floats  # (p, 2)
    best_combination: Combination
    noise: Noise | None  # None with only mean derivatives
    verdict: Verdict

    selection: Literal["paper", "information", "given"]
    points: Ints  # (d,) rising, unless given
    point_covariance: Floats  # (d, d)
    set_aside: dict[int, str]  # constant, saturated and duplicate points, with the reason
    derivatives: dict[str, str]  # by parameter: "line", "cubic", "central", "forward", ...
    hartlap: float
    covariance_realizations: int
    derivative_realizations: Ints  # (p,)
    whole_seeds: Bools  # (p,) whether noise was judged between seeds, not between rows

    paper: PaperEstimate
    diagnostics: dict[str, Diagnostics]
    cross_checks: CrossChecks | None  # None with fewer than 4 realizations of a derivative
    extras: Extras | None  # only from `forecast(..., extras=True)`
    settings: ForecastSettings

    @property
    def converged(self) -> bool:
        """Whether every error is known to about 25%."""
        return self.verdict.status == "converged"

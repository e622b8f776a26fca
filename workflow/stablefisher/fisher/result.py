"""What a forecast returns.

Shapes: p free parameters, in the order of `Forecast.parameters`; D points in the statistic;
d numbers that the forecast makes of them.
Errors and matrices are in the parameters' own units, with the priors and the
volume ratio applied. What can't be bounded is inf, and nothing is NaN. In a parameter covariance
an unbounded parameter has inf on the diagonal and 0 in the rest of its row and column.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.fisher.settings import ForecastSettings, Line

if TYPE_CHECKING:
    from stablefisher.fisher.planning.outlook import Outlook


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
class Finding:
    """What one check found."""

    check: str  # the check's name, such as "steps" or "jitter"
    cause: str  # whole sentences
    cure: str  # the same; empty if nothing needs doing
    withholds: bool  # whether it keeps the forecast from being `converged`
    points: tuple[int, ...] = ()  # those that cause it
    lower_limits: bool = False  # whether it leaves the errors without an upper limit


@dataclass(frozen=True)
class Verdict:
    """Whether every error is known to about 25% and can be quoted, and what to do if not."""

    status: Literal["converged", "not converged", "not assessed"]
    text: str  # a few plain sentences that say all of this
    # "derivatives", "covariance", "both", "degeneracy", or the check that withholds the verdict
    limit: str | None = None
    findings: tuple[Finding, ...] = ()
    more_seeds: int = 0  # to add at each cosmology that has most; at the others in proportion
    more_varied_simulations: int = 0  # the boxes that this makes in all
    more_fiducial_simulations: int = 0
    more_derivative_realizations: int = 0  # the same advice in rows, which may be sub-boxes
    more_covariance_realizations: int = 0
    at_least: bool = False  # the advice is a lower limit, as some error has no estimate yet


@dataclass(frozen=True)
class Piece:
    """What the forecast takes from one statistic."""

    statistic: str  # its name in a joint vector, else ""
    kind: str  # "all", "averages", "modes", "picked", "paper" or "given"
    size: int  # how many numbers
    points: int  # how many usable points the statistic has


@dataclass(frozen=True)
class Scatter:
    """The best linear estimate of each parameter in the fiducial realizations."""

    edges: Floats  # (bins + 1,) in standard deviations
    counts: Ints  # (p, bins); the outer bins hold the tails too
    skewness: Floats  # (p,)
    central_width: Floats  # (p,) half the range of the central 68%, in standard deviations
    outlying_points: Ints  # those that make it far from Gaussian, if it is
    sigma_without: Floats | None  # (p,) the errors without those points
    interval_without: Floats | None  # (p, 2)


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

    points: Ints  # those that enter
    size: int  # d
    uncorrected: Floats  # (p,) by the paper's formula
    sigma: Floats  # (p,)
    sigma_interval: Floats  # (p, 2)


@dataclass(frozen=True)
class Extras:
    """What the report shows beyond the forecast itself."""

    derivative_growth: ErrorTrend | None  # None with only mean derivatives
    covariance_growth: ErrorTrend
    # The reported one and "auto", "paper" and "information", then "even" and "random".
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
    # Whether one combination is measured, and the parameters are hardly told apart.
    one_combination: bool
    scatter: Scatter

    selection: str  # as in the settings, or "given"
    projection: Floats  # (D, d): the forecast is of `values @ projection`
    pieces: tuple[Piece, ...]
    compression: str  # the same in words
    points: Ints  # those that enter: rising, unless given
    point_covariance: Floats  # (d, d) of the numbers
    in_range: Bools  # (D,)
    set_aside: dict[int, str]  # constant, saturated, duplicate and kinked points, with the reason
    derivatives: dict[str, str]  # by parameter: "line", "cubic", "central", "forward", ...
    hartlap: float
    covariance_realizations: int
    derivative_realizations: Ints  # (p,)
    whole_seeds: Bools  # (p,) whether noise was judged between seeds, not between rows
    simulations: int  # the boxes behind the forecast

    paper: PaperEstimate | None  # None if some parameter is never moved alone
    diagnostics: dict[str, Diagnostics]  # empty in that case
    cross_checks: CrossChecks | None  # None with fewer than 4 realizations of a derivative
    extras: Extras | None  # only from `forecast(..., extras=True)`
    outlook: "Outlook | None"  # what a plan of further runs works from; None if not assessed
    settings: ForecastSettings

    @property
    def converged(self) -> bool:
        """Whether every error is known to about 25%, and no check speaks against it."""
        return self.verdict.status == "converged"

"""What a forecast returns.

In the shapes, p is the number of free parameters, in the order of `Forecast.parameters`. D is the
number of points in the whole data vector, and d that of the numbers that the forecast makes of
them. Indices of points count from 0 along the whole vector. The m columns of a scan or of gains
are the free parameters, followed by the derived ones.

Errors and matrices are in the parameters' own units, with the priors and the volume ratio applied.
What can't be bounded is inf, and nothing is NaN. In a parameter covariance an unbounded parameter
has inf on the diagonal and 0 in the rest of its row and column.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, Literal, TypeVar

import numpy as np

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.estimator.matrices import marginal_covariance
from stablefisher.fisher.options import ForecastOptions, Line

Status = Literal["converged", "not converged", "not assessed"]
Value = TypeVar("Value")


@dataclass(frozen=True)
class ScanRow:
    """The forecast at one cut."""

    cut: float
    """The moving end of the range, in the statistic's own coordinate."""
    points: int
    """How many points of the scanned statistics lie within the range."""
    sigma: Floats
    """(m,) the marginal errors. An error that can't be bounded is inf."""
    sigma_interval: Floats
    """(m, 2) the 90% interval on each error."""
    status: Status
    """The verdict at this cut. Only a `converged` row can be quoted."""
    text: str
    """The verdict in sentences, or the reason why no forecast can be made at this cut."""
    compression: str
    """What the forecast at this cut is made from, in words. It is empty if none can be made."""


@dataclass(frozen=True)
class Scan:
    """Each error against a scale cut."""

    statistics: tuple[str, ...]
    """The statistics whose cut moves. The one statistic of an unnamed vector is called ""."""
    end: Literal["low", "high"]
    """Which end of the range moves: `high` for k_max, and `low` for a smallest scale."""
    parameters: tuple[str, ...]
    """The names of the m columns: the free parameters, and then the derived ones."""
    rows: tuple[ScanRow, ...]
    """One forecast for each cut, in order of rising cut."""


@dataclass(frozen=True)
class Gain:
    """What adding some statistics to the baseline gains."""

    added: tuple[str, ...]
    """The statistics that are added to the baseline."""
    sigma: Floats
    """(m,) the marginal errors of the baseline and those statistics together."""
    sigma_interval: Floats
    """(m, 2) the 90% interval on each of those errors."""
    gain: tuple[float | None, ...]
    """(m,) the baseline's error over that error, so that 2 means an error half as large. It is inf
    if only the baseline's error is unbounded, 0 if only the other is, and None if both are."""
    gain_interval: Floats
    """(m, 2) the 90% interval on each gain. An end at 0 or inf means that there is no limit."""
    converged: tuple[bool, ...]
    """(m,) whether each gain can be quoted, because that error has converged in both forecasts."""
    status: Status
    """`converged` only if both forecasts are."""
    text: str
    """Sentences that say which gains can be quoted, and why not the others."""


@dataclass(frozen=True)
class Gains:
    """What the statistics of a joint forecast gain over a baseline."""

    baseline: tuple[str, ...]
    """The statistics that the others are added to."""
    parameters: tuple[str, ...]
    """The names of the m columns: the free parameters, and then the derived ones."""
    sigma: Floats
    """(m,) the baseline's marginal errors."""
    sigma_interval: Floats
    """(m, 2) the 90% interval on each of the baseline's errors."""
    converged: tuple[bool, ...]
    """(m,) whether each of the baseline's errors has converged."""
    status: Status
    """The verdict on the baseline's forecast."""
    rows: tuple[Gain, ...]
    """One row for each other statistic, and a last one for all of them if there are several."""


class OnDemand(Generic[Value]):
    """A part of a result that is slow to make, and is made when it is first asked for."""

    def __init__(self, make: Callable[[], Value]) -> None:
        self._make = make

    @cached_property
    def value(self) -> Value:
        return self._make()

    def __getstate__(self) -> dict[str, Value]:
        """A copy or a pickle holds the part, and not the suite that it is made from."""
        return {"value": self.value}


@dataclass(frozen=True)
class Estimate:
    """A Gaussian posterior."""

    fisher: Floats
    """The Fisher matrix, of shape (p, p), in the inverse of the parameters' units."""
    covariance: Floats
    """The covariance of the parameters, of shape (p, p), in their own units."""
    sigma: Floats
    """The marginal error of each parameter, of shape (p,), in its own units."""


def posterior(fisher: Floats, gradients: Floats | None = None) -> Estimate:
    """Of the parameters, or of the quantities with those gradients (m, p).

    >>> posterior(np.array([[1.0, 1, 0], [1, 1, 0], [0, 0, 4]])).sigma
    array([inf, inf, 0.5])
    """
    covariance = marginal_covariance(
        fisher, np.eye(len(fisher)) if gradients is None else gradients
    )
    return Estimate(fisher, covariance, np.sqrt(np.diag(covariance)))


@dataclass(frozen=True)
class Diagnostics:
    """The paper's measures of one parameter's derivative in each point.

    Where they are undefined, as outside the range, X, Y and Z are inf, and R and Q are -inf.
    """

    setup: Literal["polynomial", "differences"]
    """Whether the paper's equations 3.1–3.4 were used, or 3.6–3.10 for under five offsets."""
    X: Floats
    """The accuracy, of shape (D,): the size of log₁₀ of `R`, so that 0 is best."""
    Y: Floats
    """The information, of shape (D,): log₁₀ of the error that the point alone would give, in the
    parameter's units."""
    Z: Floats
    """The stability, of shape (D,): the slope's scatter over the size of its mean. With only one
    realization it is inf throughout, and no cut is made on it."""
    R: Floats
    """The mean ratio between two estimates of the slope (equation 3.2 or 3.7), of shape (D,)."""
    Q: Floats | None
    """The signed ratio of equation 3.10, of shape (D,), or None in the polynomial set-up."""
    realizations: int
    """The number of realizations of the derivative."""


@dataclass(frozen=True)
class Cuts:
    """The paper's validity cuts on one statistic."""

    block: str
    """The statistic's name. It is empty for a lone one that Python gave no name."""
    z_max: float
    """The threshold on Z, which is inf if no cut was made."""
    z_automatic: bool
    """Whether that threshold was found automatically, and not given."""
    lines: dict[str, Line]
    """The cut in the X–Y plane, given or found, for each parameter that has one."""
    valid: Ints
    """The indices of the points that pass, before they are thinned."""
    readmitted: Ints
    """The indices of invalid points that were used because automatic cuts left too few."""
    reasons: dict[int, str]
    """Why each other point within the range is not valid, by its index."""
    notes: tuple[str, ...]
    """Sentences on anything that the automatic rule had to give up."""


@dataclass(frozen=True)
class Example:
    """The paper's estimate from a few random realizations (its Figures 2, 6 and 7)."""

    realizations: int
    """The number of realizations of the derivatives that were drawn."""
    estimate: Estimate
    """The paper's estimate from those realizations."""
    kl: float
    """Its KL divergence from the estimate with all realizations, in bits."""


@dataclass(frozen=True)
class Convergence:
    """The paper's KL test of one set of points (its Figures 3 and 8)."""

    points: Ints
    """The indices of the points that were tested."""
    estimate: Estimate
    """The paper's estimate from those points and all realizations."""
    realizations: Ints
    """The sizes of the random subsets of the realizations, rising, of shape (m,)."""
    kl: Floats
    """The 16th, 50th and 84th percentiles of the KL divergence in bits, of shape (m, 3)."""
    quoted: int
    """The row of `kl` that is for `kl_realizations`, and has all `kl_draws` draws."""
    examples: tuple[Example, ...]
    """The estimate from one subset of each of a few sizes."""


@dataclass(frozen=True)
class PaperEstimate(Estimate):
    """The paper's estimate: central differences, and no correction for noise (equation A.3)."""

    points: Ints
    """The indices of the points that it uses."""
    point_covariance: Floats
    """The covariance of those points as it was used, and so diagonal if that was asked for. It has
    a row and a column for each point, in the statistic's units squared."""
    cuts: tuple[Cuts, ...]
    """The validity cuts on each statistic. There are none if the points were given."""
    mean_kl: float
    """The mean KL divergence that the selection minimises, in bits, or inf if it has none."""
    convergence: Convergence | None
    """The KL test of these points, or None if some derivative is only a mean."""
    baseline: Convergence | None
    """The same test of as many random points, without sub-sampling if that was measured."""


@dataclass(frozen=True)
class Combination:
    """The combination Σ weights·θ/Δ of the parameters θ, each in units of its step Δ."""

    weights: Floats
    """The weight of each parameter, of shape (p,) and unit length."""
    sigma: float
    """The error on the combination, which has no unit, with all else held fixed."""
    sigma_interval: Floats
    """The lower and upper ends of the 90% interval on that error, of shape (2,)."""


@dataclass(frozen=True)
class Derived:
    """A function of the parameters, with its error to first order."""

    expression: str
    """The expression that defines it."""
    fiducial: float
    """Its value at the fiducial parameters."""
    sigma: float
    """Its marginal error, in its own units."""
    sigma_interval: Floats
    """The lower and upper ends of the 90% interval on that error, of shape (2,)."""
    uncorrected_sigma: float
    """Its plain Fisher error, with Hartlap's factor but with the derivatives' noise left in."""
    gradient: Floats
    """Its derivative by each free parameter, of shape (p,)."""
    covariance: Floats
    """Its covariance with the p parameters and then with the n derived ones, of shape (p + n,)."""


@dataclass(frozen=True)
class FigureOfMerit:
    """1/√det of the marginal covariance of two parameters, in the inverse of both their units."""

    parameters: tuple[str, ...]
    """The two free or derived parameters."""
    value: float
    """The figure of merit. It is 0 if either error is unbounded."""
    interval: Floats
    """The lower and upper ends of its 90% interval, of shape (2,)."""
    converged: bool
    """Whether it can be quoted: both errors have converged, as have those along the two axes of
    their ellipse."""


@dataclass(frozen=True)
class Shift:
    """How far one systematic in the data would move the best fit of one parameter."""

    shift: float
    """The best fit with the systematic in the data, less the truth, in the parameter's units."""
    in_sigma: float
    """The shift divided by the parameter's marginal error."""
    shift_interval: Floats
    """The ends of the 90% interval on the shift, of shape (2,). They are -inf and inf if the
    error has no upper limit."""
    in_sigma_interval: Floats
    """That interval divided by the same error, of shape (2,)."""


@dataclass(frozen=True)
class Prior:
    """What the forecast took from a prior covariance."""

    source: str
    """The file that it was read from, or "prior_covariance"."""
    used: dict[str, str]
    """Each of its names that was used, with its meaning as an expression of our parameters."""
    marginalised: tuple[str, ...]
    """Its other names, which were marginalised over."""
    conditioned_on: tuple[str, ...]
    """Our fixed parameters that it has a say on. The prior is for their fiducial values."""
    sigma: dict[str, float]
    """The marginal error that it gives by itself, for each free parameter that it bounds."""
    independent_of: tuple[str, ...] = ()
    """The free parameters that its chain didn't vary, and that it was taken not to depend on."""


@dataclass(frozen=True)
class Noise:
    """How much of the uncorrected information, priors aside, is derivative noise."""

    share: Floats
    """The noise's share, from 0 to 1, of the Fisher matrix's diagonal, of shape (p,)."""
    worst_share: float
    """The largest share in any direction of parameter space."""
    worst_direction: Floats
    """That direction, with each parameter in units of its step, of shape (p,) and unit length."""


@dataclass(frozen=True)
class Finding:
    """What one check found."""

    check: str
    """The check's name, such as "steps" or "jitter"."""
    cause: str
    """What was found, in whole sentences."""
    cure: str
    """What to do about it, in whole sentences. It is empty if nothing needs doing."""
    withholds: bool
    """Whether it keeps the forecast from being `converged`."""
    points: tuple[int, ...] = ()
    """The indices of the points that cause it, if any can be named."""
    lower_limits: bool = False
    """Whether it leaves the errors without an upper limit."""
    errors: tuple[str, ...] | None = None
    """The parameters and derived parameters whose errors it keeps from being `converged`. With
    None, a finding that withholds the verdict does so for all."""


@dataclass(frozen=True)
class ErrorVerdict:
    """Whether one error is known to about 25% and can be quoted."""

    status: Status
    """The verdict on this error."""
    limit: str | None = None
    """What stands in the way: "noise", "degeneracy", or the name of the check that withholds the
    verdict. It is None if nothing does, or if the error is "not assessed"."""


@dataclass(frozen=True)
class Verdict:
    """Whether every error is known to about 25% and can be quoted, and what to do if not."""

    status: Status
    """The verdict itself. It is "not assessed" if some derivative has only one row at each offset,
    as a mean or a single seed has."""
    text: str
    """A few plain sentences that give the verdict, its reasons and the advice."""
    limit: str | None = None
    """What stands in the way: "derivatives", "covariance", "both", "degeneracy", or the name of
    the check that withholds the verdict. It is None if nothing does."""
    findings: tuple[Finding, ...] = ()
    """What the checks found, whether or not it withholds the verdict."""
    errors: dict[str, ErrorVerdict] = field(default_factory=dict)
    """The verdict on each parameter's and each derived parameter's error, by name. An error that
    is `converged` here can be quoted, whatever the others are."""
    more_seeds: int = 0
    """The most seeds that the forecast's `plan` adds at any cosmology. This and the other counts
    are 0 unless noise is the limit, and the plan is expected to overcome it."""
    more_varied_simulations: int = 0
    """The number of boxes that the plan adds away from the fiducial cosmology."""
    more_fiducial_simulations: int = 0
    """The number of boxes that it adds at the fiducial cosmology."""
    more_derivative_realizations: int = 0
    """The same as `more_seeds`, counted in rows, which may be sub-boxes."""
    more_covariance_realizations: int = 0
    """The same as `more_fiducial_simulations`, counted in rows."""
    at_least: bool = False
    """Whether the counts are only a rough guess, because some error is hardly bounded yet."""


@dataclass(frozen=True)
class PlannedHypercube:
    """Cosmologies to add to a hypercube, with one box each, spread evenly over its range."""

    cosmologies: int
    """How many to add."""
    extent: Floats
    """The lowest and the highest offset of each of the plan's P parameters, of shape (2, P)."""


@dataclass(frozen=True)
class Plan:
    """The runs to add to a suite of P parameters, at J cosmologies and at the fiducial."""

    parameters: tuple[str, ...]
    """The names of the P parameters that the runs may move."""
    offsets: Floats
    """Each cosmology's parameter values less the fiducial ones, of shape (J, P)."""
    seeds: Ints
    """How many seeds to add at each cosmology, of shape (J,)."""
    fiducial: int
    """How many boxes to add at the fiducial cosmology."""
    converges: bool
    """Whether every error that was aimed at is then expected to converge."""
    intervals: tuple[Floats, ...]
    """For each forecast that was aimed at, the 90% intervals that are expected on its m errors, of
    shape (m, 2)."""
    at_present_steps: tuple[Floats, ...]
    """The same if as many boxes were run at the present steps."""
    hypercubes: tuple[PlannedHypercube, ...] = ()
    """What to add to each hypercube of the suite. These cosmologies are not among the J."""

    @property
    def boxes(self) -> int:
        """The number of boxes to add in all."""
        spread = sum(hypercube.cosmologies for hypercube in self.hypercubes)
        return int(self.seeds.sum()) + spread + self.fiducial


@dataclass(frozen=True)
class Piece:
    """What the forecast takes from one statistic."""

    statistic: str
    """The statistic's name. It is empty for a lone one that Python gave no name."""
    kind: str
    """How the numbers are made: "all", "averages", "modes", "picked", "paper" or "given"."""
    size: int
    """How many numbers are taken."""
    points: int
    """How many usable points the statistic has within the range."""


@dataclass(frozen=True)
class Volume:
    """One of several separate volumes, whose Fisher matrices the forecast adds."""

    statistics: tuple[str, ...]
    """The names of the statistics that are measured in it."""
    volume_ratio: float
    """Its size over that of one realization."""
    size: int
    """How many of the vector's numbers come from it."""
    hartlap: float
    """The factor that corrects its inverse covariance for noise."""


@dataclass(frozen=True)
class Scatter:
    """How the best linear estimate of each parameter scatters over the fiducial realizations."""

    edges: Floats
    """The edges of a histogram's bins, in standard deviations, of shape (bins + 1,)."""
    counts: Ints
    """The realizations in each bin, of shape (p, bins). The outer bins hold the tails too."""
    skewness: Floats
    """The skewness of each parameter's estimate, of shape (p,)."""
    central_width: Floats
    """Half the range of the central 68%, in standard deviations, of shape (p,)."""
    outlying_points: Ints
    """The indices of the points that make the scatter far from Gaussian, if it is."""
    sigma_without: Floats | None
    """The errors without those points, of shape (p,), or None if there are no such points."""
    interval_without: Floats | None
    """The 90% intervals on those errors, of shape (p, 2), or None."""


@dataclass(frozen=True)
class CrossChecks:
    """Coulton & Wandelt's estimates, for the vector that the forecast uses."""

    standard: Estimate
    """The estimate with Hartlap's factor alone. Noisy derivatives make its errors too small."""
    compressed: Estimate
    """The estimate from optimally compressed data. Noisy derivatives make its errors too large."""
    combined: Estimate
    """The geometric mean of those two."""


@dataclass(frozen=True)
class Recovery:
    """What the forecast's own estimator makes of boxes that didn't build it, at J cosmologies."""

    true: Floats
    """Each cosmology's parameter values less the fiducial ones, of shape (J, p)."""
    recovered: Floats
    """The mean estimate of the same from its runs, with the slopes of other seeds."""
    noise: Floats
    """The standard error of that mean. It is inf for one seed, or an unbounded parameter."""
    scatter: Floats | None
    """How each estimate scatters between the suite's own boxes, over what the covariance says, of
    shape (p,). It is None if the suite has too few boxes at any one cosmology."""


@dataclass(frozen=True)
class Conditional:
    """The forecast of each parameter with every other one fixed."""

    sigma: Floats
    """The errors, of shape (p,)."""
    sigma_interval: Floats
    """Their 90% intervals, of shape (p, 2)."""
    verdicts: dict[str, ErrorVerdict]
    """The verdict on each, by name."""


@dataclass(frozen=True)
class PaperMethod:
    """All that the paper's method gives."""

    estimate: PaperEstimate | None
    """Its estimate, if it has one."""
    diagnostics: dict[str, Diagnostics]
    """Its X, Y and Z for each parameter."""
    problem: str | None = None
    """Why there is no estimate, if the given cuts leave no point."""


@dataclass(frozen=True)
class ErrorTrend:
    """The errors of the forecast's vector from only the first realizations."""

    realizations: Ints
    """The numbers of realizations, rising to all of them, of shape (m,)."""
    uncorrected: Floats
    """The plain Fisher errors, with Hartlap's factor alone, of shape (m, p)."""
    sigma: Floats
    """The corrected marginal errors, of shape (m, p)."""
    sigma_interval: Floats
    """The 90% intervals on the corrected errors, of shape (m, p, 2)."""


@dataclass(frozen=True)
class Selection:
    """One way to choose points, with the same corrections as every other."""

    points: Ints
    """The indices of the points that enter."""
    size: int
    """How many numbers are made of them."""
    uncorrected: Floats
    """The plain Fisher errors, with Hartlap's factor alone, of shape (p,)."""
    sigma: Floats
    """The corrected marginal errors, of shape (p,)."""
    sigma_interval: Floats
    """The 90% intervals on the corrected errors, of shape (p, 2)."""


@dataclass(frozen=True)
class Extras:
    """What the report shows beyond the forecast itself."""

    derivative_growth: ErrorTrend | None
    """The errors against the derivatives' realizations, or None if some has only a mean."""
    covariance_growth: ErrorTrend
    """The errors against the number of fiducial realizations."""
    selections: dict[str, Selection]
    """The reported selection beside "auto", "paper", "information", "even" and "random"."""


@dataclass(frozen=True, kw_only=True)
class ForecastErrors(Estimate):
    """A forecast's errors, and the verdict on them."""

    parameters: tuple[str, ...]
    """The names of the p free parameters, in the order given, with any nuisance terms last."""
    steps: Floats
    """Each parameter's step Δ, of shape (p,), in its own units."""
    fiducial_values: dict[str, float]
    """The fiducial values that are known, by name, of free, fixed and unvaried parameters."""
    nuisance: tuple[str, ...]
    """Those of `parameters` that cost no simulations, and whose errors don't decide the verdict."""
    sigma_interval: Floats
    """The lower and upper ends of the 90% interval on each marginal error, of shape (p, 2)."""
    uncorrected_sigma: Floats
    """The plain Fisher errors of the same vector, of shape (p,). They have Hartlap's factor, but
    the noise of the derivatives is left in, which makes them too small."""
    derived: dict[str, Derived]
    """Each derived parameter with its error, by name."""
    shifts: dict[str, dict[str, Shift]]
    """By systematic, the shift in each parameter and derived parameter whose error is bounded."""
    prior: Prior | None
    """What was taken from a prior covariance, or None if there is none."""
    prior_alone: Estimate | None
    """What all the priors give without the data, or None if there are none. Its covariance and
    errors are of the free parameters and then the derived ones."""
    best_combination: Combination
    """The combination of the parameters that is measured best."""
    one_combination: bool
    """Whether one combination is measured, while the parameters are hardly told apart."""
    noise: Noise | None
    """The share of derivative noise in the information, or None if some derivative is a mean."""
    verdict: Verdict
    """Whether the errors can be quoted, and what to do if not."""
    figure_of_merit: FigureOfMerit | None = None
    """That of the pair which the option `figure_of_merit` names, if it names one."""


@dataclass(frozen=True, kw_only=True)
class ForecastVector:
    """The statistic with its slopes, and the vector that a forecast makes of it."""

    mean: Floats | None
    """The statistic at the fiducial values, of shape (D,). It is None if only mean derivatives
    and a covariance matrix were given."""
    slopes: dict[str, Floats]
    """Each parameter's fitted dμ/dθ, of shape (D,). It is 0 outside the `range`."""
    slope_errors: dict[str, Floats]
    """The standard error of each of those slopes, which is 0 if it is unknown."""
    derivatives: dict[str, str]
    """How each parameter's slope was found, such as "central", "line", "cubic" or "exact"."""
    selection: str
    """How the vector was chosen: as in the settings, or "given" if they name the points."""
    projection: Floats
    """The matrix, of shape (D, d), such that the forecast is of `values @ projection`."""
    pieces: tuple[Piece, ...]
    """What the vector takes from each statistic."""
    compression: str
    """The same in words."""
    points: Ints
    """The indices of the points that enter. They rise, unless they were given in another order."""
    point_covariance: Floats
    """The covariance of the vector's numbers, of shape (d, d), for one realization."""
    in_range: Bools
    """Which points lie within the settings' `range`, of shape (D,)."""
    set_aside: dict[int, str]
    """Why each point within the range could not be used, by its index. It may be excluded,
    constant, saturated, kinked, or a duplicate."""


@dataclass(frozen=True, kw_only=True)
class ForecastSupport:
    """The realizations and the volumes behind a forecast."""

    hartlap: float
    """The factor, below 1, that corrects the inverse covariance for its noise. For separate
    volumes it is the mean of theirs."""
    separate_volumes: tuple[Volume, ...]
    """The volumes whose Fisher matrices are added, with `independent`. Otherwise it is empty."""
    super_sample: str | None
    """What the super-sample covariance of a survey came from: "sub-boxes" or "separate universes".
    With None the errors lack it, and are for one realization or for periodic boxes."""
    covariance_realizations: int | None
    """The effective number of realizations behind the covariance, which for shifted sub-boxes is
    less than their count. It is None for a given matrix that is exact."""
    derivative_realizations: Ints
    """The number of realizations behind each parameter's derivative, of shape (p,)."""
    whole_seeds: Bools
    """Whether each derivative's noise was judged between seeds of several rows, of shape (p,)."""
    simulations: int
    """The number of boxes behind the forecast. Nuisance parameters add none."""


@dataclass(frozen=True, kw_only=True)
class Forecast(ForecastErrors, ForecastVector, ForecastSupport):
    """The corrected forecast, with the paper's estimate beside it.

    `forecast` and `forecast_runs` make it. Quote `sigma` only if it is `converged`, or else those
    errors that are `converged` in `verdict.errors`.

    Examples:
        >>> import numpy as np
        >>> import stablefisher as sf
        >>> rng = np.random.default_rng(0)
        >>> fiducial = rng.normal(size=(500, 4))
        >>> runs = {x: fiducial[:30] + x + 0.01 * rng.normal(size=(30, 4)) for x in (-0.1, 0.1)}
        >>> result = sf.forecast(fiducial, {"a": runs}, steps={"a": 0.1})
        >>> result.verdict.text
        'Converged: every error is known to 25% or better.'
        >>> sigma, (low, high) = result.error("a")
        >>> bool(low < sigma < high), result.covariance.shape
        (True, (1, 1))
    """

    scatter: Scatter
    """How each parameter's estimate scatters over the fiducial realizations."""
    recovery: Recovery
    """What the forecast's own estimator makes of boxes that didn't build it."""
    cross_checks: CrossChecks | None
    """Coulton & Wandelt's estimates, or None if a derivative has fewer than four seeds."""
    settings: ForecastOptions
    """The options that the forecast was made with, with any files read."""
    extras: Extras | None = None
    """The trends and rival selections, if the forecast was made with `extras=True`."""
    scan: Scan | None = None
    """Each error against a scale cut, if `scan` asks for it. With `extras=True`, a small forecast
    that has a `range` gets one too."""
    gains: Gains | None = None
    """What each statistic of a joint forecast gains over a baseline, if the forecast was made with
    `gain_over` or `extras=True`."""
    alone: dict[str, "Forecast | str"] = field(default_factory=dict)
    """With `extras=True`, the forecast from each statistic of a joint forecast by itself, or the
    reason why it has none. Its indices count along that statistic."""
    plan: Plan | None = None
    """The runs that would make the errors converge, or None if they can't be planned."""
    _conditional: OnDemand[Conditional]
    _paper: OnDemand[PaperMethod]

    @property
    def conditional_sigma(self) -> Floats:
        """Each parameter's error in the forecast with every other one `fixed`, of shape (p,)."""
        return self._conditional.value.sigma

    @property
    def conditional_interval(self) -> Floats:
        """The 90% intervals on those errors, of shape (p, 2)."""
        return self._conditional.value.sigma_interval

    @property
    def conditional_verdicts(self) -> dict[str, ErrorVerdict]:
        """The verdict on each of those errors, by name."""
        return self._conditional.value.verdicts

    @property
    def paper(self) -> PaperEstimate | None:
        """The paper's estimate. It needs valid points, and runs that move each parameter alone."""
        return self._paper.value.estimate

    @property
    def paper_problem(self) -> str | None:
        """Why no point is valid for the paper's estimate, if the given cuts leave none."""
        return self._paper.value.problem

    @property
    def diagnostics(self) -> dict[str, Diagnostics]:
        """The paper's X, Y and Z for each parameter, if each is moved alone."""
        return self._paper.value.diagnostics

    @property
    def converged(self) -> bool:
        """Whether every error is known to about 25%, and no check speaks against it.

        Derived parameters count, and nuisance parameters don't.
        """
        return self.verdict.status == "converged"

    @property
    def extended_covariance(self) -> Floats:
        """The covariance of the p parameters and then the n derived ones, (p + n, p + n)."""
        p = len(self.parameters)
        rows = np.reshape(
            [one.covariance for one in self.derived.values()], (-1, p + len(self.derived))
        )
        return np.block([[self.covariance, rows[:, :p].T], [rows]])

    def error(self, name: str) -> tuple[float, Floats]:
        """The marginal error of one parameter or derived parameter.

        Args:
            name: The parameter's name.

        Returns:
            The error in the parameter's units, and its 90% interval, of shape (2,).
        """
        if name in self.derived:
            return self.derived[name].sigma, self.derived[name].sigma_interval
        if name not in self.parameters:
            known = ", ".join([*self.parameters, *self.derived])
            raise KeyError(f"there is no free or derived parameter {name}; there are {known}")
        index = self.parameters.index(name)
        return float(self.sigma[index]), self.sigma_interval[index]

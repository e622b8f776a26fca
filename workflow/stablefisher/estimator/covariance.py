"""A covariance from a finite number of realizations, and the noise that it leaves in uᵀFu.

For Gaussian, independent rows the true information is the estimate times χ²/(N − 1), whose mean is
Hartlap's factor. Rows of one box can be correlated, and real statistics have heavy tails. Both
make the bias and the scatter larger than that. Overlapping sub-boxes, cut at several origins, are
each a true realization. So they measure the same matrix as the aligned ones, and measure it better.
The symbols are those of "Covariance noise" and "Shifted sub-boxes" in docs/estimator.md.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np
from scipy.special import gammaincinv, ndtri

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.estimator.compression import Whitening
from stablefisher.estimator.matrices import (
    along,
    chunks,
    divide,
    indicator,
    measured_directions,
    sample_covariance,
)
from stablefisher.estimator.tuning import (
    FEWEST_BOXES,
    HIGHEST_LEVERAGE,
    SKEWNESS_STANDARD_ERRORS,
    TAIL,
    UNSEEN_TAIL,
)

# Hartlap's factor is positive only with this many more realizations than numbers.
SPARE_REALIZATIONS = 3
_LEVERAGE_COST = 5e10  # the most that rows times the square of the numbers may be
_LEVELS = np.array([[TAIL], [0.5], [1 - TAIL]])


class AddedTerm(NamedTuple):
    """weight·r·rᵀ, which a covariance has beyond its rows' own."""

    response: Floats  # (D,) r
    weight: float


@dataclass(frozen=True)
class Covariance:
    """The sample covariance of N realizations of D points. Every other kind is a subclass."""

    kind: ClassVar[str] = "full"
    # Whether sums of points may stand in for the points, which needs their correlations.
    compressible: ClassVar[bool] = True

    rows: Floats  # (N, D)
    boxes: Ints  # (N,) the box of each row, numbered from 0
    blocks: Ints  # (D,) points with different labels are taken not to covary
    added: tuple[AddedTerm, ...] = ()

    # What a kind of covariance may override

    def model(self, sample: Floats, points: Ints) -> Floats:
        """(n, n) the covariance to use for those n points, given their sample covariance."""
        return sample

    def coupled(self, size: int) -> int:
        """The d of Hartlap's factor, for a vector of `size` numbers."""
        return size

    @property
    def realizations(self) -> float:
        """How many independent realizations would measure it as well."""
        return len(self.rows)

    @property
    def rows_for_skewness(self) -> float:
        """How many independent rows would measure a third moment as well."""
        return len(self.rows)

    @cached_property
    def unseen_variance(self) -> Floats:
        """(D,) Γ·σ²/n, the variance that each point's tail may have beyond the n aligned rows."""
        tail = unseen_tail(self.rows, self.rows_for_skewness)
        return tail * self.scatter**2 / self.aligned.sum()

    def noise(self, whitening: Whitening, slopes: Floats, tails: bool) -> "CovarianceNoise":
        """That in the information of a vector within one block, for the points' slopes (p, D)."""
        return BoxNoise(self, whitening, slopes, tails)

    @cached_property
    def units(self) -> Ints:
        """(N,) each row's box, or the row itself where boxes are too few to compare."""
        enough = self.box_count >= FEWEST_BOXES
        return self.boxes if enough else np.arange(len(self.rows))

    @property
    def aligned(self) -> Bools:
        """(N,) the rows that overlap no other."""
        return np.ones(len(self.rows), dtype=bool)

    def of_rows(self, rows: Ints) -> Self:
        """The same kind of covariance from only those rows."""
        boxes = np.unique(self.boxes[rows], return_inverse=True)[1]
        # A negative term is safe only beside the rows that it was measured from.
        added = tuple(term for term in self.added if term.weight > 0)
        return replace(self, rows=self.rows[rows], boxes=boxes, added=added)

    # What follows from those

    @cached_property
    def sample(self) -> Floats:
        """(D, D) the covariance of the rows, with none between blocks."""
        return self._within_blocks(sample_covariance(self.rows), np.arange(self.rows.shape[1]))

    @cached_property
    def of_own_rows(self) -> Floats:
        """(D, D) the covariance that the rows themselves have, without any added term."""
        return self.model(self.sample, np.arange(len(self.sample)))

    @cached_property
    def matrix(self) -> Floats:
        """(D, D) the covariance as it is used."""
        points = np.arange(len(self.sample))
        lowered = self._with_added(self.sample, points, sign=-1)
        return self._with_added(self.model(lowered, points), points, sign=+1)

    def of_points(self, points: Ints) -> Floats:
        """(n, n) the part of `matrix` for those points."""
        return self.matrix[np.ix_(points, points)]

    def from_rows(self, rows: Ints, points: Ints) -> Floats:
        """(n, n) the same, as only those rows would give it."""
        sample = sample_covariance(self.rows[np.ix_(rows, points)])
        modelled = self.model(self._within_blocks(sample, points), points)
        return self._with_added(modelled, points, sign=+1)

    @cached_property
    def mean(self) -> Floats:
        """(D,) the mean of the rows."""
        return self.rows.mean(axis=0)

    @cached_property
    def scatter(self) -> Floats:
        """(D,) each point's standard deviation."""
        return np.sqrt(np.diag(self.sample))

    @property
    def box_count(self) -> int:
        return int(self.boxes.max()) + 1

    @property
    def longest(self) -> int:
        """The most numbers of one block for which it has a usable inverse."""
        return max(1, int(self.realizations) - SPARE_REALIZATIONS)

    def _with_added(self, matrix: Floats, points: Ints, sign: int) -> Floats:
        """With the added terms of that sign. A kind's `model` sees only the negative ones."""
        for response, weight in self.added:
            if sign * weight > 0:
                matrix = matrix + weight * np.outer(response[points], response[points])
        return matrix

    def _within_blocks(self, matrix: Floats, points: Ints) -> Floats:
        matrix[self.blocks[points, None] != self.blocks[points]] = 0.0
        return matrix


class DiagonalCovariance(Covariance):
    """The variances alone. It is right only for independent points."""

    kind: ClassVar[str] = "diagonal"
    compressible: ClassVar[bool] = False

    def model(self, sample: Floats, points: Ints) -> Floats:
        return np.diag(np.diag(sample))

    def coupled(self, size: int) -> int:
        return 1


@dataclass(frozen=True, kw_only=True)
class GivenCovariance(Covariance):
    """A given matrix. Its rows only stand for the realizations behind it, and are Gaussian."""

    realizations_per_row: float

    @property
    def realizations(self) -> float:
        return round(self.realizations_per_row * len(self.rows))

    @cached_property
    def unseen_variance(self) -> Floats:
        return np.zeros(self.rows.shape[1])

    def noise(self, whitening: Whitening, slopes: Floats, tails: bool) -> "CovarianceNoise":
        return CovarianceNoise(self, whitening, slopes, tails=False)


def hartlap(realizations: float, size: int) -> float:
    """b = (N − d − 2)/(N − 1), which makes the inverse of a sample covariance unbiased.

    >>> round(hartlap(27, 7), 2)
    0.69
    """
    return (realizations - size - 2) / (realizations - 1)


def chi_squared(freedom: Floats | int, levels: Floats = _LEVELS) -> Floats:
    """Percentiles of the χ² distribution: by default the 5th, 50th and 95th."""
    return np.asarray(2 * gammaincinv(freedom / 2, levels))


def unseen_tail(rows: Floats, independent: float) -> Floats:
    """Γ of each column, from the squared skewness that so many independent rows can't feign."""
    mean, moments = rows.mean(axis=0), np.zeros((2, rows.shape[1]))
    for some in chunks(*rows.shape):
        deviations = rows[some] - mean
        squares = deviations**2
        moments += [squares.sum(axis=0), (squares * deviations).sum(axis=0)]
    variance, third = moments / len(rows)
    skewness = divide(third, variance**1.5)
    by_chance = SKEWNESS_STANDARD_ERRORS**2 * 6 / independent
    return UNSEEN_TAIL * np.maximum(skewness**2 - by_chance, 0)


class NoiseOfCovariance(Protocol):
    """What the estimate and its interval need to know. `CovarianceNoise` explains each."""

    hartlap: float
    freedom: float
    reach: float
    scores: Floats

    def influence(self, directions: Floats) -> Floats: ...
    def held_out_variance(self, directions: Floats) -> Floats: ...
    def factors(self, directions: Floats, marginalised: Ints | Floats) -> Floats: ...


class CovarianceNoise:
    """That of N independent, Gaussian realizations. Subclasses measure how their rows differ.

    With `tails`, each row's leverage is found, which sharpens `factors` but is slow.
    """

    def __init__(
        self, covariance: Covariance, whitening: Whitening, slopes: Floats, tails: bool
    ) -> None:
        white = whitening(slopes)
        self.raw = white @ white.T  # R
        self._covariance, self._weights = covariance, whitening.weights(white)
        self._n, self._d = covariance.realizations, covariance.coupled(white.shape[1])
        # Leverages say nothing of a matrix with fewer free entries than the sample covariance.
        self._has_leverage = self._d == white.shape[1]

        self.scores = _scores(covariance.rows, self._weights)  # (rows, p) x·s
        self._squares = self.scores.T @ self.scores
        if covariance.added:  # how far out a row lies is a matter of the other rows alone
            whitening = Whitening(covariance.of_own_rows, whitening.vector)
        self._unfitted = np.ones((len(self.scores), 1))  # 1 − ℓ
        if tails and self._has_leverage:
            self._unfitted += 1e-9 - self._leverage(whitening)[:, None]
        self._measure_boxes(whitening)

        self.hartlap = float(self._hartlap_along(measured_directions(self.raw)).mean())  # b
        self.freedom = self.hartlap * (self._n - 1) + 2  # n, along a fixed direction
        # z·√(2/n) in independent rows: how far the 90% interval on ln q reaches, if Gaussian.
        independent_rows = 1 + (self._d + 1) / (1 - self.hartlap)
        independent_freedom = self.freedom * independent_rows / self._n
        self.reach = float(ndtri(1 - TAIL) * np.sqrt(2 / independent_freedom))

    def factors(self, directions: Floats, marginalised: Ints | Floats) -> Floats:
        """(3, m) k₋, k₀ and k₊: the percentiles of κχ²/(N − 1), true over estimated information.

        `marginalised` (m,) counts the other parameters over which each direction is a minimum.
        """
        scores = self.scores @ directions.T
        rises = scores**2 / self._unfitted  # c, on leaving each row out
        kappa = self._spread(scores, rises)
        freedom = self._hartlap_along(directions) * (self._n - 1) + 2
        freedom = freedom + np.minimum(marginalised, self._d - 1)
        factors = kappa * chi_squared(freedom / kappa) / (self._n - 1)

        # Rows that lie far out bias the inverse by more than Hartlap's factor takes back.
        gaussian = 1 - (self._d + 3) / self._n
        bias = gaussian * divide((rises / self._unfitted).sum(axis=0), rises.sum(axis=0))
        factors[:2] /= np.maximum(bias, 1.0)
        factors = self._widened(factors, directions)

        # The points' tails need not cancel from an estimate, as the bulk of their scatter does.
        unseen = self._covariance.unseen_variance @ (self._weights @ directions.T) ** 2
        share = divide(unseen, along(self.raw, directions))
        factors[0] = 1 / (1 / factors[0] + share)
        return factors

    def influence(self, directions: Floats) -> Floats:
        """(rows, m) −√(N/n)·(x·s)²/Σ(x·s)², the change in ln q on counting a row twice."""
        shares = divide((self.scores @ directions.T) ** 2, along(self._squares, directions))
        return -shares * np.sqrt(self._rows_in_a_split / self.freedom)

    def held_out_variance(self, directions: Floats) -> Floats:
        """(m,) of the rows' scores if each is left out of the covariance, over what is expected."""
        scores = self.scores @ directions.T
        return divide((self.hartlap * scores / self._unfitted).var(axis=0), scores.var(axis=0))

    # What a subclass may override

    @property
    def _rows_in_a_split(self) -> float:
        """The N that a random split of the rows would suggest."""
        return len(self.scores)

    def _leverage(self, whitening: Whitening) -> Floats:
        return np.zeros(len(self.scores))

    def _measure_boxes(self, whitening: Whitening) -> None:
        """Find what the rows of a box share."""

    def _hartlap_along(self, directions: Floats) -> Floats:
        return np.full(len(directions), hartlap(self._n, self._d))

    def _spread(self, scores: Floats, rises: Floats) -> Floats:
        return np.ones(scores.shape[1])

    def _widened(self, factors: Floats, directions: Floats) -> Floats:
        return factors


class BoxNoise(CovarianceNoise):
    """That of N measured rows in B boxes."""

    def _leverage(self, whitening: Whitening) -> Floats:
        """ℓ = 1/N + x·x/(N − 1). Where all would take too long, only the farthest are measured."""
        rows = self._covariance.rows
        measured = np.arange(len(rows))
        affordable = int(_LEVERAGE_COST / max(self._d, 1) ** 2)
        if affordable < len(rows):
            measured = np.argsort(-_distances(self._covariance))[:affordable]
        own = 1 / self._n + squared_lengths(self._covariance, whitening, measured) / (self._n - 1)
        # All leverages add up to d + 1.
        rest = (self._d + 1 - own.sum()) / max(len(rows) - len(measured), 1)
        leverage = np.full(len(rows), rest)
        leverage[measured] = own
        return leverage

    def _spread(self, scores: Floats, rises: Floats) -> Floats:
        """(m,) κ: the variance of the boxes' shares of the rise, over that for Gaussian rows."""
        units = self._covariance.units
        by_unit = indicator(units, units.max() + 1) @ rises
        shares = divide(by_unit, by_unit + (scores**2).sum(axis=0))
        # For Gaussian, independent rows each share follows a beta distribution.
        expected = np.minimum(np.bincount(units)[:, None] / (self._n - self._d), 0.5)
        gaussian = (2 * expected * (1 - expected) / (self._n - self._d + 2)).sum()
        deviations = (shares - shares.sum(axis=0) / expected.sum() * expected) ** 2
        # Heavy tails are mostly missing from a sample, so add one standard error to their mark.
        standard_error = np.sqrt(len(deviations)) * deviations.std(axis=0)
        measured = np.maximum((deviations.sum(axis=0) + standard_error) / gaussian, 1.0)
        return measured + unseen_tail(scores, self._n)

    def _measure_boxes(self, whitening: Whitening) -> None:
        """Find 1 − h₁ and 1 − h₂, for the differences between boxes and those within them."""
        covariance, sizes = self._covariance, np.bincount(self._covariance.boxes)
        self._by_box = indicator(covariance.boxes, len(sizes)) / np.sqrt(sizes)[:, None]
        self._left: Floats | None = None
        if self._has_leverage and 1 < len(sizes) < self._n:
            deviations = self._by_box @ covariance.rows - np.outer(np.sqrt(sizes), covariance.mean)
            f = (whitening(deviations) ** 2).sum() / (self._n - 1) / self._d
            freedom = np.array([len(sizes) - 1, self._n - len(sizes)])
            self._left = np.maximum(1 - (self._d + 1) * np.array([f, 1 - f]) / freedom, 1e-3)

    def _hartlap_along(self, directions: Floats) -> Floats:
        """(m,) b_u, Hartlap's factor for rows that may be correlated within a box."""
        plain = super()._hartlap_along(directions)
        if self._left is None:
            return plain
        share, (between, within) = self._share_between(directions), self._left
        return np.minimum(share * between + (1 - share) * within, plain)

    def _share_between(self, directions: Floats) -> Floats:
        """(m,) g_u, the share of the score's scatter that lies between boxes, out of sample.

        In the sample, each kind of difference scatters less by the factor (1 − h)².
        """
        sums = self._by_box @ self.scores
        in_sample = divide(along(sums.T @ sums, directions), along(self._squares, directions))
        weights = np.array([in_sample, 1 - in_sample])
        if self._left is not None:
            weights /= self._left[:, None] ** 2
        return weights[0] / weights.sum(axis=0)

    def _widened(self, factors: Floats, directions: Floats) -> Floats:
        """With ln(1 − g + g·B/χ²) added, since few boxes hardly show what their rows share."""
        count = self._covariance.box_count
        if not 1 < count < min(FEWEST_BOXES, len(self.scores)):
            return factors
        share = self._share_between(directions)
        shared = np.log(1 - share + share * count / chi_squared(count - 1, _LEVELS[::2]))
        down, up = np.hypot(np.log(factors[::2] / factors[1]), shared)
        return factors[1] * np.exp([-down, np.zeros_like(up), up])


def squared_lengths(covariance: Covariance, whitening: Whitening, rows: Ints) -> Floats:
    """x·x of those rows, less the mean."""
    pieces = chunks(len(rows), len(covariance.mean))
    white = (whitening(covariance.rows[rows[some]] - covariance.mean) for some in pieces)
    return np.concatenate([(x**2).sum(axis=1) for x in white])


def _scores(rows: Floats, weights: Floats) -> Floats:
    points = np.flatnonzero(weights.any(axis=1))
    # Copying the columns of a few points is quicker than multiplying all the others by zero.
    used = points if len(points) < rows.shape[1] / 10 else slice(None)
    scores = rows[:, used] @ weights[used]
    return scores - scores.mean(axis=0)


def _distances(covariance: Covariance) -> Floats:
    """(N,) each row's squared distance from the mean, with every point in its own scatter."""
    rows, mean, scatter = covariance.rows, covariance.mean, covariance.scatter
    parts = [(divide(rows[some] - mean, scatter) ** 2).sum(axis=1) for some in chunks(*rows.shape)]
    return np.concatenate(parts)


@dataclass(frozen=True)
class Overlap:
    """How the sub-boxes of one box overlap, with n of them and s shifts along a side."""

    subboxes: int
    shifts: int

    @cached_property
    def _shares(self) -> Floats:
        """(ns, ns) ρ along one side: the share of its length that one sub-box has in another."""
        count = self.subboxes * self.shifts
        apart = abs(np.subtract.outer(np.arange(count), np.arange(count)))
        either_way = np.array([apart, count - apart])  # round the periodic box
        return np.maximum(1 - either_way / self.shifts, 0).sum(axis=0)

    def summed(self, power: int) -> float:
        """Σρ to that power, between one sub-box and all of its box."""
        return float((self._shares[0] ** power).sum() ** 3)

    def realizations(self, rows: int) -> float:
        """N = ν + 1, with Satterthwaite's ν for so many rows less their mean.

        >>> [round(Overlap(3, s).realizations(27 * s**3)) for s in (1, 2, 3)]
        [27, 66, 81]
        """
        mean = self.summed(1)  # the variance that taking off the mean removes, in rows
        return 1 + (rows - mean) ** 2 / (rows * self.summed(2) - mean**2)

    @property
    def share_within_cell(self) -> float:
        """The share of Σρ² that lies among sub-boxes whose origins are in one aligned sub-box."""
        own = self._shares[: self.shifts] ** 2
        return float((own[:, : self.shifts].sum() / own.sum()) ** 3)


@dataclass(frozen=True, kw_only=True)
class ShiftedCovariance(Covariance):
    """The rows are in order of their box, then of the cell that holds their origin."""

    overlap: Overlap
    cells: Ints  # (M,) that cell, numbered through all boxes
    tilings: Ints  # (M,) the shift of each row, of which 0 is none

    def model(self, sample: Floats, points: Ints) -> Floats:
        """Taking off the mean costs as much scatter as s³ of these rows have, and not one."""
        count = len(self.rows)
        return sample * (count - 1) / (count - self.overlap.summed(1))

    @property
    def realizations(self) -> float:
        return self.overlap.realizations(len(self.rows))

    @property
    def aligned(self) -> Bools:
        return np.equal(self.tilings, 0)

    @property
    def rows_for_skewness(self) -> float:
        return len(self.rows) / self.overlap.summed(3)

    def noise(self, whitening: Whitening, slopes: Floats, tails: bool) -> CovarianceNoise:
        return ShiftedNoise(self, whitening, slopes, tails)

    @cached_property
    def units(self) -> Ints:
        if self.box_count >= FEWEST_BOXES:
            return self.boxes
        return np.unique(self.cells, return_inverse=True)[1]

    def of_rows(self, rows: Ints) -> Self:
        return replace(super().of_rows(rows), cells=self.cells[rows], tilings=self.tilings[rows])


class ShiftedNoise(CovarianceNoise):
    """Shifts average the Gaussian part of the noise, but not the part from rare objects."""

    _covariance: ShiftedCovariance

    @property
    def _rows_in_a_split(self) -> float:
        """Neighbouring cells share part of their noise, which cancels between the two halves."""
        if self._covariance.box_count >= FEWEST_BOXES:
            return self._n
        return self._n / self._covariance.overlap.share_within_cell

    def _leverage(self, whitening: Whitening) -> Floats:
        """ℓ = (1 + x·x)/N."""
        squares = squared_lengths(self._covariance, whitening, np.arange(len(self.scores)))
        return np.minimum((1 + squares) / self._n, HIGHEST_LEVERAGE)

    def _spread(self, scores: Floats, rises: Floats) -> Floats:
        """(m,) κ = 1 + ((K − 3)/2 + Γ)·N/(Bn³), for the kurtosis K of the scores."""
        overlap = self._covariance.overlap
        squares = divide(rises, rises.mean(axis=0), 1.0)
        kurtosis = (squares**2).mean(axis=0)
        # Heavy tails are mostly missing from a sample, so add one standard error to their mark.
        independent = len(scores) / overlap.summed(4)
        standard_error = (squares**2 - 2 * kurtosis * squares).std(axis=0) / np.sqrt(independent)
        excess = np.maximum(kurtosis + standard_error - 3, 0)
        skewed = unseen_tail(scores, self._covariance.rows_for_skewness)
        aligned = len(scores) / overlap.summed(1)
        return 1 + (excess / 2 + skewed) * self._n / aligned

"""Whether a catalogue is one whole periodic box, and a suite's are distinct and seed-matched.

A lost chunk, a zoom simulation or a wrong unit leaves part of a box empty, or leaves it with far
fewer haloes than its twins.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from statistics import median, median_high

import numpy as np
from numpy.typing import NDArray

from stablefisher.arrays import Floats, Ints
from stablefisher.catalogs.catalog import Catalog, subbox_index
from stablefisher.catalogs.ranking import KEY, RunningTop, rank_keys, row_hashes
from stablefisher.catalogs.source import Block

# Rows are sampled by the hash of their position, so that a row's copies are sampled with it.
_SAMPLE = 10_000
_MOST_REPEATED = 0.01

_GRID = 48
# Layers for each of the grid's cells, so that a thin slab is found wherever it begins.
_LAYERS = 128
# The ranks of two gaps along an axis that show how wide clumps or rounding make a gap. The first
# leaves room for a few lost slabs, and rounding leaves more equal gaps than the second.
_WIDE_GAP, _USUAL_GAP = 5, 30
# The sides of the windows that are searched for holes, in cells of the grid.
_WIDTHS = (*range(1, 13), 14, 16, 20, 24)
# The least relative variance that clustering is taken to give a region's count.
_LEAST_VARIANCE = 0.1
# The side of a cube, in Mpc/h, in which the density of matter varies by about its own mean today.
_UNIT_VARIANCE_SIZE = 10
# The chance that is accepted of taking a void for a hole.
_FALSE_ALARM = 1e-9
# How many of the empty windows of one width are tested.
_TILINGS = 4
# A region that should hold fewer haloes than this may always be empty by chance.
_FEWEST_MISSED = 30
# If this many haloes all lie within a tenth of the box's side, their unit is wrong.
_FEWEST_TO_TELL_UNITS = 10
# No cube of half the box's side, or less, holds more than this share of a whole box's haloes.
_MOST_IN_A_CUBE = 0.75
_FIELD_GRID = 32
# Shells' outer wavenumbers, in units of the box's fundamental: 16, 61 and 257 modes.
_REACHES = (2, 3, 5)
_PHASE_SIGMAS = 4.0
# Matched samples smaller than this can, by chance, have too few haloes in common to correlate.
_FEWEST_TRACERS = 30

_WAVES = np.array(list(product(range(-_REACHES[-1], _REACHES[-1] + 1), repeat=3)))
# One of each pair k and -k, which say the same of a real field; k = 0 comes first.
_HALF = _WAVES[len(_WAVES) // 2 :]
_MODES = _HALF[np.linalg.norm(_HALF, axis=1) <= _REACHES[-1]]

BoxKey = tuple[str, int]  # a cosmology and a seed

# A small step in a parameter, or cosmic variance, leaves a box at least this share of the haloes.
_LEAST_SHARE = 0.6
# Once other seeds show what a cosmology does to the count, a much smaller loss stands out.
_LEAST_SHARE_OF_USUAL = 0.85
_FEWEST_SEEDS = 3
_COUNT_SIGMAS = 5


class BoxCheck:
    """Looks for holes and repeated rows, a block at a time. `rows` counts the haloes so far."""

    def __init__(self, box_size: float) -> None:
        self.rows = 0
        self._box_size = box_size
        self._counts = np.zeros((_GRID,) * 3, np.int64)
        self._layers = np.zeros((3, _GRID * _LAYERS), np.int64)
        self._highest = 0.0
        self._sample = RunningTop(_SAMPLE)

    def add(self, block: Block, position_hashes: NDArray[np.uint64]) -> None:
        self.rows += len(position_hashes)
        cell = np.zeros(len(block["x"]), np.int64)
        for axis, layers in zip("xyz", self._layers, strict=True):
            index = (block[axis] * (len(layers) / self._box_size)).astype(np.int64)
            np.minimum(index, len(layers) - 1, out=index)
            layers += np.bincount(index, minlength=len(layers))
            cell = cell * _GRID + index // _LAYERS
            self._highest = max(self._highest, block[axis].max())
        np.add.at(self._counts.reshape(-1), cell, 1)
        keys = rank_keys(position_hashes.astype(np.float64), position_hashes)
        self._sample.add(block | {KEY: keys}, np.ones(len(keys), bool))

    def problem(self) -> str | None:
        """Why the haloes cannot be a whole box, or None if they can. Call it once, at the end."""
        return self._gaps() or self._zoom() or self._repeats()

    def _repeats(self) -> str | None:
        sample = self._sample.rows()
        hashes = row_hashes(sample.values())
        repeats = len(hashes) - len(np.unique(hashes))
        if repeats <= max(_MOST_REPEATED * len(hashes), 1):
            return None
        return (
            f"{repeats / len(hashes):.0%} of the rows repeat another in {', '.join(sample)}. Was "
            "the catalogue, or a part of it, written or joined twice?"
        )

    def _gaps(self) -> str | None:
        if self._highest < 0.1 * self._box_size and self.rows >= _FEWEST_TO_TELL_UNITS:
            return (
                f"positions reach only {self._highest:g} in a box of {self._box_size:g} Mpc/h. "
                "Is the box size wrong, or are they in other units (`units`)?"
            )
        for axes, counts in self._projections():
            spans = _hole(counts, self._box_size)
            if spans:
                return (
                    f"the box of {self._box_size:g} Mpc/h is partly empty, with no halo at "
                    f"{self._region(axes, spans, len(counts))}. Is the file one of several, cut "
                    "short or of a zoom simulation, or are the box size or the units wrong?"
                )
        return None

    def _projections(self) -> Iterator[tuple[str, Ints]]:
        """The counts along each axis, in each plane and in the box: slabs, columns and cubes."""
        yield from zip("xyz", self._layers, strict=True)
        for axis, plane in enumerate(("yz", "xz", "xy")):
            yield plane, self._counts.sum(axis=axis)
        yield "xyz", self._counts

    def _zoom(self) -> str | None:
        total = self._counts.sum()
        for width in (6, 12, 24):
            side, share = self._box_size * width / _GRID, (width / _GRID) ** 3
            # Several times the density that the most strongly clustered haloes reach in a cube.
            contrast = 4 + (150 / side) ** 1.5
            most = total * min(contrast * share, _MOST_IN_A_CUBE)
            sums = _window_sums(self._counts, width)
            if sums.max() > most + 4 * math.sqrt(most * (1 - most / total)) + 10:
                corner = np.unravel_index(sums.argmax(), sums.shape)
                region = self._region("xyz", [(int(c), int(c) + width) for c in corner], _GRID)
                return (
                    f"{sums.max() / total:.0%} of the haloes lie in {share:.1%} of the box, at "
                    f"{region}. It looks like a zoom simulation, and a whole box is needed; or are "
                    "the box size or the units wrong?"
                )
        return None

    def _region(self, axes: str, spans: Sequence[tuple[int, int]], cells: int) -> str:
        step = self._box_size / cells
        return ", ".join(
            f"{start * step:.4g} < {axis} < {stop * step:.4g}"
            if stop <= cells
            else f"{axis} > {start * step:.4g} or < {(stop - cells) * step:.4g}"
            for axis, (start, stop) in zip(axes, spans, strict=True)
        )


def _hole(counts: Ints, box_size: float) -> list[tuple[int, int]] | None:
    """The cells from and to which a periodic grid is empty along each axis, if it has a hole."""
    side = len(counts)
    widths = [width * side // _GRID for width in _WIDTHS]
    if counts.ndim == 1:
        widths = sorted(widths + _odd_gap(counts))
    for cells in widths:
        regions = (side / cells) ** counts.ndim
        if counts.sum() / regions < _FEWEST_MISSED:
            continue
        sums = _window_sums(counts, cells)
        empty = np.argwhere(sums == 0)
        if not len(empty):
            break  # then no wider window is empty either
        # Small regions vary more. A slab varies with the longest waves that fit in the box.
        size = box_size / (np.cbrt(regions) if counts.ndim > 1 else 1)
        least = _LEAST_VARIANCE
        if regions > 2:  # no void takes up half of a box
            least = max(least, (_UNIT_VARIANCE_SIZE / size) ** 1.5)
        # An empty window is held against the others that tile the box with it.
        for corner in empty[np.linspace(0, len(empty) - 1, _TILINGS).astype(int)]:
            starts = [(start + cells * np.arange(side // cells)) % side for start in corner]
            if _chance_of_void(sums[np.ix_(*starts)], least) * regions < _FALSE_ALARM:
                return _widest_empty_window(counts, cells)
    return None


def _widest_empty_window(counts: Ints, width: int) -> list[tuple[int, int]]:
    """Its first and last cell along each axis, given the `width` of one window that is empty."""
    while not _window_sums(counts, width + 1).all():
        width += 1
    corner = np.argwhere(_window_sums(counts, width) == 0)[0]
    return [(int(start), int(start) + width) for start in corner]


def _odd_gap(layers: Ints) -> list[int]:
    """The width of the widest run of empty layers, unless the other runs make it likely.

    Trying that very width finds a slab of any thickness, with all the haloes that it lacks.
    """
    filled = np.flatnonzero(layers)
    if len(filled) < _USUAL_GAP:
        return []
    gaps = np.sort(np.diff(filled, append=filled[0] + len(layers)) - 1)
    widest, wide, usual = int(gaps[-1]), gaps[-_WIDE_GAP], gaps[-_USUAL_GAP]
    # Rounded positions leave equal gaps, give or take the layer in which each begins.
    of_rounding = 2 * (usual + 1)
    # Between independent clumps, the number of gaps above some width falls exponentially with it.
    e_folding = (wide - usual) / math.log(_USUAL_GAP / _WIDE_GAP)
    of_clumps = usual + e_folding * math.log(_USUAL_GAP / _FALSE_ALARM)
    return [widest] if max(of_rounding, of_clumps) < widest < len(layers) / 2 else []


def _window_sums(counts: Ints, width: int) -> Ints:
    """The count in the periodic window that starts at each cell, that wide along every axis."""
    for _ in range(counts.ndim):
        running = np.concatenate([counts[-1:], counts, counts[: width - 1]]).cumsum(axis=0)
        counts = np.moveaxis(running[width:] - running[:-width], 0, -1)
    return counts


def _chance_of_void(counts: Ints, least_variance: float) -> float:
    """The probability that clustering leaves one of these equal regions empty.

    A region's count is taken to be negative binomial, with mean N and relative variance ξ from the
    occupied regions: it is empty with probability (1 + N ξ)^(-1/ξ). Quartiles give N and ξ, so
    that regions partly inside a hole don't hide it.
    """
    if not counts.any():
        return 0.0
    lower, typical, upper = np.percentile(counts[counts > 0], [25, 50, 75])
    variance = max(((upper - lower) / 1.349 / typical) ** 2, least_variance)
    return float((1 + typical * variance) ** (-1 / variance))


def density_field(tracers: Catalog) -> Floats:
    """The longest Fourier modes of the tracers' counts: (258, 2), real and imaginary parts."""
    cells = subbox_index(tracers.positions, tracers.box_size, _FIELD_GRID)
    counts = np.bincount(cells, minlength=_FIELD_GRID**3).reshape((_FIELD_GRID,) * 3)
    modes = np.fft.fftn(counts)[tuple(_MODES.T)]
    return np.column_stack([modes.real, modes.imag])


def mismatch(field_a: Floats, field_b: Floats) -> str | None:
    """None if two results of `density_field` are seed-matched, else why they are not.

    The measure is the mean cosine of the phase differences of M modes. Between unrelated boxes
    the differences are uniform whatever the clustering and shot noise, so it has mean 0 and
    variance 1/(2M). The boxes are matched if it is 4σ above 0 out to any of three wavenumbers,
    which one unrelated pair in 10⁴ achieves. For all 257 modes that asks for 0.18, and fields
    that correlate at only 0.5 give 0.41 ± 0.04.
    """
    a, b = (field[:, 0] + 1j * field[:, 1] for field in (field_a, field_b))
    if min(a[0].real, b[0].real) < _FEWEST_TRACERS:
        return None
    cosines = np.cos(np.angle(a[1:] * b[1:].conj()))
    wavenumbers = np.linalg.norm(_MODES[1:], axis=1)
    for reach in _REACHES:
        inside = cosines[wavenumbers <= reach]
        threshold = _PHASE_SIGMAS / math.sqrt(2 * len(inside))
        if inside.mean() > threshold:
            return None
    return (
        f"their large-scale density fields don't correlate: the phases of the {len(cosines)} "
        f"longest modes agree at {cosines.mean():.2f}, where unrelated boxes give "
        f"0 ± {threshold / _PHASE_SIGMAS:.2f} and seed-matched ones more than {threshold:.2f}"
    )


def fingerprint(tracers: Catalog) -> str:
    """The same for two samples of one catalogue, even if copied, reordered or given another h."""
    return tracers.checksum or f"{row_hashes(tracers.positions.T).sum():016x}"


def shortfalls(counts: Mapping[BoxKey, int]) -> Iterator[tuple[BoxKey, str]]:
    """Each box that has too few haloes, with the numbers that show it.

    A box is held against its twins, which are the other cosmologies' boxes of its seed. One that
    has no twins is held against the other boxes of its cosmology.

    Args:
        counts: The number of haloes in each box's catalogue, before any cut.
    """
    of_seed, of_cosmology = defaultdict(list), defaultdict(list)
    for (cosmology, seed), count in counts.items():
        of_seed[seed].append(count)
        of_cosmology[cosmology].append(count)
    # Of two middle counts the higher is taken, since the lower may be the one at fault.
    of_twins = {seed: median_high(twins) for seed, twins in of_seed.items() if len(twins) > 1}
    of_others = {cosmology: median_high(boxes) for cosmology, boxes in of_cosmology.items()}
    shares = defaultdict(list)
    for (cosmology, seed), count in counts.items():
        if seed in of_twins:
            shares[cosmology].append(count / of_twins[seed])
    usual = {name: median(found) for name, found in shares.items() if len(found) >= _FEWEST_SEEDS}

    for (cosmology, seed), count in counts.items():
        if seed in of_twins:
            typical, others = of_twins[seed], f"the other catalogues of seed {seed}"
            # A step down in σ8 may lose many rare haloes, but then the step up gains many. So the
            # count that is expected is lowered by the square of the largest gain among the twins.
            expected = typical * (typical / max(of_seed[seed])) ** 2
            short = _is_short(count, expected, _LEAST_SHARE) or _is_short(
                count, typical * min(usual.get(cosmology, 0), 1), _LEAST_SHARE_OF_USUAL
            )
        else:
            typical, others = of_others[cosmology], f"the other catalogues of {cosmology}"
            short = _is_short(count, typical, _LEAST_SHARE)
        if short:
            cause = f"it has {count:,} haloes, where {others} have about {typical:,}"
            yield (cosmology, seed), cause


def _is_short(count: int, expected: float, least_share: float) -> bool:
    return count < min(least_share * expected, expected - _COUNT_SIGMAS * math.sqrt(expected))

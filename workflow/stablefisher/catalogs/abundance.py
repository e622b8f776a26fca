"""Catalogues that hold far fewer haloes than their like, as one that was cut short does."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from statistics import median, median_high

Box = tuple[str, int]  # a cosmology and a seed

# A small step in a parameter, or cosmic variance, leaves a box at least this share of the haloes.
_LEAST_SHARE = 0.6
# Once other seeds show what a cosmology does to the count, a much smaller loss stands out.
_LEAST_SHARE_OF_USUAL = 0.85
_FEWEST_SEEDS = 3
_SIGMAS = 5


def shortfalls(counts: Mapping[Box, int]) -> Iterator[tuple[Box, str]]:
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
    return count < min(least_share * expected, expected - _SIGMAS * math.sqrt(expected))

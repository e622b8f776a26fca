"""Pieces of the sentences in which a forecast describes itself."""

from collections.abc import Iterable, Mapping, Sequence

from stablefisher.fisher.result import Piece

_CHOSEN_POINTS = {
    "picked": "{size} picked points of {points}",
    "paper": "the paper's {size} points of {points}",
    "given": "{size} given points",
}


def listed(names: Iterable[object]) -> str:
    """
    >>> listed(["Om", "ns", "h"]), listed(["Om"])
    ('Om, ns and h', 'Om')
    """
    *first, last = map(str, names)
    return " and ".join(filter(None, [", ".join(first), last]))


def counted(number: int, noun: str) -> str:
    """
    >>> counted(1, "seed"), counted(1200, "seed")
    ('1 seed', '1,200 seeds')
    """
    return f"{number:,} {noun}{'s' * (number != 1)}"


def describe_pieces(pieces: Sequence[Piece], compressions: Mapping[str, str]) -> str:
    """Such as "all 21 points of hmf and the 8 smoothest modes of 200 points of vvf".

    `compressions` has the phrase for each kind of compression.
    """
    kinds, phrases = {**_CHOSEN_POINTS, **compressions}, []
    for piece in pieces:
        phrase = kinds[piece.kind].format(size=piece.size, points=piece.points)
        phrase = phrase.replace("all 1 points", "the one point") if piece.size else "nothing"
        phrases.append(phrase + (f" from {piece.statistic}" if piece.statistic else ""))
    return listed(phrases)

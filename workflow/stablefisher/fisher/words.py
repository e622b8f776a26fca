"""The words in which a forecast says what it is made from."""

from collections.abc import Mapping, Sequence

from stablefisher.fisher.result import Piece
from stablefisher.text.plain import listed

_CHOSEN_POINTS = {
    "picked": "{size} picked points of {points}",
    "paper": "the paper's {size} points of {points}",
    "given": "{size} given points",
}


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

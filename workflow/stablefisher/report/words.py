"""What the outputs call the codes in a result."""

from typing import NamedTuple

DHAWALIKAR = "Dhawalikar et al."
MORE_FIGURES = (
    "The figures of this part are drawn with `--all-figures`, or with `all_figures: true` in a "
    "config."
)

SELECTIONS = {
    "auto": "automatic",
    "all": "all points",
    "paper": DHAWALIKAR,
    "information": "most information",
    "even": "even spread",
    "random": "random",
    "given": "as given",
}

DERIVATIVES = {
    "line": "straight line, all offsets",
    "quadratic": "quadratic, all offsets",
    "cubic": "cubic, all offsets",
    "polynomial": "polynomial, all offsets",
    "central": "central difference",
    "forward": "forward difference",
    "backward": "backward difference",
}


class StudyWords(NamedTuple):
    title: str
    choice: str  # what is varied
    counterpart: str  # in Dhawalikar et al.


STUDIES = {
    "subsampling": StudyWords("With and without sub-sampling", "Sub-sampling", "Table 3"),
    "subsamples": StudyWords("The number of sub-samples", "Sub-samples", "Figure 9"),
    "step": StudyWords("The size of the step", "Step", "Table 4"),
    "order": StudyWords("The order of the polynomial", "Order", "Figure 10"),
}

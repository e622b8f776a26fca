"""What the outputs call the codes in a result."""

SELECTIONS = {
    "paper": "the paper's selection",
    "information": "most information",
    "even": "even spread",
    "random": "random",
    "given": "as given",
}

DERIVATIVES = {
    "line": "straight line through all offsets",
    "polynomial": "polynomial through all offsets",
    "central": "central difference",
    "forward": "forward difference",
    "backward": "backward difference",
}

"""The sub-boxes of the fiducial boxes in every tiling, with the mean density of each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from stablefisher.arrays import Bools, Floats, Ints
from stablefisher.statistics.tiled import Tiled


@dataclass(frozen=True, kw_only=True)
class SubBoxes:
    """M sub-boxes, in order of their box, their tiling and their place in that.

    Those of each box's first tiling are the suite's own fiducial rows, unless it is of whole boxes.
    """

    values: Floats  # (M, points)
    densities: Floats  # (M, samples) the overdensity of each tracer sample
    shot_noise: Floats  # (samples,) in the variance of those; inf if it was not recorded
    samples: Ints  # (points,) the sample that each point is measured on
    box_size: float  # in Mpc/h
    per_side: int
    shifts: int  # a side
    of_whole_boxes: bool

    @property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of boxes, of tilings of each, and of sub-boxes in each of those."""
        tilings, cells = self.shifts**3, self.per_side**3
        return len(self.values) // (tilings * cells), tilings, cells

    def of_points(self, kept: Bools) -> "SubBoxes":
        return replace(self, values=self.values[:, kept], samples=self.samples[kept])

    def aligned_with(self, fiducial: Floats) -> "SubBoxes | None":
        """The first tilings with another measurement's rows, or None if those are whole boxes."""
        if self.of_whole_boxes:
            return None
        densities = self.densities.reshape(*self.shape, -1)[:, 0].reshape(len(fiducial), -1)
        return replace(self, values=fiducial, densities=densities, shifts=1)


def joined_tilings(boxes: Sequence[Tiled], box_size: float, of_whole_boxes: bool) -> SubBoxes:
    """Of one statistic, from each box in the order of their seeds."""
    # Only the first boxes are shifted, and so many as have more need no shifts.
    tilings = min(len(box.values) for box in boxes)
    _, cells, points = boxes[0].values.shape
    return SubBoxes(
        values=np.reshape([box.values[:tilings] for box in boxes], (-1, points)),
        densities=np.reshape([box.densities[:tilings] for box in boxes], (-1, 1)),
        shot_noise=np.mean([[box.shot_noise] for box in boxes], axis=0),
        samples=np.zeros(points, dtype=np.int64),
        box_size=box_size,
        per_side=round(np.cbrt(cells)),
        shifts=round(np.cbrt(tilings)),
        of_whole_boxes=of_whole_boxes,
    )


def joined_subboxes(parts: Sequence[SubBoxes | None]) -> SubBoxes | None:
    """Of several statistics of the same boxes, end to end. None unless all have the same ones."""
    known = [part for part in parts if part]
    if len(known) < len(parts) or len({(p.shape, p.of_whole_boxes) for p in known}) > 1:
        return None
    firsts = np.cumsum([0, *(part.densities.shape[1] for part in known)])
    return replace(
        known[0],
        values=np.hstack([part.values for part in known]),
        densities=np.hstack([part.densities for part in known]),
        shot_noise=np.concatenate([part.shot_noise for part in known]),
        samples=np.concatenate([part.samples + firsts[k] for k, part in enumerate(known)]),
    )

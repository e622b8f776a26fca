"""The Voronoi volume function (the paper's section 2.3)."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from stablefisher.arrays import Bools, Floats
from stablefisher.catalogs.catalog import Catalog, checked_positions, subbox_index, wrap
from stablefisher.errors import InputError
from stablefisher.statistics.measurement import FULL, draw_members
from stablefisher.statistics.statistic import MAX_SUBSAMPLES, Box, Columns, Statistic
from stablefisher.statistics.voronoi.volumes import Engine, subsample_volumes
from stablefisher.text.labels import Axis

PERCENTILES = np.arange(1, 201) / 2
# A percentile with fewer cells beyond it is an extreme, and no average. Scaled to a survey, its
# scatter came out as little as a ninth of the truth.
_CELLS_BEYOND = 20


class VoronoiVolumeFunction(Statistic):
    """The Voronoi volume function: percentiles 0.5, 1, …, 100 of the cells' volumes."""

    kind: Literal["vvf"] = "vvf"
    """Which statistic this is. It is needed only if you give the statistic another name."""

    subsamples: int = Field(default=10, ge=0, le=MAX_SUBSAMPLES)
    """The number of random sub-samples of the tracers that the statistic is averaged over. With 0
    it is measured once, on the full sample."""

    normalize: Literal["subbox", "box"] = "subbox"
    """Whether each volume is divided by the mean over the cells of its sub-box, or by the mean over
    the whole box."""

    def seconds(self, tracers: float, box: Box) -> float:
        """Given the cells' volumes, which the workflow finds in jobs of their own."""
        return tracers / 2e6

    def measure(self, tracers: Catalog, subboxes: int) -> Floats:
        return self.measure_draws(tracers, np.ones((1, len(tracers)), bool), subboxes)[0]

    def measure_draws(
        self, tracers: Catalog, members: Bools, subboxes: int, engine: Engine = "freud"
    ) -> Floats:
        volumes = subsample_volumes(tracers.positions, tracers.box_size, members, engine)
        assert volumes is not None
        return self.of_cells(volumes, tracers, subboxes)

    def of_cells(self, volumes: Floats, tracers: Catalog, subboxes: int) -> Floats:
        """(draws, subboxes³, 200), from (draws, n) volumes that are 0 outside each draw.

        A cell belongs to the sub-box that holds its tracer.
        """
        home = subbox_index(tracers.positions, tracers.box_size, subboxes)
        ends = np.cumsum(np.bincount(home, minlength=subboxes**3))
        residents = np.split(np.argsort(home, kind="stable"), ends[:-1])
        values = np.empty((len(volumes), subboxes**3, len(PERCENTILES)))
        for draw, everywhere in enumerate(volumes):
            count = np.count_nonzero(everywhere)
            for subbox, rows in enumerate(residents):
                cells = everywhere[rows]
                cells = cells[cells > 0]
                if not len(cells):
                    raise InputError(
                        f"sub-box {subbox} of {subboxes**3} holds none of a draw's {count} "
                        "tracers; use fewer sub-boxes or more tracers"
                    )
                mean = cells.mean() if self.normalize == "subbox" else tracers.box_size**3 / count
                # Sorting first is much the quicker for 200 percentiles.
                values[draw, subbox] = np.percentile(np.sort(cells) / mean, PERCENTILES)
        return values

    def unscalable(self, tracers: float) -> Bools:
        return tracers * np.minimum(PERCENTILES, 100 - PERCENTILES) / 100 < _CELLS_BEYOND

    def points(self) -> Floats:
        return PERCENTILES

    def axes(self, name: str) -> tuple[Axis, Axis]:
        return Axis("percentile"), Axis(r"$y = V/\langle V\rangle$", log=True)

    def table(self, tracers: Catalog, values: Mapping[str, Floats]) -> tuple[str, Columns]:
        return "VVF: y = V/<V>", {"percentile": PERCENTILES, **values}


def vvf(
    positions: ArrayLike,
    box_size: float,
    subboxes: int = 2,
    subsamples: int = 10,
    fraction: float = 0.7,
    seed: int = 0,
    *,
    engine: Engine = "freud",
    normalize: Literal["subbox", "box"] = "subbox",
) -> Floats:
    """Measure the Voronoi volume function in each sub-box of a periodic box.

    Args:
        positions: (n, 3), the tracers' positions, in the unit of `box_size`.
        box_size: The side of the periodic box.
        subboxes: The number of sub-boxes along a side. With 1, the whole box is used.
        subsamples: The number of random sub-samples to average over. With 0, every tracer is used
            once.
        fraction: The share of the tracers that each sub-sample holds.
        seed: The seed of the random sub-samples.
        engine: What computes the cells: `freud`, or the faster `clip`. The volumes are the same.
        normalize: Whether ⟨V⟩ is the mean over the cells of the `subbox`, or of the whole `box`.

    Returns:
        (subboxes³, 200), with the sub-boxes in C order of (ix, iy, iz). Column j is percentile
        (j + 1)/2 of y = V/⟨V⟩, which has no unit.

    Raises:
        InputError: If the positions or an option are not valid.

    Examples:
        >>> lattice = np.indices((4, 4, 4)).reshape(3, -1).T + 0.5
        >>> y = vvf(lattice, 4.0, subsamples=0)
        >>> y.shape, np.allclose(y, 1)
        ((8, 200), True)
    """
    statistic = VoronoiVolumeFunction.checked(
        subsamples=subsamples, fraction=fraction, normalize=normalize
    )
    points = wrap(checked_positions(positions, box_size), box_size)
    if not isinstance(subboxes, int | np.integer) or not 1 <= subboxes**3 <= len(points):
        raise InputError(f"cannot divide {len(points)} tracers among {subboxes!r}³ sub-boxes")

    members = draw_members(points, range(1, subsamples + 1) or [FULL], fraction, seed)
    draws = statistic.measure_draws(Catalog(points, box_size), members, subboxes, engine)
    return draws.mean(axis=0)

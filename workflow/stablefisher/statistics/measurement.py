"""One statistic of one tracer sample of one simulation, and its file."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.statistics.subsamples import FULL
from stablefisher.statistics.tiled import Tiled
from stablefisher.storage import create_hdf5, open_hdf5


def write_measurement(
    path: str | Path,
    draws: Sequence[int],
    values: Floats,
    coordinates: Floats | None,
    provenance: Mapping[str, Any],
    tiled: Tiled | None = None,
) -> None:
    """Store the (draws, sub-boxes, points) `values`, with the full sample's and the draws' mean."""
    random = np.array(draws) != FULL
    with create_hdf5(path, "measurement") as file:
        file.attrs["provenance"] = json.dumps(provenance)
        file["draws"], file["values"] = draws, values
        if coordinates is not None:
            file["coordinates"] = coordinates
        if not random.all():
            file["full"] = values[draws.index(FULL)]
        if random.any():
            file["subsampled"] = values[random].mean(axis=0)
        if tiled:
            file["tiled/values"], file["tiled/densities"], file["tiled/shot_noise"] = tiled


def read_tiled(path: str | Path) -> Tiled | None:
    """The statistic in every tiling of a fiducial box, if the file has that."""
    with open_hdf5(path, "measurement") as file:
        if "tiled" not in file:
            return None
        shot_noise = file["tiled/shot_noise"][()] if "tiled/shot_noise" in file else np.inf
        return Tiled(file["tiled/values"][:], file["tiled/densities"][:], float(shot_noise))


def read_draws(path: str | Path) -> dict[int, Floats]:
    """Each draw's (sub-boxes, points) values."""
    with open_hdf5(path, "measurement") as file:
        return dict(zip(file["draws"][:].tolist(), file["values"][:], strict=True))


def read_provenance(path: str | Path) -> dict[str, Any]:
    """What a measurement, or a stored tracer sample, was made from."""
    with open_hdf5(path) as file:
        return dict(json.loads(file.attrs["provenance"]))


def mean_of_first(draws: Mapping[int, Floats], count: int) -> Floats:
    """The mean of the first `count` random draws; for 0, the full sample."""
    return np.mean([draws[draw] for draw in range(1, count + 1) or [FULL]], axis=0)

"""The covariance, every kind of derivative and the paper's diagnostics, as one file."""

from pathlib import Path
from urllib.parse import quote

from stablefisher.errors import InputError
from stablefisher.fisher.inputs import MAX_POINTS
from stablefisher.fisher.matrices import sample_covariance
from stablefisher.fisher.paper.derivatives import along_axis
from stablefisher.fisher.paper.diagnostics import diagnostics
from stablefisher.forecasts.runs import runs_of
from stablefisher.storage import create_hdf5
from stablefisher.suite.model import Summaries


def write_derivatives(summaries: Summaries, path: str | Path) -> None:
    """Write what no choice of points or thresholds affects. docs/report.md gives the layout."""
    if summaries.n_points > MAX_POINTS:
        raise InputError(
            f"the statistic has {summaries.n_points} points; the limit is {MAX_POINTS}"
        )
    matrix = sample_covariance(summaries.fiducial)
    runs = runs_of(summaries)
    with create_hdf5(path, "derivatives") as file:
        file.attrs.update(realizations=len(summaries.fiducial), subsamples=summaries.subsamples)
        file.attrs["volume_note"] = summaries.volume_note
        if summaries.volume is not None:
            file.attrs["volume"] = summaries.volume
        file["coordinates"] = summaries.x
        file["mean"] = summaries.fiducial.mean(axis=0)
        file["covariance"] = matrix

        for name in runs.parameters:
            if not (slopes := along_axis(runs, name, order=3)):
                continue
            measures = diagnostics(slopes, matrix)
            group = file.create_group(f"parameters/{quote(name, safe='')}")
            group.attrs.update(name=name, setup=measures.setup)
            if name in summaries.mean_derivatives:
                group["derivatives/mean"] = [summaries.mean_derivatives[name]]
                group["diagnostics/Y"] = measures.Y
                continue
            group.attrs.update(step=slopes.step, offsets=slopes.offsets * slopes.step)
            group["seeds"] = [str(runs.labels[seed]) for seed in runs.seeds[slopes.realizations]]
            for kind, rows in slopes.named.items():
                group[f"derivatives/{kind}"] = rows
            for key in "XYZRQ":
                if (values := getattr(measures, key)) is not None:
                    group[f"diagnostics/{key}"] = values

"""The covariance, every kind of derivative and the paper's diagnostics, as one file."""

from pathlib import Path
from urllib.parse import quote

from stablefisher.errors import InputError
from stablefisher.estimator.matrices import sample_covariance
from stablefisher.fisher.inputs import MAX_POINTS
from stablefisher.fisher.runs import runs_of
from stablefisher.paper.derivatives import along_axis, diagnostics
from stablefisher.pipeline.stages.recipes import DerivativesRecipe, JobRecipe
from stablefisher.storage import create_hdf5
from stablefisher.suite.hdf5 import read_hdf5
from stablefisher.suite.model import Suite


def derivatives(output: Path, job: JobRecipe, summaries: Path) -> None:
    job.part(DerivativesRecipe)  # which refuses the recipe of another release
    write_derivatives(read_hdf5(summaries), output)


def write_derivatives(suite: Suite, path: str | Path) -> None:
    """Write what no choice of points or thresholds affects. docs/outputs.md has the layout."""
    if suite.n_points > MAX_POINTS:
        raise InputError(f"the statistic has {suite.n_points} points; the limit is {MAX_POINTS}")
    fiducial, seeds = suite.fiducial, suite.seeds[suite.fiducial_rows]
    if suite.paper_skips_first and (seeds != seeds[0]).any():
        fiducial = fiducial[seeds != seeds[0]]  # equation A.1
    with create_hdf5(path, "derivatives") as file:
        file.attrs.update(realizations=len(fiducial), subsamples=suite.subsamples)
        file.attrs["volume_note"] = suite.volume_note
        if suite.volume is not None:
            file.attrs["volume"] = suite.volume
        file["coordinates"] = suite.x if suite.coordinates is None else suite.coordinates
        if len(fiducial) < 2:  # its covariance comes from elsewhere
            return
        matrix = sample_covariance(fiducial)
        file["mean"] = fiducial.mean(axis=0)
        file["covariance"] = matrix

        if not suite.parameters:  # it only gives a covariance
            return
        runs = runs_of(suite.unrepeated())
        for name in runs.parameters:
            slopes = along_axis(runs, name, order=3)
            if not slopes:
                continue
            measures = diagnostics(slopes, matrix)
            group = file.create_group(f"parameters/{quote(name, safe='')}")
            group.attrs.update(name=name, setup=measures.setup)
            if name in suite.mean_derivatives:
                group["derivatives/mean"] = [suite.mean_derivatives[name]]
                group["diagnostics/Y"] = measures.Y
                continue
            group.attrs.update(step=slopes.step, offsets=slopes.offsets * slopes.step)
            group["seeds"] = [str(runs.labels[seed]) for seed in runs.seeds[slopes.realizations]]
            for kind, rows in slopes.named.items():
                group[f"derivatives/{kind}"] = rows
            for key in "XYZRQ":
                values = getattr(measures, key)
                if values is not None:
                    group[f"diagnostics/{key}"] = values

"""The paper's method, a step to a job. docs/outputs.md has the layout of each file."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from stablefisher.errors import InputError, concerning
from stablefisher.estimator.matrices import sample_covariance
from stablefisher.fisher.inputs import MAX_POINTS, check
from stablefisher.fisher.result import Diagnostics
from stablefisher.fisher.runs import runs_of
from stablefisher.forecasts.analysis import prepare
from stablefisher.forecasts.record import plain, restored
from stablefisher.paper.derivatives import Axes, along_axis, axes_of, diagnose, diagnostics
from stablefisher.paper.estimate import PaperSelection, papers_inputs, results, select
from stablefisher.pipeline.stages.recipes import DerivativesRecipe, ForecastRecipe, JobRecipe
from stablefisher.storage import create_hdf5, read_json, write_json
from stablefisher.suite.hdf5 import read_hdf5
from stablefisher.suite.model import Suite


def paper_diagnostics(output: Path, job: JobRecipe, *summaries: Path) -> None:
    with _axes(job, summaries) as (axes, _):
        found = plain(diagnose(axes), infinite=None)
    write_json(output, "paper_diagnostics", {"parameters": found})


def paper_selection(output: Path, job: JobRecipe, diagnosed: Path, *summaries: Path) -> None:
    with _axes(job, summaries) as (axes, _):
        write_json(output, "paper_selection", plain(select(axes, _diagnostics(diagnosed))))


def paper_estimate(
    output: Path, job: JobRecipe, diagnosed: Path, selected: Path, *summaries: Path
) -> None:
    selection = restored(PaperSelection, read_json(selected, "paper_selection"))
    with _axes(job, summaries) as (axes, baseline):
        found = results(axes, baseline, _diagnostics(diagnosed), selection)
    write_json(output, "paper_estimate", plain(found))


def _diagnostics(path: Path) -> Any:
    return restored(dict[str, Diagnostics], read_json(path, "paper_diagnostics")["parameters"])


@contextmanager
def _axes(job: JobRecipe, summaries: Iterable[Path]) -> Iterator[tuple[Axes | None, Axes | None]]:
    """Yield a forecast's derivatives and those of its baseline, and name it in any error."""
    recipe = job.part(ForecastRecipe)
    with concerning(f"forecast {recipe.name}"):
        problem = prepare(suites_of(recipe, iter(summaries)), recipe.settings).problem
        inputs, unoptimised = papers_inputs(problem, check(problem))
        yield axes_of(inputs), axes_of(unoptimised)


def suites_of(recipe: ForecastRecipe, files: Iterator[Path]) -> dict[str, Suite]:
    """Those of a forecast, from the next of the files."""
    return {name: read_hdf5(next(files)) for name in recipe.settings.summaries}


def derivatives(output: Path, job: JobRecipe, summaries: Path) -> None:
    job.part(DerivativesRecipe)  # which refuses the recipe of another release
    write_derivatives(read_hdf5(summaries), output)


def write_derivatives(suite: Suite, path: str | Path) -> None:
    """Write one statistic's covariance and every kind of derivative, which no setting affects."""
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
            kinds = slopes.differences | slopes.fits | {"polynomial": slopes.polynomial}
            for kind, rows in kinds.items():
                group[f"derivatives/{kind}"] = rows
            for key in "XYZRQ":
                values = getattr(measures, key)
                if values is not None:
                    group[f"diagnostics/{key}"] = values

"""The commands that the rules call. Each takes its options, its output, its recipe and its inputs.

Each imports its stage when it runs, because a workflow starts many short jobs.
"""

import signal
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stablefisher.cli.group import Commands
from stablefisher.errors import concerning
from stablefisher.pipeline.jobs import ownership
from stablefisher.pipeline.stages import recipes
from stablefisher.pipeline.stages.recipes import JobRecipe
from stablefisher.text.ranges import parse_batch, parse_ranges

if TYPE_CHECKING:
    from stablefisher.pipeline.stages.measure import Batch


@click.group(cls=Commands)
@click.option("--ranks", default=1, help="How many ranks the launcher was asked for.")
@click.pass_context
def job(context: click.Context, ranks: int) -> None:
    context.obj = ranks


def _command(*options: str, record: bool = True) -> Callable[[Callable[..., None]], None]:
    """Make a command of a function of an output, a recipe, any inputs, and those options.

    With `record`, the recipe is stored first. Snakemake has removed the output by then, so an
    output that exists was made by the stored recipe.
    """

    def register(function: Callable[..., None]) -> None:
        def run(paths: tuple[Path, ...], **values: str) -> None:
            output, recipe, inputs = paths[0], JobRecipe.read(paths[1]), paths[2:]
            ownership.mark_folder(Path(recipe.results))
            if record:
                recipe.store()
            function(output, recipe, *inputs, **values)

        parameters: list[click.Parameter] = [click.Argument(["paths"], type=Path, nargs=-1)]
        parameters += [click.Option([f"--{name}"], required=True) for name in options]
        job.add_command(click.Command(function.__name__, callback=run, params=parameters))

    return register


@job.command()
def fetch() -> None:
    """The list comes on standard input, since a large suite's is too long for a command line."""
    from stablefisher.catalogs.fetch import fetch

    wanted = recipes.FetchRecipe.model_validate_json(sys.stdin.read())
    for path, url in wanted.downloads.items():
        print(f"{url} -> {path}", flush=True)
        fetch(url, Path(path), wanted.reader, wanted.box_size)


@_command(record=False)  # each box has its own
def simulate(output: Path, recipe: JobRecipe) -> None:
    """The output's name gives the seeds, and any redshift other than the recipe's."""
    from stablefisher.pipeline.stages.simulate import simulate_batch

    seeds, redshift = parse_batch(output.name)
    simulate_batch(recipe.part(recipes.CatalogRecipe), parse_ranges(seeds), redshift, output)


@_command("ranks", "threads", "launcher", "input", "log", record=False)
def step(receipt: Path, recipe: JobRecipe, *, log: str, **options: str) -> None:
    """The receipt is `<step's folder>.done`, which tells Snakemake that the folder is in place."""
    from stablefisher.simulations.command.step import Cores, run_step

    # A scheduler sends this at a job's time limit, and the step must still list its files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    command, folder = recipe.part(recipes.StepRecipe), receipt.with_suffix("")
    cores = Cores(int(options["ranks"]), int(options["threads"]), options["launcher"])
    box = f"{command.cosmology} seed {folder.parent.name}"
    with concerning(f"{box}, step {command.step} (log: {log})"):
        run_step(command, folder, cores, keep_input=options["input"] == "keep")
    receipt.touch()


@_command(record=False)
def tracers(done: Path, recipe: JobRecipe) -> None:
    """The record also says which catalogues were read, since they may only just have been made."""
    from stablefisher.pipeline.stages.tracers import select_batch

    catalogs = recipe.details["catalogs"]
    replace(recipe, details={"read": recipes.catalogs_stamp(catalogs)}).store()
    samples = [recipes.SampleRecipe(**sample).runnable() for sample in recipe.details["samples"]]
    by_seed = dict(zip(parse_ranges(done.parents[1].name), catalogs, strict=True))
    ownership.clear_batch(done.parent)
    select_batch(recipe.part(recipes.CatalogRecipe), samples, by_seed, done.parent)
    ownership.finish_batch(done)


@_command()
def check(output: Path, recipe: JobRecipe, *tracers: Path) -> None:
    from stablefisher.pipeline.stages.tracers import check_suite

    folders = [done.with_name(recipe.details["sample"]) for done in tracers]
    check_suite(recipe.part(recipes.SuiteRecipe), folders, output)


def _batch(recipe: JobRecipe, tracers: Path, draws: str) -> "Batch":
    from stablefisher.pipeline.stages.measure import Batch

    measurement, (cosmology, seeds) = recipe.part(recipes.MeasurementRecipe), tracers.parts[-4:-2]
    return Batch(measurement, tracers.parent, cosmology, parse_ranges(seeds), parse_ranges(draws))


@_command("draws", "subboxes", record=False)
def tessellate(output: Path, recipe: JobRecipe, tracers: Path, draws: str, subboxes: str) -> None:
    from stablefisher.pipeline.stages.measure import tessellate_batch
    from stablefisher.statistics.voronoi.volumes import ranks

    # freud imports matplotlib if it can find it, which would double the start-up of every rank.
    sys.modules["matplotlib"] = None  # type: ignore[assignment]
    with ranks(click.get_current_context().obj) as comm:
        if not comm or comm.rank == 0:
            recipe.store()
        tessellate_batch(_batch(recipe, tracers, draws), parse_ranges(subboxes), comm, output)


@_command()
def vvf(done: Path, recipe: JobRecipe, tracers: Path, *volumes: Path) -> None:
    from stablefisher.pipeline.stages.measure import vvf_batch

    ownership.clear_batch(done.parent)
    vvf_batch(_batch(recipe, tracers, recipe.details["draws"]), volumes, done.parent)
    # Snakemake removes temporary volumes whole, but only if this job succeeds.
    ownership.refuse(file for piece in volumes for file in ownership.foreign(piece))
    ownership.finish_batch(done)


@_command()
def measure(done: Path, recipe: JobRecipe, tracers: Path) -> None:
    from stablefisher.pipeline.stages.measure import measure_batch

    ownership.clear_batch(done.parent)
    measure_batch(_batch(recipe, tracers, recipe.details["draws"]), done.parent)
    ownership.finish_batch(done)


@_command()
def collect(output: Path, recipe: JobRecipe, *measurements: Path) -> None:
    from stablefisher.pipeline.stages.collect import collect
    from stablefisher.suite.hdf5 import write_summaries

    views = recipe.of_kind(recipes.MeasurementRecipe, "measurements/")
    batches = [done.parent for done in measurements]
    write_summaries(output, collect(recipe.part(recipes.SuiteRecipe), views, batches))


@_command()
def measure_files(output: Path, recipe: JobRecipe) -> None:
    from stablefisher.pipeline.stages.measure_files import measure_files

    measure_files(recipe.part(recipes.FileBatchRecipe), output)


@_command()
def import_summaries(output: Path, recipe: JobRecipe, *batches: Path) -> None:
    """`batches` hold what a user's function gave, if the summaries come from one."""
    from stablefisher.pipeline.stages.measure_files import read_measured
    from stablefisher.suite.hdf5 import write_summaries
    from stablefisher.suite.read import read_source

    source = recipe.part(recipes.ExternalRecipe).source
    write_summaries(output, read_source(source, read_measured(batches)))


@_command()
def derivatives(output: Path, recipe: JobRecipe, summaries: Path) -> None:
    from stablefisher.forecasts.derivatives import write_derivatives
    from stablefisher.suite.hdf5 import read_hdf5

    recipe.part(recipes.DerivativesRecipe)
    write_derivatives(read_hdf5(summaries), output)


@_command()
def forecast(output: Path, recipe: JobRecipe, *summaries: Path) -> None:
    from stablefisher.pipeline.stages.forecast import store_forecast

    ownership.remove_figures(output.parent, "forecast")
    store_forecast(recipe.part(recipes.ForecastRecipe), summaries, output.parent)
    ownership.note_figures(output.parent)


@_command()
def report(output: Path, recipe: JobRecipe, *forecasts: Path) -> None:
    """The robustness, and any forecast that the config no longer has, go with the old report."""
    from stablefisher.report.page import write_report

    for stored in set(output.parent.glob("forecasts/*/forecast.json")).difference(forecasts):
        if not ownership.foreign(stored):
            ownership.remove_figures(stored.parent, "forecast")
    ownership.remove_figures(output.with_name("robustness"), "robustness")
    page, folders = recipe.part(recipes.ReportRecipe), [file.parent for file in forecasts]
    write_report(page.title, folders, output.parent, dict(page.about), page.figures)


@_command()
def robustness(output: Path, recipe: JobRecipe, *summaries: Path) -> None:
    """`summaries` are those of each forecast in turn."""
    from stablefisher.pipeline.stages.forecast import store_robustness

    title = recipe.part(recipes.RobustnessRecipe).title
    forecasts = recipe.of_kind(recipes.ForecastRecipe, "forecasts/")
    store_robustness(title, forecasts, summaries, output.parent)

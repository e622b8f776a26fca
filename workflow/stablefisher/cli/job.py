"""The commands that the rules call. Each takes its options, then its output and its inputs.

Each imports its stage when it runs, because a workflow starts many short jobs.
"""

import json
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stablefisher.cli.group import Commands
from stablefisher.errors import concerning
from stablefisher.pipeline.stages import recipes
from stablefisher.storage import write_text
from stablefisher.text.ranges import parse_batch, parse_ranges

if TYPE_CHECKING:
    from stablefisher.pipeline.stages.measure import Batch


@click.group(cls=Commands)
@click.option("--ranks", default=1, help="How many ranks the launcher was asked for.")
@click.pass_context
def job(context: click.Context, ranks: int) -> None:
    context.obj = ranks


def _command(*options: str) -> Callable[[Callable[..., None]], None]:
    """Make a command of a function of an output, any inputs, and those options."""

    def register(function: Callable[..., None]) -> None:
        def run(paths: tuple[Path, ...], **values: str) -> None:
            function(*paths, **values)

        parameters: list[click.Parameter] = [click.Argument(["paths"], type=Path, nargs=-1)]
        parameters += [click.Option([f"--{name}"], required=True) for name in options]
        job.add_command(click.Command(function.__name__, callback=run, params=parameters))

    return register


@_command()
def power(output: Path, recipe: Path) -> None:
    from stablefisher.pipeline.stages.simulate import store_power

    store_power(recipes.CatalogRecipe.read(recipe), output)


@_command()
def simulate(output: Path, recipe: Path, power: Path) -> None:
    """The output's name gives the seeds, and any redshift other than the recipe's."""
    from stablefisher.pipeline.stages.simulate import simulate_batch

    seeds, redshift = parse_batch(output.name)
    simulate_batch(recipes.CatalogRecipe.read(recipe), power, parse_ranges(seeds), redshift, output)


@_command("ranks", "threads", "launcher", "input", "log")
def step(receipt: Path, recipe: Path, *, log: str, **options: str) -> None:
    """The receipt is `<step's folder>.done`, which tells Snakemake that the folder is in place."""
    from stablefisher.simulations.command.step import Cores, run_step

    # A scheduler sends this at a job's time limit, and the step must still list its files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    command, folder = recipes.StepRecipe.read(recipe), receipt.with_suffix("")
    cores = Cores(int(options["ranks"]), int(options["threads"]), options["launcher"])
    box = f"{command.cosmology} seed {folder.parent.name}"
    with concerning(f"{box}, step {command.step} (log: {log})"):
        run_step(command, folder, cores, keep_input=options["input"] == "keep")
    receipt.touch()


@_command()
def fetch() -> None:
    """The list comes on standard input, since a large suite's is too long for a command line."""
    from stablefisher.catalogs.fetch import fetch

    wanted = recipes.FetchRecipe.model_validate_json(sys.stdin.read())
    for path, url in wanted.downloads.items():
        print(f"{url} -> {path}", flush=True)
        fetch(url, Path(path), wanted.reader, wanted.box_size)


@_command("seeds", "samples", "note")
def tracers(
    output: Path, recipe: Path, *catalogs: Path, seeds: str, samples: str, note: str
) -> None:
    """The file `note` then says which catalogues were read."""
    from stablefisher.pipeline.stages.tracers import select_batch

    wanted = [recipes.SampleRecipe(**sample).runnable() for sample in json.loads(samples)]
    by_seed = dict(zip(parse_ranges(seeds), map(str, catalogs), strict=True))
    files = recipes.FilesRecipe.of(by_seed.values())
    select_batch(recipes.CatalogRecipe.read(recipe), wanted, by_seed, output)
    write_text(note, files.text())


@_command("sample")
def check(output: Path, suite: Path, *tracers: Path, sample: str) -> None:
    from stablefisher.pipeline.stages.tracers import check_suite

    check_suite(recipes.SuiteRecipe.read(suite), [batch / sample for batch in tracers], output)


def _batch(recipe: Path, tracers: Path, cosmology: str, seeds: str, draws: str) -> "Batch":
    from stablefisher.pipeline.stages.measure import Batch

    measurement = recipes.MeasurementRecipe.read(recipe)
    return Batch(measurement, tracers, cosmology, parse_ranges(seeds), parse_ranges(draws))


@_command("cosmology", "seeds", "draws", "subboxes")
def tessellate(output: Path, recipe: Path, tracers: Path, *, subboxes: str, **which: str) -> None:
    from stablefisher.pipeline.stages.measure import tessellate_batch

    # freud imports matplotlib if it can find it, which would double the start-up of every rank.
    sys.modules["matplotlib"] = None  # type: ignore[assignment]
    ranks = click.get_current_context().obj
    tessellate_batch(_batch(recipe, tracers, **which), parse_ranges(subboxes), ranks, output)


@_command("cosmology", "seeds", "draws")
def vvf(output: Path, recipe: Path, tracers: Path, *volumes: Path, **which: str) -> None:
    from stablefisher.pipeline.jobs.ownership import check_only_seeds
    from stablefisher.pipeline.stages.measure import vvf_batch

    vvf_batch(_batch(recipe, tracers, **which), volumes, output)
    # Snakemake removes temporary volumes whole, but only if this job succeeds.
    for piece in volumes:
        check_only_seeds(piece)


@_command("cosmology", "seeds", "draws")
def measure(output: Path, recipe: Path, tracers: Path, **which: str) -> None:
    from stablefisher.pipeline.stages.measure import measure_batch

    measure_batch(_batch(recipe, tracers, **which), output)


@_command()
def collect(output: Path, suite: Path, *inputs: Path) -> None:
    """The inputs are the recipes of the sample's views, and then their measurements."""
    from stablefisher.pipeline.stages.collect import collect
    from stablefisher.suite.hdf5 import write_summaries

    views = [recipes.MeasurementRecipe.read(path) for path in inputs if path.suffix == ".json"]
    write_summaries(output, collect(recipes.SuiteRecipe.read(suite), views, inputs[len(views) :]))


@_command()
def measure_files(output: Path, recipe: Path) -> None:
    from stablefisher.pipeline.stages.measure_files import measure_files

    measure_files(recipes.FileBatchRecipe.read(recipe), output)


@_command()
def import_summaries(output: Path, recipe: Path, *batches: Path) -> None:
    """`batches` hold what a user's function gave, if the summaries come from one."""
    from stablefisher.pipeline.stages.measure_files import read_measured
    from stablefisher.suite.hdf5 import write_summaries
    from stablefisher.suite.read import read_source

    source = recipes.ExternalRecipe.read(recipe).source
    write_summaries(output, read_source(source, read_measured(batches)))


@_command()
def derivatives(output: Path, recipe: Path, summaries: Path) -> None:
    from stablefisher.forecasts.derivatives import write_derivatives
    from stablefisher.suite.hdf5 import read_hdf5

    recipes.DerivativesRecipe.read(recipe)
    write_derivatives(read_hdf5(summaries), output)


@_command()
def forecast(output: Path, recipe: Path, *summaries: Path) -> None:
    from stablefisher.pipeline.stages.forecast import store_forecast

    store_forecast(recipes.ForecastRecipe.read(recipe), summaries, output)


@_command()
def report(output: Path, recipe: Path, *forecasts: Path) -> None:
    from stablefisher.report.page import write_report

    page = recipes.ReportRecipe.read(recipe)
    write_report(page.title, forecasts, output.parent, dict(page.about), page.figures)


@_command()
def robustness(output: Path, recipe: Path, *inputs: Path) -> None:
    """The inputs are the forecasts' recipes, and then the summaries of each in turn."""
    from stablefisher.pipeline.stages.forecast import store_robustness

    page = recipes.RobustnessRecipe.read(recipe)
    forecasts = [recipes.ForecastRecipe.read(path) for path in inputs[: len(page.forecasts)]]
    store_robustness(page.title, forecasts, inputs[len(forecasts) :], output)

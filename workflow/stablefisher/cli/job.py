"""The commands that the rules call. Each takes its options, its output, its recipe and its inputs.

Each imports its stage when it runs, because a workflow starts many short jobs.
"""

from pathlib import Path
from pkgutil import resolve_name

import click

from stablefisher.cli.main import Commands
from stablefisher.pipeline.jobs.ownership import mark_folder
from stablefisher.pipeline.stages.recipes import JobRecipe

job = Commands("job")


def _add(module: str, function: str, *options: str, record: bool = True) -> None:
    """Make a command of a stage: a function of an output, a recipe, any inputs, and those options.

    With `record`, the recipe is stored first. Snakemake has removed the output by then, so an
    output that exists was made by the stored recipe.
    """

    def run(paths: tuple[Path, ...], **values: str) -> None:
        output, recipe, inputs = paths[0], JobRecipe.read(paths[1]), paths[2:]
        mark_folder(Path(recipe.results))
        if record:
            recipe.store()
        stage = resolve_name(f"stablefisher.pipeline.stages.{module}:{function}")
        stage(output, recipe, *inputs, **values)

    parameters: list[click.Parameter] = [click.Argument(["paths"], type=Path, nargs=-1)]
    parameters += [click.Option([f"--{name}"], required=True) for name in options]
    job.add_command(click.Command(function, callback=run, params=parameters))


# The first five store records of their own, or have no output to keep one of.
_add("catalogs", "fetch", record=False)
_add("catalogs", "simulate", record=False)
_add("catalogs", "step", "ranks", "threads", "launcher", "input", "log", record=False)
_add("tracers", "tracers", record=False)
_add("measure", "tessellate", "ranks", "draws", "subboxes", record=False)
_add("tracers", "check")
_add("measure", "vvf")
_add("measure", "measure")
_add("collect", "collect_summaries")
_add("collect", "measure_files")
_add("collect", "import_summaries")
_add("paper", "derivatives")
_add("paper", "paper_diagnostics")
_add("paper", "paper_selection")
_add("paper", "paper_estimate")
_add("forecast", "forecast")
_add("forecast", "report")
_add("forecast", "robustness")

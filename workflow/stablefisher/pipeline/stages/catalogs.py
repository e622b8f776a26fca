"""Catalogues: downloaded, from the built-in simulator, or from the user's own programs."""

import signal
import sys
from dataclasses import replace
from pathlib import Path

from stablefisher.errors import concerning
from stablefisher.pipeline.stages.recipes import CatalogRecipe, JobRecipe, StepRecipe
from stablefisher.simulations.command.step import Cores, run_step
from stablefisher.storage import atomic
from stablefisher.text.ranges import parse_batch, parse_ranges


def fetch(_log: Path, job: JobRecipe) -> None:
    from stablefisher.catalogs.fetch import fetch  # slow to import

    recipe = job.part(CatalogRecipe)
    for path, url in job.details["downloads"].items():
        print(f"{url} -> {path}", flush=True)
        fetch(url, Path(path), recipe.reader, recipe.expected.box_size)


def simulate(output: Path, job: JobRecipe) -> None:
    """The output's name gives the seeds, and any redshift other than the recipe's."""
    from stablefisher.catalogs.formats.hdf5 import write_catalog
    from stablefisher.simulations.builtin.box import simulate_box  # slow to import
    from stablefisher.simulations.builtin.cosmology import Cosmology
    from stablefisher.simulations.builtin.power import linear_power, write_power

    recipe = job.part(CatalogRecipe)
    seeds, redshift = parse_batch(output.name)
    if redshift is not None:
        recipe = recipe.model_copy(update={"expected": replace(recipe.expected, redshift=redshift)})
    box = recipe.expected
    assert recipe.simulator and box.box_size and box.particles and box.redshift is not None
    assert recipe.values is not None
    spectrum = linear_power(Cosmology.from_values(recipe.values))
    with atomic(output) as folder:
        write_power(folder / "power.h5", spectrum)
        for seed in parse_ranges(seeds):
            haloes = simulate_box(
                spectrum, seed, box.box_size, box.particles, box.redshift, recipe.simulator
            )
            provenance = recipe.model_dump(mode="json", exclude={"reader"}) | {"seed": seed}
            write_catalog(folder / f"{seed}.h5", haloes, provenance)
            print(f"seed {seed}: {len(haloes):,} haloes", flush=True)


def step(receipt: Path, job: JobRecipe, *, log: str, **options: str) -> None:
    """The receipt is `<step's folder>.done`, which tells Snakemake that the folder is in place."""
    # A scheduler sends this at a job's time limit, and the step must still list its files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    command, folder = job.part(StepRecipe), receipt.with_suffix("")
    cores = Cores(int(options["ranks"]), int(options["threads"]), options["launcher"])
    box = f"{command.cosmology} seed {folder.parent.name}"
    with concerning(f"{box}, step {command.step} (log: {log})"):
        run_step(command, folder, cores, keep_input=options["input"] == "keep")
    receipt.touch()

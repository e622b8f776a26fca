"""Catalogues from the built-in simulator."""

from dataclasses import replace
from pathlib import Path

from stablefisher.catalogs.formats.native import write_catalog
from stablefisher.pipeline.stages.recipes import CatalogRecipe
from stablefisher.simulations.builtin.cosmology import Cosmology
from stablefisher.simulations.builtin.power import linear_power, read_power, write_power
from stablefisher.storage import atomic


def store_power(recipe: CatalogRecipe, output: Path) -> None:
    assert recipe.values is not None
    write_power(output, linear_power(Cosmology.from_values(recipe.values)))


def simulate_batch(
    recipe: CatalogRecipe, power: Path, seeds: list[int], redshift: float | None, output: Path
) -> None:
    """Simulate each seed down to `redshift`, or else to the recipe's."""
    from stablefisher.simulations.builtin.box import simulate_box

    if redshift is not None:
        recipe = recipe.model_copy(update={"expected": replace(recipe.expected, redshift=redshift)})
    box = recipe.expected
    assert recipe.simulator and box.box_size and box.particles and box.redshift is not None
    spectrum = read_power(power)
    with atomic(output) as folder:
        for seed in seeds:
            haloes = simulate_box(
                spectrum, seed, box.box_size, box.particles, box.redshift, recipe.simulator
            )
            provenance = recipe.model_dump(mode="json", exclude={"reader"}) | {"seed": seed}
            write_catalog(folder / f"{seed}.h5", haloes, provenance)
            print(f"seed {seed}: {len(haloes):,} haloes", flush=True)

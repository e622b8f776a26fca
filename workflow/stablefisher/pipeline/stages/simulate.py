"""Catalogues from the built-in simulator."""

from dataclasses import replace
from pathlib import Path

from stablefisher.catalogs.formats.hdf5 import write_catalog
from stablefisher.pipeline.stages.recipes import CatalogRecipe
from stablefisher.simulations.builtin.box import simulate_box
from stablefisher.simulations.builtin.cosmology import Cosmology
from stablefisher.simulations.builtin.power import linear_power, write_power
from stablefisher.storage import atomic


def simulate_batch(
    recipe: CatalogRecipe, seeds: list[int], redshift: float | None, output: Path
) -> None:
    """Simulate each seed down to `redshift`, or else to the recipe's."""
    if redshift is not None:
        recipe = recipe.model_copy(update={"expected": replace(recipe.expected, redshift=redshift)})
    box = recipe.expected
    assert recipe.simulator and box.box_size and box.particles and box.redshift is not None
    assert recipe.values is not None
    spectrum = linear_power(Cosmology.from_values(recipe.values))
    with atomic(output) as folder:
        write_power(folder / "power.h5", spectrum)
        for seed in seeds:
            haloes = simulate_box(
                spectrum, seed, box.box_size, box.particles, box.redshift, recipe.simulator
            )
            provenance = recipe.model_dump(mode="json", exclude={"reader"}) | {"seed": seed}
            write_catalog(folder / f"{seed}.h5", haloes, provenance)
            print(f"seed {seed}: {len(haloes):,} haloes", flush=True)

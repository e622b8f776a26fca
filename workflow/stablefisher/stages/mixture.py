"""The check that all the measurements of a suite were made in one way."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from stablefisher.errors import InputError, listing
from stablefisher.stages.recipes import MeasurementRecipe
from stablefisher.statistics.code import present_digest


def refuse_mixture(recipe: MeasurementRecipe, provenances: Mapping[Path, dict[str, Any]]) -> None:
    """Refuse measurements that other settings, algorithms or code gave than `recipe` asks for.

    Args:
        recipe: How the statistic is to be measured.
        provenances: What each measurement's file says of itself.
    """
    faults = {}
    modules: dict[str, str] = {}
    for path, provenance in provenances.items():
        differences = list(_differences(recipe, provenance, modules))
        if differences:
            faults[path.parent] = f"{path.parent}: {'; '.join(differences)}"
    if faults:
        raise InputError(
            f"{recipe.name}: some measurements are out of date, and won't be mixed with others. "
            f"Delete these folders, and run the workflow again:\n{listing(list(faults.values()))}"
        )


def _differences(
    recipe: MeasurementRecipe, provenance: dict[str, Any], modules: dict[str, str]
) -> Iterator[str]:
    """`modules` gathers the digest that each of a user's modules should have."""
    try:
        made = MeasurementRecipe(**provenance["measurement"], sample=provenance["sample"])
    except (KeyError, ValueError):
        yield "it was not made by this release's workflow"
        return
    yield from made.differences(recipe)
    for name, digest in provenance.get("modules", {}).items():
        if modules.setdefault(name, present_digest(name) or digest) != digest:
            yield f"{name} changed"

"""The recipes that a results folder holds, and how they differ from those of the config."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from stablefisher.stages.recipes import Recipe
from stablefisher.storage import stored_kind


@dataclass(frozen=True)
class RecipeFile:
    """A recipe, and the folder that holds either it or the one that it is to replace."""

    recipe: Recipe
    folder: str

    @cached_property
    def path(self) -> str:
        """A stored recipe that says the same keeps its name, even if it lacks a newer setting."""
        for file in self.stored:
            if not self._differences(file):
                return f"{self.folder}/{file.name}"
        return f"{self.folder}/{self.recipe.digest()}.json"

    @cached_property
    def stored(self) -> list[Path]:
        named = (f for f in Path(self.folder).glob("*.json") if re.fullmatch("[0-9a-f]{8}", f.stem))
        return sorted(file for file in named if stored_kind(file) == "recipe")

    @property
    def missing(self) -> bool:
        return Path(self.path) not in self.stored

    @property
    def reason(self) -> str:
        """Why the results of the stored recipe won't do. It is empty if there are none."""
        return "; ".join(self._differences(self.stored[0])) if self.stored else ""

    def _differences(self, file: Path) -> list[str]:
        return [] if file.stem == self.recipe.digest() else self.recipe.differences_from(file)

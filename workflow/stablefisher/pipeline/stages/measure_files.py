"""A user's function of a batch of files, such as snapshots or maps, and what is stored of it."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from stablefisher.arrays import Floats
from stablefisher.errors import InputError
from stablefisher.pipeline.stages.recipes import FileBatchRecipe
from stablefisher.settings import script_of
from stablefisher.statistics.custom import CodeWatch, UserFunction, changed_modules
from stablefisher.storage import create_hdf5, open_hdf5
from stablefisher.suite.files import measure_file


def measure_files(recipe: FileBatchRecipe, output: Path) -> None:
    """Write the rows that the function gives for each file."""
    watch = CodeWatch(script_of(recipe.function), recipe.depends_on, recipe.code)
    function = UserFunction(recipe.function, recipe.options, None)
    with create_hdf5(output, "measurement") as stored:
        for number, path in enumerate(recipe.files):
            stored[f"values/{number}"] = values = measure_file(function, Path(path))
            print(f"{path}: {values.shape[1]} points", flush=True)
        provenance = {"files": recipe.files, "modules": watch.modules()}
        stored.attrs["provenance"] = json.dumps(provenance)


def read_measured(batches: Iterable[Path]) -> dict[Path, Floats]:
    """The (realizations, points) values of each file of those batches."""
    found = {}
    for batch in batches:
        with open_hdf5(batch, "measurement") as stored:
            provenance = json.loads(stored.attrs["provenance"])
            edited = changed_modules(provenance["modules"])
            if edited:
                raise InputError(f"{edited[0]} changed while the workflow ran; start it again")
            for number, path in enumerate(provenance["files"]):
                found[Path(path)] = np.asarray(stored[f"values/{number}"])
    return found

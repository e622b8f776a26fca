"""Tracer samples from catalogues, and the check that the suite is what it is said to be."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from stablefisher.arrays import Floats
from stablefisher.catalogs.checks import density_field, fingerprint, mismatch, shortfalls
from stablefisher.catalogs.formats.hdf5 import write_catalog
from stablefisher.catalogs.tracers import select_tracers
from stablefisher.errors import InputError, listing
from stablefisher.fisher.tuning import FEW_SEEDS, MANY_COSMOLOGIES
from stablefisher.pipeline.jobs.ownership import clear_batch, finish_batch
from stablefisher.pipeline.stages.recipes import (
    CatalogRecipe,
    JobRecipe,
    SampleRecipe,
    SuiteRecipe,
    catalogs_stamp,
)
from stablefisher.storage import create_hdf5, open_hdf5, write_json
from stablefisher.suite.source import FIDUCIAL
from stablefisher.text.ranges import parse_ranges

_IDENTITY = "identity.h5"


class _Identity(NamedTuple):
    catalog: str
    fingerprint: str
    field: Floats
    haloes: int  # in the catalogue


def tracers(done: Path, job: JobRecipe) -> None:
    """The record also says which catalogues were read, since they may only just have been made."""
    catalogs = job.details["catalogs"]
    replace(job, details={"read": catalogs_stamp(catalogs)}).store()
    samples = [SampleRecipe(**sample).runnable() for sample in job.details["samples"]]
    by_seed = dict(zip(parse_ranges(done.parents[1].name), catalogs, strict=True))
    clear_batch(done.parent)
    select_batch(job.part(CatalogRecipe), samples, by_seed, done.parent)
    finish_batch(done)


def select_batch(
    recipe: CatalogRecipe,
    samples: Sequence[SampleRecipe],
    catalogs: Mapping[int, str],
    output: Path,
) -> None:
    """Write every sample of each seed's catalogue, which is read once. They share a redshift."""
    expected = recipe.expected
    if samples and samples[0].settings.redshift is not None:
        expected = replace(expected, redshift=samples[0].settings.redshift)
    settings = {sample.name: sample.settings for sample in samples}
    repeats = {sample.name: sample.view.repeat for sample in samples}
    identities: dict[str, list[_Identity]] = {name: [] for name in settings}
    for seed, path in catalogs.items():
        selected = select_tracers(path, settings, expected, recipe.reader, repeats)
        for sample in samples:
            tracers = selected[sample.name]
            provenance = {
                "cosmology": recipe.cosmology,
                "seed": seed,
                "catalog": path,
                "sample": sample.model_dump(mode="json"),
            }
            write_catalog(output / sample.folder / f"{seed}.h5", tracers, provenance)
            identity = _Identity(
                path, fingerprint(tracers), density_field(tracers), tracers.selected_from or 0
            )
            identities[sample.name].append(identity)
            print(f"{path}: {len(tracers):,} tracers in {sample.name}", flush=True)
    for sample in samples:
        with create_hdf5(output / sample.folder / _IDENTITY, "identity") as file:
            file.attrs["cosmology"], file["seed"] = recipe.cosmology, list(catalogs)
            for column in _Identity._fields:
                file[column] = [getattr(box, column) for box in identities[sample.name]]


def check(output: Path, job: JobRecipe, *batches: Path) -> None:
    folders = [done.with_name(job.details["sample"]) for done in batches]
    check_suite(job.part(SuiteRecipe), folders, output)


def check_suite(suite: SuiteRecipe, folders: Sequence[Path], output: Path) -> None:
    """Refuse copies of one catalogue, short ones, and variations that aren't seed-matched."""
    boxes = {key: box for folder in folders for key, box in _identities(folder / _IDENTITY)}
    stepped = _without_hypercube(suite, boxes)
    faults = [*_copies(boxes), *_short(stepped), *_unmatched(suite, boxes)]
    faults += _strays(suite, stepped)
    if faults:
        raise InputError(f"some boxes are not what the config says:\n{listing(faults)}")
    write_json(output, "check", {"distinct_and_seed_matched": len(boxes)})


def _without_hypercube(
    suite: SuiteRecipe, boxes: Mapping[tuple[str, int], _Identity]
) -> Mapping[tuple[str, int], _Identity]:
    """A hypercube's boxes need not match others of their seed, nor have as many haloes."""
    few = {runs.cosmology for runs in suite.displaced if len(runs.seeds) < FEW_SEEDS}
    if len(few) < MANY_COSMOLOGIES:
        return boxes
    return {key: box for key, box in boxes.items() if key[0] not in few}


def _identities(path: Path) -> Iterator[tuple[tuple[str, int], _Identity]]:
    with open_hdf5(path, "identity") as file:
        columns = [file["catalog"].asstr()[:], file["fingerprint"].asstr()[:], file["field"][:]]
        columns.append(file["haloes"][:].tolist())
        for seed, *identity in zip(file["seed"][:].tolist(), *columns, strict=True):
            yield (file.attrs["cosmology"], seed), _Identity(*identity)


def _copies(boxes: Mapping[tuple[str, int], _Identity]) -> Iterator[str]:
    first: dict[str, _Identity] = {}
    for box in boxes.values():
        original = first.setdefault(box.fingerprint, box)
        if original is not box:
            yield (
                f"{box.catalog}: holds the same haloes as {original.catalog}; "
                "one file is given as two simulations"
            )


def _short(boxes: Mapping[tuple[str, int], _Identity]) -> Iterator[str]:
    for key, cause in shortfalls({key: box.haloes for key, box in boxes.items() if box.haloes}):
        yield (
            f"{boxes[key].catalog}: {cause}. Was it cut short, or made with another mass cut or "
            "at another redshift?"
        )


def _unmatched(suite: SuiteRecipe, boxes: Mapping[tuple[str, int], _Identity]) -> Iterator[str]:
    for runs in suite.varied:
        for seed in runs.seeds if runs.twin not in ("", runs.cosmology) else ():
            box, reference = boxes[runs.cosmology, seed], boxes[runs.twin, seed]
            cause = mismatch(box.field, reference.field)
            if cause:
                yield f"{box.catalog}: not seed-matched with {reference.catalog}: {cause}"


def _strays(suite: SuiteRecipe, boxes: Mapping[tuple[str, int], _Identity]) -> Iterator[str]:
    """Displaced runs that are not seed-matched.

    A long step leaves fewer tracers in common with the fiducial box. So it is enough that a box
    matches any box of its seed that has itself been matched.
    """
    displaced = {(runs.cosmology, s) for runs in suite.displaced for s in runs.seeds}
    matched: dict[int, list[_Identity]] = defaultdict(list)
    waiting: dict[int, list[_Identity]] = defaultdict(list)
    for key in sorted(boxes, key=lambda key: (key[0] != FIDUCIAL, key)):
        _, seed = key
        group = waiting if key in displaced else matched
        group[seed].append(boxes[key])
    for seed, left in waiting.items():
        references = matched[seed] or [left.pop(0)]
        for reference in references:  # which grows as boxes are matched
            causes = [mismatch(box.field, reference.field) for box in left]
            references += [box for box, cause in zip(left, causes, strict=True) if not cause]
            left = [box for box, cause in zip(left, causes, strict=True) if cause]
        for box in left:
            cause = mismatch(box.field, references[0].field)
            yield f"{box.catalog}: not seed-matched with {references[0].catalog}: {cause}"

"""The project's own summaries file. docs/summaries.md gives the layout.

It holds the table in three parts: the covariance's rows, each parameter's rectangular block of
offsets and seeds, and a group for each cosmology that has any other rows.
"""

import json
from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import reduce
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from stablefisher.arrays import Floats, Ints, take_rows
from stablefisher.storage import create_hdf5, open_hdf5
from stablefisher.suite.model import (
    Draws,
    Parameter,
    Rows,
    SubBoxes,
    Suite,
    offset_at_step,
    suite_of,
)
from stablefisher.text.labels import Axis

# The suite's fields that are stored under their own names, unless they are None.
_ATTRIBUTES = (
    *("diagonal", "paper_skips_first", "stands_for", "subsamples", "fraction", "redshift"),
    *("volume", "volume_note"),
)
_ARRAYS, _WORDS = ("coordinates", "bin_edges", "unscalable"), ("point_names", "curve_names")
_SUBBOX_ATTRIBUTES = ("box_size", "per_side", "shifts", "of_whole_boxes")


def write_summaries(path: str | Path, suite: Suite) -> None:
    blocks = [_block(suite, name) for name in suite.parameters]
    displaced = _displaced(suite, blocks)
    with create_hdf5(path, "summaries") as file:
        _write_description(file, suite)
        file["fiducial_seeds"] = suite.seeds[suite.fiducial_rows].astype(h5py.string_dtype())
        if suite.subboxes:
            _write_subboxes(file.create_group("subboxes"), suite.subboxes)

        # Groups are numbered, because a parameter's name may hold a slash.
        for index, (name, parameter) in enumerate(suite.parameters.items()):
            group, block = file.create_group(f"parameters/{index}"), blocks[index]
            known = {key: value for key, value in asdict(parameter).items() if value is not None}
            group.attrs.update(name=name, **known)
            if block:
                group["offsets"] = list(block)
                group["seeds"] = suite.seeds[block[min(block)]].tolist()
            elif name in suite.mean_derivatives:
                group["mean_derivative"] = suite.mean_derivatives[name]
        for index, rows in enumerate(displaced):
            file[f"displaced/{index}/offsets"] = suite.offsets[rows[0]]
            file[f"displaced/{index}/seeds"] = suite.seeds[rows].tolist()

        for name, values in _tables(suite).items():
            data = file.create_group(name)
            data["fiducial"] = take_rows(values, suite.fiducial_rows)
            for index, rows in enumerate(displaced):
                data[f"displaced/{index}"] = values[rows]
            for index, block in enumerate(blocks):
                if block:
                    data[f"variations/{index}"] = values[np.array(list(block.values()))]


def _tables(suite: Suite) -> dict[str, Floats]:
    """Each table of the suite's rows, by the name of its group."""
    measured = {**suite.other_subsamples, suite.subsamples: suite.values}
    tables = {f"subsamples/{count}": values for count, values in measured.items()}
    if suite.draws:
        tables["draws/noise"] = suite.draws.noise
        if suite.draws.repeats > 1:
            tables["draws/first"] = suite.draws.first
    return tables


def _write_description(file: h5py.File, suite: Suite) -> None:
    attributes = {key: getattr(suite, key) for key in _ATTRIBUTES} | {
        "repeats": suite.draws and suite.draws.repeats,
        "x_label": suite.x_axis.label,
        "x_log": suite.x_axis.log,
        "x_small_scales": suite.x_axis.small_scales,
        "y_label": suite.y_axis.label,
        "y_log": suite.y_axis.log,
    }
    file.attrs.update({key: value for key, value in attributes.items() if value is not None})
    for key in (*_ARRAYS, *_WORDS):
        if getattr(suite, key) is not None:
            file[key] = list(getattr(suite, key))
    file["constants"] = json.dumps(dict(suite.constants))
    file["provenance"] = json.dumps(dict(suite.provenance))


def _write_subboxes(group: h5py.Group, subboxes: SubBoxes) -> None:
    group.attrs.update({key: getattr(subboxes, key) for key in _SUBBOX_ATTRIBUTES})
    group["densities"], group["shot_noise"] = subboxes.densities, subboxes.shot_noise
    if subboxes.shifts > 1 or subboxes.of_whole_boxes:  # or else they are the fiducial rows
        group["values"] = subboxes.values


def _read_subboxes(group: h5py.Group, suite: Suite) -> SubBoxes:
    return SubBoxes(
        values=group["values"][()] if "values" in group else suite.fiducial,
        densities=group["densities"][()],
        shot_noise=group["shot_noise"][()] if "shot_noise" in group else np.full(1, np.inf),
        samples=np.zeros(suite.n_points, dtype=np.int64),
        **{key: group.attrs[key].item() for key in _SUBBOX_ATTRIBUTES},
    )


def _block(suite: Suite, parameter: str) -> dict[float, Ints]:
    """A parameter's rows by offset, for the realizations of its baseline or else of ±Δ."""
    axis, step = suite.axis(parameter), suite.parameters[parameter].step or 0.0
    at_step = [suite.realizations[rows] for x, rows in axis.items() if offset_at_step([x], step)]
    wanted = suite.realizations[suite.baselines == parameter]
    if not len(wanted) and at_step:
        wanted = reduce(np.intersect1d, at_step)
    block = {x: rows[np.isin(suite.realizations[rows], wanted)] for x, rows in axis.items()}
    block = {x: rows for x, rows in block.items() if 0 < len(rows) == len(wanted)}
    # A block without offset 0 would be read as one whose seeds are not known.
    return block if 0.0 in block or not suite.seeds_known else {}


def _displaced(suite: Suite, blocks: list[dict[float, Ints]]) -> list[Ints]:
    """By cosmology, the varied rows that are in no block, and any further twins that they need."""
    left = np.ones(len(suite.seeds), dtype=bool)
    for block in blocks:
        for rows in block.values():
            left[rows] = False
    displaced = [rows[left[rows]] for rows in suite.cosmologies if left[rows].any()]
    twins = suite.twins()
    spare = twins[~suite.in_covariance[twins]]
    return [*displaced, spare] if displaced and len(spare) else displaced


def read_hdf5(path: str | Path) -> Suite:
    """The suite in a file of any format version."""
    with open_hdf5(path, "summaries") as file:
        attrs = file.attrs
        groups = [file[f"parameters/{index}"] for index in range(len(file.get("parameters", ())))]
        named = {group.attrs["name"]: group for group in groups}
        rows = _read_rows(file, named)
        measured = {int(count): _read_values(data) for count, data in file["subsamples"].items()}
        blocks = [group["offsets"][()] for group in groups if "offsets" in group]
        fields = asdict(Parameter())
        suite = suite_of(
            rows,
            measured.pop(int(attrs["subsamples"])),
            {name: Parameter(**_attributes(group, fields)) for name, group in named.items()},
            seeds_known="displaced" in file or all(0 in offsets for offsets in blocks),
            mean_derivatives={
                name: group["mean_derivative"][()]
                for name, group in named.items()
                if "mean_derivative" in group
            },
            x_axis=Axis(attrs["x_label"], bool(attrs["x_log"]), attrs.get("x_small_scales")),
            y_axis=Axis(attrs["y_label"], bool(attrs["y_log"])),
            other_subsamples=dict(sorted(measured.items())),
            constants=json.loads(file["constants"][()]) if "constants" in file else {},
            provenance=json.loads(file["provenance"][()]),
            **_attributes(file, _ATTRIBUTES),
            **{key: file[key][()] for key in _ARRAYS if key in file},
            **{key: _read_words(file, key) for key in _WORDS if key in file},
        )
        if "subboxes" in file:
            suite = replace(suite, subboxes=_read_subboxes(file["subboxes"], suite))
        if "draws" in file:
            tables = {name: _read_values(data) for name, data in file["draws"].items()}
            first = tables.get("first", suite.values)
            suite = replace(suite, draws=Draws(int(attrs["repeats"]), first, tables["noise"]))
    suite = _without_repeated_twins(suite)
    if suite.redshift is None and "sample" in suite.provenance:
        # Earlier releases recorded only a redshift that was not the config's.
        suite = replace(suite, redshift=suite.provenance["sample"]["settings"].get("redshift"))
    return _with_recorded_settings(suite) if suite.fraction is None else suite


def _read_array(group: h5py.Group, name: str) -> NDArray[Any]:
    """As `group[name][()]`, in half its time. A hypercube has thousands of small datasets."""
    dataset = h5py.h5d.open(group.id, name.encode())
    values = np.empty(dataset.shape, dataset.dtype)
    dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, values)
    return values


def _read_words(group: h5py.Group, name: str) -> tuple[str, ...]:
    return tuple(word.decode() for word in _read_array(group, name))


def _attributes(group: h5py.Group, keys: Iterable[str]) -> dict[str, Any]:
    """Those of them that the group has, as Python's own numbers and text."""
    return {key: np.asarray(group.attrs[key]).item() for key in keys if key in group.attrs}


def _numbered(group: h5py.Group, key: str) -> list[str]:
    """The paths of a group's members, whose names are numbers, in order. It need not be there."""
    return [f"{key}/{name}" for name in sorted(group.get(key, ()), key=int)]


def _read_rows(file: h5py.File, parameters: dict[str, h5py.Group]) -> list[Rows]:
    rows = [Rows({}, _read_words(file, "fiducial_seeds"))]
    for name, group in parameters.items():
        if "offsets" in group:
            seeds = _read_words(group, "seeds")
            rows += [Rows({name: offset}, seeds, axis=name) for offset in group["offsets"][()]]
    for path in _numbered(file, "displaced"):
        offsets = dict(zip(parameters, _read_array(file, f"{path}/offsets"), strict=True))
        rows.append(Rows(offsets, _read_words(file, f"{path}/seeds"), spare=True))
    return rows


def _read_values(data: h5py.Group) -> Floats:
    """(rows, points), in the order of `_read_rows`."""
    paths = ["fiducial", *_numbered(data, "variations"), *_numbered(data, "displaced")]
    tables = [_read_array(data, path) for path in paths]
    return np.concatenate([table.reshape(-1, table.shape[-1]) for table in tables])


def _without_repeated_twins(suite: Suite) -> Suite:
    """A block's offset 0 is a baseline of its own only if it differs from the fiducial's rows."""
    twin = np.full(suite.realizations.max(initial=0) + 1, -1)
    twins = suite.twins()
    twin[suite.realizations[twins]] = twins
    every = (suite.values, *suite.other_subsamples.values())
    baselines, kept = suite.baselines.copy(), np.ones(len(suite.seeds), dtype=bool)
    for name in suite.parameters:
        own = np.flatnonzero(suite.baselines == name)
        repeats = own[twin[suite.realizations[own]] >= 0]
        originals = twin[suite.realizations[repeats]]
        if len(repeats) and all(np.array_equal(one[repeats], one[originals]) for one in every):
            kept[repeats] = False
            further = own[kept[own]]
            baselines[further], twin[suite.realizations[further]] = "", further
    return suite if kept.all() else replace(suite, baselines=baselines).only(kept)


def _with_recorded_settings(suite: Suite) -> Suite:
    """With the size of the sub-samples and the edges of the bins, if the workflow measured it.

    Earlier releases stored these only among the settings of the measurement.
    """
    from stablefisher.statistics.listing import BUILT_IN

    settings = suite.provenance.get("statistic")
    if not isinstance(settings, dict):
        return suite
    suite = replace(suite, fraction=settings.get("fraction"))
    if settings.get("kind") not in BUILT_IN:
        return suite
    statistic = BUILT_IN[settings["kind"]].checked(**settings)
    centres, edges = statistic.points(), statistic.bin_edges()
    if centres is None or edges is None:
        return suite
    # The file holds only the usable bins, which are found by their centres.
    kept = np.abs(centres - suite.x[:, None]).argmin(axis=1)
    return replace(suite, bin_edges=edges[kept])

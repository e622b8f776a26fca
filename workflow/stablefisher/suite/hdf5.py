"""The project's own summaries file. docs/summaries.md gives the layout."""

import json
from dataclasses import asdict
from pathlib import Path

import h5py
import numpy as np

from stablefisher.statistics.axis import Axis
from stablefisher.storage import create_hdf5, open_hdf5
from stablefisher.suite.model import Displaced, Parameter, Samples, Summaries
from stablefisher.suite.provenance import with_recorded_settings


def write_summaries(path: str | Path, summaries: Summaries) -> None:
    with create_hdf5(path, "summaries") as file:
        file.attrs.update(
            diagonal=summaries.diagonal,
            subsamples=summaries.subsamples,
            volume_note=summaries.volume_note,
            x_label=summaries.x_axis.label,
            x_log=summaries.x_axis.log,
            y_label=summaries.y_axis.label,
            y_log=summaries.y_axis.log,
        )
        if summaries.x_axis.small_scales:
            file.attrs["x_small_scales"] = summaries.x_axis.small_scales
        if summaries.volume is not None:
            file.attrs["volume"] = summaries.volume
        if summaries.coordinates is not None:
            file["coordinates"] = summaries.coordinates
        if summaries.bin_edges is not None:
            file["bin_edges"] = summaries.bin_edges
        if summaries.fraction is not None:
            file.attrs["fraction"] = summaries.fraction
        if summaries.point_names is not None:
            file["point_names"] = list(summaries.point_names)
        if summaries.curve_names is not None:
            file["curve_names"] = list(summaries.curve_names)
        file["provenance"] = json.dumps(dict(summaries.provenance))
        file["fiducial_seeds"] = [str(seed) for seed in summaries.fiducial_seeds]

        # Groups are numbered, because a parameter's name may hold a slash.
        for index, (name, parameter) in enumerate(summaries.parameters.items()):
            group = file.create_group(f"parameters/{index}")
            known = {key: value for key, value in asdict(parameter).items() if value is not None}
            group.attrs.update(name=name, **known)
            if name in summaries.variations:
                group["offsets"] = sorted(summaries.variations[name])
                group["seeds"] = [str(seed) for seed in summaries.variation_seeds[name]]
            elif name in summaries.mean_derivatives:
                group["mean_derivative"] = summaries.mean_derivatives[name]

        for index, runs in enumerate(summaries.displaced):
            group = file.create_group(f"displaced/{index}")
            group["offsets"] = [float(runs.offsets.get(name, 0)) for name in summaries.parameters]
            group["seeds"] = [str(seed) for seed in runs.seeds]

        every = {**summaries.other_subsamples, summaries.subsamples: summaries.samples}
        for count, samples in every.items():
            file[f"subsamples/{count}/fiducial"] = samples.fiducial
            for index, runs in enumerate(samples.displaced):
                file[f"subsamples/{count}/displaced/{index}"] = runs.values
            for index, name in enumerate(summaries.parameters):
                by_offset = samples.variations.get(name)
                if by_offset:
                    stack = np.stack([by_offset[offset] for offset in sorted(by_offset)])
                    file[f"subsamples/{count}/variations/{index}"] = stack


def read_hdf5(path: str | Path) -> Summaries:
    with open_hdf5(path, "summaries") as file:
        attrs = file.attrs
        groups = [file[f"parameters/{index}"] for index in range(len(file["parameters"]))]
        named = {group.attrs["name"]: group for group in groups}
        measured = {
            int(count): _read_samples(file, data, groups)
            for count, data in file["subsamples"].items()
        }
        fiducial, variations, displaced = measured.pop(int(attrs["subsamples"]))
        summaries = Summaries(
            fiducial=fiducial,
            variations=variations,
            displaced=displaced,
            parameters={name: _read_parameter(group) for name, group in named.items()},
            fiducial_seeds=_read_words(file["fiducial_seeds"]),
            variation_seeds={name: _read_words(named[name]["seeds"]) for name in variations},
            mean_derivatives={
                name: group["mean_derivative"][()]
                for name, group in named.items()
                if "mean_derivative" in group
            },
            coordinates=file["coordinates"][()] if "coordinates" in file else None,
            bin_edges=file["bin_edges"][()] if "bin_edges" in file else None,
            point_names=_read_words(file["point_names"]) if "point_names" in file else None,
            curve_names=_read_words(file["curve_names"]) if "curve_names" in file else None,
            x_axis=Axis(attrs["x_label"], bool(attrs["x_log"]), attrs.get("x_small_scales")),
            y_axis=Axis(attrs["y_label"], bool(attrs["y_log"])),
            volume=float(attrs["volume"]) if "volume" in attrs else None,
            volume_note=attrs["volume_note"],
            diagonal=bool(attrs["diagonal"]),
            subsamples=int(attrs["subsamples"]),
            fraction=float(attrs["fraction"]) if "fraction" in attrs else None,
            other_subsamples=dict(sorted(measured.items())),
            provenance=json.loads(file["provenance"][()]),
        )
    # The workflow now always stores the fraction, and with it any edges.
    return with_recorded_settings(summaries) if summaries.fraction is None else summaries


def _read_words(dataset: h5py.Dataset) -> tuple[str, ...]:
    return tuple(dataset.asstr()[()])


def _read_parameter(group: h5py.Group) -> Parameter:
    numbers = {key: float(group.attrs[key]) for key in ("step", "fiducial") if key in group.attrs}
    return Parameter(
        label=group.attrs.get("label"), nuisance=bool(group.attrs.get("nuisance")), **numbers
    )


def _read_samples(file: h5py.File, data: h5py.Group, parameters: list[h5py.Group]) -> Samples:
    variations = {
        group.attrs["name"]: dict(
            zip(group["offsets"][()].tolist(), data[f"variations/{index}"][()], strict=True)
        )
        for index, group in enumerate(parameters)
        if "offsets" in group
    }
    names, displaced = [group.attrs["name"] for group in parameters], []
    for index in range(len(file.get("displaced", ()))):
        group = file[f"displaced/{index}"]
        offsets = zip(names, group["offsets"][()].tolist(), strict=True)
        moved = {name: offset for name, offset in offsets if offset}
        displaced.append(
            Displaced(moved, _read_words(group["seeds"]), data[f"displaced/{index}"][()])
        )
    return Samples(data["fiducial"][()], variations, tuple(displaced))

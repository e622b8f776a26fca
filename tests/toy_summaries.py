"""Summaries of a linear Gaussian model, whose Fisher matrix is known."""

from dataclasses import fields, replace

import numpy as np

from stablefisher.suite.model import Parameter, Rows, suite_of
from stablefisher.text.labels import Axis

PARAMETERS = {
    "Om": Parameter(step=0.01569, fiducial=0.3138),
    "ns": Parameter(step=0.048245, fiducial=0.9649),
    "As": Parameter(step=2.0989e-10, fiducial=2.0989e-9),
    "Ok": Parameter(step=0.05, fiducial=0.0),
    "h": Parameter(step=0.03368, fiducial=0.6736),
    "Ob": Parameter(step=0.00493, fiducial=0.0493),
}
THREE, SEVEN = (-1, 0, 1), (-2, -1, -0.5, 0, 0.5, 1, 2)
SCATTER = 0.05


def slopes(p, points):
    """(p, points): the true derivatives, each a cosine of its own frequency."""
    x = (np.arange(points) + 0.5) / points
    steps = [parameter.step for parameter in PARAMETERS.values()]
    return np.array([SCATTER * (0.4 + np.cos((k + 1) * np.pi * x)) / steps[k] for k in range(p)])


def toy(p=2, points=12, seeds=(50, 10), subboxes=2, offsets=THREE, noise=0.1, others=(), seed=0):
    """Independent points of standard deviation SCATTER. `noise` is the share of that which
    seed-matching fails to cancel with 10 sub-samples, and `others` are other numbers of them."""
    rng = np.random.default_rng(seed)
    parameters = dict(list(PARAMETERS.items())[:p])
    mean = np.linspace(0.5, 2.5, points)
    fiducial = mean + SCATTER * rng.normal(size=(seeds[0] * subboxes, points))
    boxes = mean + SCATTER * rng.normal(size=(seeds[1] * subboxes, points))

    def samples(count):
        size = noise * SCATTER * (np.sqrt(10 / count) if count else 4)
        centre = boxes + size * rng.normal(size=boxes.shape)
        return {
            name: {
                k * one.step: boxes + k * one.step * slope + size * rng.normal(size=boxes.shape)
                if k
                else centre
                for k in offsets
            }
            for (name, one), slope in zip(parameters.items(), slopes(p, points), strict=True)
        }

    labels = [[str(k + 1) for k in range(count) for _ in range(subboxes)] for count in seeds]
    return along_axes(
        fiducial,
        samples(10),
        parameters,
        labels[0],
        dict.fromkeys(parameters, labels[1]),
        coordinates=np.linspace(0, 100, points + 1)[1:],
        x_axis=Axis("percentile"),
        y_axis=Axis(r"$V/\langle V\rangle$", log=True),
        volume=1e6,
        volume_note="one sub-box",
        subsamples=10 if others else 0,
        other_subsamples={count: stacked(fiducial, samples(count)) for count in others},
        provenance={"model": "toy"},
    )


def stacked(fiducial, variations):
    return np.vstack([fiducial, *(rows for axis in variations.values() for rows in axis.values())])


def along_axes(fiducial, variations, parameters, fiducial_seeds, variation_seeds, **description):
    """A suite from {parameter: {offset: values}}, and the seeds of each parameter's rows."""
    rows = [Rows({}, fiducial_seeds)]
    for name, axis in variations.items():
        rows += [Rows({name: offset}, variation_seeds[name], axis=name) for offset in axis]
    return suite_of(rows, stacked(fiducial, variations), parameters, **description)


def variations_of(suite):
    return {name: suite.along(name) for name in suite.parameters if suite.axis(name)}


def seeds_of(suite, parameter=None):
    """Those of the covariance, or of a parameter's last offset."""
    rows = list(suite.axis(parameter).values())[-1] if parameter else suite.fiducial_rows
    return tuple(suite.seeds[rows].tolist())


def altered(suite, variations=None, variation_seeds=None, **changes):
    """A suite along the axes, with other values. Any further sub-samples become copies of them."""
    table = ("offsets", "seeds", "places", "values", "in_covariance", "baselines")
    kept = {one.name: getattr(suite, one.name) for one in fields(suite) if one.name not in table}
    kept |= {"fiducial": suite.fiducial, "fiducial_seeds": seeds_of(suite), **changes}
    seeds = {name: seeds_of(suite, name) for name in variations_of(suite)} | (variation_seeds or {})
    variations = variations or variations_of(suite)
    values = stacked(kept["fiducial"], variations)
    kept["other_subsamples"] = dict.fromkeys(suite.other_subsamples, values)
    return along_axes(variations=variations, variation_seeds=seeds, **kept)


def with_mean_derivative(suite, name, slope, **parameter):
    parameters = {**suite.parameters, name: Parameter(**parameter)}
    offsets = np.column_stack([suite.offsets, np.zeros(len(suite.offsets))])
    return replace(suite, parameters=parameters, offsets=offsets, mean_derivatives={name: slope})


def save_arrays(suite, path):
    """Write the array layout, with seeds."""
    arrays = {"fiducial": suite.fiducial, "seeds": seeds_of(suite)}
    for name, by_offset in variations_of(suite).items():
        arrays[name] = list(by_offset.values())
        arrays[f"{name}_offsets"] = list(by_offset)
        arrays[f"{name}_seeds"] = seeds_of(suite, name)
    np.savez(path, coordinates=suite.x, **arrays)
    return path

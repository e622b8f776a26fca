"""Summaries of a linear Gaussian model, whose Fisher matrix is known."""

import numpy as np

from stablefisher.statistics.axis import Axis
from stablefisher.suite.model import Parameter, Samples, Summaries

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
        variations = {
            name: {
                k * one.step: boxes + k * one.step * slope + size * rng.normal(size=boxes.shape)
                if k
                else centre
                for k in offsets
            }
            for (name, one), slope in zip(parameters.items(), slopes(p, points), strict=True)
        }
        return Samples(fiducial, variations)

    labels = [[str(k + 1) for k in range(count) for _ in range(subboxes)] for count in seeds]
    return Summaries(
        fiducial=fiducial,
        variations=samples(10).variations,
        parameters=parameters,
        fiducial_seeds=tuple(labels[0]),
        variation_seeds=dict.fromkeys(parameters, tuple(labels[1])),
        coordinates=np.linspace(0, 100, points + 1)[1:],
        x_axis=Axis("percentile"),
        y_axis=Axis(r"$V/\langle V\rangle$", log=True),
        volume=1e6,
        volume_note="one sub-box",
        subsamples=10 if others else 0,
        other_subsamples={count: samples(count) for count in others},
        provenance={"model": "toy"},
    )


def save_arrays(summaries, path):
    """Write the array layout, with seeds."""
    arrays = {"fiducial": summaries.fiducial, "seeds": summaries.fiducial_seeds}
    for name, by_offset in summaries.variations.items():
        arrays[name] = list(by_offset.values())
        arrays[f"{name}_offsets"] = list(by_offset)
        arrays[f"{name}_seeds"] = summaries.variation_seeds[name]
    np.savez(path, coordinates=summaries.x, **arrays)
    return path
